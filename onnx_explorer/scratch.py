"""Temporary files that do not outlive the process that made them. A forked child never removes its parent's."""

import atexit
import contextlib
import errno
import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from onnx_explorer.errors import Error, is_utf8

VARIABLE = "ONNX_EXPLORER_SCRATCH"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_ADVICE = "set TMPDIR to another folder and restart Python"
_numbers = itertools.count()
_roots: dict[int, Path] = {}  # by process id


def no_room(error: OSError) -> Error:
    """The error for a write to the temporary folder that failed."""
    place = f" {tempfile.tempdir}" if tempfile.tempdir else ""
    return Error(
        f"Cannot write to the temporary folder{place}: {error.strerror or error}. Make room there, or {_ADVICE}."
    )


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Goes around every write to the temporary folder, which may be full or gone."""
    try:
        yield
    except OSError as error:
        raise no_room(error) from None


def root() -> Path:
    """This process's folder, which is made only when needed. A worker removes it if its parent is killed."""
    process = os.getpid()
    if process not in _roots:
        with writing():
            parent = Path(tempfile.gettempdir()).resolve()
        _roots.setdefault(process, parent / f"onnx-explorer-{process}-{os.urandom(6).hex()}")
    return _roots[process]


class Folder:
    """Removed when nothing refers to it any more."""

    def __init__(self) -> None:
        if not is_utf8(root()):
            raise Error(
                f"ONNX Runtime cannot read from the temporary folder {root().parent}, whose name is not "
                f"UTF-8. Rename it, or {_ADVICE}."
            )
        self._maker = os.getpid()
        self.path = root() / str(next(_numbers))
        with writing():
            root().mkdir(mode=0o700, exist_ok=True)
            self.path.mkdir()
        self.remove = weakref.finalize(self, _remove, self.path, self._maker)

    @property
    def is_own(self) -> bool:
        """False in a forked child, which must neither change its parent's folder nor count on it to stay."""
        return self._maker == os.getpid()


def _remove(path: Path, maker: int) -> None:
    if maker == os.getpid():
        shutil.rmtree(path, ignore_errors=True)


# Registered before the workers' own, so it runs after they have ended: Windows cannot remove a file in use.
@atexit.register
def _remove_root() -> None:
    for maker, path in _roots.items():
        _remove(path, maker)

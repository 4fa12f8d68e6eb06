"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from onnx_explorer import scratch
from onnx_explorer.errors import Error
from onnx_explorer.formats.paths import absolute
from onnx_explorer.formats.stream import Piece
from onnx_explorer.isolation import worker

PARTIAL = r"\.[0-9a-f]{8}\.partial"  # how the name of an unfinished file ends


def target_path(given: str | os.PathLike[str]) -> Path:
    """A path to write to, as a user gives it, made absolute."""
    if not isinstance(given, str | os.PathLike):
        raise Error(f"Cannot write to a {type(given).__name__}. Give a path.")
    path = absolute(given)
    if os.path.isdir(path):  # noqa: PTH112  Path's raises for a name that is too long.
        raise Error(f"{path} is a folder. Give the path of a file in it.")
    return path


def check_replaceable(path: Path) -> None:
    """Raises for a file that must stay. Renaming another over it would succeed whatever its permissions."""
    status = _status(path)
    if status is None:
        return
    if not stat.S_ISREG(status.st_mode):
        raise Error(f"{path} is not a regular file, so nothing was written. Choose another name.")
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise Error(f"{path} is read-only, so nothing was written. Make it writable, or choose another name.")


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


@contextlib.contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on the disk. Missing folders are made.

    It has the permissions of `like`, by default the file that it replaces, before anything is written to it.
    """
    check_replaceable(path)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            _copy_permissions(like or path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, path)
    except OSError as error:
        advice = "Make room"
        if isinstance(error, PermissionError):
            advice = "Check the folder's permissions and that no other program has the file open"
        elif error.errno not in scratch.NO_ROOM:
            advice = "Check the path"
        raise Error(
            f"Cannot write {path}: {error.strerror or error}. What was there is unchanged. {advice}, "
            "or choose another place."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _copy_permissions(source: Path, target: Path) -> None:
    status = _status(source)
    if status is None:
        return
    if sys.platform != "win32":
        # Only a member may give a file to a group, and only root to another user.
        with contextlib.suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    if target.stat().st_mode != status.st_mode:  # A disk with no permissions of its own may refuse any chmod.
        target.chmod(stat.S_IMODE(status.st_mode))


def _rename(partial: Path, path: Path) -> None:
    try:
        partial.replace(path)
    except PermissionError:
        # Windows does not replace a file that is in use, and a session that the worker keeps may map it.
        worker.stop_when_idle()
        partial.replace(path)


def write_pieces(path: Path, pieces: Iterable[Piece], like: Path | None = None) -> None:
    with replacing(path, like) as file:
        for piece in pieces:
            if isinstance(piece, bytes):
                file.write(piece)
            else:
                file.writelines(piece.pieces())

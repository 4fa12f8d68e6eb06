"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from onnx_explorer.errors import Error
from onnx_explorer.formats.paths import absolute
from onnx_explorer.formats.stream import Piece

PARTIAL = r"\.[0-9a-f]{8}\.partial"  # how the name of an unfinished file ends


def target_path(given: str | os.PathLike[str]) -> Path:
    """A path to write to, as a user gives it, made absolute."""
    if not isinstance(given, str | os.PathLike):
        raise Error(f"Cannot write to a {type(given).__name__}. Give a path.")
    path = absolute(given)
    if os.path.isdir(path):  # noqa: PTH112  Path's raises for a name that is too long.
        raise Error(f"{path} is a folder. Give the path of a file in it.")
    return path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on the disk. Missing folders are made."""
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise Error(
            f"Cannot write {path}: {error.strerror or error}. What was there is unchanged. Make room, "
            "or choose another place."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_pieces(path: Path, pieces: Iterable[Piece]) -> None:
    with replacing(path) as file:
        for piece in pieces:
            if isinstance(piece, bytes):
                file.write(piece)
            else:
                file.writelines(piece.pieces())

"""Bytes that stay where they are until someone asks for them.

Files are opened for each read and never mapped: users export again to the same path, and a
truncated mapping would kill the kernel.
"""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from onnx_explorer.errors import Error, FileChangedError

# Reads `length` bytes at `offset`.
Reader: TypeAlias = Callable[[int, int], bytes]

# File times advance in ticks this long, so a second write within one could go unnoticed.
_CLOCK_TICK = 0.011
_COPY_BYTES = 8 << 20


def _fingerprint(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@dataclass(frozen=True)
class FileSnapshot:
    """A file as it was at one moment. Reading it after a change is an error."""

    path: Path
    name: str
    fingerprint: tuple[int, ...]

    @classmethod
    def take(cls, path: Path) -> "FileSnapshot":
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Error(f"{path} is not a regular file. Give the path of the file itself.")
        age = time.time() - status.st_mtime
        if 0 <= age < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
            status = path.stat()
        return cls(path.resolve(), path.name, _fingerprint(status))

    @property
    def size(self) -> int:
        return self.fingerprint[0]

    @contextmanager
    def open(self) -> Iterator[Reader]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            raise self._changed("was moved or deleted") from None
        except OSError as error:
            raise Error(f"Cannot read {self.path}: {error.strerror}. Check its permissions.") from None

        def check() -> None:
            if _fingerprint(os.fstat(file.fileno())) != self.fingerprint:
                raise self._changed("has changed or been replaced")

        def read(offset: int, length: int) -> bytes:
            file.seek(offset)
            data = file.read(length)
            check()
            return data

        with file:
            check()
            yield read

    def _changed(self, how: str) -> FileChangedError:
        return FileChangedError(
            f"{self.name} {how} since it was loaded, so its old contents are gone. "
            f"Load it again to work with what is there now. (Path: {self.path})"
        )


@dataclass(frozen=True, eq=False)
class Memory:
    """Bytes that were never in a file."""

    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    @contextmanager
    def open(self) -> Iterator[Reader]:
        yield lambda offset, length: self.data[offset : offset + length]


Store: TypeAlias = FileSnapshot | Memory


@dataclass(frozen=True)
class Span:
    """A run of bytes in a store."""

    store: Store
    offset: int
    length: int

    @classmethod
    def whole(cls, store: Store) -> "Span":
        return cls(store, 0, store.size)

    def read(self) -> bytes:
        with self.store.open() as read:
            return read(self.offset, self.length)

    def pieces(self) -> Iterator[bytes]:
        with self.store.open() as read:
            for start in range(0, self.length, _COPY_BYTES):
                yield read(self.offset + start, min(_COPY_BYTES, self.length - start))

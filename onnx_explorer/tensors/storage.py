"""Bytes that stay where they are until someone asks for them.

Files are opened for each read and never mapped: users export again to the same path, and a
truncated mapping would kill the kernel.
"""

import io
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from onnx_explorer.errors import Error, FileChangedError, legible

# Reads `length` bytes at `offset`.
Reader: TypeAlias = Callable[[int, int], bytes]

# File times advance in ticks this long, so a second write within one could go unnoticed.
_CLOCK_TICK = 0.017 if sys.platform == "win32" else 0.011
_COPY_BYTES = 8 << 20
_SAMPLES = 16
_SAMPLE_BYTES = 1024


def _fingerprint(file: io.FileIO) -> tuple[int, ...]:
    """Always of an open file, since on Windows `stat` and `fstat` can disagree.

    It leaves out `st_ctime`, which a change of permissions or a new link also moves.
    """
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ino


def _sample(file: io.FileIO, size: int) -> int:
    """A checksum of places all over a file. It notices `cp -p` of a file with the same size and time."""
    checksum = 0
    last = max(0, size - _SAMPLE_BYTES)
    for offset in sorted({last * number // (_SAMPLES - 1) for number in range(_SAMPLES)}):
        file.seek(offset)
        checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
    return checksum


@dataclass(frozen=True)
class FileSnapshot:
    """A file as it was at one moment. Reading it after a change is an error."""

    path: Path
    name: str
    fingerprint: tuple[int, ...]
    sample: int

    @classmethod
    def take(cls, path: Path) -> "FileSnapshot":
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Error(f"{path} is not a regular file. Give the path of the file itself.")
        age = time.time() - status.st_mtime
        if 0 <= age < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
        with path.open("rb", buffering=0) as file:
            fingerprint = _fingerprint(file)
            return cls(path.resolve(), legible(path.name), fingerprint, _sample(file, fingerprint[0]))

    @property
    def size(self) -> int:
        return self.fingerprint[0]

    @contextmanager
    def open(self) -> Iterator[Reader]:
        try:
            raw = self.path.open("rb", buffering=0)
        except FileNotFoundError:
            raise self._changed("was moved or deleted") from None
        except OSError as error:
            raise Error(f"Cannot read {self.path}: {error.strerror}. Check its permissions.") from None

        def read(offset: int, length: int) -> bytes:
            file.seek(offset)
            data = file.read(length)
            if _fingerprint(raw) != self.fingerprint:
                raise self._changed()
            return data

        with raw:
            if _fingerprint(raw) != self.fingerprint or _sample(raw, self.size) != self.sample:
                raise self._changed()
            with io.BufferedReader(raw) as file:
                yield read

    def _changed(self, how: str = "has changed or been replaced") -> FileChangedError:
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

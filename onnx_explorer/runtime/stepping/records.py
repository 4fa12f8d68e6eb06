"""What a traced run leaves behind: small values in the reply, and large ones in a file."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array, DType
from onnx_explorer.tensors.storage import FileSnapshot, Span

# Where in a run a value was made: the pass of each loop around it, or the call of its function.
Place: TypeAlias = tuple[int, ...]

_ALWAYS_IN_REPLY = 512  # bytes of one value
# Past this a value goes by file, which is several times as quick as the pipe.
_MOST_IN_REPLY = 2_000_000


class ByPlace(dict[Place, Any]):
    """A substitute that is another in each pass of its loop, or each call of its function."""


class Failure(NamedTuple):
    """Where a run stopped. `node` is an id."""

    node: str | None
    reason: str
    place: Place = ()
    inputs: Sequence[Any] = ()
    proto: bytes = b""  # the node, with its references resolved


class Entry(NamedTuple):
    """The run went into a body or function."""

    outer: int  # the entry that it came from, counted from 1; the main graph is 0
    host: str  # a node's id
    graph: int  # among the host's `inner_graphs`
    place: Place


@dataclass
class Replacements:
    """What became of the override for one value."""

    places: set[Place] = field(default_factory=set)  # the passes in which it was used
    entries: set[Place] = field(default_factory=set)  # which of its own were used
    compared: int = 0  # elements
    changed: int = 0
    other_shapes: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # as made, and as given
    failure: str = ""  # of the node that should have made the value


@dataclass
class Recording:
    """`values` are by id, in the order in which they were first made."""

    values: dict[str, dict[Place, Any]] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    failure: Failure | None = None
    why_not_runtime: str = ""
    is_cut_short: bool = False
    overridden: dict[str, Replacements] = field(default_factory=dict)


@dataclass(frozen=True)
class Spilled:
    """An array as NumPy lays it out, in a file."""

    path: Path
    offset: int
    dtype: DType
    shape: tuple[int, ...]

    def read(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        with self._expecting_file(), self.path.open("rb") as file:
            file.seek(self.offset)
            if file.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
                raise OSError("It was cut short")
        return array

    def span(self) -> Span:
        with self._expecting_file():
            return Span(FileSnapshot.take(self.path), self.offset, spilled_bytes(self))

    @contextlib.contextmanager
    def _expecting_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Error(
                f"Cannot read this trace's values from {self.path}: {error.strerror or error}. The file lasts "
                "only as long as the trace does in the process that made it. Trace again."
            ) from None


def loaded(stored: Any) -> Any:
    """With everything that was spilled read back."""
    if isinstance(stored, list):
        return type(stored)(map(loaded, stored))
    return stored.read() if isinstance(stored, Spilled) else stored


def spilled_bytes(stored: object) -> int:
    if isinstance(stored, list):
        return sum(map(spilled_bytes, stored))
    return math.prod(stored.shape) * stored.dtype.itemsize if isinstance(stored, Spilled) else 0


class Keeper:
    """Decides where each value goes. No more than `memory` bytes of large ones go in the reply."""

    def __init__(self, path: Path, memory: int) -> None:
        self.total = 0  # bytes
        self._path = path
        self._memory = memory
        self._in_reply = 0
        self._file: IO[bytes] | None = None
        self._end = 0

    def keep(self, data: Any) -> Any:
        if isinstance(data, list):
            return list(map(self.keep, data))
        if not isinstance(data, np.ndarray) or data.dtype == object or data.nbytes <= _ALWAYS_IN_REPLY:
            return data
        self.total += data.nbytes
        if self._in_reply + data.nbytes > min(self._memory, _MOST_IN_REPLY):
            try:
                return self._spill(data)
            except OSError as error:
                if self._in_reply + data.nbytes > self._memory:
                    raise Error(
                        f"Cannot keep the traced values in {self._path.parent}: {error.strerror}. "
                        "Trace fewer with values=, or set TMPDIR."
                    ) from None
        self._in_reply += data.nbytes
        return data

    def _spill(self, array: Array) -> Spilled:
        if self._file is None:
            # An earlier trace's file is written over, since new pages take three times as long.
            self._file = self._path.open("r+b" if self._path.exists() else "wb")
        self._file.seek(self._end)
        self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._file.flush()
        spilled = Spilled(self._path, self._end, array.dtype, array.shape)
        self._end += array.nbytes
        return spilled

    def close(self) -> None:
        with contextlib.suppress(OSError):  # All that counts has been flushed.
            if self._file:
                self._file.close()
        with contextlib.suppress(OSError):
            os.truncate(self._path, self._end)

"""Values on their way from the worker: in memory up to a budget, and past it in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import DType

# Where in a run a value was made: the pass of each loop around it, or the call of its function.
Place: TypeAlias = tuple[int, ...]

_ALWAYS_IN_MEMORY = 512  # bytes


@dataclass(frozen=True)
class Spilled:
    """An array as NumPy lays it out, in a file."""

    path: Path
    offset: int
    dtype: DType
    shape: tuple[int, ...]

    def read(self) -> Any:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            array = np.empty(self.shape, self.dtype)
            file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[arg-type]
        return array


def loaded(stored: Any) -> Any:
    if isinstance(stored, list):
        return type(stored)(map(loaded, stored))
    return stored.read() if isinstance(stored, Spilled) else stored


class Keeper:
    """In the worker."""

    def __init__(self, path: Path, budget: int) -> None:
        self._path, self._budget = path, budget
        self._file: IO[bytes] | None = None

    def keep(self, data: Any) -> Any:
        if isinstance(data, list):
            return list(map(self.keep, data))
        if not isinstance(data, np.ndarray) or data.dtype == object or data.nbytes <= _ALWAYS_IN_MEMORY:
            return data
        if data.nbytes <= self._budget:
            self._budget -= data.nbytes
            return data
        try:
            self._file = self._file or self._path.open("wb")
            spilled = Spilled(self._path, self._file.tell(), data.dtype, data.shape)
            self._file.write(np.ascontiguousarray(data).reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise Error(
                f"Cannot keep the traced values in {self._path.parent}: {error.strerror}. "
                "Trace fewer with values=, or set TMPDIR."
            ) from None
        return spilled

    def close(self) -> None:
        if self._file:
            self._file.close()

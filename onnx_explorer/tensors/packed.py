"""A stored tensor read in another shape than the file gives it, perhaps with several codes to a byte."""

import math
from functools import cached_property

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.tensor import Tensor, Window, as_slice, shape_of

_BYTE = 8  # bits


class Unpacked(Tensor):
    """With `bits`, each byte holds several codes, the first in its lowest bits. A row may end in padding.

    The stored data is read once and kept: a window of a transposed matrix touches all of its rows.
    """

    def __init__(self, stored: Tensor, shape: tuple[int, ...], bits: int = 0) -> None:
        super().__init__(stored.name, stored.dtype, shape)
        if bits and (bits not in (2, 4, 8) or stored.dtype != np.uint8):
            raise Error(
                f"{stored.name!r} is not bytes of 2, 4 or 8-bit codes, so its real values are unknown."
            )
        self._stored = stored
        self._bits = bits
        self._per_element = _BYTE // bits if bits else 1
        rows = math.prod(shape[:-1])
        has_rows = min(shape, default=0) > 0 and stored.size % rows == 0
        if not has_rows or stored.size // rows * self._per_element < shape[-1]:
            raise misfit(stored, shape)

    @cached_property
    def _rows(self) -> Array:
        return self._stored.numpy().reshape(*self.shape[:-1], -1)

    def read(self, window: Window) -> Array:
        if not all(window):
            return np.zeros(shape_of(window), self.dtype)
        if self._per_element == 1:
            return self._rows[tuple(map(as_slice, window))].copy()
        along = window[-1]
        byte, place = np.divmod(np.arange(along.start, along.stop, along.step), self._per_element)
        held = self._rows[tuple(map(as_slice, window[:-1]))][..., byte]
        codes: Array = (held >> (place * self._bits).astype(np.uint8)) & np.uint8((1 << self._bits) - 1)
        return codes

    def check_scannable(self, count: int) -> None:
        self._stored.check_scannable(count // self._per_element)


class Transposed(Tensor):
    """A matrix with its rows as columns."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__(matrix.name, matrix.dtype, matrix.shape[::-1])
        self._matrix = matrix

    def read(self, window: Window) -> Array:
        return np.ascontiguousarray(self._matrix.read(window[::-1]).T)

    def check_scannable(self, count: int) -> None:
        self._matrix.check_scannable(count)


def reshaped(stored: Tensor, shape: tuple[int, ...]) -> Tensor:
    if stored.size != math.prod(shape):
        raise misfit(stored, shape)
    return Unpacked(stored, shape)


def misfit(stored: Tensor, shape: tuple[int, ...]) -> Error:
    return Error(
        f"{stored.name!r} has shape {list(stored.shape)}, which does not hold the {list(shape)} that its node "
        "asks for, so the real values are unknown. Quantise the model again."
    )

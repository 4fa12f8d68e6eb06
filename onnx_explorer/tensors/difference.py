"""How far two tensors of one shape are apart, measured block by block."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import Tensor, Window, blocks, whole

_PIECE = 8192  # elements: they stay in the processor's cache, and BLAS starts no threads for them


class Difference(NamedTuple):
    """Of `b` from the reference `a`. Equal NaNs or infinities agree; any other makes the errors infinite."""

    changed: int  # elements
    outside: int  # elements beyond the tolerance
    absolute: float  # the largest
    relative: float  # ‖b − a‖ / ‖a‖
    cosine: float
    masked: int = 0  # elements that are far apart below the floor

    @property
    def sqnr(self) -> float:
        """Signal to noise, in dB."""
        return math.inf if not self.relative else -20 * math.log10(self.relative)


def _wide(block: Array) -> Array:
    return (
        block.astype(np.complex128)
        if category(block.dtype) == "complex"
        else as_real(block).astype(np.float64)
    )


def _pieces(a: Tensor, b: Tensor) -> Iterator[tuple[Array, Array]]:
    for window in blocks(whole(a.shape)):
        left, right = a.read(window).reshape(-1), b.read(window).reshape(-1)
        for start in range(0, left.size, _PIECE):
            yield left[start : start + _PIECE], right[start : start + _PIECE]


@np.errstate(all="ignore")
def difference(
    a: Tensor, b: Tensor, rtol: float = 0, atol: float = 0, floor: float | None = None
) -> Difference:
    """Elements that are below `floor` on both sides count as equal."""
    changed = outside = masked = 0
    largest = signal = other = noise = product = 0.0
    is_text = "string" in (category(a.dtype), category(b.dtype))
    a.check_scannable(a.size)
    is_exact = category(a.dtype) in ("int", "bool")
    for left, right in _pieces(a, b):
        if is_text:
            wrong = int(np.count_nonzero(left.astype(object) != right.astype(object)))
            changed, outside = changed + wrong, outside + wrong
            continue
        x, y = _wide(left), _wide(right)
        if floor is not None and (is_low := (x < floor) & (y < floor)).any():
            masked += int(np.count_nonzero(np.abs(y[is_low] - x[is_low]) > -floor / 10))
            x, y = np.where(is_low, 0, x), np.where(is_low, 0, y)
        gap = np.abs(y - x)
        if left.dtype == right.dtype and left.dtype.kind in "iu" and left.itemsize == 8:
            gap = (np.maximum(left, right).view(np.uint64) - np.minimum(left, right).view(np.uint64)).astype(
                np.float64
            )
        if not math.isfinite(most := float(gap.max())):
            finite = np.isfinite(x) & np.isfinite(y)
            gap = np.where(finite, gap, np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.inf))
            x, y, most = np.where(finite, x, 0), np.where(finite, y, 0), float(gap.max())
        changed += int(np.count_nonzero(gap > 0))
        outside += int(np.count_nonzero(gap > (0 if is_exact else atol + rtol * np.abs(x))))
        largest = max(largest, most)
        signal, other, noise, product = (
            total + float(np.vdot(*pair).real)
            for total, pair in ((signal, (x, x)), (other, (y, y)), (noise, (gap, gap)), (product, (x, y)))
        )
    if not changed:
        return Difference(0, 0, 0.0, 0.0, 1.0, masked)
    if is_text or math.isinf(largest):
        return Difference(changed, outside, math.inf, math.inf, math.nan)
    cosine = product / math.sqrt(signal) / math.sqrt(other) if signal and other else math.nan
    return Difference(
        changed, outside, largest, math.sqrt(noise / signal) if signal else math.inf, min(cosine, 1.0), masked
    )


class Subtracted(Tensor):
    """b − a."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        is_complex = "complex" in (category(a.dtype), category(b.dtype))
        self.name, self.shape, self.dtype = (
            b.name,
            a.shape,
            np.dtype(np.complex128 if is_complex else np.float64),
        )
        self._a, self._b = a, b

    @np.errstate(all="ignore")
    def read(self, window: Window) -> Array:
        left, right = self._a.read(window), self._b.read(window)
        if left.dtype == right.dtype == np.int64 and (abs(_wide(right) - _wide(left)) < 2**62).all():
            return np.asarray(right - left, self.dtype)  # float64 cannot tell large neighbours apart.
        return np.asarray(_wide(right) - _wide(left))

    def check_scannable(self, count: int) -> None:
        self._a.check_scannable(count)

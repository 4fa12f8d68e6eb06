"""How far two tensors of one shape are apart, measured block by block."""

import math
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import Tensor, Window, blocks, whole


class Difference(NamedTuple):
    """Of `b` from the reference `a`. Equal NaNs or infinities agree; any other makes the errors infinite."""

    changed: int  # elements
    outside: int  # elements beyond the tolerance
    absolute: float  # the largest
    relative: float  # ‖b − a‖ / ‖a‖
    cosine: float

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


@np.errstate(all="ignore")
def difference(a: Tensor, b: Tensor, rtol: float = 0, atol: float = 0) -> Difference:
    changed = outside = 0
    largest = signal = other = noise = product = 0.0
    is_text = "string" in (category(a.dtype), category(b.dtype))
    a.check_scannable(a.size)
    for window in blocks(whole(a.shape)):
        left, right = a.read(window).reshape(-1), b.read(window).reshape(-1)
        if is_text:
            wrong = int(np.count_nonzero(left.astype(object) != right.astype(object)))
            changed, outside = changed + wrong, outside + wrong
            continue
        x, y = _wide(left), _wide(right)
        gap = np.abs(y - x)
        if left.dtype == right.dtype and left.dtype.kind in "iu" and left.itemsize == 8:
            gap = (np.maximum(left, right).view(np.uint64) - np.minimum(left, right).view(np.uint64)).astype(
                np.float64
            )
        if not np.isfinite(gap).all():
            finite = np.isfinite(x) & np.isfinite(y)
            gap = np.where(finite, gap, np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.inf))
            x, y = np.where(finite, x, 0), np.where(finite, y, 0)
        changed += int(np.count_nonzero(gap))
        is_exact = category(a.dtype) in ("int", "bool")
        outside += int(np.count_nonzero(gap > (0 if is_exact else atol + rtol * np.abs(x))))
        largest = max(largest, float(gap.max()))
        signal, other, noise, product = (
            total + _dot(*pair)
            for total, pair in ((signal, (x, x)), (other, (y, y)), (noise, (gap, gap)), (product, (x, y)))
        )
    if not changed:
        return Difference(0, 0, 0.0, 0.0, 1.0)
    if is_text or math.isinf(largest):
        return Difference(changed, outside, math.inf, math.inf, math.nan)
    cosine = product / math.sqrt(signal) / math.sqrt(other) if signal and other else math.nan
    return Difference(
        changed, outside, largest, math.sqrt(noise / signal) if signal else math.inf, min(cosine, 1.0)
    )


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a.conj() if a.dtype.kind == "c" else a, b).real)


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

"""How far two tensors of one shape are apart, measured block by block."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import Tensor, Window, blocks, whole

_PIECE = 8192  # elements: they stay in the processor's cache, and BLAS starts no threads for them


class Difference(NamedTuple):
    """How far `b` is from the reference `a`. Equal NaNs or infinities agree; any other makes the errors infinite."""

    changed: int  # elements
    outside: int  # elements beyond the tolerance
    absolute: float  # the largest
    relative: float  # ‖b − a‖ / ‖a‖
    cosine: float
    masked: int = 0  # elements that are far apart below the floor

    @property
    def sqnr(self) -> float:
        """Signal to noise, in dB."""
        if not self.relative:
            return math.inf
        return -20 * math.log10(self.relative)


@np.errstate(all="ignore")
def difference(
    a: Tensor, b: Tensor, rtol: float = 0, atol: float = 0, floor: float | None = None
) -> Difference:
    """Measure `b` against `a`. Elements that are below `floor` on both sides count as equal."""
    a.check_scannable(a.size)
    if "string" in (category(a.dtype), category(b.dtype)):
        return _text_difference(a, b)
    totals = _Totals(rtol, atol, floor, is_exact=_is_whole(a) or _is_whole(b))
    for left, right in _pieces(a, b):
        totals.add(left, right)
    return totals.difference()


def have_equal_bits(a: Tensor, b: Tensor) -> bool:
    """Stricter than equal numbers: the sign of a zero and the bits of a NaN can change a result too."""
    if a.dtype != b.dtype:
        return False
    a.check_scannable(a.size)
    if category(a.dtype) == "string":
        return not _text_difference(a, b).changed
    return all(a.read(window).tobytes() == b.read(window).tobytes() for window in blocks(whole(a.shape)))


def is_all_nan(tensor: Tensor) -> bool:
    """True also if it is empty."""
    if category(tensor.dtype) not in ("float", "complex"):
        return not tensor.size
    return all(np.isnan(as_real(tensor.read(window))).all() for window in blocks(whole(tensor.shape)))


def _is_whole(tensor: Tensor) -> bool:
    return category(tensor.dtype) in ("int", "bool")


def _text_difference(a: Tensor, b: Tensor) -> Difference:
    changed = 0
    for left, right in _pieces(a, b):
        changed += _count(left.astype(object) != right.astype(object))
    if not changed:
        return Difference(0, 0, 0.0, 0.0, 1.0)
    return Difference(changed, changed, math.inf, math.inf, math.nan)


@dataclass
class _Totals:
    """The running sums of a comparison of numbers."""

    rtol: float
    atol: float
    floor: float | None
    is_exact: bool  # Integers get no tolerance.
    changed: int = 0
    outside: int = 0
    masked: int = 0
    largest: float = 0.0
    norm_of_a: float = 0.0
    norm_of_b: float = 0.0
    norm_of_gaps: float = 0.0
    cosine: float = 0.0

    def add(self, left: Array, right: Array) -> None:
        a, b = self._above_floor(_wide(left), _wide(right))
        if all(each.dtype.kind in "iu" and each.itemsize == 8 for each in (left, right)):
            gaps = _gaps_of_64_bit_integers(left, right)
        else:
            gaps = np.abs(b - a)
        largest = float(gaps.max())
        if not math.isfinite(largest):
            a, b, gaps = _without_nonfinite(a, b, gaps)
            largest = float(gaps.max())
        tolerance = 0 if self.is_exact else self.atol + self.rtol * np.abs(a)
        self.changed += _count(gaps > 0)
        self.outside += _count((gaps > tolerance) | np.isinf(gaps))
        self.largest = max(self.largest, largest)
        self.norm_of_gaps = math.hypot(self.norm_of_gaps, _norm(gaps))
        self._add_directions(a, b)

    def _add_directions(self, a: Array, b: Array) -> None:
        """The cosine is kept in place of a sum of products, which float64 values could overflow."""
        of_a, of_b = _norm(a), _norm(b)
        all_of_a, all_of_b = math.hypot(self.norm_of_a, of_a), math.hypot(self.norm_of_b, of_b)
        if all_of_a and all_of_b:
            self.cosine *= self.norm_of_a / all_of_a * (self.norm_of_b / all_of_b)
            if _is_ordinary(of_a) and _is_ordinary(of_b):
                self.cosine += _dot(a, b) / all_of_a / all_of_b
            else:
                self.cosine += _dot(a / all_of_a, b / all_of_b)
        self.norm_of_a, self.norm_of_b = all_of_a, all_of_b

    def _above_floor(self, a: Array, b: Array) -> tuple[Array, Array]:
        """With 0 wherever both are below the floor. Those that are far apart there are counted."""
        if self.floor is None:
            return a, b
        is_low = (a < self.floor) & (b < self.floor)
        if not is_low.any():
            return a, b
        self.masked += _count(np.abs(b[is_low] - a[is_low]) > -self.floor / 10)
        return np.where(is_low, 0, a), np.where(is_low, 0, b)

    def difference(self) -> Difference:
        if not self.changed:
            return Difference(0, 0, 0.0, 0.0, 1.0, self.masked)
        if math.isinf(self.largest):
            return Difference(self.changed, self.outside, math.inf, math.inf, math.nan)
        relative = math.inf
        cosine = math.nan
        if self.norm_of_a:
            relative = self.norm_of_gaps / self.norm_of_a
        if self.norm_of_a and self.norm_of_b:
            cosine = self.cosine
        return Difference(self.changed, self.outside, self.largest, relative, min(cosine, 1.0), self.masked)


def _pieces(a: Tensor, b: Tensor) -> Iterator[tuple[Array, Array]]:
    for window in blocks(whole(a.shape)):
        left, right = a.read(window).reshape(-1), b.read(window).reshape(-1)
        for start in range(0, left.size, _PIECE):
            yield left[start : start + _PIECE], right[start : start + _PIECE]


def _wide(block: Array) -> Array:
    if category(block.dtype) == "complex":
        return block.astype(np.complex128)
    return as_real(block).astype(np.float64)


def _gaps_of_64_bit_integers(a: Array, b: Array) -> Array:
    """They are subtracted as integers, because float64 cannot tell large neighbours apart."""
    if a.dtype != b.dtype:  # No type of NumPy's holds both int64 and uint64.
        return np.asarray(np.abs(b.astype(object) - a.astype(object)), np.float64)
    gaps: Array = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
    return gaps.astype(np.float64)


def _without_nonfinite(a: Array, b: Array, gaps: Array) -> tuple[Array, Array, Array]:
    """Where either is NaN or infinite, both become 0, and their gap is 0 if they agree and else infinite."""
    is_finite = np.isfinite(a) & np.isfinite(b)
    agree = (a == b) | (np.isnan(a) & np.isnan(b))
    gaps = np.where(is_finite, gaps, np.where(agree, 0, np.inf))
    return np.where(is_finite, a, 0), np.where(is_finite, b, 0), gaps


def _count(flags: Array) -> int:
    return int(np.count_nonzero(flags))


def _norm(block: Array) -> float:
    norm = math.sqrt(_dot(block, block))
    if _is_ordinary(norm) or not block.any():
        return norm
    return float(np.hypot.reduce(np.abs(block)))  # Slower, but it squares nothing.


def _is_ordinary(norm: float) -> bool:
    """Whether its square is well inside the range of float64."""
    return 1e-100 < norm < 1e100


def _dot(a: Array, b: Array) -> float:
    return float(np.vdot(a, b).real)


class Subtracted(Tensor):
    """b − a."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        is_complex = "complex" in (category(a.dtype), category(b.dtype))
        super().__init__(b.name, np.dtype(np.complex128 if is_complex else np.float64), a.shape)
        self._a = a
        self._b = b

    @np.errstate(all="ignore")
    def read(self, window: Window) -> Array:
        left, right = self._a.read(window), self._b.read(window)
        if left.dtype == right.dtype == np.int64 and (abs(_wide(right) - _wide(left)) < 2**62).all():
            return np.asarray(right - left, self.dtype)  # float64 cannot tell large neighbours apart.
        return np.asarray(_wide(right) - _wide(left))

    def check_scannable(self, count: int) -> None:
        self._a.check_scannable(count)

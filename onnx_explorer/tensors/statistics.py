"""Statistics of a tensor of any size, read block by block. Nothing is sampled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.exact import EXACT_IN_FLOAT
from onnx_explorer.tensors.tensor import ArrayTensor, SparseTensor, Tensor, blocks, divide_up, whole

BINS = 64
_FIRST_PASS = 0.25  # its share of the work
_SAFE_EXPONENT = 500  # Up to here, a power of two and its inverse are both plain floats.


@dataclass
class Statistics:
    """The range, mean, deviation and histogram are of the finite elements; of magnitudes if complex.

    `places` has the flat index of the first "minimum", "maximum", "nan", "infinity", "+inf" and "−inf".
    """

    count: int
    nans: int = 0
    positive_infinities: int = 0
    negative_infinities: int = 0
    zeros: int = 0
    minimum: Any = None  # a NumPy scalar
    maximum: Any = None
    places: dict[str, int] = field(default_factory=dict)
    mean: float | None = None
    deviation: float | None = None
    histogram: list[int] = field(default_factory=list)
    edges: list[float] = field(default_factory=list)

    @property
    def infinities(self) -> int:
        return self.positive_infinities + self.negative_infinities

    @property
    def finite(self) -> int:
        return self.count - self.nans - self.infinities


def _flat_blocks(tensor: Tensor) -> Iterator[tuple[int, Array]]:
    """Each with the flat index of its first element."""
    start = 0
    for window in blocks(whole(tensor.shape)):
        block = as_real(tensor.read(window)).reshape(-1)
        yield start, block
        start += block.size


def statistics(tensor: Tensor) -> Steps[Statistics]:
    if category(tensor.dtype) == "string" or not tensor.size:
        return Statistics(tensor.size)
    if isinstance(tensor, SparseTensor):
        return (yield from _of_sparse(tensor))
    found = yield from extremes(tensor, _FIRST_PASS)
    yield from _distribution(tensor, found, implied_zeros=0)
    return found


def extremes(tensor: Tensor, share_of_work: float = 1) -> Steps[Statistics]:
    """The counts and the range only, which is one quick pass. Its progress runs up to `share_of_work`."""
    tensor.check_scannable(tensor.size)
    found = Statistics(tensor.size)
    for start, block in _flat_blocks(tensor):
        found.zeros += int(np.count_nonzero(block == 0))
        low, high = int(block.argmin()), int(block.argmax())
        if not (np.isfinite(block[low]) and np.isfinite(block[high])):
            finite_at = _count_nonfinite(block, start, found)
            if not finite_at.size:
                continue
            finite = block[finite_at]
            low, high = int(finite_at[finite.argmin()]), int(finite_at[finite.argmax()])
        if found.minimum is None or block[low] < found.minimum:
            found.minimum = block[low]
            found.places["minimum"] = start + low
        if found.maximum is None or block[high] > found.maximum:
            found.maximum = block[high]
            found.places["maximum"] = start + high
        yield share_of_work * (start + block.size) / tensor.size
    return found


def _count_nonfinite(block: Array, start: int, found: Statistics) -> Array:
    """Add a block's NaNs and infinities to `found`. Returns the indices of its other elements."""
    nans, infinities = np.isnan(block), np.isinf(block)
    masks = {"nan": nans, "infinity": infinities, "+inf": block == np.inf, "−inf": block == -np.inf}
    for name, mask in masks.items():
        if mask.any():
            found.places.setdefault(name, start + int(mask.argmax()))
    positive = int(np.count_nonzero(masks["+inf"]))
    found.nans += int(np.count_nonzero(nans))
    found.positive_infinities += positive
    found.negative_infinities += int(np.count_nonzero(infinities)) - positive
    return np.flatnonzero(~(nans | infinities))


class _Scale:
    """A measure of a tensor's finite elements in which float64 loses nothing, and the bins in that measure.

    Integers are measured from their minimum, which keeps int64 exact. Floats are divided by a
    power of two, which keeps the squares of huge or tiny numbers in range.
    """

    def __init__(self, low: float, high: float) -> None:
        self._is_integer = isinstance(low, int)
        self.origin = 0
        self.exponent = 0
        if isinstance(low, int):
            self.origin = low
            span = int(high) - low + 1
            per_bin = divide_up(span, BINS)
            self.bins = divide_up(span, per_bin)
            self.first_edge = -0.5
            self.last_edge = self.bins * per_bin - 0.5
        else:
            _, self.exponent = math.frexp(max(abs(low), abs(high)))
            self.first_edge = math.ldexp(low, -self.exponent)
            self.last_edge = math.ldexp(high, -self.exponent)
            self.bins = BINS if self.last_edge > self.first_edge else 1

    def measured(self, finite: Array) -> Array:
        """A new array of float64."""
        if self._is_integer:
            return (finite.astype(np.uint64) - np.uint64(self.origin % 2**64)).astype(np.float64)
        wide = finite.astype(np.float64)
        if abs(self.exponent) > _SAFE_EXPONENT:
            return np.ldexp(wide, -self.exponent, out=wide)
        return np.multiply(wide, 2.0**-self.exponent, out=wide)  # the same, and quicker

    def real(self, measure: float) -> float:
        return self.origin + math.ldexp(measure, self.exponent)

    def edge(self, measure: float) -> float:
        """Among integers that float64 cannot tell apart, the first one of the bin that starts here."""
        if isinstance(self.origin, int) and abs(self.origin) > EXACT_IN_FLOAT:
            return self.origin + math.ceil(math.ldexp(measure, self.exponent))
        return self.real(measure)

    def histogram(self, measures: Array) -> Array:
        if self.bins == 1:
            return np.array([measures.size])
        bins_per_unit = self.bins / (self.last_edge - self.first_edge)
        slots = ((measures - self.first_edge) * bins_per_unit).astype(np.intp)
        return np.bincount(np.minimum(slots, self.bins - 1, out=slots), minlength=self.bins)


@dataclass
class _Moments:
    """The mean of the numbers seen so far, and the sum of their squared distances from it."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, numbers: Array, count: int) -> None:
        """By Chan's rule for merging two sets. `numbers` is overwritten, and stands for `count` numbers."""
        mean = float(numbers.mean())
        numbers -= mean
        own_squares = float(np.einsum("i,i", numbers, numbers))
        shift = mean - self.mean
        total = self.count + count
        self.squares += own_squares + shift**2 * self.count * count / total
        self.mean += shift * count / total
        self.count = total


def _distribution(tensor: Tensor, found: Statistics, implied_zeros: int) -> Steps[None]:
    """The second pass, which adds the mean, deviation and histogram to `found`."""
    if not found.finite:
        return
    scale = _Scale(found.minimum.item(), found.maximum.item())
    histogram = np.zeros(scale.bins, np.int64)
    moments = _Moments()
    if implied_zeros:
        zero = scale.measured(np.zeros(1, found.minimum.dtype))
        histogram += scale.histogram(zero) * implied_zeros
        moments.add(zero, implied_zeros)
    for start, block in _flat_blocks(tensor):
        finite = block if found.finite == found.count else block[np.isfinite(block)]
        if finite.size:
            measures = scale.measured(finite)
            histogram += scale.histogram(measures)
            moments.add(measures, measures.size)
        yield _FIRST_PASS + (1 - _FIRST_PASS) * (start + block.size) / tensor.size
    found.mean = scale.real(moments.mean)
    found.deviation = math.ldexp(math.sqrt(moments.squares / moments.count), scale.exponent)
    found.histogram = histogram.tolist()
    found.edges = list(map(scale.edge, np.linspace(scale.first_edge, scale.last_edge, scale.bins + 1)))


def _of_sparse(tensor: SparseTensor) -> Steps[Statistics]:
    """From the stored entries, so that the size of the dense form does not matter."""
    positions, values = tensor.entries
    implied = tensor.size - len(values)
    if implied:
        # The first gap stands in for all of the implied zeros while the range is found.
        gap = int(np.count_nonzero(positions == np.arange(len(positions))))
        positions = np.insert(positions, gap, gap)
        values = np.insert(values, gap, 0)
        implied -= 1
    stored = ArrayTensor(values)
    found = yield from extremes(stored)
    found.places = {name: int(positions[at]) for name, at in found.places.items()}
    found.count = tensor.size
    found.zeros += implied
    yield from _distribution(stored, found, implied)
    return found

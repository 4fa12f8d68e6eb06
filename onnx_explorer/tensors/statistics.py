"""Statistics of a tensor of any size, read block by block. Nothing is sampled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import ArrayTensor, SparseTensor, Tensor, blocks, whole

BINS = 64


@dataclass
class Statistics:
    """The range, mean, deviation and histogram are of the finite elements; of magnitudes if complex.

    Places are flat indices of the first such element.
    """

    count: int
    nans: int = 0
    positive_infinities: int = 0
    negative_infinities: int = 0
    zeros: int = 0
    minimum: Any = None
    maximum: Any = None
    places: dict[str, int] = field(default_factory=dict)  # "minimum", "maximum", "nan", "infinity"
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
    found = yield from extremes(tensor, lambda share: share / 4)
    yield from _distribution(tensor, found, implied_zeros=0)
    return found


def extremes(tensor: Tensor, progress: Callable[[float], float] = float) -> Steps[Statistics]:
    """The counts and the range only, which is one quick pass."""
    tensor.check_scannable(tensor.size)
    found = Statistics(tensor.size)
    for start, block in _flat_blocks(tensor):
        found.zeros += int(np.count_nonzero(block == 0))
        low, high = int(block.argmin()), int(block.argmax())
        if not (np.isfinite(block[low]) and np.isfinite(block[high])):
            kept = _count_nonfinite(block, start, found)
            if not kept.size:
                continue
            low, high = int(kept[block[kept].argmin()]), int(kept[block[kept].argmax()])
        if found.minimum is None or block[low] < found.minimum:
            found.minimum, found.places["minimum"] = block[low], start + low
        if found.maximum is None or block[high] > found.maximum:
            found.maximum, found.places["maximum"] = block[high], start + high
        yield progress((start + block.size) / tensor.size)
    return found


def _count_nonfinite(block: Array, start: int, found: Statistics) -> Array:
    """Returns the indices of the finite elements."""
    nans, infinities = np.isnan(block), np.isinf(block)
    for name, mask in (("nan", nans), ("infinity", infinities)):
        if mask.any():
            found.places.setdefault(name, start + int(mask.argmax()))
    positive = int(np.count_nonzero(block == np.inf))
    found.nans += int(np.count_nonzero(nans))
    found.positive_infinities += positive
    found.negative_infinities += int(np.count_nonzero(infinities)) - positive
    return np.flatnonzero(~(nans | infinities))


def _distribution(tensor: Tensor, found: Statistics, implied_zeros: int) -> Steps[None]:
    if not found.finite:
        return
    low, high = found.minimum.item(), found.maximum.item()
    # Integers are measured from their minimum, which keeps int64 exact. Floats are scaled by a
    # power of two, which loses nothing and keeps squares of huge or tiny numbers in range.
    origin = low if isinstance(low, int) else 0
    exponent = 0 if isinstance(low, int) else math.frexp(max(abs(low), abs(high)))[1]

    def measured(block: Array) -> Array:
        if isinstance(low, int):
            return (block.astype(np.uint64) - np.uint64(origin % 2**64)).astype(np.float64)
        finite = block if found.finite == found.count else block[np.isfinite(block)]
        wide = finite.astype(np.float64)
        return (
            np.ldexp(wide, -exponent, out=wide)
            if abs(exponent) > 500
            else np.multiply(wide, 2.0**-exponent, out=wide)
        )

    first, last = (math.ldexp(end - origin, -exponent) for end in (low, high))
    bins = BINS if last > first else 1
    if isinstance(low, int):
        per_bin = -(-(high - low + 1) // BINS)
        bins = -(-(high - low + 1) // per_bin)
        first, last = -0.5, bins * per_bin - 0.5
    per_unit = bins / (last - first) if last > first else 0.0
    counts = np.zeros(bins, np.int64)
    seen, mean, squares = 0, 0.0, 0.0

    def add(values: Array, repeats: int = 1) -> None:
        nonlocal seen, mean, squares, counts
        slots = ((values - first) * per_unit).astype(np.intp)
        counts += np.bincount(np.minimum(slots, bins - 1, out=slots), minlength=bins) * repeats
        size, centre = values.size * repeats, float(values.mean())
        values -= centre
        # Chan's rule for merging two sets.
        squares += float(np.einsum("i,i", values, values)) + (centre - mean) ** 2 * seen * size / (
            seen + size
        )
        mean += (centre - mean) * size / (seen + size)
        seen += size

    if implied_zeros:
        add(measured(np.zeros(1, found.minimum.dtype)), implied_zeros)
    for start, block in _flat_blocks(tensor):
        if (values := measured(block)).size:
            add(values)
        yield 0.25 + 0.75 * (start + block.size) / tensor.size
    found.mean = origin + math.ldexp(mean, exponent)
    found.deviation = math.ldexp(math.sqrt(squares / seen), exponent)
    found.histogram = counts.tolist()
    found.edges = [origin + math.ldexp(edge, exponent) for edge in np.linspace(first, last, bins + 1)]


def _of_sparse(tensor: SparseTensor) -> Steps[Statistics]:
    """From the stored entries, so that the size of the dense form does not matter."""
    positions, values = tensor.entries
    implied = tensor.size - len(values)
    if implied:
        # The first gap stands in for all of the implied zeros while the range is found.
        gap = int(np.count_nonzero(positions == np.arange(len(positions))))
        positions, values = np.insert(positions, gap, gap), np.insert(values, gap, 0)
        implied -= 1
    stored = ArrayTensor(values)
    found = yield from extremes(stored)
    found.places = {name: int(positions[at]) for name, at in found.places.items()}
    found.count, found.zeros = tensor.size, found.zeros + implied
    yield from _distribution(stored, found, implied)
    return found

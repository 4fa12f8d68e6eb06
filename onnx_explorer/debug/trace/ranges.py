"""How large each value of a run gets."""

from typing import NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.model.graph import Value
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.tensor import ArrayTensor, SparseTensor, blocks, whole

FLOAT16_LIMIT = 65520  # From here on, rounding to float16 gives infinity.


class Range(NamedTuple):
    """Of a value's floats. `largest` is the largest finite magnitude."""

    nans: int = 0
    infinities: int = 0
    largest: float = 0.0
    size: int = 0

    @property
    def is_finite(self) -> bool:
        return not (self.nans or self.infinities)


Ranges: TypeAlias = dict[Value, dict[Place, Range]]


def scanned(recorded: Recorded) -> Steps[Ranges]:
    """In the order of the run, with each weight just before the first value that it went into."""
    order: dict[Value, None] = {}
    for value in (*recorded.places, *(each for each in recorded.model.outputs if each.is_constant)):
        if value.producer:
            order.update(dict.fromkeys(each for each in value.producer.needs if each.is_constant))
        order[value] = None
    ranges: Ranges = {}
    for done, value in enumerate(order):
        ranges[value] = {place: _range(stored) for place, stored in recorded.passes(value).items()}
        yield done / len(order)
    return ranges


def _range(stored: object) -> Range:
    nans = infinities = size = 0
    largest = 0.0
    for tensor in tensors_in(stored):
        if category(tensor.dtype) not in ("float", "complex"):
            continue
        size += tensor.size
        held = ArrayTensor(tensor.entries[1]) if isinstance(tensor, SparseTensor) else tensor
        for window in blocks(whole(held.shape)):
            block = np.abs(as_real(held.read(window)))
            top = block.max()
            if not np.isfinite(top):
                nans += int(np.isnan(block).sum())
                infinities += int(np.isinf(block).sum())
                top = block.max(initial=0, where=np.isfinite(block))
            largest = max(largest, float(top))
    return Range(nans, infinities, largest, size)


def worst(places: dict[Place, Range]) -> Range:
    """The most of each figure in any pass."""
    return Range(*map(max, zip(*places.values(), strict=True)))

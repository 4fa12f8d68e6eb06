"""How far one value is from its counterpart on the other side of a comparison."""

import math
from typing import NamedTuple

from onnx_explorer.debug.compare.comparison import MASKED, Row, Sides
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.difference import Difference, difference
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

_MASKING = ("Add", "Cast", "Clip", "Expand", "Max", "Reshape", "Slice", "Unsqueeze", "Where")
_LONGEST_WAY_TO_SOFTMAX = 6
_EQUAL = Difference(0, 0, 0, 0, 1)
_INCOMPARABLE = Difference(1, 1, math.inf, math.inf, math.nan)


class Counterpart(NamedTuple):
    """The other side's name for a value, what it stored, and that as real numbers: a tensor for each pass or item."""

    name: str
    stored: object
    tensors: list[Tensor]

    @classmethod
    def of(cls, recorded: Recorded, value: Value) -> "Counterpart":
        tensors = recorded.real_tensors(value)
        is_plain = len(tensors) == 1 and not isinstance(tensors[0], Dequantised)
        return cls(value.id, recorded.places.get(value, {}).get(()) if is_plain else None, tensors)


class Measured(NamedTuple):
    """Of the pair of tensors that differs most. `note` says why they cannot be laid over each other."""

    difference: Difference
    pair: tuple[Tensor, Tensor] | None
    note: str = ""


class Ruler(NamedTuple):
    """How a model's values are measured against their counterparts, which are the reference unless `is_reversed`."""

    rtol: float
    atol: float
    is_reversed: bool = False

    def measure(self, value: Value, counterpart: list[Tensor], own: list[Tensor]) -> Measured:
        a, b = (own, counterpart) if self.is_reversed else (counterpart, own)
        if [each.shape for each in a] != [each.shape for each in b]:
            note = f"The shapes differ: {_shape_text(a)} and {_shape_text(b)}."
            return Measured(_INCOMPARABLE, (a[0], b[0]) if a and b else None, note)
        floor = MASKED if _ends_in_softmax(value, _LONGEST_WAY_TO_SOFTMAX) else None
        pairs = [
            Measured(difference(x, y, self.rtol, self.atol, floor), (x, y)) for x, y in zip(a, b, strict=True)
        ]
        return max(pairs, key=_severity, default=Measured(_EQUAL, None))

    def row(self, value: Value, counterpart: Counterpart, own: list[Tensor], owner: object) -> Row:
        """`owner` keeps the files that the tensors are in."""
        found, pair, note = self.measure(value, counterpart.tensors, own)
        return Row(
            node=value.producer.id if value.producer else None,
            value=value.id,
            reference=counterpart.name,
            close=not found.outside,
            absolute=found.absolute,
            relative=found.relative,
            cosine=found.cosine,
            sqnr=found.sqnr,
            note=note,
            is_masked=bool(found.masked),
            sides=Sides(*pair, owner) if pair else None,
        )


def _severity(measured: Measured) -> tuple[bool, float]:
    return bool(measured.difference.outside), measured.difference.relative


def _shape_text(tensors: list[Tensor]) -> str:
    return str(list(tensors[0].shape)) if len(tensors) == 1 else f"{len(tensors)} tensors"


def _ends_in_softmax(value: Value | None, steps: int) -> bool:
    """Whether every use of it leads into a Softmax, through nodes that only apply a mask."""
    if value is None or steps == 0:
        return False
    users = [node for node in value.consumers if node.op_type != "Shape"]
    for node in users:
        passes_it_on = node.op_type in _MASKING and _ends_in_softmax(node.first_output, steps - 1)
        if node.op_type != "Softmax" and not passes_it_on:
            return False
    return bool(users)

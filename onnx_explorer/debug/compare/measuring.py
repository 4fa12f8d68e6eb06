"""How far one value is from its counterpart on the other side of a comparison."""

import dataclasses
import math
from typing import NamedTuple

from onnx_explorer.debug.compare.comparison import MASKED, Row, Sides
from onnx_explorer.debug.compare.layouts import Part, layout_note, layout_of, tensors_of
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import nested
from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.difference import Difference, difference, is_all_nan
from onnx_explorer.tensors.dtypes import category, dtype_name
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

_MASKING = ("Add", "Cast", "Clip", "Expand", "Max", "Reshape", "Slice", "Unsqueeze", "Where")
_LONGEST_WAY_TO_SOFTMAX = 6
_EQUAL = Difference(0, 0, 0, 0, 1)
_INCOMPARABLE = Difference(1, 1, math.inf, math.inf, math.nan)


class Counterpart(NamedTuple):
    """One side's name for a value, what it stored, and that as real numbers: a tensor for each pass or item."""

    name: str
    stored: object
    tensors: list[Tensor]
    layout: tuple[Part, ...]

    @classmethod
    def of(cls, recorded: Recorded, value: Value) -> "Counterpart":
        """A quantised value is read through its scale."""
        passes = recorded.passes(value)
        as_stored = cls.as_stored(value.id, nested(passes) if passes else None)
        real = recorded.real_tensors(value)
        if any(isinstance(each, Dequantised) for each in real):
            return as_stored._replace(stored=None, tensors=real)
        return as_stored

    @classmethod
    def as_stored(cls, name: str, stored: object) -> "Counterpart":
        return cls(name, stored, list(tensors_of(stored)), tuple(layout_of(stored)))

    @classmethod
    def of_output(cls, recorded: Recorded, value: Value) -> "Counterpart":
        """As the caller of the model gets it: with no scale applied."""
        return cls.as_stored(value.id, recorded.at(value, ()))

    @property
    def categories(self) -> set[str]:
        """Of its element types, such as "float"."""
        return {category(each.dtype) for each in self.tensors}

    @property
    def is_blank(self) -> bool:
        """Whether it has no element other than NaN."""
        return all(map(is_all_nan, self.tensors))

    @property
    def type_names(self) -> str:
        return ", ".join(sorted({dtype_name(each.dtype) for each in self.tensors}))


class Measured(NamedTuple):
    """Of the pair of tensors that differs most. `note` says why they cannot be laid over each other."""

    difference: Difference
    pair: tuple[Tensor, Tensor] | None
    note: str = ""
    position: int = 0  # of the pair among the value's tensors


class Ruler(NamedTuple):
    """How a model's values are measured against their counterparts, which are the reference unless `is_reversed`."""

    rtol: float
    atol: float
    is_reversed: bool = False

    def measure(self, value: Value, counterpart: Counterpart, own: Counterpart) -> Measured:
        first, second = (own, counterpart) if self.is_reversed else (counterpart, own)
        a, b = first.tensors, second.tensors
        note = layout_note(first.layout, second.layout) or _shape_note(a, b)
        if note:
            return Measured(_INCOMPARABLE, (a[0], b[0]) if a and b else None, note)
        floor = MASKED if _ends_in_softmax(value, _LONGEST_WAY_TO_SOFTMAX) else None
        pairs = [
            Measured(difference(x, y, self.rtol, self.atol, floor), (x, y), position=position)
            for position, (x, y) in enumerate(zip(a, b, strict=True))
        ]
        return max(pairs, key=_severity, default=Measured(_EQUAL, None))

    def row(self, value: Value, counterpart: Counterpart, own: Counterpart, owner: object) -> Row:
        """`owner` keeps the files that the tensors are in."""
        found, pair, note, _ = self.measure(value, counterpart, own)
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
            is_blank=not found.changed
            and value in value.graph.outputs
            and value.graph.is_main
            and own.is_blank,
            sides=Sides(*pair, owner) if pair else None,
            tensor_count=len(own.tensors),
        )

    def output_row(self, value: Value, counterpart: Counterpart, own: Counterpart, owner: object) -> Row:
        """Two models' outputs may differ in width, but integers are not close to floats, whatever they hold."""
        row = self.row(value, counterpart, own, owner)
        if row.note or counterpart.categories == own.categories:
            return row
        note = f"The types differ: {counterpart.type_names} and {own.type_names}."
        return dataclasses.replace(row, close=False, note=note, is_retyped=True)


def _severity(measured: Measured) -> tuple[bool, float]:
    return bool(measured.difference.outside), measured.difference.relative


def _shape_note(a: list[Tensor], b: list[Tensor]) -> str:
    if len(a) != len(b):
        return f"They hold {len(a)} and {len(b)} tensors."
    for position, (x, y) in enumerate(zip(a, b, strict=True)):
        if x.shape != y.shape:
            where = f" in tensor {position}" if len(a) > 1 else ""
            return f"The shapes differ{where}: {list(x.shape)} and {list(y.shape)}."
    return ""


def _ends_in_softmax(value: Value | None, steps: int) -> bool:
    """Whether every use of it leads into a Softmax, through nodes that only apply a mask."""
    if value is None or steps == 0 or value in value.graph.outputs:
        return False
    users = [node for node in value.consumers if node.op_type != "Shape"]
    for node in users:
        passes_it_on = node.op_type in _MASKING and _ends_in_softmax(node.first_output, steps - 1)
        if node.op_type != "Softmax" and not passes_it_on:
            return False
    return bool(users)

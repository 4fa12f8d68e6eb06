"""The finding for a place where NaN or infinity is born."""

from typing import NamedTuple

import numpy as np

from onnx_explorer.debug.trace.nonfinite_causes import Cause, Evidence, cause_of, element_at, operands_of
from onnx_explorer.debug.trace.ranges import Ranges
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import where
from onnx_explorer.findings import Finding, Severity
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.steps import finish
from onnx_explorer.tensors.exact import exact
from onnx_explorer.tensors.statistics import extremes
from onnx_explorer.tensors.tensor import SparseTensor, Tensor

_HALF_OVERFLOW = "float16 ends at 65504. Keep this node in float32, as ox.mend does, or scale its input."
_HALF_UNDERFLOW = "float16 turns all below 3e-08 into 0, so a smaller epsilon or square is lost."


class Birth(NamedTuple):
    value: Value
    place: Place
    is_nan: bool


class Fate(NamedTuple):
    is_harmful: bool | None  # None where the trace does not show whether it reaches an output
    divider: Node | None = None  # It divides by this infinity, so the outputs may be finite and wrong.
    chooser: Node | None = None  # It makes a choice by this NaN, with the same effect.


def described_birth(recorded: Recorded, ranges: Ranges, birth: Birth, fate: Fate) -> Finding:
    value, node = birth.value, birth.value.producer
    tensor = recorded.tensor(value, birth.place)
    index = _first_bad_index(tensor, birth.is_nan)
    kind = "NaN" if birth.is_nan else "infinity"
    is_minus_infinity = False
    if tensor and index is not None and not birth.is_nan:
        first = element_at(tensor, index)
        kind, is_minus_infinity = exact(first), bool(first == -np.inf)
    is_half = tensor is not None and tensor.dtype == np.float16
    what = kind + _amount(ranges, birth)

    if recorded.is_overridden(value, birth.place):
        message, cause = f"The override for {value.id!r} holds {what}.", Cause("Give finite values.")
    elif value.is_constant and value not in recorded.places:
        message, cause = (
            f"The constant {value.id!r} holds {what}.",
            Cause("Replace it with ox.edit.replace_weight."),
        )
        if is_half and not birth.is_nan:
            words = "float16 ends at 65504. If the model was converted, clip this constant before converting."
            cause = Cause(words, is_overflow=True)
    elif node is None:
        message, cause = f"The feed for {value.id!r} holds {what}.", Cause("Clean the data before it is fed.")
    elif all(each in ranges or each.is_constant for each in node.needs):
        evidence = Evidence(recorded, ranges, node, birth.place, index, birth.is_nan)
        message = f"{node.op_type} makes {what}{where(birth.place)}{_example(evidence)}."
        cause = cause_of(evidence)
        if is_half and cause.is_overflow:
            cause = cause._replace(words=f"{cause.words} {_HALF_OVERFLOW}")
        elif is_half and _is_at_pole(evidence):
            cause = cause._replace(words=f"{cause.words} {_HALF_UNDERFLOW}")
    else:
        message = f"{node.op_type} is the first traced node with {what}{where(birth.place)}."
        cause = Cause("Trace without values= to see where it is born.")

    severity: Severity
    hint = cause.words
    if fate.is_harmful:
        severity, outcome = "error", "This reaches an output."
    elif fate.divider and cause.is_overflow:
        severity = "error" if _divides_by_root(fate.divider) else "warning"
        outcome = (
            f"{fate.divider.id!r} divides by it and gives 0, so the outputs can be finite and still wrong."
        )
    elif fate.chooser:
        severity = "warning"
        outcome = f"{fate.chooser.id!r} makes a choice by it, so the outputs can be finite and still wrong."
    elif fate.is_harmful is None:
        severity, outcome = "warning", "The trace does not show whether it reaches an output."
    elif is_minus_infinity and not cause.is_overflow:
        severity, outcome, hint = "info", "It reaches no output, and may be meant, as in a mask.", ""
    else:
        severity, outcome = "warning", "It reached no output in this run."
    return Finding(severity, "nonfinite", f"{message} {outcome}", hint, node.id if node else None, value.id)


def is_float16_overflow(recorded: Recorded, ranges: Ranges, birth: Birth) -> bool:
    """Whether it is an infinity only because its value is float16."""
    tensor, node = recorded.tensor(birth.value, birth.place), birth.value.producer
    if birth.is_nan or tensor is None or tensor.dtype != np.float16:
        return False
    if birth.value.is_constant:
        return True
    if node is None or recorded.is_overridden(birth.value, birth.place):
        return False
    if not all(each in ranges or each.is_constant for each in node.needs):
        return True  # It may be one, and its finding says how to tell.
    index = _first_bad_index(tensor, is_nan=False)
    return cause_of(Evidence(recorded, ranges, node, birth.place, index, birth.is_nan)).is_overflow


def _divides_by_root(divider: Node) -> bool:
    """As a norm does, whose true quotient is nowhere near 0."""
    maker = divider.needs[-1].producer
    return maker is not None and maker.op_type in ("Sqrt", "ReduceL2")


def _is_at_pole(evidence: Evidence) -> bool:
    operands = operands_of(evidence)
    return evidence.node.op_type in ("Div", "Reciprocal", "Log") and bool(operands) and operands[-1] == 0


def _amount(ranges: Ranges, birth: Birth) -> str:
    found = ranges[birth.value][birth.place]
    count = found.nans if birth.is_nan else found.infinities
    return f" in {count:,} of {found.size:,} elements" if found.size > 1 else ""


def _first_bad_index(tensor: Tensor | None, is_nan: bool) -> tuple[int, ...] | None:
    if tensor is None or isinstance(tensor, SparseTensor):
        return None
    position = finish(extremes(tensor)).places.get("nan" if is_nan else "infinity")
    return None if position is None else tuple(map(int, np.unravel_index(position, tensor.shape)))


def _example(evidence: Evidence) -> str:
    """The operands of the first bad element, for a node that works element by element."""
    operands = operands_of(evidence)
    if not operands:
        return ""
    at = f" at {list(evidence.first_bad)}" if evidence.first_bad else ""
    return f", first{at} from {evidence.node.op_type}({', '.join(map(exact, operands))})"

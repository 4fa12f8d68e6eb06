"""The finding for a place where NaN or infinity is born."""

from typing import NamedTuple

import numpy as np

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

_EXPLANATIONS = {
    "Div": "It divides by zero, or by very little. Add a small epsilon to the divisor.",
    "Reciprocal": "It divides by zero, or by very little. Add a small epsilon first.",
    "Log": "The logarithm of zero is -inf, and of a negative number NaN. Clip its input from below.",
    "Sqrt": "A negative number has no square root. Clip its input at zero.",
    "Exp": "It overflows. Subtract the maximum first, as Softmax does.",
    "Pow": "It overflows, or takes a fractional power of a negative number.",
    "Cast": "The number is too large for the type that it is cast to.",
    "Softmax": "A row that is all -inf has no softmax. Mask with a large finite number.",
}
_ELEMENTWISE_WORDS = ("element-wise", "elementwise", "casts the elements")


class Birth(NamedTuple):
    value: Value
    place: Place
    is_nan: bool


def described_birth(recorded: Recorded, ranges: Ranges, birth: Birth, is_harmful: bool) -> Finding:
    value, node = birth.value, birth.value.producer
    tensor = recorded.tensor(value, birth.place)
    index = _first_bad_index(tensor, birth.is_nan)
    kind = "NaN" if birth.is_nan else "infinity"
    if tensor and index is not None and not birth.is_nan:
        kind = exact(_element(tensor, index))
    is_half_overflow = tensor is not None and tensor.dtype == np.float16 and not birth.is_nan
    what = kind + _amount(ranges, birth)

    if value.is_constant:
        message, hint = f"The constant {value.id!r} holds {what}.", "Replace it with ox.edit.replace_weight."
        if is_half_overflow:
            hint = "float16 ends at 65504, so a larger number became infinite when the model was converted. Clip it first."
    elif node is None:
        message, hint = f"The feed for {value.id!r} holds {what}.", "Clean the data before it is fed."
    else:
        is_sure = all(each in ranges or each.is_constant for each in node.needs)
        verb = "makes" if is_sure else "is the first traced node with"
        example = _example(recorded, node, birth.place, index or ())
        message, hint = (
            f"{node.op_type} {verb} {what}{where(birth.place)}{example}.",
            _hint(node, birth.is_nan),
        )
        if is_half_overflow:
            hint += " float16 ends at 65504. On the CPU, ONNX Runtime may carry on in float32 and hide this."

    severity: Severity
    if is_harmful:
        severity, fate = "error", "This reaches an output."
    elif kind == "-inf" and not is_half_overflow:
        severity, fate, hint = "info", "It reaches no output, and may be meant, as in a mask.", ""
    else:
        severity, fate = "warning", "It reached no output in this run."
    return Finding(severity, "nonfinite", f"{message} {fate}", hint, node.id if node else None, value.id)


def _amount(ranges: Ranges, birth: Birth) -> str:
    found = ranges[birth.value][birth.place]
    count = found.nans if birth.is_nan else found.infinities
    return f" in {count:,} of {found.size:,} elements" if found.size > 1 else ""


def _hint(node: Node, is_nan: bool) -> str:
    usual = "0 × inf and inf − inf are NaN." if is_nan else "Its result is too large for its type."
    return _EXPLANATIONS.get(node.op_type, usual)


def _first_bad_index(tensor: Tensor | None, is_nan: bool) -> tuple[int, ...] | None:
    if tensor is None or isinstance(tensor, SparseTensor):
        return None
    position = finish(extremes(tensor)).places.get("nan" if is_nan else "infinity")
    return None if position is None else tuple(map(int, np.unravel_index(position, tensor.shape)))


def _element(tensor: Tensor, index: tuple[int, ...]) -> np.generic:
    """`index` may be into a larger shape that the tensor broadcasts to."""
    own = index[len(index) - len(tensor.shape) :]
    positions = (min(position, size - 1) for position, size in zip(own, tensor.shape, strict=True))
    element: np.generic = tensor.read(tuple(range(each, each + 1) for each in positions)).flat[0]
    return element


def _example(recorded: Recorded, node: Node, place: Place, index: tuple[int, ...]) -> str:
    """The operands of the first bad element, for a node that works element by element."""
    documentation = node.schema.doc or "" if node.schema else ""
    if not node.inputs or not any(word in documentation for word in _ELEMENTWISE_WORDS):
        return ""
    operands = []
    for value in node.inputs:
        tensor = recorded.tensor(value, place)
        if tensor is None or len(tensor.shape) > len(index):
            return ""
        operands.append(exact(_element(tensor, index)))
    at = f" at {list(index)}" if index else ""
    return f", first{at} from {node.op_type}({', '.join(operands)})"

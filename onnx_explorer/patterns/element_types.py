"""The element type of a value, as far as the file and the operators before it tell without inference."""

import re

from onnx import TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.patterns.families import family_of

_PASSING_FAMILIES = ("linear", "activation", "normalisation", "reduction", "arithmetic", "movement")
# The operators of those families whose output has another type than the input that they work on.
_CHANGING = re.compile(
    r"^(Arg|Non|Less|Greater|Equal|Is|Q|OneHot|Linear|SVM|Tree|Scaler)|Integer|Quantize|Sequence|Embed"
)
# The input whose type the output has, where that is not the first.
_TYPED_LIKE = {"Where": 1, "CastLike": 1, "DequantizeLinear": 1, "QuantizeLinear": 2}
_TYPED_LIKE |= {"GatherBlockQuantized": 2, "MatMulIntegerToFloat": 2, "DynamicQuantizeMatMul": 0}


class ElementTypes:
    """Remembers its answers, so that asking about every value of a graph takes linear time."""

    def __init__(self) -> None:
        self._known: dict[Value, int] = {}

    def of(self, value: Value | None) -> int:
        """A `TensorProto.DataType`, which is 0 if it is unknown."""
        passed = []
        element = 0
        while value and not element:
            if value in self._known:
                element = self._known[value]
                break
            self._known[value] = 0  # This ends the walk along a cycle.
            passed.append(value)
            element = _stated_element(value) or _set_element(value)
            value = _typed_like(value)
        self._known.update(dict.fromkeys(passed, element))
        return element


@once_per_model
def has_float16(model: Model) -> bool:
    elements = ElementTypes()
    return any(elements.of(value) == TensorProto.FLOAT16 for value in model.values_by_id.values())


def _maker(value: Value) -> Node | None:
    node = value.producer
    if node and node.first_output is value and not node.inner_graphs:
        return node
    return None


def _stated_element(value: Value) -> int:
    stated = value.stated_type
    return stated.element if stated else 0


def _set_element(value: Value) -> int:
    """The type that the value's node asks for."""
    node = _maker(value)
    if node is None:
        return 0
    match node.op_type:
        case "Cast":
            return node.int_attribute("to", 0)
        case "DynamicQuantizeLinear":
            return TensorProto.UINT8
        case "QuantizeLinear" if node.input_at(2) is None:
            return node.int_attribute("output_dtype", 0) or TensorProto.UINT8
        case "QuantizeLinear" | "DequantizeLinear":
            return node.int_attribute("output_dtype", 0)
    return 0


def _typed_like(value: Value) -> Value | None:
    node = _maker(value)
    if node is None:
        return None
    if node.op_type in _TYPED_LIKE:
        return node.input_at(_TYPED_LIKE[node.op_type])
    if family_of(node) in _PASSING_FAMILIES and not _CHANGING.search(node.op_type):
        return node.input_at(0)
    return None

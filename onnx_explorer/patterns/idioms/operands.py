"""What a node computes on, seen through casts and quantisation."""

import math
import operator
from collections.abc import Callable, Iterable

from onnx import TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.small_constants import made_up_weight, small_constant

MEASURING = ("Shape", "Size")
_CONVERSIONS = frozenset(
    ("Identity", "CastLike", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "Dropout")
)
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_RESHAPING = ("Reshape", "Unsqueeze", "Squeeze", "Transpose")
_ON_NUMBERS: dict[str, Callable[..., float]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Pow": math.pow,
    "Sqrt": math.sqrt,
    "Neg": operator.neg,
    "Reciprocal": lambda number: 1 / number,
}
_PREPARING = frozenset(("Cast", "Expand", *_CONVERSIONS, *_RESHAPING, *_ON_NUMBERS))
_ON_SIZES = _PREPARING | {"Gather", "Slice", "Concat", "Mod", "Floor", "Ceil"}
_MOST_SIZES = 48  # values behind one size
_DEEPEST = 5  # nodes between a constant and its use


def operator_of(node: Node) -> str:
    """`Mul` for QLinearMul too. Empty for a call or a stranger's operator, whose name proves nothing."""
    if node.callee or node.domain not in ("", "com.microsoft"):
        return ""
    return node.op_type.removeprefix("QLinear")


def only_converts(node: Node) -> bool:
    """Whether its output stands for the same numbers as its input."""
    if node.op_type == "Cast":
        return node.int_attribute("to", 0) in _FLOATS
    if node.op_type == "Dropout":
        return node.input_at(2) is None
    return node.op_type in _CONVERSIONS and not node.callee


def operands(node: Node) -> list[Value]:
    """Its inputs, without scales and zero points."""
    inputs = node.inputs
    if node.op_type in _CONVERSIONS:
        inputs = inputs[:1]
    elif node.op_type == "QLinearConcat":
        inputs = inputs[2::3]
    elif node.op_type.startswith("QLinear"):
        inputs = inputs[:1] if len(inputs) < 6 else (inputs[0], inputs[3])
    elif "MatMulInteger" in node.op_type:
        inputs = inputs[:2]
    return [value for value in inputs if value]


def unconverted(value: Value) -> Value:
    """The value as it was before any casting or quantising."""
    for _ in range(_DEEPEST):
        node = value.producer
        if node is None or not only_converts(node) or not node.inputs or node.inputs[0] is None:
            break
        value = node.inputs[0]
    return value


def is_fixed(value: Value, depth: int = _DEEPEST) -> bool:
    """Whether it is a weight or constant, or is plainly made from them."""
    node = value.producer
    if node is None:
        return value.origin == "initializer"
    if node.op_type in ("Constant", "ConstantOfShape"):
        return node.op_type == "Constant" or made_up_weight(value) is not None
    if not depth or node.op_type not in _PREPARING:
        return False
    return all(is_fixed(each, depth - 1) for each in operands(node))


def is_size(value: Value) -> bool:
    """Whether it is plainly worked out from shapes and constants, and from no data."""
    values = [value]
    is_measured = False
    for each in values:  # It grows as it goes.
        node = each.producer
        if node is None or node.op_type == "Constant":
            if not each.is_constant:
                return False
        elif node.op_type in MEASURING:
            is_measured = True
        elif node.op_type in _ON_SIZES and len(values) < _MOST_SIZES:
            values += [taken for taken in operands(node) if taken not in values]
        else:
            return False
    return is_measured


def number_in(value: Value, depth: int = _DEEPEST) -> float | None:
    """The one number that a value always holds."""
    node = value.producer
    if node is None or node.op_type == "Constant":
        array = small_constant(value, 1)
        return float(array.reshape(-1)[0]) if array is not None and array.size else None
    if not depth or node.op_type not in _PREPARING or not node.needs:
        return None
    if node.op_type not in _ON_NUMBERS and node.op_type != "DequantizeLinear":
        is_same = only_converts(node) or node.op_type in _RESHAPING
        if node.op_type == "QuantizeLinear" or not is_same:
            return None
        return number_in(node.needs[0], depth - 1)
    if node.op_type == "DequantizeLinear" and (source := unconverted(value)) is not node.needs[0]:
        return number_in(source, depth - 1)
    numbers = [number_in(each, depth - 1) for each in node.needs]
    try:
        return _ON_NUMBERS.get(node.op_type, _dequantised)(*numbers)
    except (TypeError, ArithmeticError, ValueError):  # An unknown operand, or no real result.
        return None


def _dequantised(code: float, scale: float, zero: float = 0) -> float:
    return (code - zero) * scale


def number_for(user: Node, value: Value) -> float | None:
    """Like `number_in`, with the scale and zero point that a QLinear operator takes after each operand."""
    if value.producer and value.producer.op_type == "QuantizeLinear":
        return number_in(unconverted(value))
    number = number_in(value)
    if number is None or not user.op_type.startswith("QLinear"):
        return number
    position = user.inputs.index(value)
    scale, zero = _quantisation_at(user, position + 1)
    return None if scale is None or zero is None else _dequantised(number, scale, zero)


def is_relu6(node: Node) -> bool:
    """Whether it quantises x + 3 to a range from 0 to at most 6. Quantisers drop the Clip that this replaces."""
    if node.op_type == "QLinearAdd":
        total, position = node, 6
    elif node.op_type == "QuantizeLinear" and (given := node.input_at(0)) and given.producer:
        total, position = given.producer, 1
    else:
        return False
    if operator_of(total) != "Add":
        return False
    if not any(abs((number_for(total, term) or 0) - 3) < 1e-3 for term in operands(total)):
        return False
    scale, zero = _quantisation_at(node, position)
    if scale is None or scale * 255 > 6.001:
        return False
    stored = node.input_at(position + 1)
    return zero == (-128 if stored and stored.dtype == "int8" else 0)


def _quantisation_at(node: Node, position: int) -> tuple[float | None, float | None]:
    """A scale, and the zero point after it."""
    scale, zero = node.input_at(position), node.input_at(position + 1)
    return number_in(scale) if scale else None, number_in(zero) if zero else 0


def integers_in(value: Value | None) -> list[int] | None:
    array = small_constant(value)
    if array is None or array.dtype.kind not in "iu":
        return None
    return list(array.reshape(-1).tolist())


def float_attribute(node: Node, name: str, default: float) -> float:
    return next((each.f for each in node.proto.attribute if each.name == name), default)


def readers(value: Value) -> list[Node]:
    """The nodes that use its data, and not only its shape or type."""
    return [
        node
        for node in value.consumers
        if node.op_type not in MEASURING and (node.op_type != "CastLike" or node.inputs[0] is value)
    ]


def data_entering(nodes: Iterable[Node]) -> list[Value]:
    """What these nodes take from others, without weights, constants and sizes."""
    inside = dict.fromkeys(nodes)
    taken = dict.fromkeys(value for node in inside for value in operands(node))
    return [
        value
        for value in taken
        if value.producer not in inside and not is_fixed(value) and not is_size(value)
    ]

"""Find the scale and zero point that belong to a quantised value."""

from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.packed_weights import unpacked
from onnx_explorer.patterns.wrappers import rescaling_of
from onnx_explorer.tensors.dtypes import DType, dtype_of
from onnx_explorer.tensors.quantised import Dequantised

# Operators that take (data, scale, zero point) in a row: where each triple starts, and its axis.
_TRIPLES = {
    "QLinearConv": {0: 1, 3: 0},
    "QLinearMatMul": {0: -2, 3: -1},
    "QLinearAdd": {0: 1, 3: 1},
    "QLinearMul": {0: 1, 3: 1},
    "QLinearWhere": {1: 1, 4: 1},
    "QGemm": {0: -2, 3: -1},
}
# Operators that give quantised data: where its scale is among the inputs.
_OUTPUT_SCALES = {"QuantizeLinear": 1, "QLinearConcat": 0, "QGemm": 7, "QLinearWhere": 7}
_OUTPUT_SCALES |= dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6)
_OUTPUT_SCALES |= dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), 3)
_OUTPUT_SCALES |= dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), 3)


class Quantisation(NamedTuple):
    scale: Value
    zero: Value | None
    axis: int = 1
    block: int = 0
    dtype: DType | None = None  # of the real values, where a node asks for another than the scale's


def quantisation_of(value: Value) -> Quantisation | None:
    """How a value is quantised. None if nothing in the graph says what real values it stands for."""
    found = _scaling_of(value)
    return found and found._replace(dtype=_dtype_asked_of(value))


def _scaling_of(value: Value) -> Quantisation | None:
    maker = value.producer
    if maker and maker.first_output is value:
        if maker.op_type == "DynamicQuantizeLinear" and len(maker.outputs) == 3 and maker.outputs[1]:
            return Quantisation(maker.outputs[1], maker.outputs[2])
        if maker.op_type in _OUTPUT_SCALES:
            return _from_inputs(maker, _OUTPUT_SCALES[maker.op_type], axis=1)
    for node in value.consumers:
        found = _as_taken(value, node)
        if found:
            return found
    return None


def _dtype_asked_of(value: Value) -> DType | None:
    """The `output_dtype` of the first DequantizeLinear that reads it."""
    for node in value.consumers:
        if node.op_type == "DequantizeLinear" and node.inputs[0] is value:
            return dtype_of(node.int_attribute("output_dtype", 0))
    return None


def real_values(weight: Value, user: Node | None = None) -> Dequantised | None:
    """What a stored, quantised weight stands for, if its scale and zero point are stored too.

    Nodes may unpack one weight in different shapes. Then `user` chooses, or else the first that takes it.
    """
    for node in [user] if user else _users(weight):
        real = unpacked(weight, node)
        if real:
            return real
    found = quantisation_of(weight)
    if found is None or not found.scale.is_constant or (found.zero and not found.zero.is_constant):
        return None
    zero = found.zero.tensor() if found.zero else None
    return Dequantised(weight.tensor(), found.scale.tensor(), zero, found.axis, found.block, found.dtype)


def _users(weight: Value) -> list[Node]:
    """Those that take it as it is, and then those that take it reshaped."""
    reshaped = [value for node in weight.consumers if node.op_type == "Reshape" for value in node.makes]
    return [node for value in (weight, *reshaped) for node in value.consumers]


def _from_inputs(node: Node, scale_at: int, axis: int) -> Quantisation | None:
    """From a node whose inputs have a scale, and the zero point after it."""
    scale = node.input_at(scale_at)
    if scale is None:
        return None
    written = node.written_attributes()
    if node.op_type.endswith("uantizeLinear") and "axis" in written:
        axis = written["axis"].i  # A file that was written as proto3 leaves out a 0.
    return Quantisation(scale, node.input_at(scale_at + 1), axis, node.int_attribute("block_size", 0))


def _as_taken(value: Value, node: Node) -> Quantisation | None:
    """What one of the value's users says of it."""
    position = node.inputs.index(value)
    match node.op_type, position:
        case "DequantizeLinear", 0:
            return _from_inputs(node, 1, axis=1)
        case "QGemm", 3 if node.int_attribute("transB", 0):
            return _from_inputs(node, 4, axis=0)
        case "DynamicQuantizeMatMul", 1:
            return _from_inputs(node, 2, axis=-1)
        case "MatMulIntegerToFloat", 1:
            scale = node.input_at(3)
            return Quantisation(scale, node.input_at(5), axis=-1) if scale else None
        case "QAttention", 1:
            scale = node.input_at(4)
            return Quantisation(scale, node.input_at(7), axis=-1) if scale else None
        case "QEmbedLayerNormalization", 2 | 3 | 4 | 5 | 6:
            scale = node.input_at(position + 6)
            return Quantisation(scale, node.input_at(position + 11)) if scale else None
        case "QLinearConcat", _ if position % 3 == 2:
            return _from_inputs(node, position + 1, axis=1)
        case "Gather", 0:
            return _of_table(node)
        case "MatMulInteger", 1:
            return _of_integer_product(value, node, axis=-1)
        case "ConvInteger", 1:
            return _of_integer_product(value, node, axis=0)
    axes = _TRIPLES.get(node.op_type, {})
    if position in axes:
        return _from_inputs(node, position + 1, axes[position])
    return None


def _of_table(look_up: Node) -> Quantisation | None:
    """A table that is looked up first and dequantised afterwards, with one scale for all of it."""
    rows = look_up.first_output
    if rows is None:
        return None
    after = next((user for user in rows.consumers if user.op_type == "DequantizeLinear"), None)
    if after is None or after.inputs[0] is not rows:
        return None
    found = _from_inputs(after, 1, axis=1)
    if found and found.scale.shape in ((), (1,)):
        return found
    return None


def _of_integer_product(weight: Value, node: Node, axis: int) -> Quantisation | None:
    """The scale is applied some nodes later."""
    scale = _scale_by_name(weight) or _scale_by_structure(node)
    return Quantisation(scale, node.input_at(3), axis) if scale else None


def _scale_by_structure(product: Node) -> Value | None:
    """The result is multiplied by two scales: the one that was measured on the input, and the weight's."""
    data = product.input_at(0)
    measurer = data.producer if data else None
    chain = rescaling_of(product)
    if not chain or measurer is None or measurer.op_type != "DynamicQuantizeLinear":
        return None
    for factor in chain[-1].needs:
        if factor.producer and factor.producer.op_type == "Mul":
            others = [value for value in factor.producer.needs if value not in measurer.outputs[1:2]]
            if len(others) == 1 and others[0].is_constant:
                return others[0]
    return None


def _scale_by_name(weight: Value) -> Value | None:
    """ONNX Runtime's quantiser names it after the weight."""
    if not weight.name.endswith("_quantized"):
        return None
    return weight.graph.values_by_name.get(weight.name.removesuffix("_quantized") + "_scale")

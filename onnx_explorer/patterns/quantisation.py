"""Find the scale and zero point that belong to a quantised value."""

import re
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

# Operators that take (data, scale, zero point) in a row: where each triple starts, and its axis.
_TRIPLES = {
    "QLinearConv": {0: 1, 3: 0},
    "QLinearMatMul": {0: -2, 3: -1},
    "QLinearAdd": {0: 1, 3: 1},
    "QLinearMul": {0: 1, 3: 1},
    "QGemm": {0: -2, 3: -1},
}
# Operators that give quantised data: where its scale is among the inputs.
_OUTPUT_SCALES = {"QuantizeLinear": 1, "QLinearConcat": 0, "QGemm": 7}
_OUTPUT_SCALES |= dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6)
_OUTPUT_SCALES |= dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), 3)
_OUTPUT_SCALES |= dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), 3)
_ORT_SUFFIX = re.compile(r"_quantized$")


class Quantisation(NamedTuple):
    scale: Value
    zero: Value | None
    axis: int = 1
    block: int = 0


def _input(node: Node, position: int) -> Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def _setting(node: Node, name: str, default: int) -> int:
    return next((each.i for each in node.proto.attribute if each.name == name), default)


def _at(node: Node, scale: int, axis: int) -> Quantisation | None:
    found = _input(node, scale)
    if node.op_type.endswith("uantizeLinear"):
        axis = _setting(node, "axis", axis)
    block = _setting(node, "block_size", 0)
    return Quantisation(found, _input(node, scale + 1), axis, block) if found else None


def quantisation_of(value: Value) -> Quantisation | None:
    """None if nothing in the graph says what real values it stands for."""
    if (maker := value.producer) and maker.outputs[0] is value:
        if maker.op_type == "DynamicQuantizeLinear" and len(maker.outputs) == 3 and maker.outputs[1]:
            return Quantisation(maker.outputs[1], maker.outputs[2])
        if maker.op_type in _OUTPUT_SCALES:
            return _at(maker, _OUTPUT_SCALES[maker.op_type], 1)
    return next(filter(None, (_as_taken(value, node) for node in value.consumers)), None)


def _as_taken(value: Value, node: Node) -> Quantisation | None:
    operator, position = node.op_type, node.inputs.index(value)
    if operator == "DequantizeLinear" and position == 0:
        return _at(node, 1, 1)
    if position in _TRIPLES.get(operator, ()):
        transposed = operator == "QGemm" and position and _setting(node, "transB", 0)
        return _at(node, position + 1, 0 if transposed else _TRIPLES[operator][position])
    if operator == "DynamicQuantizeMatMul" and position == 1:
        return _at(node, 2, -1)
    if operator == "MatMulIntegerToFloat" and position == 1 and (scale := _input(node, 3)):
        return Quantisation(scale, _input(node, 5), -1)
    if operator == "Gather" and position == 0 and node.outputs and (rows := node.outputs[0]):
        # A table that is looked up first and dequantised afterwards.
        after = next((user for user in rows.consumers if user.op_type == "DequantizeLinear"), None)
        found = _at(after, 1, 1) if after and after.inputs[0] is rows else None
        return found if found and found.scale.shape in ((), (1,)) else None
    if operator in ("MatMulInteger", "ConvInteger") and position == 1 and _ORT_SUFFIX.search(value.name):
        # The scale is applied some nodes later. ONNX Runtime's quantiser names it after the weight.
        scale = value.graph.values_by_name.get(_ORT_SUFFIX.sub("_scale", value.name))
        axis = -1 if operator == "MatMulInteger" else 0
        return Quantisation(scale, _input(node, 3), axis) if scale else None
    return None


def real_values(weight: Value) -> Dequantised | None:
    """What a stored, quantised weight stands for, if its scale and zero point are stored too."""
    found = quantisation_of(weight)
    if found is None or any(part and not part.is_constant for part in found[:2]):
        return None
    zero: Tensor | None = found.zero.tensor() if found.zero else None
    return Dequantised(weight.tensor(), found.scale.tensor(), zero, found.axis, found.block)

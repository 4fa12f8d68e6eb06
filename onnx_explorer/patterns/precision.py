"""An operator in its author's words, and the number format that it works in."""

from onnx import TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.tensors.dtypes import element_name

# Operators on quantised data: what each does, and the input whose type says most.
_QUANTISED = {
    "ConvInteger": ("Conv", 1),
    "DynamicQuantizeLSTM": ("LSTM", 1),
    "DynamicQuantizeMatMul": ("MatMul", 1),
    "GatherBlockQuantized": ("Gather", 0),
    "MatMulInteger": ("MatMul", 1),
    "MatMulIntegerToFloat": ("MatMul", 1),
    "MatMulNBits": ("MatMul", 1),
    "QAttention": ("Attention", 1),
    "QEmbedLayerNormalization": ("EmbedLayerNormalization", 2),
    "QGemm": ("Gemm", 3),
    "QLinearConcat": ("Concat", 1),
    "QLinearConv": ("Conv", 3),
    "QLinearMatMul": ("MatMul", 3),
    "QLinearWhere": ("Where", 3),
}
_SPELLINGS = {
    "SimplifiedLayerNormalization": "RMSNorm",
    "SkipSimplifiedLayerNormalization": "Add + RMSNorm",
    "SkipLayerNormalization": "Add + LayerNorm",
    "MultiHeadAttention": "Attention",
    "GroupQueryAttention": "Attention",
    "Gelu": "GELU",
    "FastGelu": "GELU",
    "BiasGelu": "Add + GELU",
}
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_ZERO_POINT = 2  # among the inputs of DequantizeLinear, and of a QLinear operator


def plain_operator(node: Node) -> str:
    """The operator that the node would have if it were not quantised: `Conv` for QLinearConv."""
    if node.callee:
        return node.op_type
    if node.op_type in _QUANTISED:
        return _QUANTISED[node.op_type][0]
    return node.op_type.removeprefix("QLinear") or node.op_type


def operator_words(node: Node) -> str:
    """Such as `LayerNorm` for LayerNormalization, and `MatMul` for MatMulNBits."""
    operator = plain_operator(node)
    if node.callee:
        return operator
    if operator in _SPELLINGS:
        return _SPELLINGS[operator]
    if operator.endswith("Normalization"):
        return operator.removesuffix("alization")
    return operator


def precision_of(node: Node, folding: Folding) -> str:
    """Such as `int8`: that of its weight, or else of its input. Empty for a node that works as it usually does."""
    if plain_operator(node) != node.op_type:
        return _of_quantised_operator(node, folding)
    return _of_dequantised(node, folding) or _of_floats(node, folding) or _of_result(node, folding)


def _of_quantised_operator(node: Node, folding: Folding) -> str:
    _, position = _QUANTISED.get(node.op_type, ("", _ZERO_POINT))
    element = folding.elements.of(node.input_at(position)) or folding.elements.of(node.input_at(0))
    is_packed = node.op_type in ("MatMulNBits", "GatherBlockQuantized") and element == TensorProto.UINT8
    if is_packed:
        return f"{node.int_attribute('bits', 4)}-bit"
    return element_name(element) if element else "quantised"


def _converter(value: Value | None, folding: Folding) -> Node | None:
    """The folded node that prepares an input, past those that only arrange a weight."""
    while value and value.producer and not folding.has_edge(value):
        if value.producer.op_type not in ("Transpose", "Reshape", "Identity"):
            return value.producer
        value = value.producer.input_at(0)
    return None


def _integers_in(dequantiser: Node, folding: Folding) -> int:
    elements = folding.elements
    return elements.of(dequantiser.input_at(0)) or elements.of(dequantiser.input_at(_ZERO_POINT))


def _of_dequantised(node: Node, folding: Folding) -> str:
    converters = filter(None, [_converter(value, folding) for value in node.inputs])
    dequantisers = [each for each in converters if each.op_type == "DequantizeLinear"]
    weights_first = sorted(dequantisers, key=lambda each: not all(map(folding.is_fixed, each.makes)))
    for dequantiser in weights_first:
        element = _integers_in(dequantiser, folding)
        if element not in (0, TensorProto.INT32):  # A bias is wider than the rest.
            if _has_plain_weight(node, folding):
                return f"from {element_name(element)}"
            return element_name(element)
    return ""


def _has_plain_weight(node: Node, folding: Folding) -> bool:
    """Whether it is a layer that was spared or restored, whatever its input went through."""
    weight = node.input_at(1)
    if family_of(node) != "linear" or weight is None or not folding.is_fixed(weight):
        return False
    return _converter(weight, folding) is None or weight.is_constant


def _of_floats(node: Node, folding: Folding) -> str:
    """Said where a cast changes the width, and on a layer whose weights are half as wide as usual."""
    for value in node.needs:
        cast = _converter(value, folding)
        if cast and cast.op_type == "Cast" and cast in folding.wrappers:
            element = folding.elements.of(value)
            if element != folding.elements.of(cast.input_at(0)):
                return element_name(element)
    if family_of(node) == "linear":
        for value in filter(folding.weights_behind, node.needs):
            if folding.elements.of(value) in _HALVES:
                return element_name(folding.elements.of(value))
    return ""


def _of_result(node: Node, folding: Folding) -> str:
    """From the wrapper after it, as for a table whose rows are dequantised once they are looked up."""
    for wrapper in folding.unit_of(node).folded:
        if wrapper.input_at(0) not in node.makes:
            continue
        given, made = folding.elements.of(wrapper.input_at(0)), folding.elements.of(wrapper.first_output)
        if wrapper.op_type == "QuantizeLinear" and made:
            return f"to {element_name(made)}"
        if wrapper.op_type == "DequantizeLinear":
            given = _integers_in(wrapper, folding)
        if given and given != made and wrapper in folding.wrappers:
            return element_name(given)
    return ""

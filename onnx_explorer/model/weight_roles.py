"""What an operator does with a stored tensor: whether it was learned, and how many numbers are packed in it."""

import math

from onnx import TensorProto

from onnx_explorer.model.graph import Node

_RUNTIME = "com.microsoft"
# The inputs that are not learned: scales, zero points, orders of rows, and tables of rotation angles.
_SETTINGS_AT: dict[tuple[str, str], tuple[int, ...]] = {
    ("", "ConvInteger"): (2, 3),
    ("", "MatMulInteger"): (2, 3),
    ("", "RotaryEmbedding"): (1, 2),
    (_RUNTIME, "DynamicQuantizeLSTM"): (8, 9, 10, 11),
    (_RUNTIME, "DynamicQuantizeMatMul"): (2, 3),
    (_RUNTIME, "GatherBlockQuantized"): (1, 2, 3),
    (_RUNTIME, "GroupQueryAttention"): (5, 7, 8, 12, 13),
    (_RUNTIME, "MatMulBnb4"): (2,),
    (_RUNTIME, "MatMulIntegerToFloat"): (2, 3, 4, 5),
    (_RUNTIME, "MatMulNBits"): (2, 3, 4),
    (_RUNTIME, "QAttention"): (3, 4, 5, 6, 7),
    (_RUNTIME, "QGemm"): (1, 2, 4, 5, 7, 8),
    (_RUNTIME, "RotaryEmbedding"): (2, 3),
}
_OF_EITHER_DOMAIN = {
    "DequantizeLinear": (1, 2),
    "QLinearConv": (1, 2, 4, 5, 6, 7),
    "QLinearMatMul": (1, 2, 4, 5, 6, 7),
    "QuantizeLinear": (1, 2),
}


def is_setting(node: Node, position: int) -> bool:
    """Whether what a node takes at this position is worked out, not learned."""
    positions = _SETTINGS_AT.get((node.domain, node.op_type)) or _OF_EITHER_DOMAIN.get(node.op_type, ())
    return position in positions


def packed_count(node: Node, position: int, stored: TensorProto) -> int | None:
    """How many numbers a node unpacks from a tensor of bytes. None if it does not unpack that input."""
    if node.domain != _RUNTIME or stored.data_type != TensorProto.UINT8:
        return None
    numbers = {each.name: each.i for each in node.proto.attribute}
    match node.op_type, position:
        case "MatMulNBits" | "MatMulBnb4", 1:
            # The last block of each column may be padded. In a function the sizes may be the caller's.
            count = numbers.get("K", 0) * numbers.get("N", 0)
            return count if count > 0 else None
        case "GatherBlockQuantized", 0 if numbers.get("bits", 4) in (2, 4):
            return math.prod(stored.dims) * 8 // numbers.get("bits", 4)
    return None

"""Small constants that set up a node, and those that stand in for a weight."""

import math

from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.dtypes import Array, category


def small_constant(value: Value | None, most: int = 8) -> Array | None:
    """The values of a numeric constant with at most `most` elements."""
    if value is None or value.constant is None or math.prod(value.constant.dims) > most:
        return None
    try:
        array = value.numpy()
    except Error:  # `ox.check` reports a constant that cannot be read.
        return None
    if category(array.dtype) in ("string", "complex"):
        return None
    return array


def made_up_weight(value: Value) -> tuple[int, ...] | None:
    """The shape of a ConstantOfShape that stands in for a weight, as in onnx's light models."""
    node = value.producer
    if node is None or node.op_type != "ConstantOfShape":
        return None
    fill = node.proto.attribute
    if fill and fill[0].t.data_type == TensorProto.INT64:
        return None
    sizes = small_constant(node.input_at(0))
    if sizes is None:
        return None
    return tuple(sizes.reshape(-1).tolist())

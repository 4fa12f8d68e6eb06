"""Small constants that set up a node, and those that stand in for a weight."""

import math

from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.dtypes import Array, category


def small_constant(value: Value | None, most: int = 8) -> Array | None:
    """The values of a numeric constant with at most `most` elements."""
    stored = value.constant if value else None
    if value is None or stored is None or math.prod(stored.dims) > most:
        return None
    try:
        array = value.numpy()
    except Error:  # The panel explains; a picture has no room to.
        return None
    return None if category(array.dtype) in ("string", "complex") else array


def made_up_weight(value: Value) -> tuple[int, ...] | None:
    """The shape of a ConstantOfShape that stands in for a weight, as in onnx's light models."""
    node = value.producer
    if node and node.op_type == "ConstantOfShape" and node.inputs:
        fill = next((each.t.data_type for each in node.proto.attribute), TensorProto.FLOAT)
        if fill != TensorProto.INT64 and (sizes := small_constant(node.inputs[0])) is not None:
            return tuple(sizes.reshape(-1).tolist())
    return None

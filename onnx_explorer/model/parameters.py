"""Which stored tensors count as parameters."""

import math
from collections.abc import Iterable

from onnx import SparseTensorProto, TensorProto

from onnx_explorer.model.graph import Value
from onnx_explorer.model.protos import dense_parts
from onnx_explorer.tensors.dtypes import dtype_of, packed_size

# Shapes, indices, masks and labels are stored in these types, and are not learned.
_NOT_LEARNED = {TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING}


def _is_quantisation_setting(value: Value) -> bool:
    """Whether it is a scale or zero point."""
    # ONNX Runtime's quantiser names them after their weight.
    for suffix in ("_scale", "_zero_point"):
        if value.name.endswith(suffix):
            weight_name = value.name.removesuffix(suffix) + "_quantized"
            if weight_name in value.graph.values_by_name:
                return True
    if not value.consumers:
        return False
    user = value.consumers[0]
    return user.op_type.endswith(("QuantizeLinear", "DequantizeLinear")) and user.inputs[0] is not value


def parameter_count(value: Value) -> int:
    """Elements of a weight, whether an initializer or a Constant. A lone number is a setting and counts 0."""
    stored = value.constant
    if stored is None or math.prod(stored.dims) <= 1:
        return 0
    element = stored.values.data_type if isinstance(stored, SparseTensorProto) else stored.data_type
    if element in _NOT_LEARNED or _is_quantisation_setting(value):
        return 0
    return math.prod(stored.dims)


def stored_bytes(value: Value) -> int:
    """What a weight's data takes in a file."""
    stored = value.constant
    if stored is None:
        return 0
    return sum(map(_data_bytes, dense_parts(stored)))


def _data_bytes(tensor: TensorProto) -> int:
    if tensor.data_type == TensorProto.STRING:
        return sum(map(len, tensor.string_data))
    dtype = dtype_of(tensor.data_type)
    if dtype is None:
        return 0
    return packed_size(dtype, max(0, math.prod(tensor.dims)))


def total_parameters(values: Iterable[Value]) -> int:
    """A weight that is listed twice counts once."""
    return sum(map(parameter_count, set(values)))

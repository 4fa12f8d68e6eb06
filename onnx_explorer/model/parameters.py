"""Which stored tensors count as parameters."""

import math
import re
from collections.abc import Iterable

from onnx import SparseTensorProto, TensorProto

from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.dtypes import dtype_of, packed_size

# Shapes, indices, masks and labels are stored in these types, and are not learned.
_NOT_LEARNED = {TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING}


def _is_quantisation_setting(value: Value) -> bool:
    """A scale or zero point for each channel. ONNX Runtime's quantiser names them after their weight."""
    stem, found = (
        re.subn(r"_(scale|zero_point)$", "_quantized", value.name)
        if value.name.endswith(("scale", "point"))
        else ("", 0)
    )
    user = value.consumers[0] if value.consumers else None
    return bool(found and stem in value.graph.values_by_name) or bool(
        user and user.op_type.endswith("uantizeLinear") and user.inputs[0] is not value
    )


def parameter_count(value: Value) -> int:
    """Elements of a weight, whether an initializer or a Constant. A lone number is a setting and counts 0."""
    stored = value.constant
    if stored is None or math.prod(stored.dims) <= 1:
        return 0
    element = stored.values.data_type if isinstance(stored, SparseTensorProto) else stored.data_type
    return 0 if element in _NOT_LEARNED or _is_quantisation_setting(value) else math.prod(stored.dims)


def stored_bytes(value: Value) -> int:
    stored = value.constant
    parts = (
        [stored.values, stored.indices] if isinstance(stored, SparseTensorProto) else filter(None, [stored])
    )
    return sum(
        sum(map(len, part.string_data))
        if part.data_type == TensorProto.STRING
        else packed_size(dtype, max(0, math.prod(part.dims)))
        for part in parts
        if (dtype := dtype_of(part.data_type)) is not None
    )


def total_parameters(values: Iterable[Value]) -> int:
    """A weight that is listed twice counts once."""
    return sum(map(parameter_count, set(values)))

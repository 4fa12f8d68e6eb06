"""Which stored tensors count as parameters."""

import math
from collections.abc import Iterable, Iterator

from onnx import SparseTensorProto, TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.protos import dense_parts
from onnx_explorer.model.weight_roles import is_setting, packed_count
from onnx_explorer.tensors.dtypes import dtype_of, packed_size

# Shapes, indices, masks and labels are stored in these types, and are not learned.
_NOT_LEARNED = {TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING}
# What exporters put between a stored tensor and the node that it is for.
_PASSING_ON = {"Cast", "Identity", "Reshape", "Transpose"}
_MOST_PASSES = 3
_MOST_POSITIONS = 20  # No later input has a role, and a Concat may have thousands.


def _uses(value: Value, passes: int = _MOST_PASSES) -> Iterator[tuple[Node, int]]:
    """Each node that computes with it, and at which input."""
    for node in value.consumers:
        passed = node.first_output
        if passes and node.op_type in _PASSING_ON and passed and node.input_at(0) is value:
            yield from _uses(passed, passes - 1)
        else:
            inputs = node.inputs[:_MOST_POSITIONS]
            yield from ((node, position) for position, each in enumerate(inputs) if each is value)


def _is_named_as_setting(value: Value) -> bool:
    """ONNX Runtime's quantiser names a scale or zero point after its weight, and may give it to a plain Mul."""
    for suffix in ("_scale", "_zero_point"):
        if value.name.endswith(suffix):
            return value.name.removesuffix(suffix) + "_quantized" in value.graph.values_by_name
    return False


def parameter_count(value: Value) -> int:
    """The learned numbers in a weight, whether an initializer or a Constant. A lone number is a setting.

    A quantised weight counts as its original does, however it is packed.
    """
    stored = value.constant
    if stored is None or math.prod(stored.dims) <= 1:
        return 0
    tensor = stored.values if isinstance(stored, SparseTensorProto) else stored
    if tensor.data_type in _NOT_LEARNED or _is_named_as_setting(value):
        return 0
    first_use = next(_uses(value), None)
    if first_use is None:
        return math.prod(stored.dims)
    if is_setting(*first_use):
        return 0
    return packed_count(*first_use, tensor) or math.prod(stored.dims)


def stored_bytes(value: Value) -> int:
    """What a weight's data takes in a file."""
    stored = value.constant
    if stored is None:
        return 0
    return sum(map(data_bytes, dense_parts(stored)))


def data_bytes(tensor: TensorProto) -> int:
    if tensor.data_type == TensorProto.STRING:
        return sum(map(len, tensor.string_data))
    dtype = dtype_of(tensor.data_type)
    if dtype is None:
        return 0
    return packed_size(dtype, max(0, math.prod(tensor.dims)))


def total_parameters(values: Iterable[Value]) -> int:
    """A weight that is listed twice counts once."""
    return sum(map(parameter_count, set(values)))

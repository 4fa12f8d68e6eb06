"""Which axes of a constant can be made longer or shorter, because it only repeats or counts along them."""

import math
from typing import TypeAlias

import numpy as np

from onnx_explorer.edit.freeing.size_plan import COUNTING, SAME, TRIANGLE, Step
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.tensors.dtypes import Array

# By a constant's id, then by axis.
ConstantSteps: TypeAlias = dict[str, dict[int, Step]]

_MOST_ELEMENTS = 2**24
_SMALLEST_TRIANGLE = 3
# These take weights from their second input on, which are not worth reading.
_WEIGHTED = ("Conv", "Gemm", "MatMul", "Normalization", "QuantizeLinear", "DequantizeLinear")
_TAKES_A_TABLE = ("Gather", "GatherBlockQuantized", "DequantizeLinear", "Transpose")


@once_per_model
def constant_steps(model: Model) -> ConstantSteps:
    found = {}
    for value in model.values_by_id.values():
        if value.is_constant and 1 < math.prod(map(int, filter(None, value.shape or ()))) <= _MOST_ELEMENTS:
            steps = _steps_of(value) if _may_be_data(value) else {}
            if steps:
                found[value.id] = steps
    return found


def takes_as_weight(node: Node, value: Value) -> bool:
    if node.input_at(0) is value:
        return node.op_type in _TAKES_A_TABLE
    if node.op_type == "MatMul" and len(value.shape or ()) > 2:
        return False  # such as the positions that a rotary embedding starts from
    return any(word in node.op_type for word in _WEIGHTED)


def _may_be_data(value: Value) -> bool:
    return any(not takes_as_weight(node, value) for node in value.consumers)


def _steps_of(value: Value) -> dict[int, Step]:
    try:
        array = value.numpy()
    except Error:
        return {}  # The checker reports a tensor that cannot be read.
    steps = {axis: _step_along(array, axis) for axis in range(array.ndim) if array.shape[axis] > 1}
    if _is_triangle(array) and not steps[array.ndim - 1]:
        steps[array.ndim - 1] = TRIANGLE
    return {axis: step for axis, step in steps.items() if step}


def _is_triangle(array: Array) -> bool:
    """A causal mask is one."""
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[-1] < _SMALLEST_TRIANGLE:
        return False
    rows, columns = np.ogrid[: array.shape[-1], : array.shape[-1]]
    return bool(
        (array == array[..., (rows > columns).astype(np.int8), (rows < columns).astype(np.int8)]).all()
    )


def _step_along(array: Array, axis: int) -> Step | None:
    if (array == array.take([0], axis)).all():
        return SAME
    if array.dtype not in (np.int64, np.int32, np.float32) or not np.isfinite(array).all():
        return None
    gains = np.diff(array, axis=axis)
    if (gains == 1).all():
        return COUNTING
    # The indices of a GatherND count in one element of their last axis.
    first = gains.reshape(-1, gains.shape[-1])[0]
    if (
        array.dtype == np.int64
        and axis < array.ndim - 1
        and np.isin(first, (0, 1)).all()
        and (gains == first).all()
    ):
        return tuple(first.tolist())
    return None

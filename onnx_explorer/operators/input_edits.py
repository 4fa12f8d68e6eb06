"""An example's input after a new shape or new values were typed for it. `subject` is what an error calls the box."""

import math
import re

import numpy as np
from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.schemas import Schema, allowed_types, formal_at
from onnx_explorer.operators.examples import Example, counting
from onnx_explorer.operators.schema_facts import short_type
from onnx_explorer.operators.typed_text import typed_shape, typed_values
from onnx_explorer.tensors.dtypes import Array, DType, category, dtype_of

_USUAL_TYPES = ("tensor(float)", "tensor(int64)")


def with_shape(example: Example, position: int, schema: Schema, typed: str, subject: str) -> Array:
    before, dtype = example.array_at(position), _dtype_for(example, position, schema)
    shape = typed_shape(typed, subject)
    if before is not None and _is_worth_repeating(before, shape):
        return np.resize(before, shape)
    if category(dtype) == "string":
        return np.full(shape, "a", object)
    return counting(*shape).astype(dtype)


def _is_worth_repeating(values: Array, shape: tuple[int, ...]) -> bool:
    """Integers may be indices, and must stay in range. Varied floats are easier to follow if counted anew."""
    if not values.size:
        return False
    if category(values.dtype) != "float" or values.size == math.prod(shape):
        return True
    return bool((values == values.flat[0]).all())


def with_values(example: Example, position: int, schema: Schema, typed: str, subject: str) -> Array | None:
    """No text omits the input, and brackets give it their shape.

    Without them a vector takes any number of values, and one value fills a larger tensor.
    """
    if not typed.strip():
        return None
    before, dtype = example.array_at(position), _dtype_for(example, position, schema)
    values, shape = typed_values(typed, dtype, subject)
    if shape is not None:
        return values.reshape(_leading_axes(before, shape) + shape)
    if before is None:
        is_scalar = values.size == 1 and _is_described_as_scalar(position, schema)
        return values.reshape(()) if is_scalar else values
    if values.size == before.size:
        return values.reshape(before.shape)
    if before.ndim <= 1:
        return values
    if values.size == 1:
        return np.resize(values, before.shape)
    raise Error(
        f"{subject}: the shape {list(before.shape)} takes {before.size} values, "
        f"not {values.size}. Change the shape, or put each row in brackets."
    )


def _leading_axes(before: Array | None, typed_shape: tuple[int, ...]) -> tuple[int, ...]:
    """A matrix typed for a picture keeps its single batch and channel. The rank of indices is their meaning."""
    if before is None or category(before.dtype) != "float" or len(typed_shape) < 2:
        return ()
    leading: tuple[int, ...] = before.shape[: -len(typed_shape)]
    if math.prod(leading) != 1:
        return ()
    return leading


def _is_described_as_scalar(position: int, schema: Schema) -> bool:
    formal = formal_at(schema.inputs, position)
    return formal is not None and bool(re.search(r"scalar|\b0-?D\b", formal.description, re.IGNORECASE))


def _dtype_for(example: Example, position: int, schema: Schema) -> DType:
    """The type for what is typed: the input's own, or that of one that must match it, or one that is allowed."""
    own = example.array_at(position)
    if own is not None:
        return own.dtype
    formal = formal_at(schema.inputs, position)
    if formal is None:
        return np.dtype(np.float32)
    for other_position in range(len(example.inputs)):
        other, array = formal_at(schema.inputs, other_position), example.array_at(other_position)
        if other and other.type_str == formal.type_str and array is not None:
            return array.dtype
    return _plainest(allowed_types(schema, formal))


def _plainest(allowed: list[str]) -> DType:
    tensors = [each for each in allowed if each.startswith("tensor(")]
    plainest = min(tensors, key=lambda each: (each not in _USUAL_TYPES, each), default="tensor(float)")
    return dtype_of(TensorProto.DataType.Value(short_type(plainest).upper())) or np.dtype(np.float32)

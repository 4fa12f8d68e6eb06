"""The element type that a Python number or list gets when it is passed to an operator."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from onnx_explorer.builder.var import Var
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.model.schemas import Schema, allowed_types, formal_at
from onnx_explorer.tensors.arrays import is_literal, typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, dtype_of


def plain_array(literal: object) -> Array:
    """For a literal whose place asks for no type: floats are float32, and whole numbers int64."""
    array = _as_array(literal)
    if array.dtype == np.float64:
        return array.astype(np.float32)
    return array


def input_array(inputs: Sequence[object], position: int, schema: Schema | None) -> Array:
    """The literal among a node's inputs, in the type of those that must match it, or the only one allowed."""
    array = _as_array(inputs[position])
    wanted = _wanted_dtype(inputs, position, schema) if schema else None
    if wanted is None or array.dtype == object:
        return plain_array(array)
    return typed_literal(array, wanted, f"Input {position}")


def _as_array(literal: object) -> Array:
    if isinstance(literal, str):
        literal = np.array(literal, object)
    array = to_numpy(literal)
    if not isinstance(array, np.ndarray):
        raise Error(
            "A list of values cannot be one input. Pass them one by one: b.op.Concat(*values, axis=0)."
        )
    return array


def _wanted_dtype(inputs: Sequence[object], position: int, schema: Schema) -> DType | None:
    formal = formal_at(schema.inputs, position)
    if formal is None or not formal.is_homogeneous:
        return None
    for at, other in enumerate(inputs):
        other_formal = formal_at(schema.inputs, at)
        must_match = other_formal is not None and other_formal.type_str == formal.type_str
        if must_match and other is not None and not is_literal(other):
            return _dtype_of_input(other)
    allowed = allowed_types(schema, formal)
    if len(allowed) != 1:
        return None
    (only,) = allowed
    if not only.startswith("tensor("):
        return None
    return dtype_of(TensorProto.DataType.Value(only.removeprefix("tensor(").removesuffix(")").upper()))


def _dtype_of_input(given: object) -> DType | None:
    if isinstance(given, Var):
        return given.dtype
    dtype: DType = to_numpy(given).dtype
    return dtype

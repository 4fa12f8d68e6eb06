"""What the builder makes of the plain Python that it is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, TypeProto

from onnx_explorer.builder.handles import Var
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.model.schemas import Schema, formal_at
from onnx_explorer.shapes.known import Known
from onnx_explorer.tensors.arrays import is_literal, typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, dtype_of


def literal_array(literal: Any, position: int, siblings: Sequence[Any], schema: Schema | None) -> Array:
    """With the type of the inputs that must match it, or the one that the schema allows, or float32 or int64."""
    array = to_numpy(np.array(literal, object) if isinstance(literal, str) else literal)
    if not isinstance(array, np.ndarray):
        raise Error(
            "A list of values cannot be one input. Pass them one by one: b.op.Concat(*values, axis=0)."
        )
    wanted = _wanted_dtype(position, siblings, schema)
    if wanted is None or array.dtype == object:
        return array.astype(np.float32) if array.dtype == np.float64 else array
    return typed_literal(array, wanted, f"Input {position}")


def _wanted_dtype(position: int, siblings: Sequence[Any], schema: Schema | None) -> DType | None:
    formal = formal_at(schema.inputs, position) if schema else None
    if not schema or formal is None or not formal.is_homogeneous:
        return None
    for at, sibling in enumerate(siblings):
        other = formal_at(schema.inputs, at)
        if other and other.type_str == formal.type_str and not is_literal(sibling) and sibling is not None:
            dtype: DType | None = sibling.dtype if isinstance(sibling, Var) else to_numpy(sibling).dtype
            return dtype
    if len(formal.types) == 1 and (name := next(iter(formal.types))).startswith("tensor("):
        return dtype_of(TensorProto.DataType.Value(name[7:-1].upper()))
    return None


def body_inputs(op_type: str, inputs: Sequence[Known | None], attributes: dict[str, Any]) -> list[Known]:
    """What the body of a standard operator gets on its first pass."""
    given = [(each or Known())._replace(contents=None) for each in inputs]
    if op_type == "Loop":
        return [Known(TensorProto.INT64, ()), Known(TensorProto.BOOL, ()), *given[2:]]
    if op_type == "Scan":
        count = len(given) - attributes.get("num_scan_inputs", 1)
        axes = [*attributes.get("scan_input_axes", ()), *[0] * len(given)]
        return given[:count] + [
            _without_axis(each, axis) for each, axis in zip(given[count:], axes, strict=False)
        ]
    if op_type == "SequenceMap":
        return [
            Known.of_type(TypeProto.FromString(each.container).sequence_type.elem_type)
            if each.container
            else each
            for each in given
        ]
    return []


def _without_axis(known: Known, axis: int) -> Known:
    return known._replace(
        shape=known.shape
        and tuple(size for at, size in enumerate(known.shape) if at != axis % len(known.shape))
    )


def output_count(
    op_type: str,
    schema: Schema | None,
    inputs: Sequence[Known | None],
    attributes: dict[str, Any],
    returned: int | None,
) -> int:
    """`returned` is how many values its body gave."""
    if returned is not None:
        return returned - (op_type == "Loop")
    if op_type == "Split":
        sizes = inputs[1].static_shape if len(inputs) > 1 and inputs[1] else ()
        return int(
            attributes.get("num_outputs") or len(attributes.get("split", ())) or (sizes[0] if sizes else 1)
        )
    return max(1, schema.min_output) if schema else 1

"""Seeded inputs that a model is likely to accept, guessed from their names, types and uses."""

import math
import re
from typing import Any

import numpy as np
from onnx import TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import Shapes, resized
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.shapes.known import Known
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, dtype_of
from onnx_explorer.wording import byte_size

MOST_GENERATED_BYTES = 2_000_000_000
_LENGTH, _SIDE = 8, 64
_PASSING_ON = (
    "Cast",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
    "Expand",
)


def _usual_size(name: str, axis: int, rank: int) -> int:
    words = name.lower()
    if "batch" in words or (axis == 0 and rank > 1 and not re.search("seq|len|time", words)):
        return 1
    if "channel" in words:
        return 3
    return (
        _SIDE
        if re.search("height|width", words) or (rank == 4 and not re.search("seq|len", words))
        else _LENGTH
    )


def generated_feeds(model: Model, shapes: Shapes | None, seed: int) -> tuple[dict[str, Any], dict[str, int]]:
    """Also the sizes that it chose for named dimensions."""
    given, random = resized(model, shapes), np.random.default_rng(seed)
    sizes: dict[str, int] = {}
    for shape in given.values():
        for axis, size in enumerate(shape):
            if isinstance(size, str):
                sizes.setdefault(size, _usual_size(size, axis, len(shape)))
    plain = {
        name: tuple(sizes[s] if isinstance(s, str) else s for s in shape) for name, shape in given.items()
    }
    longest = next((shape[-1] for shape in plain.values() if len(shape) == 2), _LENGTH)

    def make(value: Value, declared: TypeProto, shape: tuple[int, ...] | None) -> Any:
        kind = declared.WhichOneof("value")
        if kind == "optional_type":
            return make(value, declared.optional_type.elem_type, None)
        if kind == "sequence_type":
            return [make(value, declared.sequence_type.elem_type, None) for _ in range(2)]
        known = Known.of_type(declared)
        dtype = dtype_of(known.element)
        if dtype is None or (shape is None and known.shape is None):
            advice = "Give its shape with shapes=." if dtype else "Pass feeds."
            raise Error(
                f"A feed cannot be generated for input {value.name!r}, which is {value.type or 'untyped'}. {advice}"
            )
        shape = (
            shape
            if shape is not None
            else tuple(s if isinstance(s, int) else _LENGTH for s in known.shape or ())
        )
        if (needed := math.prod(shape) * dtype.itemsize) > MOST_GENERATED_BYTES:
            raise Error(
                f"A feed for {value.name!r} would take {byte_size(needed)}. Give smaller sizes with shapes=, or pass feeds."
            )
        return np.asarray(_values(value, dtype, shape, longest, random)).astype(dtype).reshape(shape)

    return {
        value.name: make(value, value.declared_type, plain.get(value.name)) for value in model.inputs
    }, sizes


def _values(
    value: Value, dtype: DType, shape: tuple[int, ...], length: int, random: np.random.Generator
) -> Array:
    name, kind = value.name.lower(), category(dtype)
    if kind == "string":
        return random.choice(["a", "b", "c"], shape).astype(object)
    if "mask" in name or kind == "bool":
        return np.full(shape, "cache" not in name)
    if kind != "int":
        # Positive, so that a Log or Sqrt has no false alarm. A few numbers are settings, best kept off zero.
        noise = np.asarray(random.random(shape, np.float32))
        return noise if noise.size > 4 else 0.5 + noise / 2
    if "type" in name or "segment" in name:
        return np.zeros(shape, int)
    if re.search(r"len(gth)?s?\b", name):
        return np.full(shape, length)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape)
    if rows := _table_length(value):
        return random.integers(0, min(rows, 2 ** (bit_width(dtype) - 1)), shape)
    return (
        random.integers(0, 2 ** (bit_width(dtype) - dtype.name.startswith("int")), shape)
        if bit_width(dtype) <= 8
        else random.integers(1, 4, shape)
    )


def _table_length(start: Value) -> int | None:
    """The size of the smallest table that the value indexes."""
    lengths, pending, seen = [], [start], {start}
    while pending:
        value = pending.pop()
        for node in value.consumers:
            table = node.inputs[0]
            if node.op_type.startswith("Gather") and table and table is not value:
                while (
                    not table.is_constant
                    and table.producer
                    and table.producer.op_type in ("DequantizeLinear", "Cast")
                    and (source := table.producer.inputs[0])
                    and source not in seen
                ):
                    seen.add(table := source)
                axis = next((each.i for each in node.proto.attribute if each.name.endswith("axis")), 0)
                shape = table.shape or ()
                lengths.append(
                    size if -len(shape) <= axis < len(shape) and isinstance(size := shape[axis], int) else 1
                )
            elif node.op_type in _PASSING_ON and table is value:
                pending += [each for each in node.outputs if each and each not in seen]
                seen.update(pending)
    return min(lengths, default=None)

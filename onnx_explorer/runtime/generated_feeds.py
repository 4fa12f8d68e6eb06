"""Seeded inputs that a model is likely to accept, guessed from their names, types and uses."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
from onnx import TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import Shapes, resized
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import ValueType, read_type
from onnx_explorer.runtime.input_needs import InputNeeds
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, dtype_of
from onnx_explorer.wording import byte_size

MOST_GENERATED_BYTES = 2_000_000_000
_LENGTH, _SIDE, _CHANNELS = 8, 64, 3
_SEQUENCE_ITEMS = 2
_MOST_SETTINGS = 4  # elements of a float input that is taken for settings, and not for data


class Generated(NamedTuple):
    feeds: dict[str, Any]
    sizes: dict[str, int]  # that were chosen for named dimensions


def generated_feeds(model: Model, shapes: Shapes | None, seed: int) -> Generated:
    named_shapes = resized(model, shapes)
    sizes: dict[str, int] = {}
    for shape in named_shapes.values():
        for axis, size in enumerate(shape):
            if isinstance(size, str):
                sizes.setdefault(size, _usual_size(size, axis, len(shape)))
    plain_shapes = {
        name: tuple(sizes[size] if isinstance(size, str) else size for size in shape)
        for name, shape in named_shapes.items()
    }
    length = next((shape[-1] for shape in plain_shapes.values() if len(shape) == 2), _LENGTH)
    maker = _Maker(seed, length, InputNeeds(model, dict(plain_shapes)))
    feeds = {
        each.name: maker.feed(each, each.declared_type, plain_shapes.get(each.name)) for each in model.inputs
    }
    return Generated(feeds, sizes)


def _usual_size(name: str, axis: int, rank: int) -> int:
    words = name.lower()
    if "batch" in words or (axis == 0 and rank > 1 and not re.search("seq|len|time", words)):
        return 1
    if "channel" in words:
        return _CHANNELS
    if re.search("height|width", words) or (rank == 4 and not re.search("seq|len", words)):
        return _SIDE
    return _LENGTH


class _Maker:
    def __init__(self, seed: int, length: int, needs: InputNeeds) -> None:
        self._needs = needs
        self._random = np.random.default_rng(seed)
        self._length = length  # of the model's sequences, for inputs that state it

    def feed(self, value: Value, declared: TypeProto, shape: tuple[int, ...] | None) -> Any:
        match declared.WhichOneof("value"):
            case "optional_type":
                return self.feed(value, declared.optional_type.elem_type, None)
            case "sequence_type":
                return [
                    self.feed(value, declared.sequence_type.elem_type, None) for _ in range(_SEQUENCE_ITEMS)
                ]
        stated = read_type(declared) or ValueType()
        dtype = dtype_of(stated.element)
        if shape is None and stated.shape is not None:
            shape = tuple(size if isinstance(size, int) else _LENGTH for size in stated.shape)
        if stated.element and dtype is None:
            raise Error(
                f"Input {value.name!r} has element type {stated.element}, which the installed onnx does not know. "
                "Upgrade onnx, or correct the type."
            )
        if dtype is None or shape is None:
            is_a_tensor = dtype is not None and value.declared_type.HasField("tensor_type")
            advice = "Give its shape with shapes=." if is_a_tensor else "Pass feeds."
            raise Error(
                f"A feed cannot be generated for input {value.name!r}, which is {value.type or 'untyped'}. {advice}"
            )
        needed = math.prod(shape) * dtype.itemsize
        if needed > MOST_GENERATED_BYTES:
            raise Error(
                f"A feed for {value.name!r} would take {byte_size(needed)}. Give smaller sizes with shapes=, or pass feeds."
            )
        return np.asarray(self._elements(value, dtype, shape)).astype(dtype).reshape(shape)

    def _elements(self, value: Value, dtype: DType, shape: tuple[int, ...]) -> Array:
        name, kind = value.name.lower(), category(dtype)
        if kind == "string":
            return self._random.choice(["a", "b", "c"], shape).astype(object)
        setting = self._needs.setting(value, shape) if kind != "bool" else None
        if setting is not None:
            return setting
        if "mask" in name or kind == "bool":
            return np.full(shape, "cache" not in name)
        if kind == "int":
            return self._integers(value, dtype, shape)
        # Positive, so that a Log or Sqrt has no false alarm. Settings are best kept off zero.
        noise: Array = np.asarray(self._random.random(shape, np.float32))
        if noise.size <= _MOST_SETTINGS:
            noise = 0.5 + noise / 2
        return noise + np.float32(self._needs.lowest(value))

    def _integers(self, value: Value, dtype: DType, shape: tuple[int, ...]) -> Array:
        name, bits = value.name.lower(), bit_width(dtype)
        if "type" in name or "segment" in name:
            return np.zeros(shape, int)
        rows = self._needs.index_limit(value, shape)
        if re.search(r"len(gth)?s?\b", name):
            return np.full(shape, min(self._length, rows - 1) if rows and rows > 1 else self._length)
        if "position" in name and shape:
            positions = np.broadcast_to(np.arange(shape[-1]), shape)
            return positions % rows if rows and rows > 1 else positions
        if rows:
            return self._random.integers(0, min(rows, 2 ** (bits - 1)), shape)
        if bits <= 8:  # pixels or quantised data
            value_bits = bits - 1 if dtype.name.startswith("int") else bits
            return self._random.integers(0, 2**value_bits, shape)
        return self._random.integers(1, 4, shape)

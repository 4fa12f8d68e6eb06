"""Seeded inputs that a model is likely to accept, guessed from their names, types and uses."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from onnx import TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import InputShapes, Shapes, dimension_names, resized, with_sizes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import ValueType, read_type, shape_text
from onnx_explorer.runtime.generated_sizes import LENGTH, cache_of, chosen_sizes
from onnx_explorer.runtime.input_needs import InputNeeds
from onnx_explorer.shapes.ties import fixed_sizes
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, dtype_of
from onnx_explorer.wording import byte_size

MOST_GENERATED_BYTES = 2_000_000_000
_SEQUENCE_ITEMS = 2
_MOST_SETTINGS = 4  # elements of a float input that is taken for settings, and not for data


class Generated(NamedTuple):
    feeds: dict[str, Any]
    sizes: dict[str, int]  # that were chosen for named dimensions
    reasons: tuple[str, ...]  # why some of those are not the usual ones


def generated_feeds(
    model: Model,
    shapes: Shapes | None,
    seed: int,
    given: Mapping[str, Any] | None = None,
    zeroed: Collection[str] = (),
) -> Generated:
    """For the inputs that are not `given`, at sizes that agree with those. The `zeroed` are state at its start."""
    given = given or {}
    named_shapes = resized(model, shapes)
    if shapes:
        _check_agreement(named_shapes, given)
    known = sizes_of_feeds(named_shapes, given)
    named_shapes = with_sizes(named_shapes, known)
    named_shapes |= {name: feed.shape for name, feed in given.items() if isinstance(feed, np.ndarray)}
    if shapes:
        known = fixed_sizes(model, named_shapes) | known
    sizes, reasons = chosen_sizes(model, named_shapes, known, is_fresh=bool(zeroed))
    plain_shapes = cast("dict[str, tuple[int, ...]]", with_sizes(named_shapes, sizes))
    length = next((shape[-1] for shape in plain_shapes.values() if len(shape) == 2), LENGTH)
    past = cache_of(model).past(sizes) if sizes else 0
    maker = _Maker(seed, length, past, InputNeeds(model, dict(plain_shapes), sizes), given)
    feeds = {}
    for value in model.inputs:
        if value.name not in given:
            feed = maker.feed(value, value.declared_type, plain_shapes.get(value.name))
            is_zeroed = value.name in zeroed and isinstance(feed, np.ndarray) and feed.dtype.kind not in "bO"
            feeds[value.name] = np.zeros_like(feed) if is_zeroed and "position" not in value.name else feed
    return Generated(feeds, {name: sizes[name] for name in dimension_names(named_shapes)}, reasons)


def sizes_of_feeds(shapes: InputShapes, feeds: Mapping[str, Any]) -> dict[str, int]:
    """The size that each dimension has in the first of the feeds that has it."""
    sizes: dict[str, int] = {}
    kinds = dict.fromkeys((shapes.get(name, ()), getattr(feed, "shape", ())) for name, feed in feeds.items())
    for declared, fed in kinds:
        for dimension, size in zip(declared, fed, strict=False):
            if isinstance(dimension, str):
                sizes.setdefault(dimension, size)
    return sizes


def _check_agreement(shapes: InputShapes, given: Mapping[str, Any]) -> None:
    for name, feed in given.items():
        for wanted, size in zip(shapes.get(name, ()), getattr(feed, "shape", ()), strict=False):
            if isinstance(wanted, int) and wanted != size:
                raise Error(
                    f"shapes= makes input {name!r} {shape_text(shapes[name])}, and its feed is {list(feed.shape)}. "
                    "Leave that size out of shapes=."
                )


def counts_steps(name: str) -> bool:
    """Whether an input's name says that its feed depends on how far a sequence has got."""
    return bool(re.search(r"mask|position|use_cache|(past|total|seq)\w*len(gth)?s?(_k)?\b", name.lower()))


def positions_in(feeds: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, feed in feeds.items()
        if "position" in name.lower() and isinstance(feed, np.ndarray) and feed.dtype.kind == "i"
    ]


class _Maker:
    def __init__(
        self, seed: int, length: int, past: int, needs: InputNeeds, given: Mapping[str, Any]
    ) -> None:
        self._needs = needs
        self._random = np.random.default_rng(seed)
        self._length = length  # of the model's sequences, for inputs that state it
        self._past = past  # how many tokens its cache holds
        self._given = given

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
            shape = tuple(size if isinstance(size, int) else LENGTH for size in stated.shape)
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
            return np.full(shape, "cache" not in name or self._past > 0)
        if kind == "int":
            return self._integers(value, dtype, shape)
        # Positive, so that a Log or Sqrt has no false alarm. Settings are best kept off zero.
        noise: Array = np.asarray(self._random.random(shape, np.float32))
        if noise.size <= _MOST_SETTINGS:
            noise = 0.5 + noise / 2
        return noise + np.float32(self._needs.lowest(value))

    def _positions(self, shape: tuple[int, ...]) -> Array:
        """They follow the past, and do not count the padding in a mask that is given."""
        total = self._past + shape[-1]
        for name, mask in self._given.items():
            covers = isinstance(mask, np.ndarray) and mask.shape == (*shape[:-1], total)
            if covers and "mask" in name.lower() and "encoder" not in name and mask.dtype.kind in "biu":
                counted: Array = np.maximum(np.cumsum(mask != 0, axis=-1) - 1, 0)
                return counted[..., self._past :]
        return np.broadcast_to(np.arange(self._past, total), shape)

    def _integers(self, value: Value, dtype: DType, shape: tuple[int, ...]) -> Array:
        name, bits = value.name.lower(), bit_width(dtype)
        if "type" in name or "segment" in name:
            return np.zeros(shape, int)
        rows = self._needs.index_limit(value, shape)
        if re.search(r"past\w*len(gth)?s?\b", name):
            return np.full(shape, self._past)
        if re.search(r"len(gth)?s?\b", name):
            return np.full(shape, min(self._length, rows - 1) if rows and rows > 1 else self._length)
        if "position" in name and shape:
            # Past the end of their table, the run should fail as a real one would.
            return self._positions(shape)
        if rows:
            return self._random.integers(0, min(rows, 2 ** (bits - 1)), shape)
        if bits <= 8:  # pixels or quantised data
            value_bits = bits - 1 if dtype.name.startswith("int") else bits
            return self._random.integers(0, 2**value_bits, shape)
        return self._random.integers(1, 4, shape)

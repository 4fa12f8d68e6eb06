"""From what a user passes as inputs to what a runtime takes, or an explanation of why it will not do."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError, Message
from onnx import MapProto, OptionalProto, SequenceProto, TensorProto, TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_numpy, unwrapped
from onnx_explorer.formats.paths import absolute
from onnx_explorer.formats.tensor_files import read_arrays, read_tensor
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.value_types import Shape, ValueType, read_type, shape_text
from onnx_explorer.tensors.arrays import is_literal, typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, dtype_name, dtype_of
from onnx_explorer.wording import listing, plural, suggestion, text

_CONTAINERS: dict[str | None, type[Message]] = {
    "sequence_type": SequenceProto,
    "optional_type": OptionalProto,
    "map_type": MapProto,
}
# Converters write these for "any size", and do not mean that the sizes are equal.
MEANINGLESS_NAME = re.compile(r"None|-1|\*|unk.*|dynamic.*|DynamicDimension.*", re.IGNORECASE)
_CHANNEL_MOVES = ((0, 3, 1, 2), (0, 2, 3, 1))


@once_per_model
def feedable(model: Model) -> dict[str, Value]:
    """By name: the inputs, and the initializers that are listed as inputs too, whose default a feed may replace."""
    names = [text(info.name) for info in model.skeleton.graph.input]
    return {name: model.graph.values_by_name[name] for name in names}


def checked_feed(model: Model, name: str, feed: object, subject: str) -> Any:
    """`subject` is what an error calls it."""
    declared, plain = _declarations(model)[name]
    # In a decoding loop, sixty arrays that need nothing come by for each token.
    if plain and type(feed) is np.ndarray and feed.dtype == plain[0] and _fits(feed.shape, plain[1]):
        return feed
    return _conformed(feed, declared, subject)


@once_per_model
def _declarations(model: Model) -> dict[str, tuple[TypeProto, tuple[DType, Shape] | None]]:
    """Each input's type, and for a tensor of numbers with a known rank, its dtype and shape."""
    found = {}
    for name, value in feedable(model).items():
        stated = read_type(value.declared_type) or ValueType()
        dtype, plain = dtype_of(stated.element), None
        is_numeric = value.declared_type.HasField("tensor_type") and stated.element != TensorProto.STRING
        if is_numeric and dtype is not None and stated.shape is not None:
            plain = dtype, stated.shape
        found[name] = value.declared_type, plain
    return found


def partial_feeds(model: Model, feeds: object) -> dict[str, Any]:
    """Checked feeds for some of the inputs."""
    given = _known_names(model, feeds)
    return {name: checked_feed(model, name, feed, f"Input {name!r}") for name, feed in given.items()}


def _known_names(model: Model, feeds: object) -> Mapping[str, Any]:
    given, allowed = _by_name(model, feeds), feedable(model)
    for name in given:
        if name not in allowed:
            raise Error(
                f"The model has no input {name!r}.{suggestion(str(name), allowed)} Its inputs: {_inputs_text(model)}."
            )
    return given


def checked_feeds(model: Model, feeds: object) -> dict[str, Any]:
    given = _known_names(model, feeds)
    missing = [
        repr(value.name)
        for value in model.inputs
        if value.name not in given and not value.declared_type.HasField("optional_type")
    ]
    if missing:
        raise Error(
            f"There is no feed for {listing(missing)}. The model's inputs: {_inputs_text(model)}. "
            "Leave all feeds out to have them generated, or complete yours with ox.feeds(model, feeds)."
        )
    return dict.fromkeys(value.name for value in model.inputs) | partial_feeds(model, given)


def _inputs_text(model: Model) -> str:
    return listing(f"{value.name} ({value.type})" for value in model.inputs) or "none"


def _by_name(model: Model, feeds: object) -> Mapping[str, Any]:
    if isinstance(feeds, Mapping):
        return feeds
    if isinstance(feeds, str | os.PathLike):
        path = absolute(feeds)
        if os.path.isdir(path):  # noqa: PTH112  Path's raises for a name that is too long.
            return _test_data_set(model, path)
        if path.suffix.lower() not in (".npy", ".pb"):
            return _archive(model, path)
    names = [value.name for value in model.inputs] or list(feedable(model))
    if len(names) != 1:
        keys = listing(map(repr, names)) or "none"
        raise Error(f"The model has {len(names)} inputs, so feeds is a dict with the keys {keys}.")
    return {names[0]: feeds}


def _in_order(model: Model, count: int) -> list[Value]:
    """The inputs that `count` nameless feeds are for. Unless all are fed, those with a default come last."""
    inputs = list(feedable(model).values())
    if count == len(inputs):
        return inputs
    return sorted(inputs, key=lambda value: value.is_constant)[:count]


def _archive(model: Model, path: Path) -> dict[str, Array]:
    arrays, allowed = read_arrays(path), feedable(model)
    known = {name: array for name, array in arrays.items() if name in allowed}
    if known and all(value.name in known for value in model.inputs):
        return known  # It may hold outputs or a whole trace too.
    is_nameless = list(arrays) == [f"arr_{position}" for position in range(len(arrays))]
    if is_nameless and len(arrays) <= len(allowed):
        names = [value.name for value in _in_order(model, len(arrays))]
        return dict(zip(names, arrays.values(), strict=True))
    return arrays if allowed else {}


def _test_data_set(model: Model, folder: Path) -> dict[str, Any]:
    """Files named input_0.pb, input_1.pb, … in the order of the inputs, unless they carry the inputs' names."""
    if not os.path.lexists(folder / "input_0.pb") and os.path.lexists(folder / "test_data_set_0"):
        folder /= "test_data_set_0"
    paths: list[Path] = []
    while os.path.lexists(path := folder / f"input_{len(paths)}.pb"):
        paths.append(path)
    allowed = feedable(model)
    if len(paths) < len(model.inputs):
        name = model.inputs[len(paths)].name
        raise Error(f"{folder} has no {path.name} for input {name!r}. Give an ONNX test_data_set folder.")
    if len(paths) > len(allowed):
        raise Error(
            f"{folder} has {plural(len(paths), 'input file')}, and the model has {plural(len(allowed), 'input')}. "
            "Give the folder that was made for this model."
        )
    feeds = {}
    for path, value in zip(paths, _in_order(model, len(paths)), strict=True):
        held = _read_input(path, value)
        name = held.name if held.name in allowed else value.name
        if name in feeds:
            raise Error(
                f"Two files in {folder} are for input {name!r}. Name each tensor after its own input."
            )
        feeds[name] = held
    return feeds


def _read_input(path: Path, value: Value) -> Any:
    container = _CONTAINERS.get(value.declared_type.WhichOneof("value"))
    try:
        return container.FromString(path.read_bytes()) if container else read_tensor(path)
    except DecodeError:
        raise Error(f"{path} does not hold a {value.type}. Write it again.") from None
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}. Check the file and its permissions.") from None


def _conformed(given: object, declared: TypeProto, subject: str) -> Any:
    held = unwrapped(given)

    def misfit(wanted: str) -> Error:
        return Error(
            f"{subject} is {read_type(declared)}, and was given {type(held).__name__}. Give it {wanted}."
        )

    match declared.WhichOneof("value"):
        case "optional_type":
            return None if held is None else _conformed(held, declared.optional_type.elem_type, subject)
        case "sequence_type":
            if not isinstance(held, list | tuple):
                raise misfit("a list")
            item_type = declared.sequence_type.elem_type
            return [_conformed(each, item_type, f"{subject}, item {at},") for at, each in enumerate(held)]
        case "map_type":
            if not isinstance(held, Mapping):
                raise misfit("a dict")
            return {key: _map_item(each) for key, each in held.items()}
    if held is None:
        raise misfit("an array")
    expected = read_type(declared) or ValueType()
    return _shaped(_typed(held, expected, subject), expected.shape, subject)


def _map_item(given: object) -> Any:
    return given if isinstance(given, str) else np.asarray(to_numpy(given)).item()


def _typed(given: object, expected: ValueType, subject: str) -> Array:
    """Plain Python numbers take the input's type. Arrays must have it."""
    is_path = isinstance(given, str) and expected.element != TensorProto.STRING
    if isinstance(given, str) and not is_path:
        array = np.array(given, object)
    else:
        array = to_numpy(given)
    if not isinstance(array, np.ndarray):
        raise Error(f"{subject} is one tensor, and was given several. Stack them with np.stack.")
    dtype = dtype_of(expected.element)
    if dtype is None:
        return array
    if is_literal(given) and not is_path:
        array = typed_literal(array, dtype, subject)
    if array.dtype != dtype:
        raise Error(
            f"{subject} is {expected}, and was given {dtype_name(array.dtype)}. Convert it with .astype({dtype.name!r})."
        )
    return array


def _shaped(array: Array, shape: Shape | None, subject: str) -> Array:
    if shape is None or _fits(array.shape, shape):
        return array
    if array.shape == () and shape == (1,):
        return array.reshape(1)
    raise Error(
        f"{subject} has the shape {shape_text(shape)}, and was given {list(array.shape)}. "
        + _advice_on_shape(array.shape, shape)
    )


def _advice_on_shape(actual: tuple[int, ...], declared: Shape) -> str:
    if _fits((1, *actual), declared):
        return "Add the batch axis with array[None]."
    for order in _CHANNEL_MOVES:
        if len(actual) == len(order) and _fits(tuple(actual[axis] for axis in order), declared):
            return f"The channels are on another axis: use ox.transpose(array, {order})."
    return "Feed that shape (ox.transpose reorders axes), or free the model's sizes with ox.edit.set_input_shapes."


@functools.lru_cache(maxsize=256)
def _fits(actual: tuple[int, ...], declared: Shape) -> bool:
    if len(actual) != len(declared):
        return False
    return all(
        size == wanted for size, wanted in zip(actual, declared, strict=True) if isinstance(wanted, int)
    )


class UnequalSizes(NamedTuple):
    """A dimension that two inputs share, and that their feeds disagree on."""

    dimension: str
    message: str


def unequal_sizes(model: Model, feeds: Mapping[str, Any]) -> UnequalSizes | None:
    first_seen: dict[str, tuple[str, int]] = {}
    seen = set()
    for name, axes in _named_axes(model).items():
        shape = getattr(feeds[name], "shape", ())
        if (axes, shape) in seen:
            continue
        seen.add((axes, shape))
        for axis, dimension in axes:
            if axis >= len(shape):
                continue
            other, size = first_seen.setdefault(dimension, (name, shape[axis]))
            if size != shape[axis]:
                sizes = f"{size} in the feed for {other!r} and {shape[axis]} in that for {name!r}"
                return UnequalSizes(dimension, f"Dimension {dimension!r} is {sizes}.")
    return None


@once_per_model
def _named_axes(model: Model) -> dict[str, tuple[tuple[int, str], ...]]:
    """By input: each axis and its dimension, wherever the dimension's name seems to mean one size."""
    found = {}
    for value in model.inputs:
        shape = value.shape or ()
        found[value.name] = tuple(
            (axis, size)
            for axis, size in enumerate(shape)
            if isinstance(size, str) and shape.count(size) == 1 and not MEANINGLESS_NAME.fullmatch(size)
        )
    return found

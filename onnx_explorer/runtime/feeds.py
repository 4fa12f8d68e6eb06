"""From what a user passes as inputs to what a runtime takes, or an explanation of why it will not do."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import MapProto, OptionalProto, SequenceProto, TensorProto, TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_numpy, unwrapped
from onnx_explorer.formats.tensor_files import read_arrays, read_tensor
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import read_type, shape_text
from onnx_explorer.tensors.arrays import is_literal, typed_literal
from onnx_explorer.tensors.dtypes import dtype_name, dtype_of
from onnx_explorer.wording import listing, suggestion

_CONTAINERS = {"sequence_type": SequenceProto, "optional_type": OptionalProto, "map_type": MapProto}
# Converters write these for "any size", and do not mean that the sizes are equal.
_MEANINGLESS = re.compile(r"None|-1|\*|unk.*|dynamic.*|DynamicDimension.*", re.IGNORECASE)


def checked_feeds(model: Model, feeds: Any) -> dict[str, Any]:
    given = _by_name(model, feeds)
    main = model.graph
    # An initializer that is listed as an input too has a default that a feed may replace.
    optional = {info.name for info in model.skeleton.graph.input} & {
        value.name for value in model.initializers
    }
    wanted = listing(f"{value.name} ({value.type})" for value in model.inputs) or "none"
    allowed = {value.name for value in model.inputs} | optional
    for name in (each for each in given if each not in allowed):
        raise Error(f"The model has no input {name!r}.{suggestion(str(name), allowed)} Its inputs: {wanted}.")
    if missing := [
        repr(v.name)
        for v in model.inputs
        if v.name not in given and not v.declared_type.HasField("optional_type")
    ]:
        raise Error(
            f"There is no feed for {listing(missing)}. The model's inputs: {wanted}. "
            "Leave all feeds out to have them generated."
        )
    checked = {value.name: None for value in model.inputs}
    checked |= {
        name: _conformed(each, main.values_by_name[name].declared_type, f"Input {name!r}")
        for name, each in given.items()
    }
    return checked


def _by_name(model: Model, feeds: Any) -> Mapping[str, Any]:
    names = [value.name for value in model.inputs]
    if isinstance(feeds, str | os.PathLike):
        path = Path(feeds).expanduser()
        if os.path.isdir(path):  # noqa: PTH112  Path's raises for a name that is too long.
            return _test_data_set(model, path)
        if path.suffix.lower() not in (".npy", ".pb"):
            arrays = read_arrays(path)
            if set(names) <= arrays.keys():  # It may hold outputs or a whole trace too.
                return {name: arrays[name] for name in names}
            return (
                dict(zip(names, arrays.values(), strict=True))
                if list(arrays) == [f"arr_{i}" for i in range(len(names))]
                else arrays
            )
    if isinstance(feeds, Mapping):
        return feeds
    if len(names) != 1:
        raise Error(
            f"The model has {len(names)} inputs, so feeds is a dict with the keys {listing(map(repr, names)) or 'none'}."
        )
    return {names[0]: feeds}


def _test_data_set(model: Model, folder: Path) -> dict[str, Any]:
    """Files named input_0.pb, input_1.pb, … in the order of the inputs, unless they carry the inputs' names."""
    if not (folder / "input_0.pb").exists() and (folder / "test_data_set_0").is_dir():
        folder /= "test_data_set_0"
    feeds, names = {}, [value.name for value in model.inputs]
    for position, value in enumerate(model.inputs):
        path = folder / f"input_{position}.pb"
        if not path.is_file():
            raise Error(
                f"{folder} has no {path.name} for input {value.name!r}. Give an ONNX test_data_set folder."
            )
        kind = _CONTAINERS.get(value.declared_type.WhichOneof("value") or "")
        try:
            held: Any = kind.FromString(path.read_bytes()) if kind else read_tensor(path)  # type: ignore[attr-defined]
        except DecodeError:
            raise Error(f"{path} does not hold a {value.type}. Write it again.") from None
        feeds[held.name if held.name in names else value.name] = held
    return feeds


def _conformed(given: Any, declared: TypeProto, subject: str) -> Any:
    kind, expected = declared.WhichOneof("value"), read_type(declared)
    held = unwrapped(given)
    if kind == "optional_type":
        return None if held is None else _conformed(held, declared.optional_type.elem_type, subject)
    wanted = {"sequence_type": list | tuple, "map_type": Mapping}.get(kind or "")
    if held is None or (wanted and not isinstance(held, wanted)):
        advice = {"sequence_type": "a list", "map_type": "a dict"}.get(kind or "", "an array")
        raise Error(f"{subject} is {expected}, and was given {type(held).__name__}. Give it {advice}.")
    if kind == "sequence_type":
        return [
            _conformed(each, declared.sequence_type.elem_type, f"{subject}, item {at},")
            for at, each in enumerate(held)
        ]
    if kind == "map_type":
        return {
            key: np.asarray(to_numpy(each)).item() if not isinstance(each, str) else each
            for key, each in held.items()
        }
    return _tensor(held, declared, subject)


def _tensor(given: Any, declared: TypeProto, subject: str) -> Any:
    expected = read_type(declared)
    dtype = dtype_of(expected.element) if expected else None
    is_text = isinstance(given, str) and expected is not None and expected.element == TensorProto.STRING
    array = to_numpy(np.array(given, object) if is_text else given)
    if not isinstance(array, np.ndarray):
        raise Error(f"{subject} is one tensor, and was given several. Stack them with np.stack.")
    if dtype is not None and is_literal(given) and (not isinstance(given, str) or is_text):
        array = typed_literal(array, dtype, subject)
    if dtype is not None and array.dtype != dtype:
        raise Error(
            f"{subject} is {expected}, and was given {dtype_name(array.dtype)}. Convert it with .astype({dtype.name!r})."
        )
    shape = expected.shape if expected else None
    if shape is not None and array.shape == () and shape == (1,):
        return array.reshape(1)
    if shape is not None and not _fits(array.shape, shape):
        advice = "Feed that shape (ox.transpose reorders axes), or free the model's sizes with ox.edit.set_input_shapes."
        if _fits((1, *array.shape), shape):
            advice = "Add the batch axis with array[None]."
        elif len(shape) == array.ndim == 4 and (
            order := next(
                (o for o in ((0, 3, 1, 2), (0, 2, 3, 1)) if _fits(tuple(array.shape[i] for i in o), shape)),
                None,
            )
        ):
            advice = f"The channels are on another axis: use ox.transpose(array, {order})."
        raise Error(
            f"{subject} has the shape {shape_text(shape)}, and was given {list(array.shape)}. {advice}"
        )
    return array


def _fits(actual: tuple[int, ...], declared: tuple[Any, ...]) -> bool:
    return len(actual) == len(declared) and all(
        a == d for a, d in zip(actual, declared, strict=True) if isinstance(d, int)
    )


def unequal_sizes(model: Model, feeds: Mapping[str, Any]) -> tuple[str, str] | None:
    """A dimension that two inputs share and their feeds disagree on, and that in words."""
    seen: dict[str, tuple[str, int]] = {}
    for value in model.inputs:
        shape = value.shape or ()
        for name, size in zip(shape, getattr(feeds[value.name], "shape", ()), strict=False):
            if isinstance(name, str) and shape.count(name) == 1 and not _MEANINGLESS.fullmatch(name):
                other, first = seen.setdefault(name, (value.name, size))
                if first != size:
                    sizes = f"{first} in the feed for {other!r} and {size} in that for {value.name!r}"
                    return name, f"Dimension {name!r} is {sizes}."
    return None

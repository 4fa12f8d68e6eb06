"""Values that the user puts in the place of those that a run makes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.runtime.stepping.held import Held
from onnx_explorer.runtime.stepping.records import Place, Replacements
from onnx_explorer.tensors.arrays import typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, as_real, category, described, dtype_name, dtype_of


class Given(NamedTuple):
    """An array, or a list of them for a sequence. Plain Python numbers are `literal`, and have no type yet."""

    data: Any
    is_literal: bool = False


# By the passes that each is for. A place stands for all passes within it, so () is every pass.
Override = Mapping[Place, Given]


def place_given_for(override: Override, place: Place) -> Place | None:
    """The entry of an override that holds in a pass."""
    outwards = (place[:length] for length in range(len(place), -1, -1))
    return next((each for each in outwards if each in override), None)


def replacement(value: Value, given: Given, made: Held | None, tally: Replacements) -> Held:
    """What takes the place of `made`, which is None if its node failed. What changes goes into `tally`."""
    subject = f"The override for {value.id!r}"
    if made is None:
        return Held(_without_original(value, given, subject))
    if isinstance(made.data, np.ndarray):
        array = _like(made.data, given, subject)
        _note_change(made.data, array, tally)
        return Held(array, made.kind)
    if isinstance(made.data, list) and all(isinstance(each, np.ndarray) for each in made.data):
        return Held(_sequence_like(made.data, given, subject), made.kind)
    raise Error(f"Only tensors and sequences of them can be overridden. Leave {value.id!r} out of override=.")


def _typed(given: Given, dtype: DType, subject: str) -> Array:
    array: Array = np.stack(given.data) if _can_be_stacked(given.data) else given.data
    if not isinstance(array, np.ndarray):
        raise Error(
            f"{subject} is a list of {len(array)} arrays, and the value is one tensor. Give one array."
        )
    if given.is_literal:
        array = typed_literal(array, dtype, subject)
    if array.dtype != dtype:
        raise Error(
            f"{subject} is {dtype_name(array.dtype)}, and the value is {dtype_name(dtype)}. "
            f"Convert it with .astype({dtype.name!r})."
        )
    return array


def _can_be_stacked(data: object) -> bool:
    return isinstance(data, list) and len({each.shape for each in data}) == 1


def _like(made: Array, given: Given, subject: str) -> Array:
    array = _typed(given, made.dtype, subject)
    if given.is_literal and array.ndim == 0:
        return np.full(made.shape, array, made.dtype)
    return array


def _sequence_like(made: list[Array], given: Given, subject: str) -> list[Array]:
    if given.is_literal and given.data.shape == (0,):
        return []
    if not isinstance(given.data, list):
        raise Error(
            f"{subject} is {described(given.data)}, and the value is a sequence. Give a list of arrays."
        )
    if not made:
        return given.data
    return [_typed(Given(each), made[0].dtype, subject) for each in given.data]


def _without_original(value: Value, given: Given, subject: str) -> Any:
    stated = value.stated_type
    dtype = dtype_of(stated.element) if stated else None
    if given.is_literal and (dtype is None or given.data.ndim == 0):
        raise Error(
            f"{subject} is plain numbers, and its node fails, so their type and shape are unknown. "
            "Give a NumPy array."
        )
    if dtype is None or isinstance(given.data, list):
        return given.data
    return _typed(given, dtype, subject)


def _note_change(made: Array, given: Array, tally: Replacements) -> None:
    if made.shape != given.shape:
        tally.other_shapes = tally.other_shapes or (made.shape, given.shape)
        return
    differs = np.asarray(made != given)
    if category(made.dtype) in ("float", "complex"):
        differs = differs & ~(np.isnan(as_real(made)) & np.isnan(as_real(given)))
    tally.compared += made.size
    tally.changed += int(np.count_nonzero(differs))

"""Recorded values, as arrays for users and as tensors to scan."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnx_explorer.runtime.stepping.records import Place, Spilled
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor, UnpackedTensor


class Passes(list[Any]):
    """A value by pass of its loop, or by call of its function. None for a pass that did not make it."""


def nested(places: Mapping[Place, Any]) -> Any:
    """The value itself if it was made once, or else its `Passes`, one level for each loop around it."""
    if () in places:
        return places[()]
    by_first: dict[int, dict[Place, Any]] = {}
    for place, stored in places.items():
        by_first.setdefault(place[0], {})[place[1:]] = stored
    passes = Passes([None] * (max(by_first) + 1))
    for number, inner in by_first.items():
        passes[number] = nested(inner)
    return passes


def as_tensor(stored: object, name: str = "") -> Tensor | None:
    """None for a sequence, map or empty optional."""
    if isinstance(stored, Tensor):
        return stored
    if isinstance(stored, np.ndarray):
        return ArrayTensor(stored, name)
    if isinstance(stored, Spilled):
        return UnpackedTensor(stored.span(), code_of(stored.dtype) or 0, stored.shape, name)
    return None


def tensors_in(stored: object) -> Iterator[Tensor]:
    if isinstance(stored, list):
        for each in stored:
            yield from tensors_in(each)
    elif isinstance(stored, dict):
        numbers = [each for each in stored.values() if not isinstance(each, str)]
        yield ArrayTensor(np.array(numbers, np.float64))
    elif tensor := as_tensor(stored):
        yield tensor


def viewable(stored: object, name: str = "") -> object:
    """In the form that the tensor view takes, with nothing read from disk."""
    if isinstance(stored, list):
        return [viewable(each) for each in stored]
    return as_tensor(stored, name) or stored


def where(place: Place) -> str:
    """Words that follow a verb, such as " in pass 3"."""
    return f" in pass {', '.join(map(str, place))}" if place else ""

"""Recorded values, as arrays for users and as tensors to scan."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnx_explorer.runtime.records import Place, Spilled
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.tensors.storage import FileSnapshot, Span
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor, UnpackedTensor


class Passes(list[Any]):
    """A value by pass of its loop, or by call of its function. None for a pass that did not make it."""


def nested(places: Mapping[Place, Any]) -> Any:
    if () in places:
        return places[()]
    by_first: dict[int, dict[Place, Any]] = {}
    for place, stored in places.items():
        by_first.setdefault(place[0], {})[place[1:]] = stored
    return Passes(
        nested(by_first[number]) if number in by_first else None for number in range(max(by_first) + 1)
    )


def as_tensor(stored: Any, name: str = "") -> Tensor | None:
    """None for a sequence, map or empty optional."""
    if isinstance(stored, Spilled):
        span = Span(
            FileSnapshot.take(stored.path), stored.offset, math.prod(stored.shape) * stored.dtype.itemsize
        )
        return UnpackedTensor(span, code_of(stored.dtype) or 0, stored.shape, name)
    return (
        stored
        if isinstance(stored, Tensor)
        else ArrayTensor(stored, name)
        if isinstance(stored, np.ndarray)
        else None
    )


def tensors_in(stored: Any) -> Iterator[Tensor]:
    if isinstance(stored, list):
        yield from (tensor for each in stored for tensor in tensors_in(each))
    elif isinstance(stored, dict):
        yield ArrayTensor(
            np.array([each for each in stored.values() if not isinstance(each, str)], np.float64)
        )
    elif (tensor := as_tensor(stored)) is not None:
        yield tensor


def viewable(stored: Any, name: str = "") -> Any:
    """With nothing read from disk."""
    if isinstance(stored, list):
        return [viewable(each) for each in stored]
    return as_tensor(stored, name) or stored


def where(place: Place) -> str:
    return f" in pass {', '.join(map(str, place))}" if place else ""

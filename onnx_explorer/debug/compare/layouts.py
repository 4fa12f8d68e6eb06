"""What a value holds besides its numbers: the lengths of sequences, the keys of maps, and empty optionals."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.trace.stored_values import as_tensor
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor
from onnx_explorer.wording import listing, plural


class Part(NamedTuple):
    """A value, or an item of one."""

    kind: str
    keys: tuple[object, ...] = ()

    def __str__(self) -> str:
        if self.keys:
            return f"{self.kind} with the keys {listing(map(repr, self.keys))}"
        return self.kind


def layout_of(stored: object) -> Iterator[Part]:
    """The value, followed by the items in it."""
    if stored is None:
        yield Part("nothing")
    elif isinstance(stored, list):
        yield Part(f"a sequence of {plural(len(stored), 'item')}")
        for each in stored:
            yield from layout_of(each)
    elif isinstance(stored, Mapping):
        yield Part("a map", tuple(_sorted_keys(stored)))
    else:
        yield Part("a tensor")


def tensors_of(stored: object) -> Iterator[Tensor]:
    """A map's values come in the order of its keys, whatever order it was filled in."""
    if isinstance(stored, list):
        for each in stored:
            yield from tensors_of(each)
    elif isinstance(stored, Mapping):
        values = [stored[key] for key in _sorted_keys(stored)]
        if all(isinstance(each, str | bytes) for each in values):
            yield ArrayTensor(np.array(values, object))
        elif all(map(np.isscalar, values)):
            yield ArrayTensor(np.array(values))
        else:
            yield from tensors_of(values)
    elif isinstance(stored, np.generic | int | float):
        yield ArrayTensor(np.array(stored))
    elif tensor := as_tensor(stored):
        yield tensor


def _sorted_keys(mapping: Mapping[Any, object]) -> list[Any]:
    return sorted(mapping, key=lambda key: (isinstance(key, str), key))


def layout_note(a: tuple[Part, ...], b: tuple[Part, ...]) -> str:
    """The first place where two layouts differ. Empty if there is none."""
    for ours, theirs in zip(a, b, strict=False):
        if ours == theirs:
            continue
        if ours.kind == theirs.kind:
            lone = set(ours.keys) ^ set(theirs.keys)
            return f"The maps' keys differ: only one has {listing(sorted(map(repr, lone)))}."
        return f"One is {ours}, and the other {theirs}."
    return ""

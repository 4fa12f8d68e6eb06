"""The fixed sizes of a model's inputs that an edit changes, and the points at which each is followed."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from onnx_explorer.edit.freeing.size_tracks import Track
from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes, with_sizes
from onnx_explorer.model.model import Model
from onnx_explorer.shapes.ties import fixed_sizes, likely_ties, solved

# Each size is multiplied by a prime of its own, so that sizes that were equal, and their products, come apart.
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)
_BATCH_PRIMES = (23, 29, 31, 37)
_PROBE = 32  # A dimension that was dynamic already is tried at multiples of this, which most models take.
_BATCH = re.compile(r"batch.*|bs?z?|n", re.IGNORECASE)
_NO_BATCH = re.compile(r"seq|len|time|frame|token|step|height|width|^[stlhw]$", re.IGNORECASE)


class SizeChange(NamedTuple):
    old: int
    new: int | str
    places: tuple[tuple[str, int], ...]  # inputs' names and axes
    is_batch: bool
    trial: int = 0  # the size at which it is followed

    def __str__(self) -> str:
        name, axis = self.places[0]
        return f"The size {self.old} on axis {axis} of {name!r}"


def size_changes(model: Model, after: InputShapes, named: set[str], join_unnamed: bool) -> list[SizeChange]:
    """`named` are the names that the user gave. `join_unnamed` takes other sizes that were alike to stay so."""
    before = input_shapes(model)
    if any(len(before.get(name, shape)) != len(shape) for name, shape in after.items()):
        return []  # With another rank, no axis is known to be the old one.
    groups: dict[tuple[int, object], list[tuple[str, int]]] = defaultdict(list)
    for name, shape in before.items():
        for axis, (old, new) in enumerate(zip(shape, after[name], strict=True)):
            if isinstance(old, int) and old > 0 and new not in (old, 0):
                is_joined = join_unnamed and isinstance(new, str) and new not in named
                groups[old, (axis,) if is_joined else new].append((name, axis))
    changes = []
    primes = {False: itertools.cycle(_PRIMES), True: itertools.cycle(_BATCH_PRIMES)}
    for (old, _), places in groups.items():
        new = after[places[0][0]][places[0][1]]
        is_batch = _is_batch(new, places, before)
        trial = new if isinstance(new, int) else old * next(primes[is_batch])
        changes.append(SizeChange(old, new, (*places, *_dynamic_places(new, before, after)), is_batch, trial))
    return changes


def _is_batch(new: int | str, places: list[tuple[str, int]], before: InputShapes) -> bool:
    if _BATCH.fullmatch(str(new)):
        return True
    is_first = any(axis == 0 and len(before[name]) > 1 for name, axis in places)
    return is_first and ("_dim0" in str(new) or not _NO_BATCH.search(str(new)))


def _dynamic_places(new: int | str, before: InputShapes, after: InputShapes) -> list[tuple[str, int]]:
    """Where an input had this name for a size already."""
    return [
        (name, axis)
        for name, shape in before.items()
        for axis, old in enumerate(shape)
        if isinstance(old, str) and isinstance(new, str) and after[name][axis] == new
    ]


def with_places(shapes: InputShapes, sizes: Mapping[SizeChange, int | str]) -> InputShapes:
    changed = {name: list(shape) for name, shape in shapes.items()}
    for change, size in sizes.items():
        for name, axis in change.places:
            changed[name][axis] = size
    return {name: tuple(shape) for name, shape in changed.items()}


def tracked_shapes(
    model: Model, old: InputShapes, changes: Iterable[SizeChange]
) -> dict[str, tuple[Track, ...]]:
    """`old` has the export's sizes, and names for those that were dynamic."""
    first, second = _probes(model, old, _PROBE), _probes(model, old, 2 * _PROBE)
    new = with_places(old, {change: change.trial for change in changes})
    points = with_sizes(old, first), with_sizes(new, first), with_sizes(new, second)
    return {
        name: tuple(Track(*map(int, sizes)) for sizes in zip(*(each[name] for each in points), strict=True))
        for name in old
    }


def _probes(model: Model, shapes: InputShapes, unit: int) -> dict[str, int]:
    """Sizes that differ, and keep the model's ties, such as `total = past + seq`."""
    names = dimension_names(shapes)
    usual = {name: unit * (2 * number + 1) for number, name in enumerate(names)}
    known = fixed_sizes(model, shapes)
    ties = [tie for tie in likely_ties(model).equal if tie.dimensions <= {*names, *known}]
    return usual | solved(ties, known, usual).sizes

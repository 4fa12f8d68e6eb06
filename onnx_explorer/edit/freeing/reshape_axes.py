"""Which axes of a Reshape's result a freed size goes to.

A Reshape keeps the order of the elements. So a size goes where its stride falls among the strides of the
result, whatever other number happens to equal it. Only a size of 1, or one that is split, has several places.
"""

import itertools
import math
import operator
from fractions import Fraction
from typing import NamedTuple

from onnx_explorer.edit.freeing.size_plan import NewAttribute
from onnx_explorer.edit.freeing.size_site import Site
from onnx_explorer.edit.freeing.size_tracks import POINTS, Formula, Track

_COPY, _REST, _ONE = Track.fixed(0), Track.fixed(-1), Track.fixed(1)


class _Part(NamedTuple):
    size: Track
    start: int  # the product of the old sizes before it


def follow_reshape(site: Site) -> None:
    data, written = site.shape(0), site.sizes(1)
    if data is None or written is None or all(size.is_fixed for size in data) or _COPY in data:
        return
    target = _resolved(data, written)
    if target is None:
        return
    parts = [part for size in data for part in site.merged.get(size, [size])]
    placed = _placed(site, parts, written, target)
    formulas = [
        _formula(size.old, [part.size for part in own]) for size, own in zip(target, placed, strict=True)
    ]
    changed = [
        axis
        for axis, size in enumerate(target)
        if size.is_fixed and written[axis] != _REST and any(part.size.is_freed for part in placed[axis])
    ]
    spans = zip(formulas, placed, _spans(target), strict=True)
    orders = {formula.track: _in_order(own, *span) for formula, own, span in spans if own}
    site.merged = {size: order for size, order in orders.items() if len(order) > 1}
    if changed:
        _rewrite(site, data, written, {axis: formulas[axis] for axis in changed})


def _resolved(data: list[Track], written: list[Track]) -> list[Track] | None:
    """The target without 0 and -1, which gets its old size. None if it did not fit in the export either."""
    if _COPY in written[len(data) :]:
        return None
    target = [data[axis] if size == _COPY else size for axis, size in enumerate(written)]
    count = math.prod(size.old for size in data)
    others = math.prod(size.old for size in target if size != _REST)
    if others <= 0 or count <= 0:
        return None
    target = [Track.fixed(count // others) if size == _REST else size for size in target]
    return target if math.prod(size.old for size in target) == count else None


def _placed(site: Site, parts: list[Track], written: list[Track], target: list[Track]) -> list[list[_Part]]:
    """For each axis of the result, the varying parts of the data that go to it."""
    placed: list[list[_Part]] = [[] for _ in target]
    start = 1
    for number, part in enumerate(parts):
        axes = [] if part.is_fixed else _axes_for(part, start, written, target, placed)
        start *= part.old
        if not axes:
            continue
        axis = site.choose((tuple(parts), tuple(written), number), axes)
        placed[axis].append(_Part(part, start // part.old))
        is_stated = written[axis] == _REST or not target[axis].is_fixed
        stays_first = number == axis == 0 and target[0].old == part.old
        if len(axes) > 1 and part.is_freed and not (is_stated or stays_first):
            shape = [size.old for size in target]
            site.doubt(f"in the shape {shape}, axis {axis} was taken to be the one that follows it")
    return placed


def _spans(target: list[Track]) -> list[tuple[int, int]]:
    """For each axis, the product of the old sizes before it, and that with its own."""
    return list(itertools.pairwise([1, *itertools.accumulate((size.old for size in target), operator.mul)]))


def _axes_for(
    part: Track, start: int, written: list[Track], target: list[Track], placed: list[list[_Part]]
) -> list[int]:
    """The axes that a part may go to, the likeliest first. `start` is the product of the sizes before it."""
    spans = _spans(target)
    if part.old == 1:
        axes = [axis for axis, (low, high) in enumerate(spans) if low <= start <= high]
    else:
        axes = [axis for axis, (low, high) in enumerate(spans) if low < start * part.old and high > start]

    def unlikeliness(axis: int) -> tuple[bool, ...]:
        size = target[axis]
        is_own = size.old == part.old and not placed[axis]
        is_features = axis == len(target) - 1
        is_before = spans[axis][1] == start
        return (
            size != part,
            part.is_freed and not size.is_fixed and not size.is_freed,
            not size.is_freed or bool(placed[axis]),
            not is_own,
            written[axis] != _REST,
            is_features,
            is_before and not is_own,
        )

    return sorted(axes, key=unlikeliness)


def _formula(old: int, parts: list[Track]) -> Formula:
    rest = Fraction(old, math.prod(part.old for part in parts))
    return Formula(tuple(parts), rest.numerator, rest.denominator)


def _in_order(parts: list[_Part], low: int, high: int) -> list[Track]:
    """The axis with the strides from `low` to `high`, as its varying parts and the fixed sizes between them.

    Empty if it holds only a piece of one.
    """
    order = []
    for size, start in [*parts, _Part(_ONE, high)]:
        if start % low:
            return []
        order += [Track.fixed(start // low), size]
        low = start * size.old
    return [size for size in order if size != _ONE]


def _rewrite(site: Site, data: list[Track], written: list[Track], changed: dict[int, Formula]) -> None:
    """With 0 and -1 where they will do, so that the target stays a constant."""
    entries: list[Formula | None] = [None] * len(written)
    has_rest = _REST in written
    for axis, formula in changed.items():
        if data[axis : axis + 1] == [formula.track]:
            entries[axis] = Formula.of(_COPY)
        elif not has_rest and formula.over == 1:
            entries[axis] = Formula.of(_REST)
            has_rest = True
        else:
            entries[axis] = formula
    site.set_sizes(1, entries)
    if site.integer("allowzero"):
        site.plan.rewrites.append(NewAttribute("allowzero", None))
        shape = [changed[axis].track if axis in changed else size for axis, size in enumerate(written)]
        site.output_shapes = [_with_rest(shape, data)]


def _with_rest(shape: list[Track], data: list[Track]) -> list[Track]:
    def rest(point: int) -> int:
        others = math.prod(size[point] for size in shape if size != _REST)
        return math.prod(size[point] for size in data) // max(others, 1)

    return [Track(*map(rest, POINTS)) if size == _REST else size for size in shape]

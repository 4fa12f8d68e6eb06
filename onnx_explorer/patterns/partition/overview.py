"""Gather the top of the main graph until it is short enough to be the first picture.

Groups must not depend on a layout, so heights are estimates, in the picture's units.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeAlias

from onnx_explorer.patterns.partition import gathering
from onnx_explorer.patterns.partition.part import Part, border_of, feeders_among
from onnx_explorer.patterns.partition.stacks import is_module, is_stack, stem_of, with_stacks

Divide: TypeAlias = Callable[[Part], list[Part]]

ALWAYS_WHOLE = 20  # units; a model with no more is shown node by node, however tall that is
_ROOM = 660  # between the inputs and the outputs
_GROUP_ROW, _NAMED_ROW, _PLAIN_ROW = 67, 63, 51
_FRAME = 38
_BEND, _WIDE_BEND = 10, 22  # more for a row in which two edges meet, or many
_MOST = 0.6  # of the graph: a module with this much is a wrapper
_NEARLY_ALL = 0.9
_MOST_WRAPPERS = 6

# From those that hide least.
_GATHERINGS: tuple[Callable[[list[Part]], list[Part]], ...] = (
    gathering.gather_preparation,
    functools.partial(with_stacks, least=7),
    gathering.gather_runs,
    functools.partial(with_stacks, least=3),
    gathering.gather_tails,
    gathering.gather_between_blocks,
    gathering.gather_stages,
    gathering.gather_pools,
)


def overview(parts: list[Part], divide: Divide) -> list[Part]:
    """The parts of the main graph. Those that only wrap the real blocks come with their own, to be shown open."""
    total = sum(len(part.units) for part in parts)
    if total <= ALWAYS_WHOLE:
        return parts
    _open_wrappers(parts, divide, total, _MOST_WRAPPERS)
    for gather in _GATHERINGS:
        if _fits(parts):
            return parts
        parts = _at_each_level(parts, gather)
    while not _fits(parts) and any(part.is_wrapper for part in parts):
        parts = _unwrapped(parts)
    if not _fits(parts):
        parts = _at_each_level(parts, gathering.gather_around_modules)
    while not _fits(parts):
        parts = _join_smallest_neighbours(parts)
    return parts


def _open_wrappers(parts: list[Part], divide: Divide, total: int, depth_left: int) -> None:
    if not depth_left:
        return
    for part in _wrappers(parts, total):
        inner = divide(part)
        if not all(each.is_plain for each in inner):
            part.parts, part.is_wrapper = inner, True
            _open_wrappers(inner, divide, total, depth_left - 1)


def _wrappers(parts: list[Part], total: int) -> list[Part]:
    """A module that is most of the graph or nearly all of its parent, or two halves that leave no other."""
    here = sum(len(part.units) for part in parts)
    named = [part for part in parts if is_module(part) and not is_stack(part)]
    kinds = Counter(stem_of(part) or part.name for part in parts)
    modules = [part for part in named if kinds[stem_of(part) or part.name] == 1]
    if len(modules) == 2 and sum(len(part.units) for part in modules) > total * _NEARLY_ALL:
        halves = [part for part in modules if len(part.units) > total / 5]
        if len(halves) == 2:
            return halves
    return [part for part in modules if len(part.units) > min(total * _MOST, here * _NEARLY_ALL)]


def _at_each_level(parts: list[Part], gather: Callable[[list[Part]], list[Part]]) -> list[Part]:
    for part in parts:
        if part.is_wrapper and part.parts:
            part.parts = _at_each_level(part.parts, gather)
    gathered = gather(parts)
    # One part would only wrap its parent again, unless it stands for many that are alike.
    return gathered if len(gathered) > 1 or is_stack(gathered[0]) else parts


def _unwrapped(parts: list[Part]) -> list[Part]:
    """What is in a wrapper takes its place. A name that two wrappers share says which one it was in."""
    inside = {part: part.parts if part.is_wrapper and part.parts else [part] for part in parts}
    names = Counter(each.name for inner in inside.values() for each in inner)
    for part, inner in inside.items():
        for each in inner:
            if each is not part and each.name and names[each.name] > 1:
                each.name = f"{part.name}/{each.name}"
    return [each for inner in inside.values() for each in inner]


def _join_smallest_neighbours(parts: list[Part]) -> list[Part]:
    """Two in a row on the tallest path. No other path leads from one to the other, since it would be taller."""

    def size(pair: tuple[int, int]) -> int:
        return sum(len(parts[index].units) for index in pair)

    _, path = _tallest_path(parts)
    first, second = min(itertools.pairwise(path), key=size)
    labels: list[Hashable] = list(range(len(parts)))
    labels[second] = first
    return gathering.gather(parts, labels, feeders_among(parts))


def _fits(parts: list[Part]) -> bool:
    """So few that they would fit in one column are not followed, since they may hold very many nodes."""
    return _tallest_possible(parts) <= _ROOM or _tallest_path(parts)[0] <= _ROOM


def _tallest_possible(parts: list[Part]) -> int:
    inside = [_tallest_possible(part.parts) for part in parts if part.is_wrapper and part.parts]
    return len(parts) * (_WIDE_BEND + _GROUP_ROW) + sum(inside) - len(inside) * (_GROUP_ROW - _FRAME)


def _tallest_path(parts: list[Part]) -> tuple[int, list[int]]:
    """Its height, and its parts from the last to the first."""
    feeders = feeders_among(parts)
    bottoms: list[int] = []
    for part, found in zip(parts, feeders, strict=True):
        top = max((bottoms[feeder] for feeder in found), default=0)
        bend = _bends_above(part)
        bottoms.append(top + bend + _row_height(part))
    path = [bottoms.index(max(bottoms))]
    while feeders[path[-1]]:
        path.append(max(feeders[path[-1]], key=bottoms.__getitem__))
    return bottoms[path[0]], path


def _bends_above(part: Part) -> int:
    taken = border_of(part).takes
    if len(taken) <= 1:
        return 0
    return _BEND if len(taken) == 2 else _WIDE_BEND


def _row_height(part: Part) -> int:
    if part.is_wrapper and part.parts:
        return _FRAME + _tallest_path(part.parts)[0]
    if len(part.units) > 1 or part.units[0].node.inner_graphs:
        return _GROUP_ROW
    return _NAMED_ROW if part.name else _PLAIN_ROW

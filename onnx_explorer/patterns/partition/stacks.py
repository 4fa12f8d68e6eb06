"""Gather numbered modules, such as `layers.0` to `layers.29`, into one stack."""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable

from onnx_explorer.patterns.partition.convex import convex_pieces
from onnx_explorer.patterns.partition.part import (
    MOST_CHILDREN,
    UNSCOPED,
    Feeders,
    Part,
    feeders_of,
    joined,
    users_of,
)
from onnx_explorer.patterns.partition.repeats import stacked

_NUMBERED = re.compile(r"(.*[^\d–])(\d{1,9})(–\d{1,9})?")


def stem_of(part: Part) -> str:
    """`layers.` for the group `layers.3`, and for the stack `layers.0–3`. Empty if it has no number."""
    match = _NUMBERED.fullmatch(part.name)
    return match[1] if match and is_module(part) else ""


def is_module(part: Part) -> bool:
    """Whether it is a group that the model's author named, or a stack of such groups."""
    return len(part.units) > 1 and bool(part.name) and (part.depth < UNSCOPED or is_stack(part))


def is_stack(part: Part) -> bool:
    """Whether it is a run of blocks, or holds several numbered modules."""
    return bool(part.repeats) or (part.depth == UNSCOPED and bool(part.parts) and "–" in part.name)


def with_stacks(parts: list[Part], least: int) -> list[Part]:
    """Each family of at least so many numbered modules becomes one part, with the nodes between them."""
    families: dict[str, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        if stem := stem_of(part):
            families[stem].append(index)
    large = {stem: members for stem, members in families.items() if _is_enough(parts, members, least)}
    if not large:
        return parts
    feeders = feeders_of([part.units for part in parts])
    users = users_of(feeders)
    labels: list[Hashable] = list(range(len(parts)))
    for members in large.values():
        others = [
            index for index in _between(members, feeders, users) - set(members) if is_module(parts[index])
        ]
        others.sort()
        # A module of another name ends a stack, so that it stays in sight.
        for _, found in itertools.groupby(members, key=functools.partial(bisect.bisect, others)):
            stretch = list(found)
            if _is_enough(parts, stretch, least):
                for index in _between(stretch, feeders, users):
                    labels[index] = stretch[0]
    return [_stack([parts[index] for index in piece]) for piece in convex_pieces(labels, feeders)]


def _is_enough(parts: list[Part], members: list[int], least: int) -> bool:
    return len(members) > 1 and sum(parts[index].repeats or 1 for index in members) >= least


def _between(members: list[int], feeders: Feeders, users: list[list[int]]) -> set[int]:
    """The members, and all on a path from one to another."""
    return _reached(members, feeders) & _reached(members, users, backwards=True)


def _reached(starts: list[int], sources: list[list[int]], backwards: bool = False) -> set[int]:
    """The starts, and all that have a source among those reached, as far as the last start."""
    span = range(starts[0], starts[-1] + 1)
    reached = set(starts)
    for index in reversed(span) if backwards else span:
        if not reached.isdisjoint(sources[index]):
            reached.add(index)
    return reached


def _stack(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    modules = [part for part in parts if stem_of(part)]
    if not modules:
        return joined(parts)
    if len(parts) + sum(part.repeats for part in parts) <= MOST_CHILDREN:
        parts = [block for part in parts for block in _blocks_of(part)]
    stack = stacked(parts)
    stem = stem_of(modules[0])
    numbers = [number for part in modules for number in part.name.removeprefix(stem).split("–")]
    stack.name = f"{stem}{min(numbers, key=int)}–{max(numbers, key=int)}"
    return stack


def _blocks_of(part: Part) -> list[Part]:
    """Those of a run, or else the part itself."""
    return part.parts if part.repeats and part.parts else [part]

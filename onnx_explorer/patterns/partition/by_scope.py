"""Divide a group by the next step of its nodes' scopes. A node whose scope has no further step is loose."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from enum import Enum
from typing import TypeAlias

from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.partition.by_idiom import with_idioms
from onnx_explorer.patterns.partition.convex import clusters, convex_pieces
from onnx_explorer.patterns.partition.part import UNSCOPED, Feeders, Part, feeders_of
from onnx_explorer.patterns.scopes import common_scope

_CROWDED = 30  # more parts than this, and loose nodes are gathered too
_MOST_LOOSE = 0.6  # of the units; past this, names say too little and structure decides
_SMALLEST_CLUSTER = 4
_UNITS_PER_DETOUR = 20  # A group takes in at most one loose node for this many of its own.
# BERT and its many descendants name the two halves of the feed-forward block like this.
_FEED_FORWARD_HALVES = {"intermediate", "output"}


class _Merged(Enum):
    """Our own name for several scopes that make one module."""

    FEED_FORWARD = "feed-forward"


_Step: TypeAlias = str | _Merged | None  # None for a loose unit
_Piece: TypeAlias = list[int]  # indices of units


def shared_depth(units: list[Unit]) -> int:
    """How many steps all of their scopes begin with."""
    return len(common_scope(unit.scope for unit in units))


def by_scope(whole: Part, is_whole_graph: bool) -> list[Part]:
    """The parts of `whole`, in an order in which they can run. An idiom is one, whatever its names say."""
    return with_idioms(_by_next_step(whole, is_whole_graph), may_be_one=is_whole_graph or bool(whole.name))


def _by_next_step(whole: Part, is_whole_graph: bool) -> list[Part]:
    units = whole.units
    steps = _next_steps(whole)
    if all(step is None for step in steps):
        return [Part("", [unit], UNSCOPED) for unit in units]
    feeders = feeders_of([[unit] for unit in units])
    for index, step in _detours(steps, feeders).items():
        steps[index] = step
        units[index].scope = (*units[index].scope[: whole.depth], step)
    labels: list[Hashable] = [index if step is None else step for index, step in enumerate(steps)]
    pieces = convex_pieces(labels, feeders)

    is_crowded = len(pieces) > _CROWDED or (is_whole_graph and len(units) > 2 * _CROWDED)
    alone = sum(len(piece) == 1 for piece in pieces)
    if is_crowded and alone < len(units) * _MOST_LOOSE:
        pieces = _gather_loose(pieces, feeders)
    return _named_parts(whole, pieces, steps)


def _next_steps(whole: Part) -> list[_Step]:
    depth = whole.depth
    steps: list[_Step] = [unit.scope[depth] if len(unit.scope) > depth else None for unit in whole.units]
    if set(steps).issuperset({"attention", *_FEED_FORWARD_HALVES}):
        return [_Merged.FEED_FORWARD if step in _FEED_FORWARD_HALVES else step for step in steps]
    return steps


def _named_parts(whole: Part, pieces: list[_Piece], steps: list[_Step]) -> list[Part]:
    """A scope that had to be cut is numbered: `attention (1/2)`, `attention (2/2)`."""
    totals = Counter(steps[piece[0]] for piece in pieces if len(piece) > 1)
    numbers: Counter[_Step] = Counter()
    parts = []
    for piece in pieces:
        units = [whole.units[index] for index in piece]
        step = steps[piece[0]]
        is_group = len(piece) > 1
        if is_group and (step is None or any(steps[index] != step for index in piece)):
            parts.append(Part("", units, UNSCOPED))  # It was gathered from loose nodes.
            continue
        shared = common_scope(unit.scope for unit in units)
        name = "/".join(shared[whole.depth :])
        if isinstance(step, _Merged) and len(shared) == whole.depth:
            name = step.value
        if is_group and totals[step] > 1:
            numbers[step] += 1
            name += f" ({numbers[step]}/{totals[step]})"
        parts.append(Part(name, units, len(shared)))
    return parts


def _detours(steps: list[_Step], feeders: Feeders) -> dict[int, str]:
    """The few loose units that leave a large scope and lead back into it, each with that scope.

    They join it, because they would otherwise cut it in two.
    """
    around = _scopes_around(steps, feeders)
    sizes = Counter(steps)
    counts = Counter(step for found in around.values() for step in found)
    detours = {}
    for index, found in around.items():
        large = [step for step in found if counts[step] * _UNITS_PER_DETOUR <= sizes[step]]
        fitting = [step for step in large if isinstance(step, str)]
        if len(fitting) == 1:
            detours[index] = fitting[0]
    return detours


def _scopes_around(steps: list[_Step], feeders: Feeders) -> dict[int, set[_Step]]:
    """For each loose unit, the scopes that it both comes from and leads to, through loose units alone."""
    above: dict[int, set[_Step]] = {}
    for index, step in enumerate(steps):
        if step is None:
            above[index] = set().union(*(above.get(feeder, {steps[feeder]}) for feeder in feeders[index]))
            if len(above[index]) > _CROWDED:  # It lies on a residual path, not on a detour.
                above[index] = set()
    around: dict[int, set[_Step]] = defaultdict(set)
    if not above:
        return around
    for index in reversed(range(len(steps))):
        for feeder in feeders[index]:
            if feeder in above:
                below = around[index] if index in above else {steps[index]}
                around[feeder] |= above[feeder] & below
    return around


def _gather_loose(pieces: list[_Piece], feeders: Feeders) -> list[_Piece]:
    """Join the pieces of one unit that are connected to each other."""
    leaders = clusters([piece[0] for piece in pieces if len(piece) == 1], feeders)
    labels: list[Hashable] = [None] * len(feeders)
    for piece in pieces:
        for index in piece:
            labels[index] = leaders.get(index, piece[0])
    groups = {piece[0] for piece in pieces if len(piece) > 1}
    gathered = []
    for piece in convex_pieces(labels, feeders, keep_whole=groups):
        if piece[0] in leaders and len(piece) < _SMALLEST_CLUSTER:
            gathered += [[index] for index in piece]
        else:
            gathered.append(piece)
    return gathered

"""Divide the units of one group into its children."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from onnx_explorer.patterns.blocks import structured
from onnx_explorer.patterns.convex import convex_pieces
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.parts import UNSCOPED, Part, dependencies
from onnx_explorer.patterns.scopes import common_scope

_CROWDED = 30  # more children than this, and loose nodes are gathered too
_SMALLEST_CLUSTER = 4
# BERT and its many descendants name the two halves of the feed-forward block like this.
_FEED_FORWARD = {"intermediate", "output"}


def partition(whole: Part, outermost: bool) -> list[Part]:
    """Children in an order in which they can run. A child with one unit is a plain node."""
    if whole.parts:
        return whole.parts
    return structured(_by_scope(whole, outermost))


def _by_scope(whole: Part, outermost: bool) -> list[Part]:
    units, depth = whole.units, whole.depth
    if outermost:
        depth = len(common_scope(unit.scope for unit in units))
    names = [unit.scope[depth] if len(unit.scope) > depth else None for unit in units]
    distinct = set(names)
    if distinct == {None}:
        return [Part("", [unit], UNSCOPED) for unit in units]
    if distinct > _FEED_FORWARD and "attention" in distinct:
        names = [(("feed-forward",) if name in _FEED_FORWARD else name) for name in names]  # type: ignore[misc]
    feeders = dependencies([[unit] for unit in units])
    _absorb_detours(units, names, feeders, depth)
    labels: list[Hashable] = [index if name is None else name for index, name in enumerate(names)]
    pieces = convex_pieces(labels, feeders)
    loose = [piece[0] for piece in pieces if len(piece) == 1]
    crowded = len(pieces) > _CROWDED or (outermost and len(units) > 2 * _CROWDED)
    if crowded and len(loose) < len(units) * 0.6:
        pieces = _gather_loose(pieces, feeders)

    totals: dict[Hashable, int] = defaultdict(int)
    for piece in pieces:
        totals[labels[piece[0]]] += len(piece) > 1
    seen: dict[Hashable, int] = defaultdict(int)
    parts = []
    for piece in pieces:
        members, label = [units[index] for index in piece], labels[piece[0]]
        if len(piece) > 1 and (isinstance(label, int) or any(labels[index] != label for index in piece)):
            parts.append(Part("", members, UNSCOPED))
            continue
        shared = common_scope(unit.scope for unit in members)
        name = label[0] if isinstance(label, tuple) and len(shared) == depth else "/".join(shared[depth:])
        if len(piece) > 1 and totals[label] > 1:
            seen[label] += 1
            name += f" ({seen[label]}/{totals[label]})"
        parts.append(Part(name, members, len(shared)))
    return parts


def _absorb_detours(units: list[Unit], names: list[str | None], feeders: list[list[int]], depth: int) -> None:
    """A few loose nodes that leave a large group and lead back into it would cut it in two, so they join it."""
    loose = [index for index, name in enumerate(names) if name is None]
    above: dict[int, set[str | None]] = {}
    below: dict[int, set[str | None]] = defaultdict(set)
    for index in loose:
        above[index] = set().union(*(above.get(feeder, {names[feeder]}) for feeder in feeders[index]))
        if len(above[index]) > _CROWDED:  # It lies on a residual path, not on a detour.
            above[index] = set()
    for index in reversed(range(len(units))) if loose else ():
        for feeder in (each for each in feeders[index] if each in above):
            below[feeder] |= above[feeder] & (below[index] if index in above else {names[index]})
    sizes, detours = Counter(names), Counter(name for found in below.values() for name in found)
    for index in loose:
        fitting = [
            name for name in below[index] if isinstance(name, str) and detours[name] * 20 <= sizes[name]
        ]
        if len(fitting) == 1:
            names[index] = fitting[0]
            units[index].scope = (*units[index].scope[:depth], fitting[0])


def _gather_loose(pieces: list[list[int]], feeders: list[list[int]]) -> list[list[int]]:
    """Join connected runs of nodes that are in no group."""
    leader = {piece[0]: piece[0] for piece in pieces if len(piece) == 1}

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = index = leader[leader[index]]
        return index

    for index in leader:
        for feeder in feeders[index]:
            if feeder in leader:
                leader[find(index)] = find(feeder)
    labels: list[Hashable] = [None] * len(feeders)
    for piece in pieces:
        for index in piece:
            labels[index] = ("loose", find(index)) if index in leader else piece[0]
    gathered = []
    for piece in convex_pieces(labels, feeders, keep_whole={piece[0] for piece in pieces}):
        small = piece[0] in leader and len(piece) < _SMALLEST_CLUSTER
        gathered += [[index] for index in piece] if small else [piece]
    return gathered

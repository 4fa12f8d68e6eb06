"""Divide the units of one group into its children."""

import heapq
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from onnx_explorer.model.scopes import common_scope
from onnx_explorer.scene.folding import Unit

SCANNABLE = 30  # more children than this, and loose nodes are gathered too
_SMALLEST_CLUSTER = 4
# BERT and its many descendants name the two halves of the feed-forward block like this.
_FEED_FORWARD = {"intermediate", "output"}


@dataclass(eq=False)
class Part:
    """Units that belong together, and how many steps of their scopes are used up. It may be unnamed."""

    name: str
    units: list[Unit]
    depth: int


def dependencies(units: list[Unit]) -> list[list[int]]:
    """For each unit, the earlier units that feed it."""
    made_by: dict[object, int] = {}
    feeders = []
    for index, unit in enumerate(units):
        feeders.append([made_by[value] for value in unit.takes if value in made_by])
        for value in unit.gives:
            made_by[value] = index
    return feeders


def partition(whole: Part, outermost: bool) -> list[Part]:
    """Children in an order in which they can run. A child with one unit is a plain node."""
    units, depth = whole.units, whole.depth
    if outermost:
        depth = len(common_scope(unit.scope for unit in units))
    names = [unit.scope[depth] if len(unit.scope) > depth else None for unit in units]
    distinct = set(names)
    if distinct > _FEED_FORWARD and "attention" in distinct:
        names = [(("feed-forward",) if name in _FEED_FORWARD else name) for name in names]  # type: ignore[misc]
    feeders = dependencies(units)
    labels: list[Hashable] = [index if name is None else name for index, name in enumerate(names)]
    pieces = convex_pieces(labels, feeders)
    loose = [piece[0] for piece in pieces if len(piece) == 1]
    crowded = len(pieces) > SCANNABLE or (outermost and len(units) > 2 * SCANNABLE)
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
            parts.append(Part("", members, _UNSCOPED))
            continue
        shared = common_scope(unit.scope for unit in members)
        name = label[0] if isinstance(label, tuple) and len(shared) == depth else "/".join(shared[depth:])
        if len(piece) > 1 and totals[label] > 1:
            seen[label] += 1
            name += f" ({seen[label]}/{totals[label]})"
        parts.append(Part(name, members, len(shared)))
    return parts


_UNSCOPED = 1 << 20  # deeper than any scope, so that a gathered part opens into plain nodes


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


def convex_pieces(
    labels: list[Hashable], feeders: list[list[int]], keep_whole: set[int] | None = None
) -> list[list[int]]:
    """Indices with equal labels together, in running order.

    Where data leaves a group and comes back, drawing it as one box would show a cycle that the
    model does not have. Such a group is cut into pieces, each as large as it can be.
    """
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    blocked: dict[Hashable, int] = defaultdict(int)  # edges from other groups that have not run
    users: list[list[int]] = [[] for _ in labels]
    for index, label in enumerate(labels):
        waiting[label].append(index)
        for feeder in feeders[index]:
            if labels[feeder] != label:
                blocked[label] += 1
                users[feeder].append(index)
    ready = [members[0] for label, members in waiting.items() if not blocked[label]]
    heapq.heapify(ready)
    done = [False] * len(labels)
    pieces = []
    while waiting:
        if ready:
            piece = waiting.pop(labels[heapq.heappop(ready)])
        else:
            piece = _unblocking_piece(waiting, labels, feeders, users, done, keep_whole or set())
        pieces.append(piece)
        for index in piece:
            done[index] = True
            for user in users[index]:
                blocked[labels[user]] -= 1
                if not blocked[labels[user]]:
                    heapq.heappush(ready, waiting[labels[user]][0])
    return pieces


def _unblocking_piece(
    waiting: dict[Hashable, list[int]],
    labels: list[Hashable],
    feeders: list[list[int]],
    users: list[list[int]],
    done: list[bool],
    keep_whole: set[int],
) -> list[int]:
    """Take from `waiting` the runnable part of a group: best one that lets another group run whole."""
    fallback: tuple[Hashable, dict[int, None]] | None = None
    for label in heapq.nsmallest(64, waiting, key=lambda each: (each in keep_whole, waiting[each][0])):
        runnable: dict[int, None] = {}
        for index in waiting[label]:
            if all(done[feeder] or feeder in runnable for feeder in feeders[index]):
                runnable[index] = None
        fed = {labels[user] for index in runnable for user in users[index]}
        if runnable and (fallback is None or (fed and not any(users[index] for index in fallback[1]))):
            fallback = label, runnable
        if any(_can_run(waiting[other], other, labels, feeders, done, runnable) for other in fed):
            fallback = label, runnable
            break
    assert fallback  # The earliest unit that has not run is always runnable.
    label, runnable = fallback
    waiting[label] = [index for index in waiting[label] if index not in runnable]
    return list(runnable)


def _can_run(
    members: list[int],
    label: Hashable,
    labels: list[Hashable],
    feeders: list[list[int]],
    done: list[bool],
    also_done: dict[int, None],
) -> bool:
    return all(done[f] or f in also_done or labels[f] == label for index in members for f in feeders[index])

"""Group nodes without making a cycle appear."""

import heapq
from collections import defaultdict
from collections.abc import Hashable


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

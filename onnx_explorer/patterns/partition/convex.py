"""Group things by label without making a cycle appear. It knows nothing of ONNX."""

import heapq
from collections import defaultdict
from collections.abc import Container, Hashable

from onnx_explorer.patterns.partition.part import Feeders

_MOST_CANDIDATES = 64  # groups that are tried for each cut


def convex_pieces(
    labels: list[Hashable], feeders: Feeders, keep_whole: Container[Hashable] = ()
) -> list[list[int]]:
    """Indices with equal labels together, in running order.

    Where data leaves a group and comes back, taking it as one step would give a cycle that the
    model does not have. Such a group is cut into pieces, each as large as it can be. The labels in
    `keep_whole` are the last to be cut.
    """
    schedule = _Schedule(labels, feeders, keep_whole)
    pieces = []
    while schedule.waiting:
        pieces.append(schedule.run_next())
    return pieces


def clusters(indices: list[int], feeders: Feeders) -> dict[int, int]:
    """For each of these indices, one that stands for all those of them that it is connected to."""
    leaders = {index: index for index in indices}

    def leader_of(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]  # This halves the way for the next search.
            index = leaders[index]
        return index

    for index in indices:
        for feeder in feeders[index]:
            if feeder in leaders:
                leaders[leader_of(index)] = leader_of(feeder)
    return {index: leader_of(index) for index in indices}


class _Schedule:
    """Runs a whole group when all that feeds it has run, and a piece of one when no whole group can."""

    def __init__(self, labels: list[Hashable], feeders: Feeders, keep_whole: Container[Hashable]) -> None:
        self._labels = labels
        self._feeders = feeders
        self._keep_whole = keep_whole
        self._has_run = [False] * len(labels)
        self._outside_users: list[list[int]] = [[] for _ in labels]  # of each index, in other groups
        self._blocked: dict[Hashable, int] = defaultdict(int)  # edges from other groups that have not run
        self.waiting: dict[Hashable, list[int]] = defaultdict(list)
        for index, label in enumerate(labels):
            self.waiting[label].append(index)
            for feeder in feeders[index]:
                if labels[feeder] != label:
                    self._blocked[label] += 1
                    self._outside_users[feeder].append(index)
        # The first index of each group that can run whole.
        self._ready = [members[0] for label, members in self.waiting.items() if not self._blocked[label]]
        heapq.heapify(self._ready)

    def run_next(self) -> list[int]:
        labels, blocked = self._labels, self._blocked
        if self._ready:
            piece = self.waiting.pop(labels[heapq.heappop(self._ready)])
        else:
            piece = self._cut()
        for index in piece:
            self._has_run[index] = True
            for user in self._outside_users[index]:
                label = labels[user]
                blocked[label] -= 1
                if not blocked[label]:
                    heapq.heappush(self._ready, self.waiting[label][0])
        return piece

    def _cut(self) -> list[int]:
        """Take a piece off one of the waiting groups."""
        piece = self._best_piece()
        label = self._labels[min(piece)]
        self.waiting[label] = [index for index in self.waiting[label] if index not in piece]
        return sorted(piece)

    def _best_piece(self) -> set[int]:
        """One that lets another group run whole; or else one that feeds another group; or else any."""
        candidates = heapq.nsmallest(
            _MOST_CANDIDATES,
            self.waiting,
            key=lambda label: (label in self._keep_whole, self.waiting[label][0]),
        )
        feeding, others = [], []
        for label in candidates:
            piece = self._runnable(label)
            fed = {self._labels[user] for index in piece for user in self._outside_users[index]}
            if any(self._can_run_after(piece, other) for other in fed):
                return piece
            if fed:
                feeding.append(piece)
            elif piece:
                others.append(piece)
        return [*feeding, *others][0]  # The earliest index that has not run is always runnable.

    def _runnable(self, label: Hashable) -> set[int]:
        """As much of a group as can run now."""
        runnable: set[int] = set()
        for index in self.waiting[label]:
            if all(self._has_run[feeder] or feeder in runnable for feeder in self._feeders[index]):
                runnable.add(index)
        return runnable

    def _can_run_after(self, piece: set[int], label: Hashable) -> bool:
        return all(
            self._has_run[feeder] or feeder in piece or self._labels[feeder] == label
            for index in self.waiting[label]
            for feeder in self._feeders[index]
        )

"""Choose the parts to restore. Harm only orders them: every choice is judged on a real model."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.mending.trials import Trial
from onnx_explorer.steps import Steps

Trying: TypeAlias = Callable[[Collection[Part]], Steps[Trial]]
Costs: TypeAlias = Mapping[Part, float]

# Every part costs this share of the mean part's bytes on top of its own. An activation has no bytes, but
# restoring one takes its neighbours off their integer kernels.
_TOLL = 0.1
_MOST_SINGLE_DROPS = 12


def costs_of(parts: Sequence[Part]) -> Costs:
    sizes = {part: max(part.bytes, 0) for part in parts}
    toll = max(_TOLL * sum(sizes.values()) / max(len(parts), 1), 1)
    return {part: size + toll for part, size in sizes.items()}


def cost_of(parts: Collection[Part], costs: Costs) -> float:
    return math.fsum(costs[part] for part in parts)


def best_first(harms: Mapping[Part, float], costs: Costs) -> list[Part]:
    """Independent errors add as squares, so a part is worth its harm squared for each byte. Ties keep their order."""

    def rank(part: Part) -> float:
        harm = harms[part]
        return -harm / math.sqrt(costs[part]) if harm > 0 else 0.0  # It is NaN if it was not measured.

    return sorted(harms, key=rank)


def likely_trials(count: int, orders: int) -> int:
    """About how many models a search runs, for its progress bar."""
    return (orders + 1) * count.bit_length() + min(count, _MOST_SINGLE_DROPS) + 1


class Search:
    """Restoring every part must reach `goal`, and restoring none must not."""

    def __init__(self, trying: Trying, costs: Costs, goal: float) -> None:
        self._trying = trying
        self._costs = costs
        self._goal = goal

    def choosing(self, orders: Sequence[Sequence[Part]]) -> Steps[None]:
        """Try ever cheaper choices. The caller takes the best of all that were tried."""
        starts = []
        for order in orders:
            start = yield from self._shortest_start(order, [])
            starts.append((start, order))
        chosen, order = min(starts, key=lambda each: cost_of(each[0], self._costs))
        chosen = yield from self._with_cheaper_end(chosen, order[len(chosen) :])
        # The last part may be so large a step that many before it are no longer needed.
        chosen = yield from self._shortest_start(chosen[:-1], chosen[-1:], is_likely_whole=True)
        yield from self._dropping_singly(chosen)

    def _is_enough(self, parts: Collection[Part]) -> Steps[bool]:
        trial = yield from self._trying(parts)
        return trial.error <= self._goal

    def _shortest_start(
        self, order: Sequence[Part], kept: Sequence[Part], is_likely_whole: bool = False
    ) -> Steps[list[Part]]:
        """The first few of `order` that are enough together with `kept`, and then `kept`. All of them are."""
        too_few, enough = -1, len(order)
        while enough - too_few > 1:
            count = (too_few + enough) // 2
            if is_likely_whole and enough == len(order):
                count = enough - 1
            if (yield from self._is_enough([*order[:count], *kept])):
                enough = count
            else:
                too_few = count
        return [*order[:enough], *kept]

    def _with_cheaper_end(self, chosen: list[Part], others: Sequence[Part]) -> Steps[list[Part]]:
        """Smaller parts further down the order may do the last one's work for less."""
        room, smaller = self._costs[chosen[-1]], []
        for part in others:
            if self._costs[part] < room:
                smaller.append(part)
                room -= self._costs[part]
        kept = chosen[:-1]
        if not smaller or not (yield from self._is_enough([*kept, *smaller])):
            return chosen
        found = yield from self._shortest_start(smaller, kept)
        return [*kept, *(part for part in found if part not in kept)]

    def _dropping_singly(self, chosen: list[Part]) -> Steps[None]:
        """Those that were worth least come first."""
        for part in chosen[::-1][:_MOST_SINGLE_DROPS]:
            rest = [each for each in chosen if each is not part]
            if (yield from self._is_enough(rest)):
                chosen = rest

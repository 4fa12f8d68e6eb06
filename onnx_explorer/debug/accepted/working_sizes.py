"""From sizes that fail to some that work, changing as few of them as will do."""

import math
from collections.abc import Iterator

from onnx_explorer.debug.accepted.free_sizes import FreeSizes, Sizes, changed
from onnx_explorer.debug.accepted.size_judges import Judge
from onnx_explorer.debug.accepted.size_rule import FAR
from onnx_explorer.shapes.size_probe import Verdict

_MOST_ROUNDS = 6
_REACH = 40  # Every size this near is tried.
_POWERS_OF_TWO = tuple(2**power for power in range(1, 13))


def working_sizes(judge: Judge, free: FreeSizes, suspects: list[int]) -> Sizes | None:
    """`suspects` are the places of the sizes that may change, the likeliest first."""
    sides = [places for places in free.sides() if set(places) <= set(suspects)]
    moves = [*sides, *((place,) for place in suspects)]
    current = free.fed
    for _ in range(_MOST_ROUNDS):
        best = current
        for sizes in _candidates(judge, current, moves):
            if judge.fits(sizes):
                return _with_fewest_changes(judge, sizes, free.fed)
            best = max(best, sizes, key=lambda each: _promise(judge(each)))
        if best == current:
            return None
        current = best
    return None


def guesses(verdict: Verdict | None, size: float, sides: int = 1) -> list[int]:
    """The sizes that would close a gap, if one end of it grows with `sides` sizes that are all `size`."""
    found = []
    for gap in verdict.gaps if verdict else ():
        for have, need in (sorted(gap, reverse=True), sorted(gap)):
            if have > 0:
                found += [size * (need / have) ** (1 / sides), size + need - have]
    return list(dict.fromkeys(round(each) for each in found if 1 <= each < FAR))


def _candidates(judge: Judge, current: Sizes, moves: list[tuple[int, ...]]) -> Iterator[Sizes]:
    """The likeliest kinds first, for all moves, since each costs a trial."""
    by_move = [(places, _stages(judge(current), [current[at] for at in places])) for places in moves]
    for stage in range(len(by_move[0][1])):
        for places, stages in by_move:
            yield from (changed(current, places, size) for size in stages[stage] if size >= 1)


def _stages(verdict: Verdict | None, sizes: list[int]) -> list[list[int]]:
    mean = math.prod(sizes) ** (1 / len(sizes))
    size = round(mean)
    guessed = guesses(verdict, mean, len(sizes))
    rounded = [size + -size % step for step in _POWERS_OF_TWO]
    return [
        guessed,
        rounded,
        [each + step for each in guessed for step in (-1, 1, -2, 2)],
        [each + 1 for each in rounded] + [size >> power for power in range(1, size.bit_length())],
        [size + sign * step for step in range(_REACH) for sign in (1, -1)],
    ]


def _promise(verdict: Verdict | None) -> tuple[int, int, int]:
    """A failure is the more promising the later it comes, and the fewer and smaller its gaps are."""
    if verdict is None:
        return -1, 0, 0
    width = sum(abs(gap.one - gap.other) for gap in verdict.gaps)
    return verdict.reached, -len(verdict.gaps), -width


def _with_fewest_changes(judge: Judge, sizes: Sizes, fed: Sizes) -> Sizes:
    for place, size in enumerate(fed):
        restored = changed(sizes, (place,), size)
        if judge.fits(restored):
            sizes = restored
    return sizes

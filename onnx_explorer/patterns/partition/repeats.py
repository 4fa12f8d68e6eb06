"""Find runs of equal blocks, such as the layers of a transformer. Blocks are equal if their operators are."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from onnx_explorer.patterns.families import family_named, family_of
from onnx_explorer.patterns.partition.part import MOST_CHILDREN, Part, joined
from onnx_explorer.tensors.dtypes import Array

LONGEST_OPEN_RUN = 24  # blocks; a longer run is always one part
_COMFORTABLE = 14  # parts in a group
_LONGEST_PERIOD = 32
_SMALLEST_BLOCK = 2  # nodes
_FEW_REPEATS = 3


class _Run(NamedTuple):
    """From the part at `start`, a block of `period` parts comes `repeats` times."""

    start: int
    period: int
    repeats: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.repeats


def with_runs(parts: list[Part], always: bool = False) -> list[Part]:
    """Each repeat becomes a block. A long run becomes one part, and so do shorter ones while there are too many."""
    stretches = _stretches(parts)
    runs = [stretch for stretch in stretches if len(stretch) > 1]
    count = sum(map(len, stretches))
    for run in sorted(runs, key=len, reverse=True):
        is_crowded = count > _COMFORTABLE and len(runs) > 1
        if always or is_crowded or len(run) > LONGEST_OPEN_RUN:
            count -= len(run) - 1
            run[:] = [_as_one(run)]
    return [part for stretch in stretches for part in stretch]


def stacked(blocks: list[Part]) -> Part:
    """One part for these blocks. It has a count only if they are equal."""
    if len(set(_kinds(blocks).tolist())) == 1:
        return _as_one(blocks)
    return joined(blocks)


def _stretches(parts: list[Part]) -> list[list[Part]]:
    """In order: the blocks of each run, and each other part alone."""
    stretches: list[list[Part]] = []
    done = 0
    for run in _best_runs(parts):
        stretches += [[part] for part in parts[done : run.start]]
        starts = range(run.start, run.end, run.period)
        stretches.append([joined(parts[start : start + run.period]) for start in starts])
        done = run.end
    return stretches + [[part] for part in parts[done:]]


def _as_one(blocks: list[Part]) -> Part:
    """One part for a run. A very long one opens into hundreds, and those into tens."""
    inner = blocks
    if len(blocks) > MOST_CHILDREN:
        step = 10 ** math.ceil(math.log10(len(blocks) / LONGEST_OPEN_RUN))
        inner = [_as_one(blocks[start : start + step]) for start in range(0, len(blocks), step)]
    run = joined(inner, repeats=len(blocks))
    first, last = blocks[0].name, blocks[-1].name
    if len(blocks) > 1 and first and last:
        run.name = f"{first}–{last.rpartition('.')[2]}"
    return run


def _best_runs(parts: list[Part]) -> list[_Run]:
    """Runs that do not overlap, in order. Those whose repeats cover the most nodes are chosen first."""
    nodes_before = [0, *itertools.accumulate(len(part.units) for part in parts)]
    kinds = _kinds(parts)
    covered: dict[_Run, int] = {}
    for run, spare in _all_runs(kinds):
        block_size = nodes_before[run.start + run.period] - nodes_before[run.start]
        is_worth_it = block_size >= _SMALLEST_BLOCK or run.repeats > LONGEST_OPEN_RUN
        if is_worth_it and not _is_chance(run, kinds):
            covered[_from_first_layer(run, spare, parts)] = block_size * (run.repeats - 1)

    chosen = []
    is_taken = np.zeros(len(parts), bool)
    for run in sorted(covered, key=lambda run: (-covered[run], run.period)):
        if not is_taken[run.start : run.end].any():
            is_taken[run.start : run.end] = True
            chosen.append(run)
    return sorted(chosen)


def _kinds(parts: list[Part]) -> Array:
    """A number for each part, the same for those with the same operators."""
    numbers: dict[tuple[str, ...], int] = {}
    operators = (tuple([unit.node.op_type for unit in part.units]) for part in parts)
    exact = [numbers.setdefault(each, len(numbers)) for each in operators]
    telling: dict[tuple[str, ...], int] = {}
    kinds = [telling.setdefault(_telling(each), len(telling)) for each in numbers]
    return np.array(kinds)[exact]


def _telling(operators: tuple[str, ...]) -> tuple[str, ...]:
    """Only its layers tell a transformer's block: the first often prepares a mask too, and the last has a norm."""
    layers = tuple(name for name in operators if name == "Softmax" or family_named(name) == "linear")
    is_feed_forward = len(layers) > 1 and all("MatMul" in name or "Gemm" in name for name in layers)
    return layers if is_feed_forward or _attends(operators) else operators


def _attends(operators: Sequence[str]) -> bool:
    return len(operators) > 1 and any(name == "Softmax" or "Attention" in name for name in operators)


def _all_runs(kinds: Array) -> Iterator[tuple[_Run, int]]:
    """Each run that cannot be made longer, with the number of parts after it that begin one more repeat."""
    for period in range(1, min(_LONGEST_PERIOD, len(kinds) // 2) + 1):
        comes_again = kinds[period:] == kinds[:-period]
        bounds = np.flatnonzero(np.diff(comes_again, prepend=False, append=False)).reshape(-1, 2)
        holds_a_block = bounds[:, 1] - bounds[:, 0] >= period
        for start, end in bounds[holds_a_block].tolist():
            repeats, spare = divmod(end - start + period, period)
            yield _Run(start, period, repeats), spare


def _is_chance(run: _Run, kinds: Array) -> bool:
    """Two stages that happen to look alike must not hide the blocks that they are made of."""
    if run.repeats > _FEW_REPEATS:
        return False
    return len(set(kinds[run.start : run.start + run.period].tolist())) < run.period


def _from_first_layer(run: _Run, spare: int, parts: list[Part]) -> _Run:
    """Where spare parts leave a choice, a block starts with its attention, or else its first real layer."""
    starts = range(run.start, run.start + spare + 1)
    for start in starts:
        if _attends([unit.node.op_type for unit in parts[start].units]):
            return run._replace(start=start)
    for start in starts:
        if any(family_of(unit.node) == "linear" for unit in parts[start].units):
            return run._replace(start=start)
    return run

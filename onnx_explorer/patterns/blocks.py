"""Find the blocks of a crowded level in its structure: regions, and runs of equal ones."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.parts import UNSCOPED, Part, dependencies, joined
from onnx_explorer.patterns.regions import regions, thinnest_cuts

MOST_CHILDREN = 40
_COMFORTABLE = 14
_LONGEST_OPEN_RUN = 24
_LONGEST_PERIOD = 32  # regions in one repeated block
_SMALLEST_BLOCK = 2  # nodes
_LONGEST_TAILED = 160
_LEADING = ("linear", "normalisation")
_TRAILING = ("activation", "arithmetic", "normalisation", "quantisation")


class _Run(NamedTuple):
    start: int
    period: int
    repeats: int


def structured(parts: list[Part]) -> list[Part]:
    """At most `MOST_CHILDREN` parts, in running order."""
    groups = sum(len(part.units) > 1 for part in parts)
    if len(parts) <= MOST_CHILDREN and groups <= _LONGEST_OPEN_RUN:
        return parts
    feeders = dependencies([part.units for part in parts])
    shared, found = regions(feeders, [len(part.units) for part in parts])
    if len(found) == 1:
        return _in_chunks(parts)
    children = _with_runs(_with_tails([[parts[index] for index in region] for region in found]))
    if shared:
        children.insert(0, _block([parts[index] for index in shared]))
        children[0].name = children[0].name or "shared values" * (len(shared) > 1)
    return _in_chunks(children) if len(children) > 1 else children[0].parts or _in_chunks(parts)


def _block(parts: list[Part]) -> Part:
    """Its children are worked out when it is opened, unless names have made some of them."""
    if len(parts) == 1:
        return parts[0]
    units = [unit for part in parts for unit in part.units]
    return Part("", units, UNSCOPED, None if len(units) == len(parts) else _in_chunks(parts))


def _with_tails(found: list[list[Part]]) -> list[Part]:
    """A lone activation, normalisation, scale or bias belongs to the layer before it."""
    merged: list[list[Part]] = []
    for region in found:
        unit, before = region[0].units[0], merged[-1] if merged else []
        is_lone = len(region) == len(region[0].units) == len(unit.takes) == 1
        is_tail = is_lone and family_of(unit.node) in _TRAILING and unit.node.op_type != "Softmax"
        can_grow = 0 < len(before) < _LONGEST_TAILED and len(before[-1].units) == 1
        # After a Concat, a normalisation starts the next layer.
        is_next = can_grow and before[-1].units[0].node.op_type == "Concat"
        if (
            is_tail
            and not is_next
            and can_grow
            and (len(before) > 1 or family_of(before[0].units[0].node) in _LEADING)
        ):
            before += region
        else:
            merged.append(region)
    return list(map(_block, merged))


def _runs(parts: list[Part]) -> list[_Run]:
    """Stretches that repeat, none overlapping. Those that cover the most nodes are chosen first."""
    numbers: dict[tuple[str, ...], int] = {}
    kinds = np.array(
        [numbers.setdefault(tuple([u.node.op_type for u in part.units]), len(numbers)) for part in parts]
    )
    sizes = [0, *itertools.accumulate(len(part.units) for part in parts)]
    candidates = []
    for period in range(1, min(_LONGEST_PERIOD, len(parts) // 2) + 1):
        edges = np.flatnonzero(
            np.diff(kinds[period:] == kinds[:-period], prepend=False, append=False)
        ).reshape(-1, 2)
        for start, end in edges[edges[:, 1] - edges[:, 0] >= period].tolist():
            repeats, spare = divmod(end - start + period, period)
            size = sizes[start + period] - sizes[start]
            if size >= _SMALLEST_BLOCK or repeats > _LONGEST_OPEN_RUN:
                # Where the stretch leaves a choice, a block starts with its first real layer.
                shift = next((n for n in range(spare + 1) if _is_layer(parts[start + n])), 0)
                # Two stages that happen to look alike must not hide the blocks that they are made of.
                is_chance = (
                    period > 1 and repeats <= 3 and len(set(kinds[start : start + period].tolist())) < period
                )
                if not is_chance:
                    candidates.append((size * (repeats - 1), _Run(start + shift, period, repeats)))
    chosen, taken = [], np.zeros(len(parts), bool)
    for _, run in sorted(candidates, key=lambda pair: (-pair[0], pair[1].period)):
        covered = taken[run.start : run.start + run.period * run.repeats]
        if not covered.any():
            covered[:] = True
            chosen.append(run)
    return sorted(chosen)


def _is_layer(part: Part) -> bool:
    return any(family_of(unit.node) == "linear" for unit in part.units)


def _with_runs(parts: list[Part]) -> list[Part]:
    """Each repeat becomes a block. A long run becomes one box, and so do shorter ones while the level is crowded."""
    stretches, at = [], 0
    for start, period, repeats in _runs(parts):
        stretches += [[part] for part in parts[at:start]]
        at = start + period * repeats
        stretches.append([joined(parts[first : first + period]) for first in range(start, at, period)])
    stretches += [[part] for part in parts[at:]]
    count, has_several = sum(map(len, stretches)), sum(len(each) > 1 for each in stretches) > 1
    for stretch in sorted(stretches, key=len, reverse=True):
        if len(stretch) > 1 and (len(stretch) > _LONGEST_OPEN_RUN or (count > _COMFORTABLE and has_several)):
            count -= len(stretch) - 1
            stretch[:] = [_repeated(stretch)]
    return [part for stretch in stretches for part in stretch]


def _repeated(blocks: list[Part]) -> Part:
    """A very long run unfolds into hundreds, then tens."""
    step = 10 ** math.ceil(math.log10(len(blocks) / _LONGEST_OPEN_RUN)) if len(blocks) > MOST_CHILDREN else 1
    children = (
        [_repeated(blocks[at : at + step]) for at in range(0, len(blocks), step)] if step > 1 else blocks
    )
    run = joined(children, len(blocks))
    if len(blocks) > 1 and blocks[0].name and blocks[-1].name:
        run.name = f"{blocks[0].name}–{blocks[-1].name.rpartition('.')[2]}"
    return run


def _in_chunks(parts: list[Part]) -> list[Part]:
    """Where nothing repeats and nothing narrows to one value, even runs cut at their thinnest."""
    while len(parts) > MOST_CHILDREN:
        feeders = dependencies([part.units for part in parts])
        cuts = thinnest_cuts(feeders, math.ceil(len(parts) / 20))
        parts = [joined(parts[start:end]) for start, end in itertools.pairwise(cuts)]
    return parts

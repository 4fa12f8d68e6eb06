"""Find the blocks of a crowded group in its structure: regions, and runs of equal ones."""

import itertools
import math

from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.idioms.idiom import ACTIVATIONS
from onnx_explorer.patterns.partition.branches import find_branches
from onnx_explorer.patterns.partition.part import MOST_CHILDREN, UNSCOPED, Part, feeders_of, joined
from onnx_explorer.patterns.partition.regions import Regions, find_regions, thinnest_cuts
from onnx_explorer.patterns.partition.repeats import LONGEST_OPEN_RUN, with_runs
from onnx_explorer.patterns.partition.stacks import with_stacks

_CHUNK = 20  # parts
_LONGEST_TAILED = 160
_NEARLY_ALL = 0.85
_MOST_PEELS = 4
_LEADING = ("linear", "normalisation")
_TRAILING = ("activation", "arithmetic", "normalisation", "quantisation")


def by_structure(parts: list[Part]) -> list[Part]:
    """The same units in at most `MOST_CHILDREN` parts, in running order."""
    groups = sum(len(part.units) > 1 for part in parts)
    if len(parts) <= MOST_CHILDREN and groups <= LONGEST_OPEN_RUN:
        return parts
    if branches := find_branches(feeders_of([part.units for part in parts])):
        return _with_branches(parts, branches)
    shared, regions = _regions(parts)
    if len(regions) == 1 or _only_peels(parts, regions):
        return _in_chunks(parts)
    layers = _with_tails([[parts[index] for index in region] for region in regions])
    blocks = with_runs([_block(layer) for layer in layers])
    blocks = with_stacks(blocks, least=LONGEST_OPEN_RUN + 1)
    if shared:
        blocks.insert(0, _block([parts[index] for index in shared], "shared values"))
    if len(blocks) == 1:  # It would only wrap the whole group again.
        return blocks[0].parts or _in_chunks(parts)
    return _in_chunks(blocks)


def _regions(parts: list[Part]) -> Regions:
    return find_regions(feeders_of([part.units for part in parts]), [len(part.units) for part in parts])


def _only_peels(parts: list[Part], regions: list[list[int]]) -> bool:
    """Whether cut after cut takes only a sliver off one region, which would nest as deep as the graph is wide."""
    for _ in range(_MOST_PEELS):
        largest = max(regions, key=len)
        if len(largest) <= MOST_CHILDREN or not _NEARLY_ALL < len(largest) / len(parts) < 1:
            return False
        parts = [parts[index] for index in largest]
        regions = _regions(parts).regions
    return True


def _with_branches(parts: list[Part], branches: list[list[int]]) -> list[Part]:
    """The branches become siblings in one part, which stands where the last of them ends."""
    blocks = _in_chunks(with_runs([_block([parts[index] for index in branch]) for branch in branches]))
    inside = {index for branch in branches for index in branch}
    if len(inside) == len(parts):
        return joined(blocks).parts or blocks
    last = max(inside)
    before = [part for index, part in enumerate(parts[:last]) if index not in inside]
    return by_structure([*before, joined(blocks), *parts[last + 1 :]])


def _block(parts: list[Part], name: str = "") -> Part:
    """One part for several. Plain nodes are divided again when it is opened; the groups that names made stay."""
    if len(parts) == 1:
        return parts[0]
    units = [unit for part in parts for unit in part.units]
    if all(part.is_plain for part in parts):
        return Part(name, units, UNSCOPED)
    return Part(name, units, UNSCOPED, _in_chunks(parts))


def _with_tails(regions: list[list[Part]]) -> list[list[Part]]:
    """A lone activation, normalisation, scale or bias belongs to the layer before it."""
    layers: list[list[Part]] = []
    for region in regions:
        if layers and _is_tail(region) and _takes_a_tail(layers[-1]):
            layers[-1] += region
        else:
            layers.append(region)
    return layers


def _is_tail(region: list[Part]) -> bool:
    if len(region) == 1 and region[0].is_plain and region[0].idiom:
        return region[0].idiom.name in ACTIVATIONS
    if len(region) > 1 or len(region[0].units) > 1:
        return False
    (unit,) = region[0].units
    return len(unit.takes) == 1 and family_of(unit.node) in _TRAILING and unit.node.op_type != "Softmax"


def _takes_a_tail(layer: list[Part]) -> bool:
    last = layer[-1].units
    if len(layer) >= _LONGEST_TAILED or len(last) > 1:
        return False
    if last[0].node.op_type == "Concat":  # After one, a normalisation starts the next layer.
        return False
    return len(layer) > 1 or family_of(last[0].node) in _LEADING


def _in_chunks(parts: list[Part]) -> list[Part]:
    """Where nothing repeats and nothing narrows to one value, even runs cut at their thinnest."""
    while len(parts) > MOST_CHILDREN:
        feeders = feeders_of([part.units for part in parts])
        cuts = thinnest_cuts(feeders, math.ceil(len(parts) / _CHUNK))
        parts = [joined(parts[start:end]) for start, end in itertools.pairwise(cuts)]
    return parts

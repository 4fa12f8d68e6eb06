"""Ways to say the same in fewer boxes. Each takes the parts of one group, and treats all that are alike alike."""

from collections.abc import Callable, Hashable

from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.partition.convex import clusters, convex_pieces
from onnx_explorer.patterns.partition.part import UNSCOPED, Feeders, Part, feeders_among, joined, users_of
from onnx_explorer.patterns.partition.repeats import with_runs
from onnx_explorer.patterns.partition.stacks import is_module

_ONE_LAYER = 14  # units; so few open straight to their nodes
_SMALL_MODULE = 6  # units


def gather_preparation(parts: list[Part]) -> list[Part]:
    """Connected nodes that come before all weights, such as those that build a mask."""
    feeders = feeders_among(parts)
    early: set[int] = set()
    for index, part in enumerate(parts):
        if _is_glue(part) and not _has_weights(part) and early.issuperset(feeders[index]):
            early.add(index)
    return _gather_connected(parts, lambda index: index in early)


def gather_runs(parts: list[Part]) -> list[Part]:
    """Equal nameless blocks in a row, however few."""
    if any(map(is_module, parts)) or not any(map(_is_block, parts)):
        return parts
    return with_runs(parts, always=True)


def gather_tails(parts: list[Part]) -> list[Part]:
    """An activation, a reshape and the like go with the nameless layer that they follow."""
    return _gather_tails(parts, lambda part: not _pools(part))


def gather_between_blocks(parts: list[Part]) -> list[Part]:
    """The single layers before, between and after blocks: a stem, a transition, a head."""
    if not any(_is_block(part) or is_module(part) for part in parts):
        return parts
    return _gather_connected(parts, lambda index: _is_single_layer(parts[index]))


def gather_pools(parts: list[Part]) -> list[Part]:
    """A pool goes with the nameless layers that it follows, and so does what follows it."""
    return _gather_tails(parts, lambda _part: True)


def gather_stages(parts: list[Part]) -> list[Part]:
    """Nameless blocks that work at one resolution."""
    feeders = feeders_among(parts)
    labels: list[Hashable] = list(range(len(parts)))
    for index, part in enumerate(parts):
        if len(feeders[index]) == 1 and _is_block(part) and not _has_a_stride(part):
            (feeder,) = feeders[index]
            if _is_block(parts[feeder]):
                labels[index] = labels[feeder]
    return gather(parts, labels, feeders)


def gather_around_modules(parts: list[Part]) -> list[Part]:
    """What is small or has no name goes with a large module beside it, which gives the whole its title."""
    feeders = feeders_among(parts)
    users = users_of(feeders)
    homes = {index: index for index, part in enumerate(parts) if _is_large_module(part)}
    downwards = range(len(parts))
    for order, neighbours in ((downwards, feeders), (reversed(downwards), users)):
        for index in order:
            found = {homes.get(each) for each in neighbours[index]}
            if index not in homes and len(found) == 1 and (home := found.pop()) is not None:
                homes[index] = home
    # Where paths meet or part, the nearest module takes it.
    for order, neighbours, nearest in ((downwards, feeders, max), (reversed(downwards), users, min)):
        for index in order:
            beside = [homes[each] for each in neighbours[index] if each in homes]
            if index not in homes and beside and feeders[index]:
                homes[index] = nearest(beside)
    return gather(parts, [homes.get(index, index) for index in downwards], feeders)


def gather(parts: list[Part], labels: list[Hashable], feeders: Feeders) -> list[Part]:
    """One part for those with the same label, as far as that makes no cycle."""
    return [_one_part([parts[index] for index in piece]) for piece in convex_pieces(labels, feeders)]


def title_of_gathered(whole: Part) -> str:
    """Such as `generator + more`. Empty unless one or two of its parts are large modules."""
    parts = whole.parts or []
    names = [part.name for part in parts if _is_large_module(part)]
    if len(names) == 1:
        return f"{names[0]} + more"
    return " + ".join(names) if len(names) == 2 else ""


def _one_part(parts: list[Part]) -> Part:
    """What was gathered before is not nested again."""
    if len(parts) == 1:
        return parts[0]
    units = [unit for part in parts for unit in part.units]
    if len(units) <= _ONE_LAYER and not any(part.name or part.repeats for part in parts):
        return Part("", units, UNSCOPED)
    inner = []
    for part in parts:
        inner += part.parts if part.is_gathered and part.parts else [part]
    whole = joined(inner)
    whole.is_gathered = True
    return whole


def _gather_connected(parts: list[Part], is_wanted: Callable[[int], bool]) -> list[Part]:
    feeders = feeders_among(parts)
    leaders = clusters([index for index in range(len(parts)) if is_wanted(index)], feeders)
    return gather(parts, [leaders.get(index, index) for index in range(len(parts))], feeders)


def _gather_tails(parts: list[Part], may_follow: Callable[[Part], bool]) -> list[Part]:
    feeders = feeders_among(parts)
    labels: list[Hashable] = list(range(len(parts)))
    takes_a_tail = [not is_module(part) and _is_linear(part) for part in parts]
    for index, part in enumerate(parts):
        if len(feeders[index]) == 1 and part.is_plain and _is_glue(part) and may_follow(part):
            (feeder,) = feeders[index]
            if takes_a_tail[feeder]:
                labels[index] = labels[feeder]
                takes_a_tail[index] = True
    return gather(parts, labels, feeders)


def _is_large_module(part: Part) -> bool:
    return is_module(part) and len(part.units) > _SMALL_MODULE


def _is_linear(part: Part) -> bool:
    return any(family_of(unit.node) in ("linear", "control") for unit in part.units)


def _has_weights(part: Part) -> bool:
    return any(unit.weights for unit in part.units)


def _is_glue(part: Part) -> bool:
    """Whether it only joins the layers: no name, and no product of matrices."""
    return not part.name and not _is_linear(part)


def _is_block(part: Part) -> bool:
    """Whether it has no name, and several layers that do not simply follow each other."""
    if part.name or sum(family_of(unit.node) == "linear" for unit in part.units) < 2:
        return False
    return any(len(unit.takes) > 1 for unit in part.units)


def _is_single_layer(part: Part) -> bool:
    return not part.name and not _is_block(part)


def _pools(part: Part) -> bool:
    return len(part.units) == 1 and family_of(part.units[0].node) == "reduction"


def _has_a_stride(part: Part) -> bool:
    attributes = (attribute for unit in part.units for attribute in unit.node.proto.attribute)
    return any(each.name == "strides" and max(each.ints, default=1) > 1 for each in attributes)

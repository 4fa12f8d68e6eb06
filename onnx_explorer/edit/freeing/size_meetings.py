"""Where a freed size meets a fixed one that must equal it, as in a broadcast or a Concat."""

from typing import NamedTuple

from onnx_explorer.edit.freeing.constant_axes import takes_as_weight
from onnx_explorer.edit.freeing.size_plan import SAME, Step
from onnx_explorer.edit.freeing.size_site import ObstacleError, Site
from onnx_explorer.edit.freeing.size_tracks import Track
from onnx_explorer.shapes.own_rules import broadcasts


class _Meeting(NamedTuple):
    """Axes that have one size, each as an input's position and an axis of it."""

    axes: list[tuple[int, int]]
    may_be_one: bool = False


def stretch_constants(site: Site) -> None:
    """Those that repeat or count along an axis that a later node has shown to be a freed size."""
    for position, value in enumerate(site.node.inputs):
        if value is None or takes_as_weight(site.node, value):
            continue
        for axis, step in site.following.steps.get(value.id, {}).items():
            shape = site.shape(position)
            length = shape and site.size_meant((position, "axis", axis), shape[axis].old)
            if length:
                site.stretch(position, axis, length, step)


def settle_meetings(site: Site) -> None:
    clashes: list[tuple[str, Track]] = []
    for meeting in _meetings(site):
        clashes += _settle(site, meeting)
    if site.node.op_type in ("GatherND", "ScatterND"):
        clashes += _settle_indices(site)
    if clashes:
        raise ObstacleError(site.node, clashes[0][0], [size for _, size in clashes], len(clashes))


def _meetings(site: Site) -> list[_Meeting]:
    ranks = {at: len(site.shape(at) or ()) for at in range(len(site.inputs))}
    match site.node.op_type:
        case "Concat" | "GatherElements" if ranks.get(0):
            joined = site.integer("axis") % ranks[0]
            return [_Meeting([(at, axis) for at in ranks]) for axis in range(ranks[0]) if axis != joined]
        case "LSTM" | "GRU" | "RNN":
            batch = 0 if site.integer("layout") else 1
            return [_Meeting([(0, batch), (4, 0), (5, batch), (6, batch)])]
        case "MatMul":
            return _from_the_end(ranks, skipped=2)
    if broadcasts(site.node.schema):
        return _from_the_end(ranks, skipped=0)
    return []


def _from_the_end(ranks: dict[int, int], skipped: int) -> list[_Meeting]:
    return [
        _Meeting([(at, rank - back) for at, rank in ranks.items() if rank >= back], may_be_one=True)
        for back in range(skipped + 1, max(ranks.values(), default=0) + 1)
    ]


def _settle(site: Site, meeting: _Meeting) -> list[tuple[str, Track]]:
    """Stretch the inputs that allow it. For each other one, say why it does not fit which size."""
    sizes = {}
    for position, axis in meeting.axes:
        shape = site.shape(position) or []
        if axis < len(shape) and not (meeting.may_be_one and shape[axis] == Track.fixed(1)):
            sizes[position, axis] = shape[axis]
    wanted = next((size for size in sizes.values() if size.is_freed), None)
    clashes = []
    for (position, axis), size in sizes.items():
        if wanted is None or size.old != wanted.old or size.new == wanted.new:
            continue
        step = _step(site, position, axis) if size.is_fixed else None
        if step:
            site.stretch(position, axis, wanted, step)
        else:
            clashes.append((why_not_stretched(site, position, axis, size), wanted))
    return clashes


def _step(site: Site, position: int, axis: int) -> Step | None:
    shape = site.shape(position) or []
    # Beside another freed size, a 1 may be a Reshape's wrong reading, which the search then mends.
    value = site.node.input_at(position)
    is_plain = (value and value.is_constant) or not any(size.is_freed for size in shape)
    if shape[axis].old == 1 and is_plain:
        return SAME
    return site.step(position, axis)


def why_not_stretched(site: Site, position: int, axis: int, size: Track) -> str:
    value = site.node.input_at(position)
    if value and value.is_constant:
        return (
            f"the constant {value.id!r} holds different values for each of the {size.old} places on its "
            f"axis {axis}, and has none for other sizes"
        )
    if size.is_fixed:
        return f"axis {axis} of {site.name(position)} must match it, and stays {size.old}"
    return f"axis {axis} of {site.name(position)} must match it, and changes in another way"


def _settle_indices(site: Site) -> list[tuple[str, Track]]:
    """Indices that list every place on an axis were counted out by the export, and must go on counting."""
    data, indices = site.shape(0), site.shape(1)
    if not data or not indices or site.integer("batch_dims"):
        return []
    clashes = []
    depth = indices[-1].old
    for indexed, size in enumerate(data[:depth]):
        indices = site.shape(1) or []
        axes = [axis for axis, each in enumerate(indices[:-1]) if each == Track.fixed(size.old)]
        if not size.is_freed or size in indices[:-1] or not axes:
            continue
        step = tuple(int(each == indexed) for each in range(depth))
        counting = [axis for axis in axes if size.old == 1 or site.step(1, axis) == step]
        if counting and site.holds_int64(1):
            site.stretch(1, site.choose((site.node.id, indexed), counting), size, step)
        else:
            clashes.append((f"its indices {site.name(1)} are for {size.old} places on axis {indexed}", size))
    return clashes

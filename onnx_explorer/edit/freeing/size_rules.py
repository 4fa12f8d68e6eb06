"""For each operator that takes sizes as an argument, how those follow a freed size."""

from collections.abc import Callable, Hashable
from fractions import Fraction

from onnx_explorer.edit.freeing.constant_axes import takes_as_weight
from onnx_explorer.edit.freeing.reshape_axes import follow_reshape
from onnx_explorer.edit.freeing.row_indexing import follow_row_numbers, follow_row_offsets
from onnx_explorer.edit.freeing.size_meetings import why_not_stretched
from onnx_explorer.edit.freeing.size_plan import NewAttribute, NewOperator
from onnx_explorer.edit.freeing.size_site import ObstacleError, Site
from onnx_explorer.edit.freeing.size_tracks import POINTS, Formula, Track

_ONE = Track.fixed(1)
_TO_THE_END = 2**63 - 1
_SLICE_INPUTS_OPSET = 10
_SPLIT_INPUT_OPSET = 13


def _if_meant(site: Site, position: int, at: int, number: Track) -> Formula | None:
    """For a number that no input of the node explains. It stays, unless a later node needs it to follow."""
    if not number.is_fixed:
        return None
    meant = site.size_meant((position, at), number.old)
    if meant:
        return Formula.of(meant)
    if number.old > 1 and site.freed_sizes(number.old) and not _makes_a_weight(site):
        site.doubt(f"its {number.old} equals the old size, but was taken for a coincidence, and stays")
    return None


def _makes_a_weight(site: Site) -> bool:
    uses = [(user, value) for value in site.node.makes for user in value.consumers]
    return bool(uses) and all(takes_as_weight(*use) for use in uses)


def _numbers(position: int) -> Callable[[Site], None]:
    def follow(site: Site) -> None:
        if site.holds_int64(position):
            numbers = enumerate(site.sizes(position) or ())
            site.set_sizes(position, [_if_meant(site, position, at, number) for at, number in numbers])

    return follow


def _expand(site: Site) -> None:
    data, target = site.shape(0), site.sizes(1)
    if data is None or target is None:
        return
    aligned = ([_ONE] * len(target) + data)[len(data) :]
    entries: list[Formula | None] = []
    for at, (own, size) in enumerate(zip(aligned, target, strict=True)):
        if own == _ONE:
            entries.append(_if_meant(site, 1, at, size))
        elif own.is_freed and size == Track.fixed(own.old) and size != _ONE:
            entries.append(Formula.of(_ONE))  # It keeps the data's size.
        else:
            entries.append(None)
            if size.is_freed and own == Track.fixed(size.old):
                _stretch_to(site, at + len(data) - len(target), size)
    site.set_sizes(1, entries)


def _stretch_to(site: Site, axis: int, size: Track) -> None:
    step = site.step(0, axis)
    if step is None:
        raise ObstacleError(site.node, why_not_stretched(site, 0, axis, Track.fixed(size.old)), [size])
    site.stretch(0, axis, size, step)


def _scaled(size: Track, old: int) -> Formula:
    """What is `old` in the export, and stays in proportion to `size`."""
    ratio = Fraction(old, size.old)
    return Formula((size,), ratio.numerator, ratio.denominator)


def _resize(site: Site) -> None:
    data, target = site.shape(0), site.sizes(3)
    if not data or not target:
        return
    axes = site.integers("axes") or range(len(data))
    pairs = enumerate(zip(axes, target, strict=False))
    site.set_sizes(3, [_resized(site, at, data[axis], size) for at, (axis, size) in pairs])


def _resized(site: Site, at: int, own: Track, size: Track) -> Formula | None:
    if not own.is_freed:
        return _if_meant(site, 3, at, size) if own != size else None
    if not size.is_fixed:
        return None
    if own.old == size.old:
        return Formula.of(own)
    scaled = _scaled(own, size.old)
    # An earlier value with this size, such as a skip connection, also says how to round.
    if scaled.track in site.sources:
        return _unless_kept(site, (site.node.id, at), Formula.of(scaled.track), size)
    readings = [scaled, None] if 1 in (scaled.times, scaled.over) else [None, scaled]
    readings += map(Formula.of, site.freed_sizes(size.old))
    reading = site.choose((site.node.id, at), readings)
    verdict = "to grow with its input" if reading else "to be fixed"
    site.doubt(f"the size that it gives, {size.old} from {own.old}, was taken {verdict}")
    return reading


def _unless_kept(site: Site, key: Hashable, likely: Formula, number: Track) -> Formula | None:
    reading = site.choose(key, [likely, None])
    if reading is None:
        site.doubt(f"its {number.old} stays, because later nodes take no other size")
    return reading


def _slice(site: Site) -> None:
    data, starts, ends = site.shape(0), site.sizes(1, "starts"), site.sizes(2, "ends")
    if not data or not starts or not ends:
        return
    axes = [each.old for each in site.sizes(3, "axes") or ()] or range(len(starts))
    cut = [data[axis] for axis in axes]
    new_starts = [_bound(site, 1, at, *pair) for at, pair in enumerate(zip(cut, starts, strict=True))]
    new_ends = [_bound(site, 2, at, *pair) for at, pair in enumerate(zip(cut, ends, strict=True))]
    if len(site.inputs) > 1:
        if site.holds_int64(1):
            site.set_sizes(1, new_starts)
            site.set_sizes(2, new_ends)
        return
    if any(each and each.factors for each in (*new_starts, *new_ends)):
        site.need_opset(_SLICE_INPUTS_OPSET)
    if any(new_starts) or any(new_ends):
        starts, ends = _updated(starts, new_starts), _updated(ends, new_ends)
        for name, bounds in (("starts", starts), ("ends", ends)):
            site.plan.rewrites.append(NewAttribute(name, tuple(bound.old for bound in bounds)))
        for axis, start, end in zip(axes, starts, ends, strict=True):
            data[axis] = Track(*(len(range(size)[start.old : end.old]) for size in data[axis]))
        site.output_shapes = [data]


def _updated(sizes: list[Track], entries: list[Formula | None]) -> list[Track]:
    return [entry.track if entry else size for size, entry in zip(sizes, entries, strict=True)]


def _bound(site: Site, position: int, at: int, own: Track, bound: Track) -> Formula | None:
    """A Slice's start (`position` 1) or end (2) on an axis of the size `own`."""
    if not bound.is_fixed or not 0 < bound.old <= own.old:
        return None
    if not own.is_freed:
        is_end_of_table = position == 2 and own.is_fixed
        return _if_meant(site, position, at, bound) if is_end_of_table else None
    key = "Slice", own, position, bound
    if bound.old == own.old:
        return _unless_kept(site, key, Formula(times=_TO_THE_END), bound)
    readings = {
        "from the start": None,
        "from the end": Formula(times=bound.old - own.old),
        "as a share of the whole": _scaled(own, bound.old),
    }
    reading = site.choose(key, list(readings))
    if bound.old > 1:  # Taking or skipping the first is what people write.
        site.doubt(f"its bound {bound.old} of {own.old} was taken to count {reading}")
    return readings[reading]


def _split(site: Site) -> None:
    data, parts = site.shape(0), site.sizes(1, "split")
    if not data or not parts or not all(part.is_fixed for part in parts):
        return
    axis = site.integer("axis")
    own = data[axis]
    if not own.is_freed or sum(part.old for part in parts) != own.old:
        return
    readings = _split_readings(site, own, [part.old for part in parts])
    entries = site.choose(("Split", own, tuple(parts)), readings)
    sizes = _updated(parts, entries)
    if not all(size.is_fixed or size in site.sources for size in sizes):
        before, after = [size.old for size in sizes], [size.new for size in sizes]
        site.doubt(f"its parts {before} were taken to become {after} when the whole is {own.new}")
    if len(site.inputs) > 1:
        site.set_sizes(1, entries)
        return
    if len(set(sizes)) > 1:
        site.need_opset(_SPLIT_INPUT_OPSET)
    site.plan.rewrites.append(NewAttribute("split", None))
    data[axis] = sizes[0]
    site.output_shapes = [data] * len(sizes)


def _split_readings(site: Site, own: Track, parts: list[int]) -> list[list[Formula | None]]:
    """The sizes that were joined before; or all parts grow alike; or one takes what the others leave."""
    joined = [next(map(Formula.of, site.freed_sizes(part)), None) for part in parts]
    alike: list[Formula | None] = [_scaled(own, part) for part in parts]
    one_grows: list[list[Formula | None]] = []
    for at in sorted(range(len(parts)), key=lambda at: -parts[at]):
        one_grows.append([None] * len(parts))
        one_grows[-1][at] = Formula((own,), plus=parts[at] - own.old)
    readings = [joined, alike, *one_grows] if len(set(parts)) == 1 else [joined, *one_grows, alike]

    def adds_up(entries: list[Formula | None]) -> bool:
        sizes = _updated(list(map(Track.fixed, parts)), entries)
        is_whole = all(sum(size[point] for size in sizes) == own[point] for point in POINTS)
        return is_whole and min(map(min, sizes)) >= 0

    return list(filter(adds_up, readings)) or [alike]


def _pool(site: Site) -> None:
    """An adaptive pool to one pixel is exported with a kernel as large as the picture."""
    data = site.shape(0) or []
    freed = [size for size in data[2:] if size.is_freed]
    covers_all = site.integers("kernel_shape") == [size.old for size in data[2:]]
    if not freed or not covers_all or any(site.integers("pads")) or len(site.node.makes) > 1:
        return
    if site.choose(site.node.id, [True, False]):
        site.doubt("its kernel covered the whole input, so it became a global pool")
        site.plan.rewrites.append(NewOperator(f"Global{site.node.op_type}"))
        site.output_shapes = [data[:2] + [_ONE] * len(data[2:])]


def _squeeze(site: Site) -> None:
    data = site.shape(0) or []
    for axis in site.sizes(1, "axes") or ():
        if data and data[axis.old].is_freed:
            raise ObstacleError(site.node, f"it removes axis {axis.old}, which must therefore be 1")


def _gather(site: Site) -> None:
    follow_row_offsets(site)
    data, indices = site.shape(0), site.sizes(1)
    if not data or not indices:
        return
    own = data[site.integer("axis")]
    if own.is_freed and own.old > 1 and indices == [Track.fixed(own.old - 1)] and site.holds_int64(1):
        site.doubt(f"its index {own.old - 1} was taken to mean the last")
        site.set_sizes(1, [Formula(times=-1)])


def _pad(site: Site) -> None:
    data, pads = site.shape(0) or [], site.sizes(1, "pads") or []
    if len(pads) != 2 * len(data):
        return
    for own, before, after in zip(data, pads, pads[len(data) :], strict=False):
        if own.is_freed and after.is_fixed and after.old > before.old + 1:
            site.doubt(f"it still adds {after.old} to {own.old}, which may have been to reach a round size")


def _divide(site: Site) -> None:
    """A mean that is spelt out has its count baked in."""
    dividend, divisor = site.node.input_at(0), site.inputs[-1]
    if not (dividend and dividend.producer and dividend.producer.op_type == "ReduceSum"):
        return
    match divisor and divisor.contents:
        case (int(count) | float(count),) if count > 1 and float(count).is_integer():
            for size in site.freed_sizes(int(count))[:1]:
                site.doubt(f"it still divides a sum by {size.old}")


RULES: dict[str, Callable[[Site], None]] = {
    "AveragePool": _pool,
    "ConstantOfShape": _numbers(0),
    "Div": _divide,
    "Expand": _expand,
    "Gather": _gather,
    "Loop": _numbers(0),
    "MaxPool": _pool,
    "Mul": follow_row_numbers,
    "Pad": _pad,
    "Range": _numbers(1),
    "Reshape": follow_reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _numbers(1),
}

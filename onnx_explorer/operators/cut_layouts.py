"""How to cut down the operators whose settings or indices must agree with the sizes of their data."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from onnx import numpy_helper

from onnx_explorer.operators.cutting import Cut
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.dtypes import Array

_LONGEST_PART = 2  # of a slice, a split, a padding or a repeat
_MOST_SCALE = 4


def _reshape(cut: Cut) -> None:
    """Both shapes are products of the same factors. Cutting each factor keeps what splits and what merges."""
    before, written = cut.real(0), cut.setting("shape")
    after = _resolved(written, before, bool(cut.attribute("allowzero", 0)))
    if not math.prod(before):
        cut.resize(0, before)
        return
    small_before, small_after = [1] * len(before), [1] * len(after)
    for factor, axis_before, axis_after in _common_factors(before, after):
        small_before[axis_before] *= cut.small(factor)
        small_after[axis_after] *= cut.small(factor)
    cut.resize(0, small_before)
    cut.set_setting("shape", [new if old > 0 else old for old, new in zip(written, small_after, strict=True)])


def _resolved(written: Sequence[int], before: Sequence[int], allows_zero: bool) -> list[int]:
    sizes = [before[axis] if size == 0 and not allows_zero else size for axis, size in enumerate(written)]
    rest = math.prod(size for size in sizes if size > 0)
    return [math.prod(before) // rest if size == -1 else size for size in sizes]


def _common_factors(before: Sequence[int], after: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each factor, with its axis in either shape."""
    left, right = list(before), list(after)
    factors = []
    for one, other in itertools.product(range(len(left)), range(len(right))):
        factor = math.gcd(left[one], right[other])
        if factor > 1:
            factors.append((factor, one, other))
            left[one] //= factor
            right[other] //= factor
    return factors


def _slice(cut: Cut) -> None:
    """What lies before the slice, in it and after it is each cut on its own."""
    shape, starts, ends = cut.real(0), cut.setting("starts"), cut.setting("ends")
    axes = cut.setting("axes") or range(len(starts))
    steps = cut.setting("steps") or [1] * len(starts)
    for at, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        size = shape[axis]
        start, end = (min(max(each + size if each < 0 else each, 0), size) for each in (starts[at], ends[at]))
        low, high = sorted((start, end))
        lengths = [
            min(low, _LONGEST_PART),
            min(high - low, _LONGEST_PART * abs(step) + 1, 4 * cut.longest),
            min(size - high, _LONGEST_PART),
        ]
        moved = {low: lengths[0], high: lengths[0] + lengths[1]}
        small = sum(lengths)
        cut.resize_axis(0, axis, small)
        starts[at] = _written_like(starts[at], size, moved[start], small)
        ends[at] = _written_like(ends[at], size, moved[end], small)
    cut.set_setting("starts", starts)
    cut.set_setting("ends", ends)


def _written_like(written: int, size: int, index: int, small: int) -> int:
    """An index stays counted from the end, or far past an end, if the model's is."""
    if abs(written) > size:
        return written
    return index - small if written < 0 else index


def _split(cut: Cut) -> None:
    axis = cut.attribute("axis", 0)
    parts = [min(part, _LONGEST_PART) for part in cut.setting("split")]
    if parts:
        cut.set_setting("split", parts)
    size = sum(parts) or min(cut.real(0)[axis], len(cut.node.outputs) * _LONGEST_PART)
    cut.resize_axis(0, axis, size)


def _split_to_sequence(cut: Cut) -> None:
    if cut.real(1):
        _split(cut)
    elif cut.has(1):
        length = min(cut.setting("split")[0], _LONGEST_PART)
        cut.set_setting("split", [length])
        cut.resize_axis(0, cut.attribute("axis", 0), 2 * length)


def _to_shape(name: str) -> Callable[[Cut], None]:
    def rule(cut: Cut) -> None:
        cut.set_setting(name, [cut.small(size) for size in cut.setting(name)])

    return rule


def _at_most(name: str, most: int) -> Callable[[Cut], None]:
    def rule(cut: Cut) -> None:
        cut.set_setting(name, [min(number, most) for number in cut.setting(name)])

    return rule


def _pad(cut: Cut) -> None:
    pads = [max(-1, min(pad, _LONGEST_PART)) for pad in cut.setting("pads")]
    cut.set_setting("pads", pads)
    shape = cut.real(0)
    axes = cut.setting("axes") or range(len(shape))
    for axis, before, after in zip(axes, pads, pads[len(pads) // 2 :], strict=False):
        if before or after:  # A reflection needs more cells than it adds.
            cut.resize_axis(0, axis, min(shape[axis], _LONGEST_PART + 1))


def _range(cut: Cut) -> None:
    start, limit, delta = (cut.array(position) for position in range(3))
    nearer = start + 2 * cut.longest * delta
    if (abs(nearer - start) < abs(limit - start)).all():
        cut.replace(1, np.asarray(nearer, limit.dtype))


def _top_k(cut: Cut) -> None:
    name = "K" if cut.has(1) else "k"
    size = cut.shapes[0][cut.attribute("axis", -1)]
    cut.set_setting(name, [min(cut.setting(name)[0], max(1, size - 1))])


def _one_hot(cut: Cut) -> None:
    depth = min(cut.setting("depth")[0], cut.longest)
    cut.set_setting("depth", [depth])
    cut.replace(0, _wrapped(cut.array(0), depth))


def _wrapped(indices: Array, sizes: int | Sequence[int]) -> Array:
    """Brought into range, each with its sign."""
    return np.asarray(np.fmod(indices, np.maximum(sizes, 1)), indices.dtype)


def _gather(cut: Cut) -> None:
    cut.replace(1, _wrapped(cut.array(1), cut.shapes[0][cut.attribute("axis", 0)]))


def _loss(cut: Cut) -> None:
    labels = cut.array(1)
    is_ignored = labels == cut.attribute("ignore_index", np.nan)
    cut.replace(1, np.where(is_ignored, labels, _wrapped(labels, cut.shapes[0][1])))


def _constant(cut: Cut) -> None:
    if "value" in cut.attributes:
        stored = numpy_helper.to_array(cut.attribute("value"))
        corner = stored[tuple(slice(cut.longest) for _ in stored.shape)]
        cut.set_attribute("value", encode(np.asarray(corner, stored.dtype)))


def _gather_nd(cut: Cut) -> None:
    depth, first = cut.real(1)[-1], cut.attribute("batch_dims", 0)
    cut.resize_axis(1, -1, depth)
    cut.replace(1, _wrapped(cut.array(1), cut.shapes[0][first : first + depth]))


def _resize(cut: Cut) -> None:
    shape, sizes = cut.real(0), cut.setting("sizes")
    axes = cut.setting("axes") or range(len(shape))
    for at, (axis, size) in enumerate(zip(axes, sizes, strict=False)):
        ratio = size / shape[axis]
        if ratio < 1:
            cut.resize_axis(0, axis, min(shape[axis], 4))
        sizes[at] = max(1, round(cut.shapes[0][axis] * min(ratio, _MOST_SCALE)))
        if ratio != 1 and sizes[at] == cut.shapes[0][axis]:
            sizes[at] += 1 if ratio > 1 else -1
    if sizes:
        cut.set_setting("sizes", sizes)
    elif cut.has(cut.position_of("scales")):
        position = cut.position_of("scales")
        scales = np.clip(cut.array(position), 1 / _MOST_SCALE, _MOST_SCALE)
        cut.replace(position, scales)
        for axis, scale in zip(axes, scales, strict=True):
            if scale < 1:
                cut.resize_axis(0, axis, min(shape[axis], math.ceil(2 / scale)))


def _depth_to_space(cut: Cut) -> None:
    cut.resize(0, [1, cut.attribute("blocksize") ** 2, *(min(size, 2) for size in cut.real(0)[2:])])


def _space_to_depth(cut: Cut) -> None:
    side = 2 * cut.attribute("blocksize")
    cut.resize(0, [1, 1, *(min(size, side) for size in cut.real(0)[2:])])


LAYOUT_RULES: dict[str, Callable[[Cut], None]] = {
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "Expand": _to_shape("shape"),
    "ConstantOfShape": _to_shape("input"),
    "RandomNormal": _to_shape("shape"),
    "RandomUniform": _to_shape("shape"),
    "Tile": _at_most("repeats", _LONGEST_PART),
    "Constant": _constant,
    **dict.fromkeys(("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), _loss),
    "Pad": _pad,
    "Range": _range,
    "TopK": _top_k,
    "OneHot": _one_hot,
    **dict.fromkeys(("Gather", "GatherElements", "ScatterElements", "Scatter"), _gather),
    **dict.fromkeys(("GatherND", "ScatterND"), _gather_nd),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
}

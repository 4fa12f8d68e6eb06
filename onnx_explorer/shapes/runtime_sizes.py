"""The shapes that ONNX Runtime's kernels give, for the nodes where onnx's inference can give another."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from onnx import TensorProto

from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes import own_rules
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.small_tensors import slice_cuts
from onnx_explorer.shapes.use import Settings

# From a node's attributes and inputs, whose sizes are all numbers, to its outputs' shape.
# None for a node that onnx gets right at every size.
Rule: TypeAlias = Callable[[Settings, Inputs], Shape | None]

_SAME_PADS = (b"SAME_UPPER", b"SAME_LOWER")
_OPEN_ENDS = (2**31 - 1, 2**63 - 1)


def _shape(inputs: Inputs, position: int) -> tuple[int, ...]:
    known = inputs[position]
    if known is None or not known.is_static:
        raise LookupError
    return known.static_shape


def _elements(known: Known | None) -> list[float]:
    """Empty for an input that is omitted."""
    if known is None or known.shape == (0,):
        return []
    if not known.is_concrete:
        raise LookupError
    return list(known.objects().flat)


def _on_axis(settings: Settings, name: str, axis: int, default: int) -> int:
    return int(settings[name][axis]) if settings.get(name) else default


def _toward_zero(a: int, b: int) -> int:
    return a // b if a >= 0 else -(-a // b)


def _pool(settings: Settings, inputs: Inputs) -> Shape:
    batch, channels, *sizes = _shape(inputs, 0)
    return batch, channels, *(_pooled(settings, axis, size) for axis, size in enumerate(sizes))


def _pooled(settings: Settings, axis: int, size: int) -> int:
    kernel: int = settings["kernel_shape"][axis]
    stride = _on_axis(settings, "strides", axis, 1)
    before, padding = _pool_padding(settings, axis, size)
    room = size + padding - _on_axis(settings, "dilations", axis, 1) * (kernel - 1) - 1
    if not settings.get("ceil_mode"):
        return _toward_zero(room, stride) + 1
    steps = -(-room // stride)
    if steps * stride >= size + before:
        return steps  # The last window would start past the input. onnx counts it before opset 22.
    return steps + 1


def _pool_padding(settings: Settings, axis: int, size: int) -> tuple[int, int]:
    """The padding before the axis, and on both sides together."""
    mode = settings.get("auto_pad")
    kernel = settings["kernel_shape"]
    if mode == b"VALID":
        return 0, 0
    if mode in _SAME_PADS:  # It leaves the dilation out, and may be negative.
        both = kernel[axis] - 1 - (size - 1) % _on_axis(settings, "strides", axis, 1)
        return _toward_zero(both + 1 if mode == b"SAME_LOWER" else both, 2), both
    before = _on_axis(settings, "pads", axis, 0)
    return before, before + _on_axis(settings, "pads", axis + len(kernel), 0)


def _conv_transpose(settings: Settings, inputs: Inputs) -> Shape | None:
    batch, _, *sizes = _shape(inputs, 0)
    _, per_group, *kernel = _shape(inputs, 1)
    shape = [batch, per_group * settings.get("group", 1)]
    if settings.get("output_shape"):
        return (*shape, *settings["output_shape"][-len(sizes) :])
    if settings.get("auto_pad") not in _SAME_PADS:
        return None
    for axis, size in enumerate(sizes):
        stride = _on_axis(settings, "strides", axis, 1)
        reach = _on_axis(settings, "dilations", axis, 1) * (kernel[axis] - 1) + 1
        unpadded = (size - 1) * stride + reach + _on_axis(settings, "output_padding", axis, 0)
        shape.append(min(unpadded, size * stride))
    return tuple(shape)


def _resize(settings: Settings, inputs: Inputs) -> Shape | None:
    """It multiplies in float32, where 10 × 0.7 is 7. onnx does so in float64, and gets just under 7."""
    shape = list(_shape(inputs, 0))
    axes = settings.get("axes") or range(len(shape))
    wanted = _elements(input_at(inputs, 3))
    if wanted:
        policy = settings.get("keep_aspect_ratio_policy", b"stretch")
        if policy == b"stretch":
            return None
        return _in_proportion(shape, dict(zip(axes, wanted, strict=True)), policy)
    scales = settings.get("scales") or _elements(inputs[min(2, len(inputs) - 1)])
    for axis, scale in zip(axes, scales, strict=True):
        shape[axis] = int(np.float32(scale) * np.float32(shape[axis]))
    return tuple(shape)


def _in_proportion(shape: list[int], wanted: dict[int, float], policy: bytes) -> Shape:
    """A Resize that keeps the aspect ratio. It passes over an axis that is counted from the end."""
    ratios = {axis: np.float32(size) / np.float32(shape[axis]) for axis, size in wanted.items() if axis >= 0}
    choose = min if policy == b"not_larger" else max
    for axis in ratios:
        shape[axis] = int(float(choose(ratios.values()) * np.float32(shape[axis])) + 0.5)
    return tuple(shape)


def _slice(settings: Settings, inputs: Inputs) -> Shape | None:
    """Going backwards, it takes the largest integer as "to the beginning". In the standard that is the end."""
    cuts = slice_cuts(settings, inputs)
    is_open = [cut.end in _OPEN_ENDS and isinstance(cut.step, int) and cut.step < 0 for cut in cuts]
    if not any(is_open):
        return None
    data, starts, ends, *rest = inputs
    assert ends
    bounds = tuple(-(2**63) if flag else cut.end for cut, flag in zip(cuts, is_open, strict=True))
    return own_rules.output_shape("Slice", settings, [data, starts, ends._replace(contents=bounds), *rest])


def _range(_: Settings, inputs: Inputs) -> Shape | None:
    """It counts the steps in float64. onnx rounds on the way."""
    if inputs[0] is None or inputs[0].element != TensorProto.FLOAT:
        return None
    (start,), (limit,), (delta,) = map(_elements, inputs)
    return (max(0, math.ceil((limit - start) / delta)),)


def _squeeze(settings: Settings, inputs: Inputs) -> Shape | None:
    """It takes an empty list of axes as all of size 1. onnx takes it as none."""
    axes = input_at(inputs, 1)
    if settings.get("axes") == [] or (axes and axes.shape == (0,)):
        return tuple(size for size in _shape(inputs, 0) if size != 1)
    return None


RULES: dict[str, Rule] = {
    "AveragePool": _pool,
    "LpPool": _pool,
    "MaxPool": _pool,
    "ConvTranspose": _conv_transpose,
    "Range": _range,
    "Resize": _resize,
    "Upsample": _resize,
    "Slice": _slice,
    "Squeeze": _squeeze,
}

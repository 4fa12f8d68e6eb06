"""Our own rules for broadcasting, Concat, Slice, Pad, Expand and ConstantOfShape.

On symbolic sizes, onnx is silent about these, and onnx-shape-inference guesses, gives up or crawls.
"""

import functools
import itertools
from collections.abc import Callable, Container

from onnx_explorer.model.schemas import Schema
from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.sizes import Size
from onnx_explorer.shapes.small_tensors import slice_cuts
from onnx_explorer.shapes.use import Settings, Use

_FAR = 10**9  # Exporters write this, INT32_MAX or INT64_MAX for "to the end".
# The positions of the two matrices, whose axes broadcast except for the last two.
_MATRIX_INPUTS = {
    "MatMul": (0, 1),
    "MatMulInteger": (0, 1),
    "QLinearMatMul": (0, 3),
}


def broadcasts(schema: Schema | None) -> bool:
    """Whether all of an operator's inputs broadcast together. Only its documentation says so."""
    return schema is not None and "multidirectional" in (schema.doc or "")


def broadcast_inputs(use: Use, inputs: Inputs) -> Inputs:
    """The inputs, with the symbolic sizes that meet in a broadcast replaced by their result."""
    if use.node.op_type in _MATRIX_INPUTS:
        return _aligned(inputs, _MATRIX_INPUTS[use.node.op_type], kept_axes=2)
    if broadcasts(use.schema):
        return _aligned(inputs, range(len(inputs)), kept_axes=0)
    return inputs


def _aligned(inputs: Inputs, positions: Container[int], kept_axes: int) -> Inputs:
    """The inputs at `positions` broadcast together, on all but their last `kept_axes`."""
    leading = {}
    for at, known in enumerate(inputs):
        if at in positions and known and known.shape:
            leading[at] = known.shape[: max(0, len(known.shape) - kept_axes)]
    common = _broadcast_shapes(list(leading.values()))
    result = list(inputs)
    for at, own in leading.items():
        known = inputs[at]
        assert known and known.shape  # noqa: PT018
        met = map(_aligned_size, own, common[len(common) - len(own) :])
        result[at] = known._replace(shape=(*met, *known.shape[len(own) :]))
    return result


def _aligned_size(own: Dim, common: Dim) -> Dim:
    if isinstance(own, int) or isinstance(common, int):
        return own  # onnx can broadcast these.
    return common


def _broadcast_shapes(shapes: list[Shape]) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(functools.reduce(sizes.broadcast, column) for column in columns)[::-1]


def output_shape(op_type: str, settings: Settings, inputs: Inputs) -> Shape | None:
    """The shape that one of the `OPERATORS` or `SHORTCUTS` gives, as far as it is known."""
    try:
        return (OPERATORS | SHORTCUTS)[op_type](settings, inputs)
    except (IndexError, TypeError, ValueError):
        return None  # Its arguments are unknown, or do not fit together.


def _as_shape(known: Known | None) -> Shape:
    """The elements of an input that holds a shape."""
    if known is None or not known.is_small:
        raise ValueError
    return tuple(map(sizes.unless_negative, known.objects().flat))


def _constant_of_shape(_: Settings, inputs: Inputs) -> Shape:
    return _as_shape(inputs[0])


def _concat(settings: Settings, inputs: Inputs) -> Shape:
    shapes = [each.shape for each in inputs if each and each.shape is not None]
    axis = settings["axis"]
    shape = list(shapes[0])
    if len(shapes) == len(inputs):
        shape[axis] = functools.reduce(sizes.add, [each[axis] for each in shapes])
    else:
        shape[axis] = None
    return tuple(shape)


def _expand(_: Settings, inputs: Inputs) -> Shape | None:
    data = inputs[0]
    if data is None or data.shape is None:
        return None
    return _broadcast_shapes([data.shape, _as_shape(inputs[1])])


def _slice(settings: Settings, inputs: Inputs) -> Shape | None:
    data = inputs[0]
    if data is None or data.shape is None:
        return None
    shape = list(data.shape)
    for axis, start, end, step in slice_cuts(settings, inputs):
        size = shape[axis]
        if size is not None and isinstance(start, Size) and isinstance(end, Size) and isinstance(step, int):
            shape[axis] = _slice_length(size, start, end, step)
        else:
            shape[axis] = None
    return tuple(shape)


def _slice_length(size: Size, start: Size, end: Size, step: int) -> Size | None:
    if step > 0:
        first = _clamped(start, size, 0, size)
        last = _clamped(end, size, 0, size)
    else:  # Unlike Python's, a start before the beginning stands for the first element.
        highest = sizes.subtract(size, 1)
        first = _clamped(end, size, -1, highest)
        last = _clamped(start, size, -1, highest)
        if not sizes.at_least(start, 0):
            last = sizes.maximum(last, sizes.minimum(0, highest))
    extent = sizes.maximum(sizes.subtract(last, first), 0)
    if abs(step) == 1:
        return extent
    return sizes.floor_divide(sizes.add(extent, abs(step) - 1), abs(step))


def _clamped(bound: Size, size: Size, lowest: int, highest: Size | None) -> Size | None:
    """The index that a Slice's bound stands for. None if it is unknown which end it counts from."""
    if isinstance(bound, int) and abs(bound) >= _FAR and isinstance(size, str):
        return highest if bound > 0 else lowest
    if sizes.at_least(bound, 0):
        return sizes.minimum(bound, highest)
    if sizes.at_least(-1, bound):
        return sizes.maximum(sizes.add(size, bound), lowest)
    return None


def _pad(settings: Settings, inputs: Inputs) -> Shape | None:
    data, pads, axes = input_at(inputs, 0), input_at(inputs, 1), input_at(inputs, 3)
    if data is None or data.shape is None:
        return None
    if (axes and not axes.is_concrete) or (pads and not pads.is_small):
        return (None,) * len(data.shape)
    amounts = list(pads.objects()) if pads else settings.get("pads", [])
    padded_axes = list(axes.objects()) if axes else range(len(data.shape))
    count = len(padded_axes)
    shape = list(data.shape)
    for axis, before, after in zip(padded_axes, amounts[:count], amounts[count:], strict=True):
        shape[axis] = sizes.add(shape[axis], sizes.add(before, after))
    return tuple(shape)


def _element_count(shape: Shape) -> Dim:
    count: Dim = 1
    for size in shape:
        count = sizes.multiply(count, size)
    return count


def _reshape(settings: Settings, inputs: Inputs) -> Shape | None:
    data = inputs[0]
    if data is None or data.shape is None or not inputs[1] or not inputs[1].contents:
        return None
    shape: list[Dim] = list(inputs[1].objects().flat)
    for axis, size in enumerate(shape):
        if size == 0 and not settings.get("allowzero"):
            shape[axis] = data.shape[axis]
        elif size is None or (isinstance(size, str) and not sizes.at_least(size, 1)):
            return None  # It may be 0 or -1, which mean something else.
    if -1 in shape:
        axis = shape.index(-1)
        others = _element_count((*shape[:axis], *shape[axis + 1 :]))
        shape[axis] = sizes.exact_quotient(_element_count(data.shape), others)
    return tuple(shape)


def _flatten(settings: Settings, inputs: Inputs) -> Shape | None:
    data = inputs[0]
    if data is None or data.shape is None:
        return None
    axis = settings.get("axis", 1)
    return _element_count(data.shape[:axis]), _element_count(data.shape[axis:])


def _range(_: Settings, inputs: Inputs) -> Shape | None:
    start, limit, delta = (each.objects().item() if each and each.contents else None for each in inputs)
    if delta != 1 or isinstance(delta, float):
        return None
    return (sizes.maximum(sizes.subtract(limit, start), 0),)


# For the usual cases, which then need not wait for onnx-shape-inference to be imported. It does the others.
SHORTCUTS: dict[str, Callable[[Settings, Inputs], Shape | None]] = {
    "Flatten": _flatten,
    "Range": _range,
    "Reshape": _reshape,
}
OPERATORS: dict[str, Callable[[Settings, Inputs], Shape | None]] = {
    "Concat": _concat,
    "Pad": _pad,
    "Slice": _slice,
    "Expand": _expand,
    "ConstantOfShape": _constant_of_shape,
}

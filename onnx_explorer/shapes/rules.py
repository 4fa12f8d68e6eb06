"""The outputs of one node without bodies.

onnx answers first, and onnx-shape-inference fills in what it leaves open. A symbolic answer from either
stands only if it agrees with onnx at a few plain sizes. Broadcasting, Slice, Pad, Expand and ConstantOfShape
are done here, because on symbolic sizes one engine is silent about them and the other guesses or gives up.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from onnx import TensorProto, helper

from onnx_explorer.model.schemas import Option, Schema
from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.library_rules import ConflictError, Inputs, Use, ask_onnx, ask_symbolic, confirmed
from onnx_explorer.shapes.misfits import misfit
from onnx_explorer.shapes.sizes import Size
from onnx_explorer.shapes.small_tensors import contents_of, slice_bounds
from onnx_explorer.shapes.stand_ins import stand_in

_FAR = 10**9  # Exporters write this, INT32_MAX or INT64_MAX for "to the end".
_MATRIX_INPUTS = {"MatMul": (0, 1), "MatMulInteger": (0, 1), "QLinearMatMul": (0, 3)}
_MATRIX_INPUTS |= dict.fromkeys(("FusedMatMul", "DynamicQuantizeMatMul", "MatMulIntegerToFloat"), (0, 1))


class Outcome(NamedTuple):
    outputs: tuple[Known, ...]
    conflict: str = ""
    has_rule: bool = True


def outcome_of(use: Use, inputs: Inputs) -> Outcome:
    if substitute := stand_in(use, inputs):
        standard, floats, element = substitute
        found = outcome_of(standard, floats)
        return found._replace(outputs=tuple(Known(element, each.shape) for each in found.outputs))
    node, schema = use.node, use.schema
    if node.op_type == "STFT" and inputs[0] and (shape := inputs[0].shape) and len(shape) == 2:
        # ONNX Runtime takes a real signal without its last axis of 1, and PyTorch exports it so.
        inputs = [inputs[0]._replace(shape=(*shape, 1)), *inputs[1:]]
    if node.op_type == "Range":  # It takes vectors of one element for scalars too.
        inputs = [each._replace(shape=()) if each and each.shape == (1,) else each for each in inputs]
    outputs = [Known()] * len(node.output)
    has_onnx_rule = bool(schema and schema.has_type_and_shape_inference_function)
    aligned = _broadcast_inputs(use, inputs)
    if schema:
        try:
            outputs = confirmed(use, aligned, ask_onnx(use, aligned))
        except ConflictError as error:
            # With an input's type missing, onnx's complaint is about that.
            return Outcome(
                tuple(outputs), str(error) if all(each.is_typed for each in inputs if each) else ""
            )
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute if each.type}
    is_standard = not node.domain and schema is not None
    if is_standard and node.op_type in _OWN_RULES and _is_open(outputs[0]):
        with contextlib.suppress(IndexError, TypeError, ValueError):
            outputs[0] = _filled(outputs[0], Known(0, _OWN_RULES[node.op_type](attributes, inputs)))
    elif any(_is_open(each) for each, name in zip(outputs, node.output, strict=True) if name):
        is_elementwise = has_onnx_rule and _broadcasts(schema)
        claims = None if is_elementwise or _hides_an_option(schema, inputs) else ask_symbolic(use, aligned)
        if claims is None and not has_onnx_rule:
            return Outcome(tuple(outputs), has_rule=False)
        if claims:
            claims = confirmed(use, aligned, claims) if has_onnx_rule else claims
            outputs = list(map(_filled, outputs, claims))
    if (
        is_standard
        and node.op_type == "Reshape"
        and (conflict := _element_count_conflict(inputs[0], outputs[0]))
    ):
        return Outcome((Known(outputs[0].element),), conflict)
    if is_standard and len(outputs) == 1:
        outputs[0] = outputs[0]._replace(contents=contents_of(node.op_type, attributes, inputs, outputs[0]))
    return Outcome(
        tuple(outputs),
        misfit(node.op_type, attributes, inputs, outputs[0]) if is_standard and outputs else "",
    )


def _hides_an_option(schema: Schema | None, inputs: Inputs) -> bool:
    """onnx-shape-inference takes an optional input whose elements are unknown, such as Split's sizes, as left out."""
    formals = zip(schema.inputs if schema else (), inputs, strict=False)
    given = (known for formal, known in formals if known and formal.option == Option.Optional)
    return any(
        each.element == TensorProto.INT64 and (each.contents is None or None in each.contents)
        for each in given
    )


def _is_open(known: Known) -> bool:
    return not known.container and (not known.element or known.shape is None or None in known.shape)


def _filled(sure: Known, more: Known) -> Known:
    if sure.container:
        return sure
    shape = sure.shape if more.shape is None else more.shape
    if sure.shape is not None and more.shape is not None:
        pairs = zip(sure.shape, more.shape, strict=False)
        shape = (
            tuple(b if a is None else a for a, b in pairs)
            if len(sure.shape) == len(more.shape)
            else sure.shape
        )
    return Known(sure.element or more.element, shape)


def _element_count_conflict(data: Known | None, result: Known) -> str:
    if not data or data.shape is None or result.shape is None:
        return ""
    if (data.static_shape, result.static_shape) != (data.shape, result.shape):
        return ""
    before, after = math.prod(data.static_shape), math.prod(result.static_shape)
    return (
        ""
        if before == after
        else f"{before:,} elements do not make the shape {list(result.shape)}, which has {after:,}"
    )


def _broadcasts(schema: Schema | None) -> bool:
    return schema is not None and "multidirectional" in (schema.doc or "")


def _broadcast_shapes(shapes: list[Shape]) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(functools.reduce(sizes.broadcast, column) for column in columns)[::-1]


def _broadcast_inputs(use: Use, inputs: Inputs) -> Inputs:
    """With the symbolic sizes that meet in a broadcast replaced by their result."""
    kept = 2 if use.node.op_type in _MATRIX_INPUTS else 0
    positions = _MATRIX_INPUTS.get(use.node.op_type, range(len(inputs)) if _broadcasts(use.schema) else ())
    shapes = {at: known.shape for at, known in enumerate(inputs) if at in positions and known and known.shape}
    merged = _broadcast_shapes([shape[: max(0, len(shape) - kept)] for shape in shapes.values()])
    result = list(inputs)
    for at, shape in shapes.items():
        lead = max(0, len(shape) - kept)
        pairs = zip(shape[:lead], merged[len(merged) - lead :], strict=True)
        head = (own if isinstance(own, int) or isinstance(common, int) else common for own, common in pairs)
        result[at] = inputs[at]._replace(shape=(*head, *shape[lead:]))  # type: ignore[union-attr]
    return result


def _as_shape(known: Known | None) -> Any:
    if known is None or not known.is_small:
        raise ValueError
    return tuple(None if isinstance(each, int) and each < 0 else each for each in known.objects().flat)


def _expand(_: Mapping[str, Any], inputs: Inputs) -> Shape | None:
    data = inputs[0]
    return (
        None if data is None or data.shape is None else _broadcast_shapes([data.shape, _as_shape(inputs[1])])
    )


def _slice(attributes: Mapping[str, Any], inputs: Inputs) -> Shape | None:
    if inputs[0] is None or inputs[0].shape is None:
        return None
    shape = list(inputs[0].shape)
    for axis, start, end, step in slice_bounds(attributes, inputs):
        size = shape[axis]
        is_known = (
            size is not None and isinstance(step, int) and not any(isinstance(x, float) for x in (start, end))
        )
        shape[axis] = _slice_length(size, start, end, step) if is_known and size is not None else None
    return tuple(shape)


def _slice_length(size: Size, start: Size, end: Size, step: int) -> Size | None:
    low, high = (0, size) if step > 0 else (-1, sizes.subtract(size, 1))

    def position(bound: Size) -> Size | None:
        if isinstance(bound, int) and abs(bound) >= _FAR and isinstance(size, str):
            return high if bound > 0 else low
        if sizes.at_least(bound, 0):
            return sizes.minimum(bound, high)
        return sizes.maximum(sizes.add(size, bound), low) if sizes.at_least(-1, bound) else None

    first, last = (position(start), position(end))[:: 1 if step > 0 else -1]
    extent = sizes.maximum(sizes.subtract(last, first), 0)
    return extent if abs(step) == 1 else sizes.floor_divide(sizes.add(extent, abs(step) - 1), abs(step))


def _pad(attributes: Mapping[str, Any], inputs: Inputs) -> Shape | None:
    data, pads, _, axes = [*inputs, None, None, None][:4]
    if data is None or data.shape is None or (axes and not axes.is_concrete) or (pads and not pads.is_small):
        return data and data.shape and (None,) * len(data.shape)
    amounts, shape = list(pads.objects()) if pads else attributes.get("pads", []), list(data.shape)
    chosen = list(axes.objects()) if axes else range(len(shape))
    for axis, before, after in zip(chosen, amounts[: len(chosen)], amounts[len(chosen) :], strict=True):
        shape[axis] = sizes.add(shape[axis], sizes.add(before, after))
    return tuple(shape)


_OWN_RULES: dict[str, Callable[[Mapping[str, Any], Inputs], Shape | None]] = {
    "Pad": _pad,
    "Slice": _slice,
    "Expand": _expand,
    "ConstantOfShape": lambda _, inputs: _as_shape(inputs[0]),
}

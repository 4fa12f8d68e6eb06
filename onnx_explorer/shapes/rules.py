"""The outputs of one node without bodies.

onnx answers first, and onnx-shape-inference fills in what it leaves open. A symbolic answer from either
stands only if it agrees with onnx at a few plain sizes. A few operators have rules in `own_rules.py`,
and ONNX Runtime's own are in `stand_ins.py` and `runtime_operators.py`.
A size that ONNX Runtime's kernel would contradict is left open, by `disputes.py`.
"""

import math
from typing import NamedTuple

from onnx import TensorProto

from onnx_explorer.model.schemas import Option, Schema
from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes import own_rules
from onnx_explorer.shapes.disputes import Dispute, undisputed
from onnx_explorer.shapes.known import Inputs, Known
from onnx_explorer.shapes.library_rules import ask_onnx, ask_symbolic, confirmed
from onnx_explorer.shapes.misfits import misfit
from onnx_explorer.shapes.runtime_operators import runtime_outputs
from onnx_explorer.shapes.small_tensors import contents_of
from onnx_explorer.shapes.stand_ins import Substitute, substitute_for
from onnx_explorer.shapes.tree_outputs import ensemble_shapes
from onnx_explorer.shapes.use import Conflict, ConflictError, Settings, Use


class Outcome(NamedTuple):
    """What the rules say of one node."""

    outputs: tuple[Known, ...]
    conflict: Conflict | None = None
    has_rule: bool = True
    dispute: Dispute | None = None


def outcome_of(use: Use, inputs: Inputs) -> Outcome:
    substitute = substitute_for(use, inputs)
    if substitute:
        return _outcome_by(substitute)
    try:
        by_runtime = runtime_outputs(use, inputs)
    except ConflictError as error:
        return Outcome((), error.conflict)
    if by_runtime:
        return Outcome(tuple(by_runtime))

    node = use.node
    inputs = _as_the_standard_wants(node.op_type, inputs)
    aligned = own_rules.broadcast_inputs(use, inputs)
    outputs = [Known()] * len(node.output)
    if use.schema:
        try:
            outputs = confirmed(use, aligned, ask_onnx(use, aligned))
        except ConflictError as error:
            if all(each.is_typed for each in inputs if each):
                return Outcome(tuple(outputs), error.conflict)
            return Outcome(tuple(outputs))  # With an input's type missing, onnx's complaint is about that.

    for at, sizes in enumerate(ensemble_shapes(use, inputs)[: len(outputs)]):
        outputs[at] = _filled(outputs[at], Known(shape=sizes))

    settings = use.settings()
    is_standard = not node.domain and use.schema is not None
    if is_standard and node.op_type in own_rules.SHORTCUTS and _is_open(outputs[0]):
        outputs[0] = _filled(outputs[0], Known(shape=own_rules.output_shape(node.op_type, settings, inputs)))
    if is_standard and node.op_type == "Slice" and not outputs[0].is_static:
        # In opset 10, onnx gives a sliced axis the name that it had before.
        outputs[0] = Known(outputs[0].element, _sliced_shape(settings, inputs, outputs[0]))
    elif is_standard and node.op_type in own_rules.OPERATORS and _is_open(outputs[0]):
        shape = own_rules.output_shape(node.op_type, settings, inputs)
        outputs[0] = _filled(outputs[0], Known(shape=shape))
    elif any(_is_open(each) for each, name in zip(outputs, node.output, strict=True) if name):
        claims = _symbolic_claims(use, aligned)
        if claims:
            outputs = list(map(_filled, outputs, claims))
        elif not _has_onnx_rule(use):
            return Outcome(tuple(outputs), has_rule=False)

    if is_standard and outputs:
        outputs, dispute = undisputed(use, inputs, outputs)
        return _examined(node.op_type, settings, inputs, outputs)._replace(dispute=dispute)
    return Outcome(tuple(outputs))


def _outcome_by(substitute: Substitute) -> Outcome:
    found = outcome_of(substitute.use, substitute.inputs)
    outputs = [
        Known(substitute.element, each.shape and substitute.laid_out(each.shape)) for each in found.outputs
    ]
    dispute = found.dispute and Dispute(*map(substitute.laid_out, found.dispute))
    return found._replace(outputs=tuple(outputs), dispute=dispute)


def _sliced_shape(settings: Settings, inputs: Inputs, by_onnx: Known) -> Shape | None:
    shape = own_rules.output_shape("Slice", settings, inputs)
    if shape is None and by_onnx.shape is not None:
        return (None,) * len(by_onnx.shape)
    return shape


def _as_the_standard_wants(op_type: str, inputs: Inputs) -> Inputs:
    """Exporters write some inputs in a shape that ONNX Runtime takes and onnx's rules do not."""
    if op_type == "STFT":
        signal, *rest = inputs
        if signal and signal.shape and len(signal.shape) == 2:  # a real signal without its last axis of 1
            return [signal._replace(shape=(*signal.shape, 1)), *rest]
    if op_type == "Range":  # vectors of one element for scalars
        return [each._replace(shape=()) if each and each.shape == (1,) else each for each in inputs]
    return inputs


def _has_onnx_rule(use: Use) -> bool:
    return use.schema is not None and use.schema.has_type_and_shape_inference_function


def _symbolic_claims(use: Use, inputs: Inputs) -> list[Known] | None:
    """What onnx-shape-inference says of the outputs, as far as it can be trusted."""
    has_onnx_rule = _has_onnx_rule(use)
    if has_onnx_rule and own_rules.broadcasts(use.schema):
        return None  # It could only guess what broadcasting has left open.
    if use.schema and _hides_an_option(use.schema, inputs):
        return None
    claims = ask_symbolic(use, inputs)
    if claims and has_onnx_rule:
        return confirmed(use, inputs, claims)
    return claims


def _hides_an_option(schema: Schema, inputs: Inputs) -> bool:
    """onnx-shape-inference takes an optional input whose elements are unknown, such as Split's sizes, as left out."""
    for formal, known in zip(schema.inputs, inputs, strict=False):
        if known is None or formal.option != Option.Optional or known.element != TensorProto.INT64:
            continue
        if known.contents is None or None in known.contents:
            return True
    return False


def _is_open(known: Known) -> bool:
    """Whether a tensor's element type, rank or any size is still unknown."""
    return not known.container and (not known.element or known.shape is None or None in known.shape)


def _filled(sure: Known, more: Known) -> Known:
    """`sure`, with what it leaves open taken from `more`."""
    if sure.container:
        return sure
    shape = sure.shape
    if shape is None:
        shape = more.shape
    elif more.shape is not None and len(more.shape) == len(shape):
        shape = tuple(other if size is None else size for size, other in zip(shape, more.shape, strict=True))
    return Known(sure.element or more.element, shape)


def _examined(op_type: str, settings: Settings, inputs: Inputs, outputs: list[Known]) -> Outcome:
    """A standard node's outputs with their elements, and any conflict that onnx overlooks."""
    first, *others = outputs
    if op_type == "Reshape":
        conflict = _element_count_conflict(inputs[0], first)
        if conflict:
            return Outcome((Known(first.element),), conflict)
    if not others:
        first = first._replace(contents=contents_of(op_type, settings, inputs, first))
    return Outcome((first, *others), misfit(op_type, settings, inputs, first))


def _element_count_conflict(data: Known | None, result: Known) -> Conflict | None:
    if data is None or not (data.is_static and result.is_static):
        return None
    before, after = math.prod(data.static_shape), math.prod(result.static_shape)
    if before == after:
        return None
    return Conflict(
        f"{before:,} elements do not make the shape {list(result.static_shape)}, which has {after:,}"
    )

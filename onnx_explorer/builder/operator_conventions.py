"""What the builder must know of particular operators: what their bodies take, and how many outputs they have."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from onnx import AttributeProto, NodeProto, TensorProto

from onnx_explorer.builder.var import Var
from onnx_explorer.model.schemas import Schema
from onnx_explorer.shapes.known import Known

# A node's attributes as the user gave them: plain values, arrays, and functions for bodies.
GivenAttributes: TypeAlias = Mapping[str, Any]


def types_of(inputs: Sequence[Var | None]) -> list[Known]:
    """As a body or function may count on them: without their values, which may differ next time."""
    return [Known() if each is None else each.known._replace(contents=None) for each in inputs]


def body_inputs(op_type: str, inputs: Sequence[Var | None], node: NodeProto) -> list[Known]:
    """What the body of a standard operator gets on its first pass."""
    given = types_of(inputs)
    if op_type == "Loop":
        return [Known(TensorProto.INT64, ()), Known(TensorProto.BOOL, ()), *given[2:]]
    if op_type == "Scan":
        states = len(given) - (_attribute(node, "num_scan_inputs").i or 1)
        axes = dict(enumerate(_attribute(node, "scan_input_axes").ints))
        slices = [_without_axis(known, axes.get(at, 0)) for at, known in enumerate(given[states:])]
        return given[:states] + slices
    if op_type == "SequenceMap":
        return [_element_of(known) for known in given]
    return []


def _attribute(node: NodeProto, name: str) -> AttributeProto:
    """An empty one if the node does not set it."""
    return next((each for each in node.attribute if each.name == name), AttributeProto())


def _without_axis(known: Known, axis: int) -> Known:
    if not known.shape:
        return known
    axis %= len(known.shape)
    return known._replace(shape=known.shape[:axis] + known.shape[axis + 1 :])


def _element_of(known: Known) -> Known:
    """Of a sequence. A tensor is passed whole."""
    if not known.container:
        return known
    return Known.of_type(known.type_proto().sequence_type.elem_type)


def output_count(op_type: str, schema: Schema | None, inputs: Sequence[Var | None], node: NodeProto) -> int:
    """For a node with no body."""
    if op_type == "Split":
        return (
            _attribute(node, "num_outputs").i or len(_attribute(node, "split").ints) or _count_sizes(inputs)
        )
    return max(1, schema.min_output) if schema else 1


def _count_sizes(split_inputs: Sequence[Var | None]) -> int:
    sizes = split_inputs[1] if len(split_inputs) > 1 else None
    if sizes is None or not sizes.known.static_shape:
        return 1
    return sizes.known.static_shape[0]


def output_count_with_body(op_type: str, returned: int) -> int:
    """A Loop's body also returns whether to go on."""
    if op_type == "Loop":
        return returned - 1
    return returned

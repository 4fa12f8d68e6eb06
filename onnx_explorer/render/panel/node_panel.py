"""The description of a node."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.printing import protobuf_text
from onnx_explorer.model.schemas import Schema, documentation, first_sentence, parameter_name
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.render.controls import Button, TryNode
from onnx_explorer.render.markup import facts, heading, join, markdown, muted, prose, section, source, tag
from onnx_explorer.render.page import Page, module_note, name_of
from onnx_explorer.render.panel.attribute_list import attribute_list
from onnx_explorer.render.panel.ensemble_panel import describe_ensemble
from onnx_explorer.render.panel.listings import metadata_list, type_of
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.wording import plural, text

_MOST_NEIGHBOURS = 3
_PREPARING = ("DequantizeLinear", "Cast", "Reshape", "Transpose", "Identity")
_MOST_PREPARING = 3  # nodes in a row


def describe_node(
    node: Node, page: Page, remarks: Markup | None = None, operands: Markup | None = None
) -> Markup:
    """`remarks` are what a result has to say about the node. `operands` show its inputs and results in a run."""
    manual = documentation(node.schema) if node.schema else ""
    metadata = [(text(entry.key), text(entry.value)) for entry in node.proto.metadata_props]
    parts = [
        heading(node.op_type, _origin(node), COLOURS[family_of(node)]),
        tag("div.name", name_of(node), module_note(node)),
        remarks,
        tag("p", _meaning(node, manual)),
        _playground_button(node, page),
        prose(text(node.proto.doc_string)),
        describe_ensemble(node, page),
    ]
    inputs, outputs = _port_list(_inputs(node), page), _port_list(_outputs(node), page)
    attributes = section("Attributes", attribute_list(node, page))
    if operands:
        parts += [operands, attributes, section("Connections", inputs, outputs, is_open=False)]
    else:
        parts += [section("Inputs", inputs), attributes, section("Outputs", outputs)]
    if page.is_live and not operands:
        parts.append(_main_weight(node, page))
    if manual:
        parts.append(page.later("Documentation", lambda: markdown(manual)))
    parts.append(section("Metadata", metadata_list(metadata, page), is_open=False))
    if page.shows_values:
        parts.append(page.later("Protobuf", lambda: source(protobuf_text(node.proto))))
    return join(parts)


def _origin(node: Node) -> Markup:
    """Where its operator is defined."""
    words = [node.domain]
    if node.callee:
        words.append("function")
    elif node.opset:
        words.append(f"opset {node.opset}")
    return join(words, " · ")


def _meaning(node: Node, manual: str) -> str:
    if node.callee:
        size = plural(len(node.callee.nodes), "node")
        return text(node.callee.proto.doc_string) or f"Calls the model's own function of {size}."
    if node.schema:
        return first_sentence(manual)
    return "Neither onnx nor ONNX Runtime defines this operator."


def _playground_button(node: Node, page: Page) -> Markup:
    if node.schema is None:
        return Markup()
    tooltip = "Change its inputs and attributes, on values that are cut down to fit"
    return page.buttons([Button("Try in the playground", TryNode(node.id), tooltip=tooltip)])


def _main_weight(node: Node, page: Page) -> Markup:
    """The view of its largest weight, unless that is only a setting such as a shape."""
    values = node.outputs if node.op_type == "Constant" else node.inputs
    stored = [_stored_behind(value) for value in values]
    sizes = {value: math.prod(value.constant.dims) for value in stored if value and value.constant}
    if not sizes:
        return Markup()
    weight = max(sizes, key=sizes.__getitem__)
    if weight.dtype == "int64" or small_constant(weight, 4) is not None:
        return Markup()
    return section("Weight", page.link(weight), page.tensor(lambda: TensorSource.of_weight(weight, node)))


def _stored_behind(value: Value | None) -> Value | None:
    """The weight that an input is, once it is dequantised, cast or arranged."""
    for _ in range(_MOST_PREPARING):
        if value and value.producer and value.producer.op_type in _PREPARING:
            value = value.producer.input_at(0)
    return value


class _Side(NamedTuple):
    """A node's inputs or its outputs, with what its schema or its function calls them."""

    values: Sequence[Value | None]
    formals: Sequence[Schema.FormalParameter]
    in_function: Sequence[Value]
    are_inputs: bool

    def label(self, position: int) -> Markup:
        if position < len(self.in_function):
            name = self.in_function[position].name
        else:
            name = parameter_name(self.formals, position) or str(position)
        if not self.formals:
            return tag("span", name)
        formal = self.formals[min(position, len(self.formals) - 1)]
        return tag("span", name, title=formal.description)


def port_label(node: Node, position: int, is_input: bool) -> Markup:
    """What the node's schema or function calls one of its inputs or outputs."""
    side = _inputs(node) if is_input else _outputs(node)
    return side.label(position)


def _inputs(node: Node) -> _Side:
    formals = node.schema.inputs if node.schema else []
    return _Side(node.inputs, formals, node.callee.inputs if node.callee else (), are_inputs=True)


def _outputs(node: Node) -> _Side:
    formals = node.schema.outputs if node.schema else []
    return _Side(node.outputs, formals, node.callee.outputs if node.callee else (), are_inputs=False)


def _port_list(side: _Side, page: Page) -> Markup:
    def describe(value: Value | None) -> Markup:
        if value is None:
            return muted("omitted")
        return page.link(value) + tag("div", type_of(value, page), _flow(value, side.are_inputs, page))

    def rows(some: Sequence[Value | None], start: int) -> Markup:
        return facts((side.label(position), describe(value)) for position, value in enumerate(some, start))

    return page.paged(side.values, 16, rows)


def _flow(value: Value, is_input: bool, page: Page) -> Markup:
    """Where an input comes from, or where an output goes."""
    if value.origin == "undefined":
        return tag("span.problem", " not defined")
    if is_input and value.producer:
        return muted(" · from ", page.link(value.producer, value.producer.op_type))
    if is_input or not value.consumers:
        return Markup()
    links = join((page.link(user, user.op_type) for user in value.consumers[:_MOST_NEIGHBOURS]), ", ")
    if len(value.consumers) > _MOST_NEIGHBOURS:
        links += f" and {len(value.consumers) - _MOST_NEIGHBOURS:,} more"
    return muted(" · to ", links)

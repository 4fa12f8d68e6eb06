"""The description of a value."""

from markupsafe import Markup
from onnx import GraphProto, TensorProto, ValueInfoProto

from onnx_explorer.model.graph import Value
from onnx_explorer.model.parameters import parameter_count
from onnx_explorer.render.markup import heading, join, prose, section, tag
from onnx_explorer.render.page import Page, name_of
from onnx_explorer.render.panel.listings import node_list, type_of
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.wording import text

_ORIGINS = {"input": "input", "initializer": "initializer", "node": "value", "undefined": "undefined name"}


def describe_value(value: Value, page: Page, remarks: Markup | None = None) -> Markup:
    """`remarks` are what a result has to say about the value."""
    parts = [heading(name_of(value), _role(value)), remarks]
    if value.is_constant:
        parts.append(page.tensor(lambda: TensorSource.of_weight(value)))
    else:
        parts.append(tag("p", type_of(value, page)))
    if value.origin == "undefined":
        parts.append(tag("p.problem", "No input, weight or node defines this name."))
    parts.append(prose(_doc_string(value)))
    if value.producer:
        parts.append(section("Made by", node_list([value.producer], page)))
    parts.append(section("Used by", node_list(value.consumers, page)))
    return join(parts)


def _role(value: Value) -> str:
    if parameter_count(value):
        role = "weight"
    elif value.is_constant:
        role = "constant"
    else:
        role = _ORIGINS[value.origin]
    if value not in value.graph.outputs:
        return role
    if value.origin == "node" and not value.is_constant:
        return "output"
    return f"{role} and output"


def _doc_string(value: Value) -> str:
    graph = value.graph.proto
    described: list[TensorProto | ValueInfoProto] = []
    if isinstance(graph, GraphProto):
        described += [*graph.initializer, *graph.input, *graph.output]
    described += graph.value_info
    return next((text(each.doc_string) for each in described if each.name == value.name), "")

"""The boxes and buttons that edit a node, a value, or the model's inputs."""

from markupsafe import Markup
from onnx import AttributeProto

from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import kind_wanted
from onnx_explorer.model.value_types import shape_text
from onnx_explorer.operators.attribute_choices import choices_of
from onnx_explorer.operators.typed_text import TYPEABLE, attribute_text
from onnx_explorer.render import edit_controls as ask
from onnx_explorer.render.controls import Button
from onnx_explorer.render.markup import join, section, tag
from onnx_explorer.render.page import Page, name_of
from onnx_explorer.wording import shorten, text

_LONGEST_TYPED_LIST = 64
_MOST_BYPASSES = 4
_FORMS_AT_ONCE = 6


def selection_forms(part: Node | Value | None, page: Page) -> Markup:
    if isinstance(part, Node):
        return _node_forms(part, page)
    if isinstance(part, Value):
        return _value_forms(part, page)
    return tag("p.muted", "Open this, and select a node or a value in it to change that.")


def model_forms(model: Model, page: Page, is_open: bool) -> Markup:
    def dimension_form(name: str) -> Markup:
        return page.form(name, ask.SetDimension(name), "", "Set", placeholder="size or name")

    forms = [
        page.listed(dimension_names(input_shapes(model)), _FORMS_AT_ONCE, dimension_form),
        page.listed(model.inputs, _FORMS_AT_ONCE, lambda value: _shape_form(value, name_of(value), page)),
    ]
    return section("Input sizes", *forms, is_open=is_open)


def shape_as_typed(value: Value) -> str:
    return "" if value.shape is None else shape_text(value.shape)


def attribute_as_typed(attribute: AttributeProto | None) -> str:
    if attribute is not None and attribute.ref_attr_name:
        return f"@{text(attribute.ref_attr_name)}"
    return attribute_text(attribute)


def attribute_kind(node: Node, name: str) -> str | None:
    """None for an attribute of a function that neither this call nor a default gives a kind."""
    if node.schema and name in node.schema.attributes:
        return kind_wanted(node.schema.attributes[name])
    attribute = node.attributes_in_force().get(name)
    return None if attribute is None else kind_of(attribute)


# Nodes.


def _node_forms(node: Node, page: Page) -> Markup:
    parts = [
        page.form("name", ask.Rename("node", node.id), node.name, "Rename", placeholder="none"),
        page.listed(_typeable_attributes(node), 12, lambda name: _attribute_form(node, name, page)),
        page.buttons([*_bypass_buttons(node), _remove_button(node)]),
    ]
    if node.first_output:
        result = node.first_output
        parts += [tag("div.topic", "Its result ", page.link(result)), _value_buttons(result, page)]
    return join(parts)


def _typeable_attributes(node: Node) -> list[str]:
    written = node.written_attributes()
    names = list(written)
    if node.op_type != "Constant":  # Its other attributes are alternatives.
        names += sorted(node.default_attributes().keys() - written.keys())

    def is_too_long(name: str) -> bool:
        return name in written and len(items_of(written[name])) > _LONGEST_TYPED_LIST

    return [name for name in names if attribute_kind(node, name) in TYPEABLE and not is_too_long(name)]


def _attribute_form(node: Node, name: str, page: Page) -> Markup:
    choices = choices_of(name, node.schema) if node.schema and name in node.schema.attributes else ()
    default = attribute_text(node.default_attributes().get(name))
    return page.form(
        name,
        ask.SetAttribute(node.id, name),
        attribute_as_typed(node.written_attributes().get(name)),
        "Set",
        placeholder=f"default: {default}" if default else "not set",
        choices=choices,
    )


def _bypass_buttons(node: Node) -> list[Button]:
    """One for each input that is computed, since a weight is seldom what its users should get."""
    given = {position: value for position, value in enumerate(node.inputs) if value}
    offered = {position: value for position, value in given.items() if not value.is_constant} or given
    if node.first_output is None:
        return []
    buttons = []
    for position, value in list(offered.items())[:_MOST_BYPASSES]:
        words = "Bypass" if len(offered) == 1 else f"Bypass with input {position}"
        tooltip = f"Take it out, and give its users {shorten(value.name, 200)} instead"
        buttons.append(Button(words, ask.Bypass(node.id, position), tooltip=tooltip))
    return buttons


def _remove_button(node: Node) -> Button:
    return Button(
        "Remove", ask.Remove(node.id), tooltip="Take it out. What it gave other nodes becomes an input"
    )


# Values.


def _value_forms(value: Value, page: Page) -> Markup:
    parts = [page.form("name", ask.Rename("value", value.id), value.name, "Rename")]
    if value.origin == "input" and value.graph.is_main:
        parts.append(_shape_form(value, "shape", page))
    return join([*parts, _value_buttons(value, page)])


def _shape_form(value: Value, label: str, page: Page) -> Markup:
    if value.dtype is None:  # A sequence or a map has no shape of its own.
        return Markup()
    return page.form(
        label, ask.SetInputShape(value.id), shape_as_typed(value), "Set", placeholder="[batch, 3]"
    )


def _value_buttons(value: Value, page: Page) -> Markup:
    graph = value.graph
    if not graph.outermost.is_main:
        return tag("p.muted", "Each call of a function has its own values, so the model cannot be cut here.")
    if value.origin == "undefined":
        return Markup()
    buttons = []
    if graph.is_main and value not in graph.outputs:
        tooltip = "Add it to the model's outputs"
        buttons.append(Button("Make an output", ask.SetOutput(value.id, True), tooltip=tooltip))
    elif graph.is_main and len(graph.outputs) > 1:
        tooltip = "Take it from the model's outputs, with the nodes that only it needs"
        buttons.append(Button("Drop this output", ask.SetOutput(value.id, False), tooltip=tooltip))
    if value.producer and not (graph.is_main and graph.outputs == (value,)):
        tooltip = "Keep only what leads to it. It becomes the one output"
        buttons.append(Button("End here", ask.Cut(value.id, "before"), tooltip=tooltip))
    if value.consumers and not (graph.is_main and value.origin == "input"):
        tooltip = "Make it an input, and drop what only led to it"
        buttons.append(Button("Start here", ask.Cut(value.id, "after"), tooltip=tooltip))
    return page.buttons(buttons)

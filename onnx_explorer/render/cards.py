"""A result as a cell's last line: short text, and HTML with no script."""

import functools

from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.render.markup import tag
from onnx_explorer.render.overview import describe_model
from onnx_explorer.render.page import Page
from onnx_explorer.render.parts import describe_node, describe_value, finding_list
from onnx_explorer.render.picture import Picture
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types, infer_types

_MOST_BOXES = 400


def mime_bundle(result: object) -> dict[str, str]:
    words = str(result) if isinstance(result, Finding) else repr(result)
    return {"text/plain": words, "text/html": card(_describe(result))}


def card(content: Markup) -> str:
    return str(tag("style", Markup(frontend.card_style())) + tag("div.card", content))


def with_picture(description: Markup, scene: Scene, title: str) -> Markup:
    if len(scene.boxes) > _MOST_BOXES:
        picture = tag(
            "div.muted", f"The picture would have {len(scene.boxes):,} boxes. See it with ox.explore."
        )
    else:
        picture = Picture(scene, title)._repr_html_()
    return tag("div.columns", tag("div.text", description), tag("div.drawing", picture))


@functools.singledispatch
def _describe(result: object) -> Markup:
    return tag("pre", repr(result))


@_describe.register
def _(model: Model) -> Markup:
    types = infer_types(model)
    return with_picture(describe_model(model, Page(types)), Diagram(model).scene(types), model._title)


@_describe.register
def _(node: Node) -> Markup:
    return describe_node(node, Page(Types()))


@_describe.register
def _(value: Value) -> Markup:
    return describe_value(value, Page(Types()))


@_describe.register
def _(finding: Finding) -> Markup:
    return finding_list([finding], Page(Types()))

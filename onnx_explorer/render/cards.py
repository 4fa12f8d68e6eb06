"""A result as a cell's last line: short text, and HTML with no script."""

from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.operators.reference import Catalogue, Operator
from onnx_explorer.render.draw import Picture
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.node_panel import describe_finding, describe_node, describe_value
from onnx_explorer.render.results.comparison_subject import describe_outputs
from onnx_explorer.render.results.operator_card import describe_catalogue, describe_operator
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types

_MOST_BOXES = 400


def mime_bundle(result: object) -> dict[str, str]:
    words = str(result) if isinstance(result, Finding) else repr(result)
    return {"text/plain": words, "text/html": card(_describe(result))}


def card(content: Markup) -> str:
    return str(tag("style", Markup(frontend.card_style())) + tag("div.card", content))


def with_picture(description: Markup, scene: Scene, title: str) -> Markup:
    if len(scene.boxes) > _MOST_BOXES:
        picture = muted(f"The picture would have {len(scene.boxes):,} boxes. See it with ox.explore.")
    else:
        picture = join([_legend(scene), Picture(scene, title)._repr_html_()])
    return tag("div.columns", tag("div.text", description), tag("div.drawing", picture))


def _legend(scene: Scene) -> Markup | None:
    if scene.overlay is None:
        return None
    keys = (
        tag("span.sample", tag("span", "■ ", style=f"color:{colour}"), words)
        for colour, words in scene.overlay.legend
    )
    return tag("div.muted", join([tag("span.sample", tag("strong", scene.overlay.title)), *keys], " "))


def _describe(result: object) -> Markup:
    page = Page(Types())
    if subject := subject_of(result):
        page.types = subject.types_to_draw()
        scene = Diagram(subject.model).scene(page.types, subject.overlay)
        return with_picture(subject.overview(page), scene, subject.model.title)
    match result:
        case Node():
            return describe_node(result, page)
        case Value():
            return describe_value(result, page)
        case Outputs():
            return describe_outputs(result, page)
        case Operator():
            return describe_operator(result)
        case Catalogue():
            return describe_catalogue(result)
        case Finding():
            return describe_finding(result, tag("span.name", result.node or result.value))
    return tag("pre", repr(result))

"""A result as a cell's last line: short text, and HTML with no script."""

from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import describe_finding
from onnx_explorer.render.panel.node_panel import describe_node
from onnx_explorer.render.panel.value_panel import describe_value
from onnx_explorer.render.picture.static_picture import scene_image
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types

_MOST_BOXES = 400


def mime_bundle(result: object) -> dict[str, str]:
    words = str(result) if isinstance(result, Finding) else repr(result)
    return {"text/plain": words, "text/html": card(_describe(result))}


def card(content: Markup) -> str:
    """A description with its style sheet, ready for a notebook."""
    return str(tag("style", Markup(frontend.card_style())) + tag("div.card", content))


def with_picture(description: Markup, scene: Scene, title: str) -> Markup:
    """A description, and the graph beside it."""
    if len(scene.boxes) > _MOST_BOXES:
        picture = muted(f"The picture would have {len(scene.boxes):,} boxes. See it with ox.explore.")
    else:
        picture = _legend(scene) + scene_image(scene, title)
    return tag("div.columns", tag("div.text", description), tag("div.drawing", picture))


def _legend(scene: Scene) -> Markup:
    if scene.overlay is None:
        return Markup()
    samples = [tag("span.sample", tag("strong", scene.overlay.title))]
    for colour, words in scene.overlay.legend:
        samples.append(tag("span.sample", tag("span", "■ ", style=f"color:{colour}"), words))
    return tag("div.muted", join(samples, " "))


def _describe(result: object) -> Markup:
    match result:
        case Node():
            return describe_node(result, Page(Types()))
        case Value():
            return describe_value(result, Page(Types()))
        case Finding():
            return describe_finding(
                result, tag("span.name", result.node or result.value) + _module_of(result)
            )
    subject = subject_of(result)
    if subject is None:
        return _describe_without_graph(result)
    types = subject.types_to_draw()
    scene = Diagram(subject.model).scene(types, subject.overlay)
    return with_picture(subject.overview(Page(types)), scene, subject.model.title)


def _module_of(finding: Finding) -> Markup:
    return muted(f" in {finding.module}") if finding.module else Markup()


def _describe_without_graph(result: object) -> Markup:
    # Imported here, so that showing a model does not wait for them.
    from onnx_explorer.debug.outputs import Outputs
    from onnx_explorer.operators.definition import Operator
    from onnx_explorer.operators.reference import Catalogue
    from onnx_explorer.render.results.operator_card import describe_catalogue, describe_operator
    from onnx_explorer.render.results.outputs_card import describe_outputs

    match result:
        case Outputs():
            return describe_outputs(result, Page(Types()))
        case Operator():
            return describe_operator(result)
        case Catalogue():
            return describe_catalogue(result)
    return tag("pre", repr(result))

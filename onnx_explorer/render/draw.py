"""`ox.draw`: a static picture of a model."""

from collections.abc import Iterable
from typing import Literal

from onnx_explorer.arguments import one_or_several
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node
from onnx_explorer.patterns.groups import ModelGroup, member_for
from onnx_explorer.render.picture.static_picture import Picture
from onnx_explorer.render.view import Viewable, view_of
from onnx_explorer.scene.diagram import Diagram


def draw(
    model: Viewable,
    *,
    expand: bool | str | ModelGroup | Iterable[str | ModelGroup] | None = None,
    fold: bool | None = None,
    theme: Literal["light", "dark"] | None = None,
) -> Picture:
    """A static picture of the explorer's first view of a model, or of a result such as a report.

    Of an explorer, it is what the explorer shows.
    `expand` opens (True) or closes (False) every group, or opens the groups whose ids it lists.
    `fold=False` shows constants and shape arithmetic as nodes.
    With no `theme`, the picture follows the notebook's and is saved light.
    """
    if theme not in (None, "light", "dark"):
        raise Error(f'There is no theme {theme!r}. Use "light" or "dark".')
    with view_of(model, fold) as view:
        subject, diagram = view.subject, view.diagram
        if isinstance(expand, Iterable | ModelGroup | Node):
            _open(diagram, one_or_several(expand))
        elif expand:
            diagram.expand(diagram.focus)
        elif expand is not None:
            diagram.opened.clear()
        scene = diagram.scene(subject.types_to_draw(), subject.overlay)
    return Picture(scene, subject.model.title, theme)


def _open(diagram: Diagram, groups: Iterable[object]) -> None:
    """Each group, and the way to it."""
    for group in groups:
        item = diagram.outline.showing(member_for(diagram.outline.ids, group))
        diagram.reveal(item)
        if item.group:
            diagram.opened.add(item)

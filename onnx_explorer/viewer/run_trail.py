"""Keeps the picture tidy while a reader steps through a run."""

from onnx_explorer.render.results.subject import Stop
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item, Outline


def box_at_stop(stop: Stop, outline: Outline) -> Item:
    item = outline.root
    for node in (*stop.calls, stop.node):
        item = outline.item_of(node, item)
    return item


class Trail:
    """The groups that were opened only to show a step. Left open, they would soon be all that there are."""

    def __init__(self) -> None:
        self._opened: set[Item] = set()

    def move_to(self, item: Item, diagram: Diagram) -> set[Item]:
        """Gives the groups that are now to be closed."""
        around = set(item.ancestors())
        left = (self._opened - around) & diagram.opened
        self._opened = (self._opened & around) | (around - diagram.opened)
        return left

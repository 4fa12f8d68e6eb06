"""The little that is kept of an explorer that nobody looks at, from which its view can be made again."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.viewer.commands import Direction, Select
from onnx_explorer.viewer.editor import Editor
from onnx_explorer.viewer.navigator import Navigator

# The way from the root to a box, as its position among its siblings at each step. Unlike a key, it does
# not depend on the order in which groups were opened.
Route: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Place:
    """Where a navigator is, with none of its boxes, nodes or values."""

    starts_folded: bool
    is_folded: bool
    focus: Route
    opened: list[Route]
    selected_box: Route | None
    selection: Select
    directions: list[Direction]

    @classmethod
    def of(cls, navigator: Navigator) -> "Place":
        diagram, part = navigator.diagram, navigator.part
        routes = _routes_in(diagram.outline)
        return cls(
            starts_folded=navigator.starts_folded,
            is_folded=navigator.is_folded,
            focus=routes[diagram.focus],
            opened=[route for item, route in routes.items() if item in diagram.opened],
            selected_box=routes.get(navigator.item) if navigator.item else None,
            selection=Select(
                node=part.id if isinstance(part, Node) else None,
                value=part.id if isinstance(part, Value) else None,
            ),
            directions=navigator.directions,
        )

    def restore(self, navigator: Navigator) -> None:
        """For a new navigator of the same model, which is folded alike."""
        diagram = navigator.diagram
        navigator.starts_folded = self.starts_folded
        navigator.directions = self.directions
        diagram.opened = {_box_at(route, diagram.outline) for route in self.opened}
        diagram.focus = _box_at(self.focus, diagram.outline)
        navigator.apply(self.selection)
        if self.selected_box is not None:
            navigator.item = _box_at(self.selected_box, diagram.outline)


@dataclass(frozen=True)
class Bookmark:
    title: str
    make_subject: Callable[[], Subject]
    is_plain_model: bool
    place: Place
    editor: Editor  # with every edit, done or undone


def _routes_in(outline: Outline) -> dict[Item, Route]:
    """Of the boxes made so far. A pill on the picture's border has none, since it is no group's child."""
    routes: dict[Item, Route] = {outline.root: ()}
    for parent in outline.items:  # A parent comes before its children.
        if parent in routes:
            for position, child in enumerate(outline.children_so_far(parent)):
                routes[child] = (*routes[parent], position)
    return routes


def _box_at(route: Route, outline: Outline) -> Item:
    item = outline.root
    for position in route:
        item = outline.children(item)[position]
    return item


def plain_subject_maker(model: Model) -> Callable[[], Subject]:
    """It holds the model's protobuf, but lets its nodes, values and caches go unless the user has the model."""
    original, twin = weakref.ref(model), model.twin()
    return lambda: ModelSubject(original() or twin)

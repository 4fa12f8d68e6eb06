"""The little that is kept of an explorer that nobody looks at, from which its view can be made again."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from onnx_explorer.model.model import Model
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.viewer.commands import Direction

# The way from the root to a box, as its position among its siblings at each step. Unlike a key, it does
# not depend on the order in which groups were opened.
Route: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Bookmark:
    title: str
    make_subject: Callable[[], Subject]
    is_plain_model: bool
    starts_folded: bool
    is_folded: bool
    focus: Route
    opened: list[Route]
    selected_box: Route | None
    selected_node: str | None
    selected_value: str | None
    directions: list[Direction]


def routes_in(outline: Outline) -> dict[Item, Route]:
    """Of the boxes made so far. A pill on the picture's border has none, since it is no group's child."""
    routes: dict[Item, Route] = {outline.root: ()}
    for parent in outline.items:  # A parent comes before its children.
        if parent in routes:
            for position, child in enumerate(outline.children_so_far(parent)):
                routes[child] = (*routes[parent], position)
    return routes


def box_at(route: Route, outline: Outline) -> Item:
    item = outline.root
    for position in route:
        item = outline.children(item)[position]
    return item


def plain_subject_maker(model: Model) -> Callable[[], Subject]:
    """It holds the model's protobuf, but lets its nodes, values and caches go unless the user has the model."""
    original, twin = weakref.ref(model), model.twin()
    return lambda: ModelSubject(original() or twin)

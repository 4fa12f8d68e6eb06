"""The place where a description is shown. The same description makes a static card and a live panel."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import join, section, tag
from onnx_explorer.render.tensor_view.tensor_card import tensor_card
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.metrics import printable
from onnx_explorer.shapes.infer import Types

T = TypeVar("T")

_LONGEST_NAME = 2000


def name_of(part: Node | Value) -> str:
    return printable(part.id[:_LONGEST_NAME])


def breakable(name: str) -> Markup:
    """A long path wraps after its slashes."""
    return Markup("/<wbr>").join(name.split("/"))


class Page:
    """A card: nothing on it can be clicked, and it is complete when it is made."""

    is_live = False
    shows_values = True  # of weights and traced values
    can_compute = False  # It has a kernel behind it.

    def __init__(self, types: Types, is_hurried: bool = False) -> None:
        """A hurried page stands in for a widget, and must not keep it waiting."""
        self.types = types
        self._most_summarised = 500_000 if is_hurried else 64_000_000

    def link(self, part: Node | Value, words: object = None) -> Markup:
        return tag("span.name", words or breakable(name_of(part)))

    def spotlight(self, nodes: Sequence[str], words: str) -> Markup:
        """Words that stand for some nodes, given by id."""
        return tag("strong", words)

    def search(self, words: str) -> Markup:
        """Words that can be searched for."""
        return tag("span", words)

    def choice(self, field: str, options: Sequence[str], chosen: str | None = None) -> Markup:
        """Buttons, each of which sets a field. A card has no controls."""
        return Markup()

    def entry(self, field: str, label: str, setting: object, **attributes: object) -> Markup:
        """A box in which to type a field's value."""
        return Markup()

    def group_actions(self, key: int) -> Markup:
        return Markup()

    def tensor(self, source: Callable[[], TensorSource]) -> Markup:
        try:
            return self._tensor(source())
        except Error as error:
            return tag("div.problem", str(error))

    def _tensor(self, source: TensorSource) -> Markup:
        return tensor_card(source, self._most_summarised)

    def later(self, title: object, make: Callable[[], Markup], is_open: bool = False) -> Markup:
        """A section that a live page fills only when it is opened."""
        return section(title, make(), is_open=is_open)

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        """`show` gets some of the items, and the position of the first."""
        if not items:
            return Markup()
        rest = tag("div.muted", f"and {len(items) - size:,} more") if len(items) > size else None
        return join([show(items[:size], 0), rest])


class LinkedPage(Page):
    """A page beside a graph, whose names lead to their nodes."""

    def link(self, part: Node | Value, words: object = None) -> Markup:
        target = {"data_node" if isinstance(part, Node) else "data_value": part.id}
        return tag(
            "button.link.name" if words is None else "button.link",
            words or breakable(name_of(part)),
            title=words and name_of(part),
            **target,
        )

    def spotlight(self, nodes: Sequence[str], words: str) -> Markup:
        return tag(
            "button.link", tag("strong", words), data_spotlight=json.dumps(nodes), title="Show on the graph"
        )

    def search(self, words: str) -> Markup:
        return tag("button.link", words, data_search=words)

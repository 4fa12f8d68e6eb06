"""The place where a description is shown. The same description makes a static card and a live panel."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.module_paths import module_beside
from onnx_explorer.render.controls import Button, Control
from onnx_explorer.render.markup import join, section, tag
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels
from onnx_explorer.render.tensor_view.tensor_card import tensor_card
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.metrics import printable
from onnx_explorer.shapes.infer import Types

T = TypeVar("T")

_LONGEST_NAME = 2000
# The most elements for which a tensor on a card gets statistics.
_MOST_SUMMARISED = 64_000_000
_MOST_SUMMARISED_IN_A_HURRY = 500_000


def name_of(part: Node | Value) -> str:
    """Its id, fit to be shown."""
    return printable(part.id[:_LONGEST_NAME])


def breakable(path: str) -> Markup:
    """A long path wraps after its slashes."""
    return Markup("/<wbr>").join(printable(path[:_LONGEST_NAME]).split("/"))


def module_note(part: Node | Value) -> Markup:
    """What follows a node's id that does not say which module it is in."""
    module = module_beside(part) if isinstance(part, Node) else ""
    if not module:
        return Markup()
    return tag("span.muted", " in ", breakable(module))


class Page:
    """A card: nothing on it can be clicked, and it is complete when it is made."""

    is_live = False  # It has a kernel behind it.
    shows_values = True  # of weights and traced values

    def __init__(self, types: Types, is_hurried: bool = False, labels: AxisLabels | None = None) -> None:
        """A hurried page stands in for a widget, and must not keep it waiting."""
        self.types = types
        self._labels = labels or AxisLabels()
        self._most_summarised = _MOST_SUMMARISED_IN_A_HURRY if is_hurried else _MOST_SUMMARISED

    @property
    def findings_at_once(self) -> int:
        """How many findings or changes a list shows before it is cut off or paged."""
        return 20 if self.is_live else 10

    def link(self, part: Node | Value, words: str | None = None) -> Markup:
        """Words that stand for a node or value: by default, its id."""
        if words:
            return tag("span.name", words)
        return tag("span.name", breakable(part.id)) + module_note(part)

    def spotlight(self, nodes: Sequence[str], words: str) -> Markup:
        """Words that stand for some nodes, given by id."""
        return tag("strong", words)

    def search(self, words: str) -> Markup:
        """Words that can be searched for."""
        return tag("span", words)

    def buttons(self, buttons: Sequence[Button]) -> Markup:
        """A row of buttons, which only a live page has."""
        return Markup()

    def entry(self, label: str, control: Control, setting: int | str | None, **attributes: object) -> Markup:
        """An `<input>` that holds `setting`, which only a live page has."""
        return Markup()

    def form(
        self,
        label: str,
        control: Control,
        setting: str,
        verb: str,
        placeholder: str = "",
        choices: Sequence[str] = (),
    ) -> Markup:
        """Like `entry`, but it is sent only by Enter or by its button, which says `verb`."""
        return Markup()

    def offers_fix(self, finding: Finding) -> bool:
        """Whether the finding can be repaired from here."""
        return False

    def code(self, python: str) -> Markup:
        """Code that is meant to be copied."""
        return tag("pre.source", python)

    def group_actions(self, key: int) -> Markup:
        """The buttons that open a group, or step into it."""
        return Markup()

    def tensor(self, source: Callable[[], TensorSource], value: Value | None = None) -> Markup:
        """The view of a tensor, or why it cannot be read. `value` is what it held in a run."""
        try:
            return self._tensor(dataclasses.replace(source(), labels=self._labels, value=value))
        except Error as error:
            return tag("div.problem", str(error))

    def _tensor(self, source: TensorSource) -> Markup:
        return tensor_card(source, self._most_summarised)

    def later(self, title: str, make: Callable[[], Markup], is_open: bool = False) -> Markup:
        """A section that a live page fills only when it is opened."""
        return section(title, make(), is_open=is_open)

    def listed(self, items: Sequence[T], size: int, show: Callable[[T], Markup]) -> Markup:
        """A long list, `size` items at a time. `show` gets one item."""
        return self.paged(items, size, lambda some, _start: join(map(show, some)))

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        """Like `listed`, but `show` gets a page of the items, and the position of the first."""
        if not items:
            return Markup()
        first_page = show(items[:size], 0)
        if len(items) <= size:
            return first_page
        return first_page + tag("div.muted", f"and {len(items) - size:,} more")


class LinkedPage(Page):
    """A page beside a graph, whose names lead to their nodes."""

    def link(self, part: Node | Value, words: str | None = None) -> Markup:
        target = {"data_node": part.id} if isinstance(part, Node) else {"data_value": part.id}
        if words:
            return tag("button.link", words, title=name_of(part), **target)
        return tag("button.link.name", breakable(part.id), **target) + module_note(part)

    def spotlight(self, nodes: Sequence[str], words: str) -> Markup:
        return tag(
            "button.link", tag("strong", words), data_spotlight=json.dumps(nodes), title="Show on the graph"
        )

    def search(self, words: str) -> Markup:
        return tag("button.link", words, data_search=words)

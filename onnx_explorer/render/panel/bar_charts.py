"""Bar charts as tables, which need no script and survive in untrusted notebooks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.render.markup import join, table, tag
from onnx_explorer.render.page import Page, module_note
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import heat, own_nodes
from onnx_explorer.wording import shorten


class Bar(NamedTuple):
    """One row of a chart."""

    label: str
    share: float
    cells: Sequence[str]


def bar_table(
    head: Sequence[str], bars: Sequence[Bar], page: Page, size: int = 12, colour: str | None = None
) -> Markup:
    """A chart of `size` rows at a time. With no `colour`, shares are of a total, and coloured as on the graph."""
    longest = max((bar.share for bar in bars), default=0) or 1

    def row(bar: Bar) -> list[str]:
        if not bar.share:
            return [bar.label, *bar.cells]
        percent = max(1, bar.share / longest * 100)
        drawn = tag("div.bar", style=f"width:{percent:.1f}%;background:{colour or heat(bar.share)}")
        return [join([bar.label, drawn]), *bar.cells]

    return page.paged(bars, size, lambda some, _start: tag("div.chart", table(head, map(row, some))))


def main_blocks(model: Model, page: Page) -> list[tuple[Markup, list[Node]]]:
    """The boxes of the model's first picture, each as a label and its nodes."""
    diagram = Diagram(model)
    blocks = []
    for item in _boxes_in(diagram.focus, diagram):
        if item.node:
            short_name = item.node.name.rpartition("/")[2] or item.node.op_type
            label = page.link(item.node, shorten(short_name, 40)) + module_note(item.node)
            blocks.append((label, own_nodes(item)))
        elif item.part:
            blocks.append((tag("span", item.title), own_nodes(item)))
    return blocks


def _boxes_in(group: Item, diagram: Diagram) -> Iterator[Item]:
    """A node with a body or function counts as one box, even while it is open."""
    for child in diagram.outline.children(group):
        if child in diagram.opened and child.part and not child.node:
            yield from _boxes_in(child, diagram)
        else:
            yield child

"""Bar charts as tables, which need no script and survive in untrusted notebooks."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.render.markup import join, table, tag
from onnx_explorer.render.page import Page
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.overlay import heat, own_nodes
from onnx_explorer.wording import shorten

# A label, the share of the whole that its bar shows, and the other cells.
BarRow = tuple[object, float, Sequence[object]]


def bar_table(
    head: Sequence[str], rows: Sequence[BarRow], page: Page, size: int = 12, colour: str | None = None
) -> Markup:
    """With no `colour`, shares are of a total, and coloured as on the graph."""
    longest = max((share for _, share, _ in rows), default=0) or 1

    def line(label: object, share: float, cells: Sequence[object]) -> list[object]:
        bar = tag(
            "div.bar",
            style=f"width:{max(1, share / longest * 100):.1f}%;background:{colour or heat(share)}",
        )
        return [join([label, bar if share else None]), *cells]

    return page.paged(rows, size, lambda some, _: tag("div.chart", table(head, [line(*row) for row in some])))


def first_view_rows(model: Model, page: Page) -> list[tuple[Markup, list[Node]]]:
    """The boxes of the model's first picture, each with a label and its nodes."""
    diagram, rows = Diagram(model), []
    pending = diagram.outline.children(diagram.focus)[::-1]
    while pending:
        item = pending.pop()
        if item in diagram.opened and not item.node and item.part:
            pending += diagram.outline.children(item)[::-1]
        elif item.node:
            rows.append(
                (
                    page.link(item.node, shorten(item.node.name.rpartition("/")[2] or item.node.op_type, 40)),
                    own_nodes(item),
                )
            )
        elif item.part:
            rows.append((tag("span", item.title), own_nodes(item)))
    return rows

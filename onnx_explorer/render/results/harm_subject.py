"""Harm as a subject: what each weight and activation alone does to the outputs."""

import math
from collections.abc import Iterable

from markupsafe import Markup

from onnx_explorer.debug.harm.harm import Harm, HarmRow
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import heading, join, muted, section, tag
from onnx_explorer.render.page import Page, breakable
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.run_subject import RunSubject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import HEAT, Mark, Overlay, all_nodes
from onnx_explorer.wording import byte_size

# The shares of the worst part's harm at which each colour gives way to the next.
_STEPS = (0.05, 0.1, 0.25, 0.5)


class HarmSubject(RunSubject):
    def __init__(self, harm: Harm) -> None:
        super().__init__(harm.model, harm.findings, harm.run_types)
        self._harm = harm
        self._worst = max((row.harm for row in harm if 0 < row.harm < math.inf), default=1.0)
        self._rows_of_node: dict[str, list[HarmRow]] = {}
        for row in harm:
            for node in row.nodes:
                self._rows_of_node.setdefault(node, []).append(row)

    def _rows_in(self, nodes: Iterable[Node]) -> list[HarmRow]:
        rows = dict.fromkeys(row for node in nodes for row in self._rows_of_node.get(node.id, ()))
        return sorted(rows, key=lambda row: -row.harm)

    def _share(self, row: HarmRow) -> float:
        return min(1.0, max(0.0, row.harm / self._worst))

    def _colour(self, row: HarmRow) -> str:
        return HEAT[sum(self._share(row) >= step for step in _STEPS)]

    @property
    def overlay(self) -> Overlay | None:
        if not self._harm.rows:
            return super().overlay
        limits = [self._harm.figure(step * self._worst) for step in _STEPS]
        words = [*(f"< {limit}" for limit in limits), f"≥ {limits[-1]}"]
        return Overlay("Harm of the worst part", self._mark, list(map(Mark, HEAT, words)))

    def _mark(self, item: Item) -> Mark | None:
        rows = self._rows_in(all_nodes(item))
        if not rows:
            return None
        return Mark(self._colour(rows[0]), self._harm.figure(rows[0].harm))

    def overview(self, page: Page) -> Markup:
        harm = self._harm
        advice = "Harms do not add up to the whole. ox.mend restores the parts that matter, and measures the result."
        return join(
            [
                heading(harm.title, "harm"),
                tag("p", harm.headline),
                finding_list(self.findings, page, self.model),
                section("What each part does alone", self._chart(list(harm.rows), page)),
                tag("p.muted", advice) if harm.rows else None,
            ]
        )

    def _chart(self, rows: list[HarmRow], page: Page) -> Markup:
        bars = []
        for row in rows:
            place = muted(" ", row.kind, row.module and join([" in ", breakable(row.module)]))
            label = page.link(self.model.node(row.node), breakable(row.name)) + place
            cells = [self._harm.figure(row.harm), byte_size(row.bytes) if row.bytes else ""]
            bars.append(Bar(label, self._share(row), cells))
        return bar_table(["Part", "Harm", "Saves"], bars, page, size=10, colour=HEAT[3])

    def about(self, part: Node | Value, page: Page) -> Markup:
        nodes = [part] if isinstance(part, Node) else _beside(part)
        return super().about(part, page) + section("Harm", self._chart(self._rows_in(nodes), page))

    def about_group(self, group: Item, page: Page) -> Markup:
        chart = self._chart(self._rows_in(all_nodes(group)), page)
        return super().about_group(group, page) + section("Harm", chart)


def _beside(value: Value) -> list[Node]:
    """The node that makes a value, or those that take a weight, through the node that dequantises it."""
    if not value.is_constant:
        return [value.producer] if value.producer else []
    users = list(value.consumers)
    real = [node.makes[0] for node in users if node.op_type == "DequantizeLinear"]
    return users + [node for each in real for node in each.consumers]

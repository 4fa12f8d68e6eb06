"""A check's report and a summary, as subjects."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.analysis.check.check import Report
from onnx_explorer.analysis.summary.summary import Cost, Summary
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import facts, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import bar_table, first_view_rows
from onnx_explorer.render.panel.model_panel import opset_list
from onnx_explorer.render.panel.node_panel import finding_list, value_list
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import Mark, Overlay, heat, heat_legend, own_nodes
from onnx_explorer.wording import byte_size, short_count

_MEASURES = {
    "MACs": ("macs", short_count),
    "Parameters": ("parameters", short_count),
    "Bytes": ("bytes", byte_size),
}


class ReportSubject(Subject):
    def __init__(self, report: Report) -> None:
        super().__init__(report.model, report.findings)
        self._report = report

    def overview(self, page: Page) -> Markup:
        report = self._report
        return join(
            [
                heading(self.model.title, report.tally),
                tag("p", report.verdict),
                finding_list(report.findings, page, self.model),
            ]
        )


class SummarySubject(Subject):
    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.model, ())
        self._summary, self.types = summary, summary.types
        self._measure = "MACs" if summary.macs else "Parameters"

    def _set(self, field: str, setting: str) -> None:
        self._measure = setting

    @property
    def overlay(self) -> Overlay:
        field, words = _MEASURES[self._measure]

        def mark(item: Item) -> Mark | None:
            nodes = own_nodes(item)
            amount = getattr(self._summary.cost(nodes), field)
            if not amount:
                return None
            more = "+" * (field == "macs" and any(node.id in self._summary.uncounted for node in nodes))
            return Mark(heat(amount / getattr(self._summary, field)), words(amount) + more)

        return Overlay(f"Share of {self._measure if field == 'macs' else field}", mark, heat_legend())

    def _table(self, title: str, rows: Sequence[tuple[object, Cost]], page: Page) -> Markup:
        field = _MEASURES[self._measure][0]
        total = getattr(self._summary, field) or 1
        lines = [
            (
                label,
                getattr(cost, field) / total,
                [
                    f"{cost.nodes:,}",
                    *(words(n) if (n := getattr(cost, f)) else "" for f, words in _MEASURES.values()),
                ],
            )
            for label, cost in rows
        ]
        return bar_table([title, "Nodes", "MACs", "Params", "Bytes"], lines, page)

    def overview(self, page: Page) -> Markup:
        summary, model = self._summary, self.model
        totals = [
            ("Parameters", f"{summary.parameters:,}"),
            ("Stored", byte_size(summary.bytes)),
            ("MACs", f"{summary.macs:,}"),
            ("Opsets", opset_list(model)),
        ]
        uncounted = page.paged(
            list(summary.uncounted.items()),
            8,
            lambda some, _: join(
                tag("div.entry", page.link(model.node(n)), muted(f": {why}")) for n, why in some
            ),
        )
        blocks = [(label, summary.cost(nodes)) for label, nodes in first_view_rows(model, page)]
        return join(
            [
                heading(model.title, "summary"),
                facts(totals),
                *(tag("div.muted", note) for note in summary.caveats),
                page.choice("measure", list(_MEASURES), self._measure),
                section(
                    "By block",
                    self._table("Block", [row for row in blocks if row[1].macs or row[1].parameters], page),
                ),
                section(
                    "By operator",
                    self._table(
                        "Operator", [(page.search(n), c) for n, c in summary.operators.items()], page
                    ),
                ),
                section("Not counted", uncounted),
                section("Inputs", value_list(model.inputs, page)),
                section("Outputs", value_list(model.outputs, page)),
            ]
        )

    def _cost_facts(self, nodes: list[Node]) -> Markup:
        cost, uncounted = self._summary.cost(nodes), self._summary.uncounted
        why = next((f" and more: {uncounted[node.id]}" for node in nodes if node.id in uncounted), "")
        return facts([("MACs", f"{cost.macs:,}{why}"), ("Stored", byte_size(cost.bytes))])

    def about(self, part: Node | Value, page: Page) -> Markup:
        return self._cost_facts([part]) if isinstance(part, Node) else Markup()

    def about_group(self, item: Item, page: Page) -> Markup:
        return self._cost_facts(own_nodes(item))

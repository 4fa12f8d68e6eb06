"""A summary as a subject: where the parameters, bytes and multiply-accumulates are."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from onnx_explorer.analysis.summary.summary import Cost, Summary
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.controls import ChooseMeasure, Control, measure_buttons
from onnx_explorer.render.markup import facts, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table, main_blocks
from onnx_explorer.render.panel.listings import port_list
from onnx_explorer.render.panel.model_panel import opset_list
from onnx_explorer.render.results.subject import Destination, Subject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import Mark, Overlay, heat, heat_legend, own_nodes
from onnx_explorer.wording import byte_size, short_count


class _Measure(NamedTuple):
    button: str
    column: str
    noun: str
    amount: Callable[[Cost | Summary], int]
    in_words: Callable[[float], str]


_MACS = _Measure("MACs", "MACs", "MACs", lambda cost: cost.macs, short_count)
_PARAMETERS = _Measure("Parameters", "Params", "parameters", lambda cost: cost.parameters, short_count)
_BYTES = _Measure("Bytes", "Bytes", "bytes", lambda cost: cost.bytes, byte_size)
_MEASURES = {measure.button: measure for measure in (_MACS, _PARAMETERS, _BYTES)}


class SummarySubject(Subject):
    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.model, ())
        self.types = summary.types
        self._summary = summary
        self._measure = _MACS if summary.macs else _PARAMETERS

    def use(self, control: Control) -> Destination:
        if isinstance(control, ChooseMeasure) and control.measure in _MEASURES:
            self._measure = _MEASURES[control.measure]
            return None
        return super().use(control)

    @property
    def overlay(self) -> Overlay:
        return Overlay(f"Share of {self._measure.noun}", self._mark, heat_legend())

    def _mark(self, item: Item) -> Mark | None:
        nodes = own_nodes(item)
        cost = self._summary.cost(nodes)
        amount = self._measure.amount(cost)
        if not amount:
            return None
        words = self._measure.in_words(amount)
        if self._measure is _MACS and self._why_uncounted(nodes):
            words += "+"
        return Mark(heat(self._share(cost)), words)

    def _share(self, cost: Cost) -> float:
        total = self._measure.amount(self._summary) or 1
        return self._measure.amount(cost) / total

    def _why_uncounted(self, nodes: list[Node]) -> str:
        """The reason for the first of these nodes whose MACs are unknown; empty if all are known."""
        uncounted = self._summary.uncounted
        return next((uncounted[node.id] for node in nodes if node.id in uncounted), "")

    def overview(self, page: Page) -> Markup:
        summary, model = self._summary, self.model
        totals = [
            ("Parameters", f"{summary.parameters:,}"),
            ("Stored", byte_size(summary.bytes)),
            ("MACs", f"{summary.macs:,}"),
            ("Opsets", opset_list(model)),
        ]
        blocks = [(label, summary.cost(nodes)) for label, nodes in main_blocks(model, page)]
        costly_blocks = [(label, cost) for label, cost in blocks if cost.macs or cost.parameters]
        operators = [(page.search(name), cost) for name, cost in summary.operators.items()]
        return join(
            [
                heading(model.title, "summary"),
                facts(totals),
                *(tag("div.muted", note) for note in summary.caveats),
                page.buttons(measure_buttons(list(_MEASURES), self._measure.button)),
                section("By block", self._chart("Block", costly_blocks, page)),
                section("By operator", self._chart("Operator", operators, page)),
                section("Not counted", self._uncounted_list(page)),
                section("Inputs", port_list(model.inputs, page)),
                section("Outputs", port_list(model.outputs, page)),
            ]
        )

    def _chart(self, title: str, rows: Sequence[tuple[Markup, Cost]], page: Page) -> Markup:
        head = [title, "Nodes", *(measure.column for measure in _MEASURES.values())]
        return bar_table(head, [Bar(label, self._share(cost), _cells(cost)) for label, cost in rows], page)

    def _uncounted_list(self, page: Page) -> Markup:
        reasons = self._summary.uncounted

        def describe(node: str) -> Markup:
            return tag("div.entry", page.link(self.model.node(node)), muted(f": {reasons[node]}"))

        return page.listed(list(reasons), 8, describe)

    def about(self, part: Node | Value, page: Page) -> Markup:
        if isinstance(part, Value):
            return Markup()
        return self._cost_facts([part])

    def about_group(self, group: Item, page: Page) -> Markup:
        return self._cost_facts(own_nodes(group))

    def _cost_facts(self, nodes: list[Node]) -> Markup:
        cost = self._summary.cost(nodes)
        macs = f"{cost.macs:,}"
        if why := self._why_uncounted(nodes):
            macs += f" and more: {why}"
        return facts([("MACs", macs), ("Stored", byte_size(cost.bytes))])


def _cells(cost: Cost) -> list[str]:
    cells = [f"{cost.nodes:,}"]
    for measure in _MEASURES.values():
        amount = measure.amount(cost)
        cells.append(measure.in_words(amount) if amount else "")
    return cells

"""A comparison as a subject: where error is added, and how much there is so far."""

import math
from enum import StrEnum

from markupsafe import Markup

from onnx_explorer.debug.compare.comparison import Comparison, Row
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.controls import ChooseMeasure, Control, measure_buttons
from onnx_explorer.render.markup import facts, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.run_subject import RunSubject
from onnx_explorer.render.results.spread_chart import describe_spread
from onnx_explorer.render.results.subject import Destination
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import HEAT, Mark, Overlay, all_nodes
from onnx_explorer.wording import percent, plural

# The relative errors at which each colour gives way to the next.
_ERROR_STEPS = (1e-4, 1e-3, 1e-2, 1e-1)
_LEGEND = list(map(Mark, HEAT, ("< 0.01%", "< 0.1%", "< 1%", "< 10%", "≥ 10%")))


class _Measure(StrEnum):
    ADDED = "Error added"
    SO_FAR = "Error so far"


class ComparisonSubject(RunSubject):
    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison.model, comparison.findings, comparison.run_types)
        self._comparison = comparison
        self._culprits = comparison.culprits
        self._measure = _Measure.ADDED if self._culprits else _Measure.SO_FAR
        self._row_of_value = {row.value: row for row in comparison.rows}
        self._worst_row_of_node = {node: row for row in reversed(self._culprits) for node in _blamed_in(row)}

    def use(self, control: Control) -> Destination:
        if isinstance(control, ChooseMeasure) and control.measure in list(_Measure):
            self._measure = _Measure(control.measure)
            return None
        return super().use(control)

    @property
    def overlay(self) -> Overlay:
        worst = self._comparison.worst
        title = self._measure.value if worst is None else f"{self._measure.value} in sample {worst}"
        return Overlay(title, self._mark, _LEGEND)

    def _mark(self, item: Item) -> Mark | None:
        if self._measure is _Measure.ADDED:
            rows = [self._worst_row_of_node.get(node.id) for node in all_nodes(item)]
            errors = [row.blame for row in rows if row]
        else:
            rows = [self._row_of_value.get(value.id) for value in (*item.gives, *item.values)]
            errors = [row.relative for row in rows if row]
        error = max(errors, default=0)
        if not error:
            return None
        words = percent(error)
        worst = max(filter(None, rows), key=lambda row: row.blame)
        if self._measure is _Measure.ADDED and worst.is_region:
            words += " shared"
        return Mark(HEAT[sum(error >= step for step in _ERROR_STEPS)], words)

    def overview(self, page: Page) -> Markup:
        spread = self._comparison.spread
        in_sample = f" in {spread.name(spread.worst)}, the worst" if spread else ""
        return join(
            [
                heading(self._comparison.title),
                tag("p", self._comparison.verdict),
                section("Samples", describe_spread(spread, page)) if spread else None,
                finding_list(self.findings, page, self.model),
                page.buttons(measure_buttons([each.value for each in _Measure], self._measure)),
                section(f"Culprits{in_sample}", self._culprit_chart(page)),
                section(f"Outputs{in_sample}", self._output_list(page)),
            ]
        )

    def _culprit_chart(self, page: Page) -> Markup:
        finite = [row.blame for row in self._culprits if 0 < row.blame < math.inf]
        most = max(finite, default=1)
        has_channels = any(row.channel is not None for row in self._culprits)
        head = ["Node", "Adds", "So far"]
        if has_channels:
            head.append(join(["Worst", "channel"], Markup("<br>")))

        def bar(row: Row) -> Bar:
            cells = [percent(row.blame), percent(row.relative)]
            if has_channels:
                cells.append(percent(row.channel_error))
            return Bar(self._label(row, page), min(1, row.blame / most), cells)

        bars = [bar(row) for row in self._culprits]
        return bar_table(head, bars, page, size=8, colour=HEAT[3])

    def _label(self, row: Row, page: Page) -> Markup:
        name = self._region(row, page) if row.is_region else page.link(self.model.node(row.node or ""))
        return join([name, *map(muted, row.remarks_in(self.model))], ", ")

    def _region(self, row: Row, page: Page) -> Markup:
        first, last = (page.link(self.model.node(row.suspects[end])) for end in (0, -1))
        whole = page.spotlight(row.suspects, f"Region of {len(row.suspects):,} nodes")
        return join([whole, muted(" from "), first, muted(" to "), last])

    def _output_list(self, page: Page) -> Markup:
        compared = [value for value in self.model.outputs if value.id in self._row_of_value]
        return page.listed(
            compared, 4, lambda value: page.link(value) + _figures(self._row_of_value[value.id])
        )

    def about(self, part: Node | Value, page: Page) -> Markup:
        findings = super().about(part, page)
        row = self._row_of(part)
        if row:
            region = None
            if row.is_region and row.blame:
                why = ". No value inside it has a match, so any of them may be at fault."
                region = tag("p", self._region(row, page), why)
            return findings + section(
                "Comparison",
                region,
                _figures(row),
                _both_sides(row, self.model.values_by_id.get(row.value), page),
            )
        if isinstance(part, Value) and part.is_constant:
            return findings
        return findings + tag("p.muted", "Not compared.")

    def _row_of(self, part: Node | Value) -> Row | None:
        """A node's is the one in which it adds most error, or else that of its first compared output."""
        if isinstance(part, Value):
            return self._row_of_value.get(part.id)
        if part.id in self._worst_row_of_node:
            return self._worst_row_of_node[part.id]
        return next(filter(None, map(self._row_of, part.makes)), None)


def _blamed_in(row: Row) -> tuple[str | None, ...]:
    return row.suspects if row.is_region else (row.node,)


def _figures(row: Row) -> Markup:
    rows = []
    if row.added is not None:
        added = percent(row.added)
        if len(row.region) > 1:
            added += f", with the {plural(len(row.region) - 1, 'node')} around it"
        rows.append(("Adds", ", ".join([added, *row.remarks])))
    if row.channel is not None:
        channel = f"{percent(row.channel_error)} added to channel {row.channel} (axis {row.channel_axis})"
        rows.append(("Worst channel", channel))
    relative = f"{percent(row.relative)} ({row.sqnr:z.1f} dB SQNR)" if row.relative else "none"
    rows += [
        ("Relative error", relative),
        ("Largest error", f"{row.absolute:.4g}"),
        ("Cosine", f"{row.cosine:.6f}"),
    ]
    if row.tensor_count > 1 and row.relative:
        rows.append(("Measured on", f"the worst of its {row.tensor_count:,} items or passes"))
    if row.reference != row.value:
        rows.append(("Compared with", row.reference))
    return join([row.note and tag("p", row.note), facts(rows)])


def _both_sides(row: Row, value: Value | None, page: Page) -> Markup:
    sides = row.sides
    if sides is None:
        return Markup()
    return page.tensor(
        lambda: TensorSource.of_pair(sides.reference, sides.compared, "Reference", "Compared"), value
    )

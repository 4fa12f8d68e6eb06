"""A comparison and a profile as subjects, and a run's outputs as a card."""

from markupsafe import Markup

from onnx_explorer.debug.compare.comparison import Comparison, Row, percent
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.profile.profile import Fusion, Profile
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import facts, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import bar_table, first_view_rows
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.node_panel import finding_list
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import GREY, HEAT, Mark, Overlay, all_nodes, heat, heat_legend, own_nodes
from onnx_explorer.wording import duration, plural

_ERRORS = {1e-4: "< 0.01%", 1e-3: "< 0.1%", 1e-2: "< 1%", 1e-1: "< 10%", float("inf"): "≥ 10%"}
_ADDED, _TOTAL = "Error added", "Error so far"


def describe_outputs(outputs: Outputs, page: Page) -> Markup:
    def one(name: str) -> Markup:
        return section(name, describe_data(outputs[name], page))

    listed = page.paged(list(outputs), 6, lambda names, _: join(map(one, names)))
    return join([heading("Outputs", f"by {outputs.engine}"), finding_list(outputs.findings, page), listed])


def _error_colour(error: float) -> str:
    return HEAT[sum(error >= limit for limit in list(_ERRORS)[:-1])]


class ComparisonSubject(Subject):
    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison.model, comparison.findings)
        self._comparison, self._culprits = comparison, comparison.culprits
        self._measure = _ADDED if self._culprits else _TOTAL
        self._by_value = {row.value: row for row in comparison.rows}
        self._by_node = {row.node: row for row in reversed(self._culprits)}

    def _set(self, field: str, setting: str) -> None:
        self._measure = setting

    def _rows_of(self, node: Node) -> list[Row]:
        own = [self._by_value[value.id] for value in node.outputs if value and value.id in self._by_value]
        return [self._by_node[node.id]] if node.id in self._by_node else own

    @property
    def overlay(self) -> Overlay:
        def mark(item: Item) -> Mark | None:
            nodes = list(all_nodes(item))
            if self._measure == _ADDED:
                errors = [self._by_node[node.id].added or 0 for node in nodes if node.id in self._by_node]
            else:
                errors = [
                    row.relative
                    for value in [*item.gives, item.value]
                    if value and (row := self._by_value.get(value.id))
                ]
            return Mark(_error_colour(error), percent(error)) if errors and (error := max(errors)) else None

        return Overlay(
            self._measure, mark, [Mark(*pair) for pair in zip(HEAT, _ERRORS.values(), strict=True)]
        )

    def overview(self, page: Page) -> Markup:
        comparison, model = self._comparison, self.model
        most = max((row.added for row in self._culprits if row.added and row.added < float("inf")), default=1)
        culprits = [
            (
                page.link(model.node(row.node or "")),
                min(1, (row.added or 0) / most),
                [percent(row.added), percent(row.relative)],
            )
            for row in self._culprits
        ]
        ends = [row for value in model.outputs if (row := self._by_value.get(value.id))]
        return join(
            [
                heading(comparison.title),
                tag("p", comparison.verdict),
                finding_list(comparison.findings, page, model),
                page.choice("measure", [_ADDED, _TOTAL], self._measure),
                section("Culprits", bar_table(["Node", "Adds", "So far"], culprits, page, 8, colour=HEAT[3])),
                section(
                    "Outputs",
                    page.paged(
                        ends,
                        4,
                        lambda some, _: join(
                            join([page.link(model.value(row.value)), self._figures(row)]) for row in some
                        ),
                    ),
                ),
            ]
        )

    @staticmethod
    def _figures(row: Row) -> Markup:
        rows = [
            (
                "Adds",
                (
                    row.added is not None
                    and (
                        percent(row.added)
                        + (
                            f", with the {plural(len(row.region) - 1, 'node')} around it"
                            if len(row.region) > 1
                            else ""
                        )
                    )
                )
                or None,
            ),
            (
                "Relative error",
                f"{percent(row.relative)} ({row.sqnr:z.1f} dB SQNR)" if row.relative else "none",
            ),
            ("Largest error", f"{row.absolute:.4g}"),
            ("Cosine", f"{row.cosine:.6f}"),
            ("Compared with", row.reference if row.reference != row.value else None),
        ]
        return join([tag("p", row.note) if row.note else None, facts(rows)])

    def about(self, part: Node | Value, page: Page) -> Markup:
        rows = (
            self._rows_of(part)
            if isinstance(part, Node)
            else list(filter(None, [self._by_value.get(part.id)]))
        )
        if not rows:
            return join(
                [
                    super().about(part, page),
                    None if isinstance(part, Value) and part.constant else tag("p.muted", "Not compared."),
                ]
            )
        sides = rows[0].sides
        both = (
            page.tensor(
                lambda: TensorSource.of_pair(sides.reference, sides.compared, "Reference", "Compared")
            )
            if sides
            else None
        )
        return join([super().about(part, page), section("Comparison", self._figures(rows[0]), both)])


class ProfileSubject(Subject):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile.model, profile.findings)
        self._profile = profile
        self._fusions = {name: fusion for fusion in profile.fused for name in fusion.nodes}

    def _seconds(self, nodes: list[Node]) -> float:
        return sum(self._profile.nodes.get(node.id, 0) for node in nodes)

    @property
    def overlay(self) -> Overlay:
        def mark(item: Item) -> Mark | None:
            nodes = own_nodes(item)
            if seconds := self._seconds(nodes):
                return Mark(heat(seconds / self._profile.total), duration(seconds))
            return Mark(GREY, "fused") if nodes and nodes[0].id in self._fusions else None

        return Overlay("Share of time", mark, heat_legend())

    def overview(self, page: Page) -> Markup:
        profile, model = self._profile, self.model

        def chart(title: str, rows: list[tuple[object, float]], size: int = 8) -> Markup:
            return bar_table(
                [title, "Time", "Share"],
                [
                    (label, s / profile.total, [duration(s), f"{s / profile.total:.0%}"])
                    for label, s in rows
                    if s
                ],
                page,
                size,
            )

        def fusion(each: Fusion) -> tuple[Markup, float]:
            was = " + ".join(model.node(name).op_type for name in each.nodes[:4]) + " + …" * (
                len(each.nodes) > 4
            )
            return join([page.spotlight(each.nodes, each.op_type), muted(f" {was}")]), each.seconds

        lost = duration(sum(profile.unattributed.values()))
        return join(
            [
                heading(model.title, "profile"),
                tag("p", profile.headline),
                finding_list(profile.findings, page, model),
                section("By operator", chart("Kernel", list(profile.operators.items()))),
                section(
                    "By block",
                    chart(
                        "Block",
                        [(label, self._seconds(nodes)) for label, nodes in first_view_rows(model, page)],
                        12,
                    ),
                ),
                section(
                    "By node",
                    chart(
                        "Node",
                        [(page.link(model.node(name)), s) for name, s in list(profile.nodes.items())[:500]],
                    ),
                    is_open=page.is_live,
                ),
                section(
                    f"Fused ({len(profile.fused):,})",
                    chart("Kernel", list(map(fusion, profile.fused[:500]))),
                    is_open=page.is_live,
                ),
                section(
                    f"Not attributed to a node ({lost})", chart("Kernel", list(profile.unattributed.items()))
                ),
            ]
        )

    def _time(self, nodes: list[Node]) -> Markup:
        seconds = self._seconds(nodes)
        return tag(
            "p",
            f"{duration(seconds)}, {seconds / self._profile.total:.1%} of the run."
            if seconds
            else "No kernel's time was put down to it.",
        )

    def about(self, part: Node | Value, page: Page) -> Markup:
        if isinstance(part, Value):
            return Markup()
        fusion = self._fusions.get(part.id)
        fused = (
            tag(
                "p",
                "Runs as ",
                page.spotlight(fusion.nodes, fusion.op_type),
                f", for {plural(len(fusion.nodes), 'node')}, in {duration(fusion.seconds)}.",
            )
            if fusion
            else None
        )
        return fused or self._time([part])

    def about_group(self, item: Item, page: Page) -> Markup:
        return self._time(own_nodes(item))

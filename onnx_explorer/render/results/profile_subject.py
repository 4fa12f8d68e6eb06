"""A profile as a subject: where the time goes."""

from collections.abc import Iterable
from itertools import islice

from markupsafe import Markup

from onnx_explorer.debug.profile.profile import Fusion, Profile
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table, main_blocks
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.run_subject import RunSubject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import GREY, Mark, Overlay, heat, heat_legend, own_nodes
from onnx_explorer.wording import duration, plural

_MOST_ROWS = 500
_MOST_FUSED_NAMED = 4


class ProfileSubject(RunSubject):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile.model, profile.findings, profile.run_types)
        self._profile = profile
        self._fusion_of_node = {node: fusion for fusion in profile.fused for node in fusion.nodes}

    def _seconds(self, nodes: list[Node]) -> float:
        return sum(self._profile.nodes.get(node.id, 0) for node in nodes)

    @property
    def overlay(self) -> Overlay:
        return Overlay("Share of time", self._mark, heat_legend())

    def _mark(self, item: Item) -> Mark | None:
        nodes = own_nodes(item)
        seconds = self._seconds(nodes)
        if seconds:
            return Mark(heat(seconds / self._profile.total), duration(seconds))
        if nodes and nodes[0].id in self._fusion_of_node:
            return Mark(GREY, "fused")
        return None

    def overview(self, page: Page) -> Markup:
        profile, model = self._profile, self.model
        blocks = [(label, self._seconds(nodes)) for label, nodes in main_blocks(model, page)]
        slowest = islice(profile.nodes.items(), _MOST_ROWS)
        nodes = [(page.link(model.node(node)), seconds) for node, seconds in slowest]
        fusions = [(self._fusion_label(each, page), each.seconds) for each in profile.fused[:_MOST_ROWS]]
        unattributed = duration(sum(profile.unattributed.values()))
        return join(
            [
                heading(model.title, "profile"),
                tag("p", profile.headline),
                finding_list(profile.findings, page, model),
                section("By operator", self._chart("Kernel", profile.operators.items(), page)),
                section("By block", self._chart("Block", blocks, page, size=12)),
                section("By node", self._chart("Node", nodes, page), is_open=page.is_live),
                section(
                    f"Fused ({len(profile.fused):,})",
                    self._chart("Kernel", fusions, page),
                    is_open=page.is_live,
                ),
                section(
                    f"Not attributed to a node ({unattributed})",
                    self._chart("Kernel", profile.unattributed.items(), page),
                ),
            ]
        )

    def _chart(self, title: str, times: Iterable[tuple[str, float]], page: Page, size: int = 8) -> Markup:
        bars = []
        for label, seconds in times:
            if seconds:
                share = seconds / self._profile.total
                bars.append(Bar(label, share, [duration(seconds), f"{share:.0%}"]))
        return bar_table([title, "Time", "Share"], bars, page, size)

    def _fusion_label(self, fusion: Fusion, page: Page) -> Markup:
        replaced = [self.model.node(node).op_type for node in fusion.nodes[:_MOST_FUSED_NAMED]]
        if len(fusion.nodes) > _MOST_FUSED_NAMED:
            replaced.append("…")
        return page.spotlight(fusion.nodes, fusion.op_type) + muted(" ", " + ".join(replaced))

    def about(self, part: Node | Value, page: Page) -> Markup:
        if isinstance(part, Value):
            return Markup()
        fusion = self._fusion_of_node.get(part.id)
        if fusion is None:
            return self._time_taken([part])
        extent = f", for {plural(len(fusion.nodes), 'node')}, in {duration(fusion.seconds)}."
        return tag("p", "Runs as ", page.spotlight(fusion.nodes, fusion.op_type), extent)

    def about_group(self, group: Item, page: Page) -> Markup:
        return self._time_taken(own_nodes(group))

    def _time_taken(self, nodes: list[Node]) -> Markup:
        seconds = self._seconds(nodes)
        if not seconds:
            return tag("p", "No kernel's time was put down to it.")
        return tag("p", f"{duration(seconds)}, {seconds / self._profile.total:.1%} of the run.")

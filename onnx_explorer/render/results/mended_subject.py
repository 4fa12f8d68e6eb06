"""The result of `ox.mend` as a subject: what was restored, at what price."""

import textwrap
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.mending.mended import Mended, Restored
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import heading, join, muted, section, source, table, tag
from onnx_explorer.render.page import Page, breakable
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.error_size_plot import error_size_plot
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import BLUE, GREEN, RED, Mark, Overlay, all_nodes
from onnx_explorer.wording import byte_size, plural

_ROWS_AT_ONCE = 8
_WEIGHT = Mark(GREEN, "weight or arithmetic")
_ACTIVATION = Mark(BLUE, "only activations")


class MendedSubject(Subject):
    def __init__(self, mended: Mended) -> None:
        super().__init__(mended.model, mended.findings)
        self._mended = mended
        self._at: dict[str, list[Restored]] = {}
        for part in mended.restored:
            for node in part.nodes:
                self._at.setdefault(node, []).append(part)

    @property
    def overlay(self) -> Overlay | None:
        if not self._at:
            return None
        legend = dict.fromkeys(_mark_of([part]) for part in self._mended.restored)
        return Overlay("Restored", self._mark, sorted(legend))

    def _parts_in(self, item: Item) -> list[Restored]:
        return list(dict.fromkeys(part for node in all_nodes(item) for part in self._at.get(node.id, ())))

    def _mark(self, item: Item) -> Mark | None:
        parts = self._parts_in(item)
        if not parts:
            return None
        return Mark(_mark_of(parts).colour, "restored" if len(parts) == 1 else f"{len(parts):,} restored")

    def overview(self, page: Page) -> Markup:
        mended = self._mended
        measured = (
            f"Measured on your {plural(mended.sample_count, 'sample')}, with default optimisation. "
            "The parts were chosen on the same ones, so other data may score a little worse."
        )
        return join(
            [
                heading(
                    mended.title, "mended" if mended.restored else "unchanged", GREEN if mended.met else RED
                ),
                tag("p", mended.verdict, " ", mended.price),
                tag("p", tag("strong", "Why not: "), mended.reason) if mended.reason else None,
                finding_list(mended.findings, page, self.model),
                error_size_plot(mended) if len(mended.tried) > 1 else None,
                tag("p", muted(measured)) if mended.restored else None,
                section(f"Restored ({len(mended.restored):,})", self._table(mended.restored, page)),
                section("To quantise again instead", self._exclusions(), is_open=False),
            ]
        )

    def _table(self, parts: Sequence[Restored], page: Page) -> Markup:
        def row(part: Restored) -> list[str]:
            # Exporters name weights such as `onnx::MatMul_799`, so the node comes first.
            place = page.link(self.model.node(part.nodes[0])) if part.nodes else None
            what = tag("div.muted", f"{part.kind} ", breakable(part.name))
            adds = byte_size(part.bytes) if part.bytes else "–"
            return [join([place, what]), self._mended.figure(part.harm), adds]

        return page.paged(
            parts, _ROWS_AT_ONCE, lambda some, _start: table(["Part", "Harm alone", "Adds"], map(row, some))
        )

    def _exclusions(self) -> Markup:
        mended = self._mended
        if not mended.exclude:
            return Markup()
        keywords = " or ".join(f"{each}=" for each in mended.exclusion_keywords)
        advice = (
            f"Pass .exclude as {keywords}. That spares whole nodes, so the model "
            "will not be this one: measure it again."
        )
        names = textwrap.indent("".join(f"{name!r},\n" for name in mended.exclude), "  ")
        return tag("p", advice) + source(f"[\n{names}]")

    def about(self, part: Node | Value, page: Page) -> Markup:
        if isinstance(part, Value):
            return Markup()
        return section("Restored here", self._table(self._at.get(part.id, []), page))

    def about_group(self, group: Item, page: Page) -> Markup:
        return section("Restored here", self._table(self._parts_in(group), page))


def _mark_of(parts: Sequence[Restored]) -> Mark:
    if all(part.kind == "activation" for part in parts):
        return _ACTIVATION
    return _WEIGHT

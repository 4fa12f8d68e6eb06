"""Matches and groups as subjects: where they are in the model."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.groups import ModelGroup
from onnx_explorer.patterns.matching.matches import Match
from onnx_explorer.render.markup import heading, join, muted, section, table, tag
from onnx_explorer.render.page import Page, breakable
from onnx_explorer.render.panel.listings import node_list, value_list
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import BLUE, Mark, Overlay, all_nodes
from onnx_explorer.wording import plural, short_count

_ROWS = 20


class MatchesSubject(Subject):
    def __init__(self, model: Model, matches: Sequence[Match], headline: str) -> None:
        super().__init__(model, ())
        self._matches = matches
        self._headline = headline
        self._ending_at = Counter(each.nodes[-1] for each in matches)
        self._matched = {node for each in matches for node in each.nodes}

    @property
    def overlay(self) -> Overlay | None:
        if not self._matches:
            return None
        return Overlay("Matches", self._mark, [Mark(BLUE, "holds a match")])

    def _mark(self, item: Item) -> Mark | None:
        nodes = self._matched.intersection(all_nodes(item))
        if not nodes:
            return None
        count = sum(self._ending_at[node] for node in nodes)
        return Mark(BLUE, f"{count:,} matches" if count > 1 else "match")

    def overview(self, page: Page) -> Markup:
        def row(found: Match) -> Markup:
            words = page.spotlight([node.id for node in found.nodes], found.name)
            size = muted(f" {plural(len(found.nodes), 'node')}, ending at ")
            return tag("div.entry", words, size, page.link(found.nodes[-1]))

        parts = [heading(self.model.title, "matches"), tag("p", self._headline)]
        if len(self._matches) != 1:
            return join([*parts, page.listed(self._matches, _ROWS, row)])
        (only,) = self._matches
        parts.append(section("Nodes", node_list(only.nodes, page)))
        parts.append(section("Inputs", value_list(only.inputs, page)))
        parts.append(section("Outputs", value_list(only.outputs, page)))
        return join(parts)


class GroupsSubject(Subject):
    """All the groups of a model, or one of them, `marked`, with those inside it."""

    def __init__(self, model: Model, groups: Sequence[ModelGroup], marked: ModelGroup | None = None) -> None:
        super().__init__(model, ())
        self._groups = groups
        self._marked = marked

    @property
    def overlay(self) -> Overlay | None:
        if self._marked is None:
            return None
        inside: set[Node] = {unit.node for unit in self._marked.member.units}

        def mark(item: Item) -> Mark | None:
            return None if inside.isdisjoint(all_nodes(item)) else Mark(BLUE, "here")

        return Overlay("Group", mark, [Mark(BLUE, self._marked.id)])

    def overview(self, page: Page) -> Markup:
        def row(group: ModelGroup) -> list[str]:
            tally = group.member.tally
            label = tag("span.name", breakable(group.id))
            if not group.id.endswith(group.title.replace(" ", "-")):
                label += muted(" ", group.title)
            return [label, f"{tally.nodes:,}", short_count(tally.parameters) if tally.parameters else ""]

        def rows(some: Sequence[ModelGroup], _start: int) -> Markup:
            return table(["Group", "Nodes", "Params"], map(row, some))

        if self._marked:
            title = heading(self._marked.title, "group")
        else:
            title = heading(self.model.title, plural(len(self._groups), "group"))
        return join([title, page.paged(self._groups, _ROWS, rows)])

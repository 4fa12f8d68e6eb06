"""A diff as a subject: one graph with what was added, removed and changed."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.analysis.diff.change import Change, Kind
from onnx_explorer.analysis.diff.diff import Diff
from onnx_explorer.analysis.diff.weight_changes import real_pair
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import badge, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.diff_union import DiffUnion, union_of
from onnx_explorer.render.results.subject import Subject, node_beside, parts_in
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import AMBER, GREEN, RED, Mark, Overlay

_COLOURS: dict[Kind, str] = {"added": GREEN, "removed": RED, "changed": AMBER}
_SIGNS: dict[Kind, str] = {"added": "+", "removed": "−", "changed": "~"}


class DiffSubject(Subject):
    why_not_editable = "This picture joins two models, so it cannot be edited. Explore one of them."

    def __init__(self, diff: Diff) -> None:
        union = union_of(diff)
        super().__init__(union.model, ())
        self._diff = diff
        self._place_of: dict[Change, Node | Value] = {}
        self._changes_at: dict[Node | Value, list[Change]] = {}
        for change in diff.changes:
            place = _place_in(union, change)
            if place is None:
                continue
            self._place_of[change] = place
            for part in _marked_for(change, place):
                self._changes_at.setdefault(part, []).append(change)

    @property
    def overlay(self) -> Overlay:
        legend = [Mark(_COLOURS[kind], f"{sign} {kind}") for kind, sign in _SIGNS.items()]
        return Overlay("Changes", self._mark, legend)

    def _mark(self, item: Item) -> Mark | None:
        counts = Counter(change.kind for change in self._changes_in(item))
        if not counts:
            return None
        if item.node:
            for change in self._changes_at.get(item.node, ()):
                if change.what == "node":  # The whole node was added or removed.
                    return Mark(_COLOURS[change.kind], change.kind)
        tally = " ".join(f"{sign}{counts[kind]:,}" for kind, sign in _SIGNS.items() if kind in counts)
        if len(counts) > 1:
            return Mark(_COLOURS["changed"], tally)
        (kind,) = counts
        return Mark(_COLOURS[kind], tally if item.kind == "group" else kind)

    def _changes_in(self, item: Item) -> list[Change]:
        changes = (change for part in parts_in(item) for change in self._changes_at.get(part, ()))
        return list(dict.fromkeys(changes))

    def overview(self, page: Page) -> Markup:
        diff = self._diff
        weights = [change for change in diff.changed if change.what == "weight"]
        lists = {
            "Changed": [change for change in diff.changed if change.what != "weight"],
            "Changed weights": sorted(weights, key=lambda change: -(change.amount or 0)),
            "Added": list(diff.added),
            "Removed": list(diff.removed),
        }
        parts = [heading(diff.title, "diff"), tag("p", diff.tally)]
        for title, changes in lists.items():
            parts.append(
                section(join([title, muted(f" {len(changes):,}")]), self._change_list(changes, page))
            )
        return join(parts)

    def about(self, part: Node | Value, page: Page) -> Markup:
        changes = self._changes_at.get(part, [])
        return self._change_list(changes, page) + self._first_changed_weight(changes, page)

    def about_group(self, group: Item, page: Page) -> Markup:
        return self._change_list(self._changes_in(group), page)

    def _change_list(self, changes: Sequence[Change], page: Page) -> Markup:
        def describe(change: Change) -> Markup:
            place = self._place_of.get(change)
            link = page.link(place) if place else None
            label = tag("div", badge(f"{change.kind} {change.what}"), " ", link)
            border = f"border-color:{_COLOURS[change.kind]}"
            return tag("div.finding", label, tag("div", change.message), style=border)

        return page.listed(changes, page.findings_at_once, describe)

    def _first_changed_weight(self, changes: Sequence[Change], page: Page) -> Markup:
        pairs = [(each.a, each.b) for each in changes if each.what == "weight" and each.a and each.b]
        if not pairs:
            return Markup()
        id_before, id_after = pairs[0]
        before, after = self._diff.a.value(id_before), self._diff.b.value(id_after)

        def both_sides() -> TensorSource:
            pair = real_pair(before, after) or (before.tensor(), after.tensor())
            return TensorSource.of_pair(*pair, "Before", "After")

        return page.tensor(both_sides)


def _place_in(union: DiffUnion, change: Change) -> Node | Value | None:
    """None for a change to the model as a whole."""
    old_id = change.a or ""
    shown_id = change.b or union.names_of_removed.get(old_id, old_id)
    if change.what in ("node", "operator", "connection", "attribute"):
        return union.model.nodes_by_id.get(shown_id)
    return union.model.values_by_id.get(shown_id)


def _marked_for(change: Change, place: Node | Value) -> list[Node | Value]:
    """A changed weight or inner value has no box of its own, so the node beside it is marked too."""
    if isinstance(place, Node) or change.kind != "changed":
        return [place]
    if change.what in ("input", "output") or place.origin == "input":
        return [place]
    return [part for part in (place, node_beside(place)) if part]

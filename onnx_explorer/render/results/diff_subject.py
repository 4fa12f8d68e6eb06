"""A diff as a subject: the second model's graph, with what it lost put back in."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup
from onnx import NodeProto, TensorProto

from onnx_explorer.analysis.diff.diff import Change, Diff, Kind
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import attribute_tensors
from onnx_explorer.model.renaming import unused_name
from onnx_explorer.model.weights import forget_payload
from onnx_explorer.render.markup import heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import AMBER, GREEN, RED, Mark, Overlay, all_nodes

_LOOKS: dict[Kind, tuple[str, str]] = {"added": (GREEN, "+"), "removed": (RED, "−"), "changed": (AMBER, "~")}


def _union(diff: Diff) -> tuple[Model, dict[str, str]]:
    """Also the name that each removed node, input and weight has in it, by its id in the first model."""
    draft, matching = Draft(diff.b), diff.matching
    taken = {*diff.b.nodes_by_id, *diff.b.values_by_id}
    names: dict[Node | Value, str] = {}

    def name(part: Node | Value) -> str:
        if isinstance(part, Value) and part in matching.values:
            return matching.values[part].name
        if part not in names:
            names[part] = unused_name(part.id + " (removed)" * (part.id in taken), taken)
            taken.add(names[part])
        return names[part]

    def adopt(tensor: TensorProto) -> None:
        try:
            if payload := diff.a.weights.payload(tensor):
                draft.attach(tensor, payload)
        except Error:
            forget_payload(tensor)

    for graph, twin in matching.graphs.items():
        body = draft.body(twin)
        for node in (each for each in graph.nodes if each not in matching.nodes):
            copy = NodeProto(
                name=name(node),
                op_type=node.op_type,
                domain=node.domain,
                metadata_props=node.proto.metadata_props,
            )
            copy.attribute.extend(each for each in node.proto.attribute if not each.HasField("g"))
            copy.input.extend(name(value) if value else "" for value in node.inputs)
            copy.output.extend(
                unused_name(f"{v.id} (removed)", taken) if v in matching.values else name(v)
                for v in node.outputs
                if v
            )
            for tensor in (each for attribute in copy.attribute for each in attribute_tensors(attribute)):
                adopt(tensor)
            body.node.append(copy)
        for value in (
            each
            for each in (*graph.inputs, *graph.initializers)
            if each not in matching.values and hasattr(body, "initializer")
        ):
            stored = value.constant
            if not isinstance(stored, TensorProto):
                draft.proto.graph.input.add(name=name(value))
            else:
                body.initializer.append(stored)  # type: ignore[union-attr]
                body.initializer[-1].name = name(value)  # type: ignore[union-attr]
                adopt(body.initializer[-1])  # type: ignore[union-attr]
    return draft.finish(), {part.id: shown for part, shown in names.items()}


class DiffSubject(Subject):
    def __init__(self, diff: Diff) -> None:
        model, removed = _union(diff)
        super().__init__(model, ())
        self._diff = diff
        self._places: dict[Change, Node | Value] = {}
        self._changes: dict[Node | Value, list[Change]] = {}
        for change in diff.changes:
            is_node = change.what in ("node", "operator", "connection", "attribute")
            shown = change.b or removed.get(change.a or "", change.a or "")
            part = model.nodes_by_id.get(shown) if is_node else model.values_by_id.get(shown)
            if part is None:
                continue
            self._places[change] = part
            near = (
                []
                if isinstance(part, Node) or change.what in ("input", "output")
                else [part.producer]
                if part.producer
                else part.consumers[:1]
            )
            is_own_change = change.kind == "changed" and not (
                isinstance(part, Value) and part.origin == "input"
            )
            for each in (part, *(near if is_own_change else ())):
                self._changes.setdefault(each, []).append(change)

    def _list(self, changes: Sequence[Change], page: Page) -> Markup:
        def one(change: Change) -> Markup:
            part = self._places.get(change)
            label = tag(
                "div", tag("span.badge", f"{change.kind} {change.what}"), " ", part and page.link(part)
            )
            return tag(
                "div.finding",
                label,
                tag("div", change.message),
                style=f"border-color:{_LOOKS[change.kind][0]}",
            )

        return page.paged(changes, 20 if page.is_live else 10, lambda some, _: join(map(one, some)))

    def overview(self, page: Page) -> Markup:
        diff = self._diff
        weights = sorted(
            (each for each in diff.changed if each.what == "weight"), key=lambda each: -(each.amount or 0)
        )
        lists = {
            "Changed": [each for each in diff.changed if each.what != "weight"],
            "Changed weights": weights,
        }
        lists |= {"Added": list(diff.added), "Removed": list(diff.removed)}
        sections = (
            section(join([title, muted(f" {len(found):,}")]), self._list(found, page))
            for title, found in lists.items()
        )
        return join([heading(f"{diff.a.title} → {diff.b.title}", "diff"), tag("p", diff.tally), *sections])

    def about(self, part: Node | Value, page: Page) -> Markup:
        changes = self._changes.get(part, [])
        pairs = [
            (self._diff.a.value(c.a), self._diff.b.value(c.b))
            for c in changes
            if c.what == "weight" and c.a and c.b
        ]
        if not pairs:
            return self._list(changes, page)
        before, after = pairs[0]
        both = page.tensor(lambda: TensorSource.of_pair(before.tensor(), after.tensor(), "Before", "After"))
        return join([self._list(changes, page), both])

    def _changes_in(self, item: Item) -> list[Change]:
        parts: list[Node | Value] = [item.value] if item.value else [*all_nodes(item)]
        return list(dict.fromkeys(change for part in parts for change in self._changes.get(part, ())))

    def about_group(self, item: Item, page: Page) -> Markup:
        return self._list(self._changes_in(item), page)

    @property
    def overlay(self) -> Overlay:
        def mark(item: Item) -> Mark | None:
            counts = Counter(change.kind for change in self._changes_in(item))
            own = (
                next((c.kind for c in self._changes.get(item.node, ()) if c.what == "node"), None)
                if item.node
                else None
            )
            if not counts:
                return None
            if own or (item.kind != "group" and len(counts) == 1):
                return Mark(_LOOKS[kind := own or next(iter(counts))][0], kind)
            colour = _LOOKS[next(iter(counts)) if len(counts) == 1 else "changed"][0]
            return Mark(
                colour,
                " ".join(f"{sign}{counts[kind]:,}" for kind, (_, sign) in _LOOKS.items() if kind in counts),
            )

        return Overlay(
            "Changes", mark, [Mark(colour, f"{sign} {kind}") for kind, (colour, sign) in _LOOKS.items()]
        )

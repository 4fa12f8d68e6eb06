"""`ox.diff`: what differs between two models."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.analysis.diff.stored_data import attribute_changes, weight_change
from onnx_explorer.display import Public, Shown
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.progress import with_progress
from onnx_explorer.steps import Steps
from onnx_explorer.wording import first_lines, plural, shorten

Kind = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class Change(Public):
    """One difference between two models.

    `what` is "node", "input", "output", "operator", "connection", "attribute", "shape", "weight" or "model".
    `a` and `b` are the ids of the node or value in each model. `amount` is a weight's ‖b − a‖ / ‖a‖.
    """

    INTERFACE = ("kind", "what", "a", "b", "message", "amount")

    kind: Kind
    what: str
    a: str | None
    b: str | None
    message: str
    amount: float | None = None

    def __str__(self) -> str:
        place = self.b or self.a
        if place:
            return f"{self.kind} {self.what} {place!r}: {self.message}"
        return f"{self.kind} {self.what}: {self.message}"


@dataclass(frozen=True, repr=False)
class Diff(Shown):
    """What model `b` adds to, removes from and changes in model `a`.

    `renamed` maps the ids of matched nodes and weights whose names differ. A new name alone is no change.
    """

    INTERFACE = ("same", "changes", "added", "removed", "changed", "renamed", "a", "b")

    a: Model
    b: Model
    changes: tuple[Change, ...]
    renamed: Mapping[str, str]
    matching: Matching
    """Which graph, node and value of `b` stands for each of `a`."""

    def __bool__(self) -> bool:
        raise Error("A diff is neither true nor false. Test its .same or .changes.")

    @property
    def same(self) -> bool:
        return not self.changes

    @property
    def added(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "added")

    @property
    def removed(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "removed")

    @property
    def changed(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "changed")

    @property
    def tally(self) -> str:
        """How many changes it has of each kind, and how many parts are renamed, in a sentence or two."""
        by_kind = {"added": self.added, "removed": self.removed, "changed": self.changed}
        counts = [f"{len(changes):,} {kind}" for kind, changes in by_kind.items() if changes]
        words = f"{', '.join(counts) or 'The models are the same'}."
        if self.renamed:
            words += f" {plural(len(self.renamed), 'part')} with another name matched by structure."
        return words

    def __repr__(self) -> str:
        return "\n".join([f"{self.a.title} → {self.b.title}: {self.tally}", *first_lines(self.changes)])


def diff(a: ModelSource, b: ModelSource) -> Diff:
    """The nodes, attributes, stored shapes and weights that `b` adds, removes or changes."""
    a, b = load(a), load(b)
    if a is b:
        b = b.twin()
    with collector_paused():
        matching = Matching(a, b)
        changes = list(_header_changes(a, b))
        for before, after in matching.graphs.items():
            changes += _graph_changes(before, after, matching)
    changes += with_progress(_weight_changes(matching), "Comparing weights")
    return Diff(a, b, tuple(changes), _renamed(matching), matching)


def _renamed(matching: Matching) -> dict[str, str]:
    pairs: list[tuple[Node | Value, Node | Value]] = list(matching.nodes.items())
    pairs += [(a, b) for a, b in matching.values.items() if a.origin == "initializer"]
    return {a.id: b.id for a, b in pairs if a.name != b.name}


def _header_changes(a: Model, b: Model) -> Iterator[Change]:
    facts_of_a, facts_of_b = _header_facts(a), _header_facts(b)
    for name in facts_of_a | facts_of_b:
        before, after = facts_of_a.get(name, "none"), facts_of_b.get(name, "none")
        if before != after:
            yield Change(
                "changed", "model", None, None, f"{name}: {shorten(before, 80)} → {shorten(after, 80)}"
            )


def _header_facts(model: Model) -> dict[str, str]:
    facts = {"IR version": str(model.ir_version)}
    for domain, version in model.opsets.items():
        facts[f"{domain or 'ai.onnx'} opset"] = str(version)
    for function in model.functions:
        facts[f"function {function.domain}.{function.name}{function.overload}"] = "defined"
    for key, entry in model.metadata.items():
        facts[f"metadata {key!r}"] = repr(entry)
    return facts


def _graph_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    yield from _unmatched_nodes(a, b, matching)
    kept_values = {matching.values.get(value) for value in a.values}
    yield from _unmatched_values("input", a.inputs, b.inputs, matching, kept_values)
    yield from _unmatched_values("weight", a.initializers, b.initializers, matching, kept_values)
    if a.is_main:  # Only there do the inputs' names and order matter to a user.
        yield from _input_changes(a, b, matching)
    yield from _output_changes(a, b, matching)
    for node in a.nodes:
        if node in matching.nodes:
            yield from _node_changes(node, matching.nodes[node], matching)
    yield from _shape_changes(a, matching)


def _unmatched_nodes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    kept = {matching.nodes.get(node) for node in a.nodes}
    for node in a.nodes:
        if node not in matching.nodes:
            yield Change("removed", "node", node.id, None, node.op_type)
    for node in b.nodes:
        if node not in kept:
            yield Change("added", "node", None, node.id, node.op_type)


def _unmatched_values(
    what: str, of_a: Sequence[Value], of_b: Sequence[Value], matching: Matching, kept: set[Value | None]
) -> Iterator[Change]:
    for value in of_a:
        if value not in matching.values:
            yield Change("removed", what, value.id, None, str(value.type))
    for value in of_b:
        if value not in kept:
            yield Change("added", what, None, value.id, str(value.type))


def _input_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    """Inputs that both have, under another name or in another order."""
    twins = {matching.values[value]: value for value in a.inputs if value in matching.values}
    for twin, value in twins.items():
        if twin.name != value.name:
            yield Change("changed", "input", value.id, twin.id, f"it was named {value.name!r}")
    in_new_order = [value for value in b.inputs if value in twins]
    for was, now in zip(twins, in_new_order, strict=False):
        if was is not now:
            yield Change("changed", "input", None, now.id, f"{was.name!r} had its place among the inputs")


def _output_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    for position, (was, now) in enumerate(zip(a.outputs, b.outputs, strict=False)):
        if a.is_main and was.name != now.name:
            yield Change("changed", "output", was.id, now.id, f"output {position} was {was.name!r}")
        elif _is_rewired(was, now, matching):
            yield Change("changed", "output", was.id, now.id, f"output {position} comes from another node")
    for value in a.outputs[len(b.outputs) :]:
        yield Change("removed", "output", value.id, None, str(value.type))
    for value in b.outputs[len(a.outputs) :]:
        yield Change("added", "output", None, value.id, str(value.type))


def _shape_changes(graph: Graph, matching: Matching) -> Iterator[Change]:
    """Stored types that differ. That only one model stores a type matters only for an input or output."""
    ends = dict.fromkeys([*graph.inputs, *graph.outputs])
    candidates = graph.values if graph.proto.value_info else ends
    for value in candidates:
        twin = matching.values.get(value)
        if twin is None or value.is_constant:
            continue
        before, after = value.type, twin.type
        if before != after and ((before and after) or value in ends):
            yield Change("changed", "shape", value.id, twin.id, f"{before} → {after}")


def _is_rewired(was: Value | None, now: Value | None, matching: Matching) -> bool:
    """Whether a place has another value now. A connection to an added or removed node is part of that change."""
    if was is None or now is None:
        return was is not now
    if matching.values.get(was) is now:
        return False
    if was.origin == now.origin == "undefined" and was.name == now.name:
        return False
    return was in matching.values and matching.has(now)


def _node_changes(a: Node, b: Node, matching: Matching) -> Iterator[Change]:
    if (a.op_type, a.domain) != (b.op_type, b.domain):
        yield Change("changed", "operator", a.id, b.id, f"{_operator_name(a)} → {_operator_name(b)}")
    for message in _connection_changes(a, b, matching):
        yield Change("changed", "connection", a.id, b.id, message)
    if not (_is_weight(a) and _is_weight(b)):  # Those are compared with the other weights.
        for message in attribute_changes(a, b):
            yield Change("changed", "attribute", a.id, b.id, message)


def _operator_name(node: Node) -> str:
    return f"{node.domain}.{node.op_type}".lstrip(".")


def _is_weight(node: Node) -> bool:
    if node.op_type != "Constant":
        return False
    value = node.first_output
    return value is not None and value.is_constant


def _connection_changes(a: Node, b: Node, matching: Matching) -> Iterator[str]:
    for position, (was, now) in enumerate(itertools.zip_longest(a.inputs, b.inputs)):
        if _is_rewired(was, now, matching):
            yield f"input {position}: {_name_of(was)!r} → {_name_of(now)!r}"
    if list(map(bool, a.outputs)) != list(map(bool, b.outputs)):
        yield f"{plural(len(a.makes), 'output')} → {len(b.makes)}"
    for position, (was, now) in enumerate(zip(a.outputs, b.outputs, strict=False)):
        if was and now and _is_rewired(was, now, matching):
            yield f"output {position}: {was.name!r} → {now.name!r}"


def _name_of(value: Value | None) -> str | None:
    return value.name if value else None


def _weight_changes(matching: Matching) -> Steps[list[Change]]:
    pairs = [(a, b) for a, b in matching.values.items() if a.is_constant and b.is_constant]
    changes = []
    for done, (a, b) in enumerate(pairs):
        found = weight_change(a, b)
        if found:
            changes.append(Change("changed", "weight", a.id, b.id, found.message, found.amount))
        yield done / len(pairs)
    return changes

"""`ox.diff`: what differs between two models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import shape_text
from onnx_explorer.progress import with_progress
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.dtypes import dtype_name
from onnx_explorer.tensors.exact import exact, exact_list
from onnx_explorer.wording import plural, shorten

Kind = Literal["added", "removed", "changed"]
_MOST_LISTED = 30


@dataclass(frozen=True)
class Change:
    """`what` is "node", "input", "output", "operator", "connection", "attribute", "shape", "weight" or "model".

    `a` and `b` are the ids of the node or value in each model. `amount` is a weight's ‖b − a‖ / ‖a‖.
    """

    kind: Kind
    what: str
    a: str | None
    b: str | None
    message: str
    amount: float | None = None

    def __str__(self) -> str:
        place = self.b or self.a
        return f"{self.kind} {self.what}{f' {place!r}' if place else ''}: {self.message}"


@dataclass(frozen=True, repr=False)
class Diff(Shown):
    """`renamed` maps the ids of matched nodes and weights whose names differ. A new name alone is no change."""

    a: Model
    b: Model
    changes: tuple[Change, ...]
    renamed: Mapping[str, str]
    matching: Matching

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
        counts = [
            f"{len(found):,} {kind}"
            for kind in ("added", "removed", "changed")
            if (found := getattr(self, kind))
        ]
        names = (
            f" {plural(len(self.renamed), 'part')} with another name matched by structure."
            if self.renamed
            else ""
        )
        return (", ".join(counts) + "." if counts else "The models are the same.") + names

    def __repr__(self) -> str:
        rest = [f"and {len(self.changes) - _MOST_LISTED:,} more"] * (len(self.changes) > _MOST_LISTED)
        return "\n".join(
            [
                f"{self.a.title} → {self.b.title}: {self.tally}",
                *map(str, self.changes[:_MOST_LISTED]),
                *rest,
            ]
        )


def diff(a: ModelSource, b: ModelSource) -> Diff:
    """The nodes, attributes, stored shapes and weights that `b` adds, removes or changes."""
    a, b = load(a), load(b)
    b = b.twin() if a is b else b
    with collector_paused():
        matching = Matching(a, b)
        changes = [
            *_header(a, b),
            *(change for pair in matching.graphs.items() for change in _graphs(*pair, matching)),
        ]
    changes += with_progress(_weights(matching), "Comparing weights")
    pairs: list[tuple[Node | Value, Node | Value]] = [
        *matching.nodes.items(),
        *((x, y) for x, y in matching.values.items() if x.origin == "initializer"),
    ]
    return Diff(a, b, tuple(changes), {x.id: y.id for x, y in pairs if x.name != y.name}, matching)


def _header(a: Model, b: Model) -> Iterator[Change]:
    def facts(model: Model) -> dict[str, object]:
        opsets = {f"{domain or 'ai.onnx'} opset": version for domain, version in model.opsets.items()}
        functions = {
            f"function {each.domain}.{each.name}{each.overload}": "defined" for each in model.functions
        }
        return (
            {"IR version": model.ir_version}
            | opsets
            | functions
            | {f"metadata {k!r}": repr(v) for k, v in model.metadata.items()}
        )

    left, right = facts(a), facts(b)
    for name in left | right:
        if left.get(name) != right.get(name):
            before, after = (shorten(str(side.get(name, "none")), 80) for side in (left, right))
            yield Change("changed", "model", None, None, f"{name}: {before} → {after}")


def _graphs(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    matched = {
        *(matching.nodes.get(node) for node in a.nodes),
        *(matching.values.get(value) for value in a.values),
    }
    yield from (
        Change("removed", "node", node.id, None, node.op_type)
        for node in a.nodes
        if node not in matching.nodes
    )
    yield from (
        Change("added", "node", None, node.id, node.op_type) for node in b.nodes if node not in matched
    )
    for what, left, right in (("input", a.inputs, b.inputs), ("weight", a.initializers, b.initializers)):
        yield from (
            Change("removed", what, v.id, None, str(v.type)) for v in left if v not in matching.values
        )
        yield from (Change("added", what, None, v.id, str(v.type)) for v in right if v not in matched)
    yield from _ends(a, b, matching)
    for node in a.nodes:
        if other := matching.nodes.get(node):
            yield from _nodes(node, other, matching)
    ends = {*a.inputs, *a.outputs}
    for value in a.values if a.proto.value_info else ends:
        twin = matching.values.get(value)
        if (
            twin
            and not value.is_constant
            and (before := value.type) != (after := twin.type)
            and ((before and after) or value in ends)
        ):
            yield Change("changed", "shape", value.id, twin.id, f"{before} → {after}")


def _ends(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    is_main = isinstance(a.proto, GraphProto) and not a.owner
    for value in a.inputs if is_main else ():
        if (twin := matching.values.get(value)) and twin.name != value.name:
            yield Change("changed", "input", value.id, twin.id, f"it was named {value.name!r}")
    kept = [twin for value in a.inputs if (twin := matching.values.get(value))] if is_main else []
    for was, now in zip(kept, filter(set(kept).__contains__, b.inputs), strict=False):
        if was is not now:
            yield Change("changed", "input", None, now.id, f"{was.name!r} had its place among the inputs")
    for position in range(max(len(a.outputs), len(b.outputs))):
        x, y = (side.outputs[position] if position < len(side.outputs) else None for side in (a, b))
        if not (x and y):
            yield Change(
                "added" if y else "removed",
                "output",
                x.id if x else None,
                y.id if y else None,
                str((x or y or a.outputs[0]).type),
            )
        elif is_main and x.name != y.name:
            yield Change("changed", "output", x.id, y.id, f"output {position} was {x.name!r}")
        elif _is_rewired(x, y, matching):
            yield Change("changed", "output", x.id, y.id, f"output {position} comes from another node")


def _is_rewired(x: Value | None, y: Value | None, matching: Matching) -> bool:
    """A connection to a node that was added or removed is part of that change."""
    if x is None or y is None:
        return x is not y
    if matching.values.get(x) is y or (x.origin == y.origin == "undefined" and x.name == y.name):
        return False
    return x in matching.values and matching.has(y)


def _nodes(a: Node, b: Node, matching: Matching) -> Iterator[Change]:
    def change(what: str, message: str) -> Change:
        return Change("changed", what, a.id, b.id, message)

    if (a.op_type, a.domain) != (b.op_type, b.domain):
        yield change("operator", " → ".join(f"{each.domain}.{each.op_type}".lstrip(".") for each in (a, b)))
    for position in range(max(len(a.inputs), len(b.inputs))):
        x, y = (side.inputs[position] if position < len(side.inputs) else None for side in (a, b))
        if _is_rewired(x, y, matching):
            yield change("connection", f"input {position}: {x and repr(x.name)} → {y and repr(y.name)}")
    if [bool(each) for each in a.outputs] != [bool(each) for each in b.outputs]:
        yield change(
            "connection", f"{plural(sum(map(bool, a.outputs)), 'output')} → {sum(map(bool, b.outputs))}"
        )
    for position, (x, y) in enumerate(zip(a.outputs, b.outputs, strict=False)):
        if x and y and _is_rewired(x, y, matching):
            yield change("connection", f"output {position}: {x.name!r} → {y.name!r}")
    is_constant = a.op_type == b.op_type == "Constant" and all(
        n.outputs and n.outputs[0] and n.outputs[0].constant for n in (a, b)
    )
    if is_constant or not (a.proto.attribute or b.proto.attribute):
        return
    if a.proto.attribute == b.proto.attribute and not any(
        each.HasField("t") or each.tensors for each in a.proto.attribute
    ):
        return
    left, right = (each.default_attributes() | each.written_attributes() for each in (a, b))
    for name in a.written_attributes() | b.written_attributes():
        if (before := _content(a, left.get(name))) != (after := _content(b, right.get(name))):
            yield change("attribute", f"{name}: {_brief(before)} → {_brief(after)}")


def _content(node: Node, attribute: AttributeProto | None) -> list[str] | str | None:
    """As exact text, which makes NaN equal to itself."""
    if attribute is None:
        return None
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"

    def one(item: Any) -> str:
        if isinstance(item, TensorProto | SparseTensorProto):
            array = node.graph.weights.tensor(item).numpy()
            return f"{dtype_name(array.dtype)}{list(array.shape)} {' '.join(exact_list(array))}"
        return (
            "a graph"
            if isinstance(item, GraphProto)
            else f"{item:.9g}"
            if isinstance(item, float)
            else exact(item)
        )

    items = list(map(one, items_of(attribute)))
    return items if kind_of(attribute).endswith("S") else "".join(items)


def _brief(content: list[str] | str | None) -> str:
    return shorten(f"[{', '.join(content[:40])}]" if isinstance(content, list) else content or "not set", 80)


def _weights(matching: Matching) -> Steps[list[Change]]:
    pairs = [(x, y) for x, y in matching.values.items() if x.is_constant and y.is_constant]
    changes = []
    for done, (x, y) in enumerate(pairs):
        try:
            found = _weight_change(x, y)
        except Error as error:
            found = f"it could not be compared. {error}", None
        if found:
            changes.append(Change("changed", "weight", x.id, y.id, *found))
        yield done / len(pairs)
    return changes


def _weight_change(x: Value, y: Value) -> tuple[str, float | None] | None:
    stored, other = x.constant, y.constant
    if (
        isinstance(stored, TensorProto)
        and isinstance(other, TensorProto)
        and (stored.data_type, stored.dims) == (other.data_type, other.dims)
    ):
        payloads = x.graph.weights.payload(stored), y.graph.weights.payload(other)
        if payloads[0] == payloads[1] and (payloads[0] or stored == other):
            return None
    a, b = x.tensor(), y.tensor()
    types = " → ".join(dtype_name(each.dtype) + shape_text(each.shape) for each in (a, b))
    if a.shape != b.shape:
        return types, None
    found = difference(a, b)
    words = [types] * (a.dtype != b.dtype)
    if found.changed and a.size <= 8:
        words.append(" → ".join(_brief(exact_list(each.numpy())) for each in (a, b)))
    elif found.changed:
        words.append(
            f"{found.changed:,} of {a.size:,} elements differ, "
            f"by at most {found.absolute:.4g} and by {found.relative:.2%} in norm"
        )
    return ("; ".join(words), found.relative) if words else None

"""How two matched graphs differ: their nodes, connections, inputs, outputs and stored types."""

import itertools
from collections.abc import Iterator, Sequence

from onnx import GraphProto

from onnx_explorer.analysis.diff.attribute_changes import attribute_changes
from onnx_explorer.analysis.diff.change import Change
from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.analysis.diff.stated_sizes import disagree
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.value_types import read_type
from onnx_explorer.wording import plural, text


def graph_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    yield from _unmatched_nodes(a, b, matching)
    kept_values = {matching.values.get(value) for value in a.values}
    yield from _unmatched_values("input", a.inputs, b.inputs, matching, kept_values)
    yield from _unmatched_values("weight", a.initializers, b.initializers, matching, kept_values)
    if a.is_main:  # Only there do the inputs' names and order matter to a user.
        yield from _input_changes(a, b, matching)
    yield from _default_changes(a, b, matching)
    yield from _output_changes(a, b, matching)
    for node in a.nodes:
        if node in matching.nodes:
            yield from _node_changes(node, matching.nodes[node], matching)
    yield from _shape_changes(a, b, matching)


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


def _default_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    """Weights that are inputs too, so that a feed can take their place."""
    of_a, of_b = _ways_to_feed(a), _ways_to_feed(b)
    for value in (*a.initializers, *a.inputs):
        twin = matching.values.get(value)
        if twin is None:
            continue
        if twin.origin != value.origin:
            yield Change("changed", "input", value.id, twin.id, f"{value.origin} → {twin.origin}")
        elif of_a.get(value) != of_b.get(twin):
            before, after = of_a.get(value, "a fixed weight"), of_b.get(twin, "a fixed weight")
            yield Change("changed", "input", value.id, twin.id, f"{before} → {after}")


def _ways_to_feed(graph: Graph) -> dict[Value, str]:
    """For each input that has a default: by name in the main graph, and by position in a body."""
    if not isinstance(graph.proto, GraphProto):
        return {}
    ways = {}
    for position, info in enumerate(graph.proto.input):
        value = graph.values_by_name[text(info.name)]
        if value.origin == "initializer":
            ways[value] = f"the default of input {value.name if graph.is_main else position!r}"
    return ways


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


def _shape_changes(a: Graph, b: Graph, matching: Matching) -> Iterator[Change]:
    """Stored types that differ. That one model states more than the other matters only for an input or output."""
    ends = dict.fromkeys([*a.inputs, *a.outputs])
    of_a, of_b = _types_of_ends(a), _types_of_ends(b)
    ends_of_b = {*b.inputs, *b.outputs}
    handed_on = {  # the outputs that another node makes now
        was: now
        for was, now in zip(a.outputs, b.outputs, strict=False)
        if was.name == now.name and matching.values.get(was) is not now
    }
    for value in a.values if a.proto.value_info else ends | of_a:
        twin = matching.values.get(value)
        if twin is None:
            continue
        if value in of_a and twin in of_b:
            before, after = of_a[value], of_b[twin]
        elif value.is_constant:
            continue  # Its own type is compared with its values.
        elif (value in ends and twin in ends_of_b) or disagree(value.stated_type, twin.stated_type):
            before, after = value.type, twin.type
        else:
            continue
        if before != after:
            yield Change("changed", "shape", value.id, twin.id, f"{before} → {after}")
    for was, now in handed_on.items():
        if of_a.get(was) != of_b.get(now):
            yield Change("changed", "shape", was.id, now.id, f"{of_a.get(was)} → {of_b.get(now)}")


def _types_of_ends(graph: Graph) -> dict[Value, str | None]:
    """What a graph's inputs and outputs declare. A value that is both may have two types."""
    if not isinstance(graph.proto, GraphProto):
        return {}
    declared: dict[Value, dict[str, None]] = {}
    for info in (*graph.proto.input, *graph.proto.output):
        value, kind = graph.visible_value(text(info.name)), read_type(info.type)
        if value and kind:
            declared.setdefault(value, {})[str(kind)] = None
    return {value: " and ".join(kinds) for value, kinds in declared.items()}


def _is_rewired(was: Value | None, now: Value | None, matching: Matching) -> bool:
    """Whether a place has another value now. A connection to an added or removed part is part of that change."""
    if was is None or now is None:
        return was is not now
    if was.origin == now.origin == "undefined":
        return was.name != now.name
    if matching.values.get(was) is now:
        return False
    return not (_is_removed(was, matching) or _is_added(now, matching))


def _is_removed(value: Value, matching: Matching) -> bool:
    """Whether the input, weight or node that defines a value of `a` is listed as removed."""
    if value in matching.values or value.origin == "undefined":
        return False
    return value.producer not in matching.nodes


def _is_added(value: Value, matching: Matching) -> bool:
    """Whether the input, weight or node that defines a value of `b` is listed as added."""
    if matching.has(value) or value.origin == "undefined":
        return False
    return value.producer is None or not matching.has(value.producer)


def _node_changes(a: Node, b: Node, matching: Matching) -> Iterator[Change]:
    if (a.op_type, a.domain, a.proto.overload) != (b.op_type, b.domain, b.proto.overload):
        yield Change("changed", "operator", a.id, b.id, f"{_operator_name(a)} → {_operator_name(b)}")
    for message in _connection_changes(a, b, matching):
        yield Change("changed", "connection", a.id, b.id, message)
    if not (_is_weight(a) and _is_weight(b)):  # Those are compared with the other weights.
        for message in attribute_changes(a, b):
            yield Change("changed", "attribute", a.id, b.id, message)


def _operator_name(node: Node) -> str:
    name = f"{node.domain}.{node.op_type}".lstrip(".")
    return f"{name}:{text(node.proto.overload)}" if node.proto.overload else name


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

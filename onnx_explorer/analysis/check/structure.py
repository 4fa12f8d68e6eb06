"""Faults in how a model is put together: its functions, names, order and operators."""

from collections import Counter
from collections.abc import Iterator

from onnx_explorer.analysis.check.operator_use import OperatorJudge
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import cycles, reachable, uses_before_definition
from onnx_explorer.wording import listing, suggestion

_MOST_SUGGESTIONS = 50  # in one graph. Each one searches every name.


def structural_faults(model: Model) -> Iterator[Finding]:
    yield from _repeated_functions(model)
    yield from _recursion(model)
    judge = OperatorJudge(model.functions)
    for graph in model.graphs:
        if not graph.name:
            message = "The graph has no name, and every graph needs one."
            yield Finding("error", "unnamed-graph", message, "Set graph.name.").at(graph.owner)
        yield from _value_names(graph)
        yield from _node_names(graph)
        yield from _order(graph)
        if graph.opsets:  # With none at all, one finding says so.
            for node in graph.nodes:
                yield from judge.faults(node)


def _repeated_functions(model: Model) -> Iterator[Finding]:
    counts = Counter((each.domain, each.name, each.overload) for each in model.functions)
    for (domain, name, _), count in counts.items():
        if count > 1:
            message = f"The function {domain}.{name} is defined {count} times."
            yield Finding("error", "repeated-function", message, "Keep one.")


def _recursion(model: Model) -> Iterator[Finding]:
    """The first function that calls itself, also through others."""
    callers: dict[Graph, set[Graph]] = {model.graph: set()}
    for function in model.functions:
        callers[function] = {call.graph.outermost for call in function.calls}
    for function in model.functions:
        if function in reachable(callers[function], lambda graph: callers[graph]):
            message = f"The function {function.name} calls itself, and ONNX has no recursion."
            yield Finding("error", "recursive-function", message, "Use a Loop.").at(function.calls[-1])
            return


def _value_names(graph: Graph) -> Iterator[Finding]:
    """Names that nothing defines, and names that are defined again."""
    first_definitions: dict[str, Value] = {}
    undefined_count = 0
    for value in graph.values:
        if value.origin == "undefined":
            yield _undefined(value, with_suggestion=undefined_count < _MOST_SUGGESTIONS)
            undefined_count += 1
            continue
        earlier = first_definitions.get(value.name) or _shadowed(value)
        first_definitions.setdefault(value.name, value)
        if earlier:
            yield _defined_again(value, earlier)


def _undefined(value: Value, with_suggestion: bool) -> Finding:
    hint = "Define it, or correct the name."
    if with_suggestion:
        visible = (name for graph in value.graph.enclosing() for name in graph.values_by_name)
        # To take its own output would be no mend.
        excluded = {value.name, *(made.name for node in value.consumers for made in node.makes)}
        hint = suggestion(value.name, (name for name in visible if name not in excluded)).strip() or hint
    user = value.graph.owner
    use = "The graph's output is"
    if value.consumers:
        user = value.consumers[0]
        use = f"{user.op_type} takes"
    message = f"{use} {value.name!r}, which no input, weight or node defines."
    return Finding("error", "undefined-name", message, hint).at(user, value)


def _defined_again(value: Value, earlier: Value) -> Finding:
    definer = f"node {earlier.producer.id!r}" if earlier.producer else f"an {earlier.origin}"
    message = f"{value.name!r} is already defined by {definer}, and a name can be defined only once."
    return Finding("error", "repeated-name", message, "Rename one of them.").at(value.producer, value)


def _shadowed(value: Value) -> Value | None:
    """The value of an outer graph that is already defined where a body's node defines the name again."""
    if value.producer is None:
        return None
    owner = value.graph.owner
    while owner:
        outer = owner.graph.values_by_name.get(value.name)
        if outer and _is_defined_before(outer, owner):
            return outer
        owner = owner.graph.owner
    return None


def _is_defined_before(value: Value, node: Node) -> bool:
    if value.producer:
        return value.producer.position < node.position
    return value.origin != "undefined"


def _node_names(graph: Graph) -> Iterator[Finding]:
    counts = Counter(node.name for node in graph.nodes if node.name)
    last_with_name = {node.name: node for node in graph.nodes if counts[node.name] > 1}
    for name, node in last_with_name.items():
        message = (
            f"{counts[name]} nodes are named {name!r}. That passes onnx's checker, "
            "but ONNX Runtime refuses a repeated node name."
        )
        yield Finding("warning", "repeated-node-name", message, "Rename one with ox.edit.rename.", node.id)


def _order(graph: Graph) -> Iterator[Finding]:
    """Cycles, and the other nodes that come before what they take."""
    early_uses = list(uses_before_definition(graph))
    if not early_uses:
        return
    in_cycles: set[Node] = set()
    for cycle in cycles(graph):
        if in_cycles.isdisjoint(cycle):
            yield _cycle(cycle)
        in_cycles.update(cycle)
    # Read backward, so that each node is left with the first value that it takes too early.
    first_early_use = {
        node: value
        for node, value in reversed(early_uses)
        if not (node in in_cycles and value.producer in in_cycles)
    }
    hint = (
        "No order exists until the cycle is broken."
        if in_cycles
        else "ox.edit.sort(model) puts them in order."
    )
    for node, value in first_early_use.items():
        assert value.producer
        message = f"The order of the nodes is wrong: this one takes {value.name!r} before {value.producer.id!r} has made it."
        yield Finding("error", "node-order", message, hint).at(node, value)


def _cycle(nodes: list[Node]) -> Finding:
    message = f"A value depends on itself, through {listing((repr(node.id) for node in nodes), 6)}."
    first = min(nodes, key=lambda node: node.position)
    return Finding("error", "cycle", message, "Break the cycle; to repeat a step, use a Loop.", first.id)

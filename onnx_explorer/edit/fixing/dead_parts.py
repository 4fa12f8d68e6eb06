"""Removing the nodes and weights that no output depends on."""

from collections import Counter

from onnx import GraphProto

from onnx_explorer.edit.fixing.repair import Repair
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import downstream, upstream, walk
from onnx_explorer.wording import text

_FIRST_IR_WITH_DEFAULTS = 4  # Before it, every weight had to be listed as an input.


def for_dead_node(model: Model, finding: Finding) -> Repair | None:
    node = model.nodes_by_id.get(finding.node or "")
    if node not in _dead_parts(model):
        return None
    return Repair("", _remove, node)


def for_unused_weight(model: Model, finding: Finding) -> Repair | None:
    weight = model.values_by_id.get(finding.value or "")
    if weight not in _dead_parts(model):
        return None
    return Repair("", _remove, weight)


@once_per_model
def _dead_parts(model: Model) -> set[Node | Value]:
    """None at all where the graphs for training, which are not linked, may use them."""
    dead: set[Node | Value] = set()
    if model.skeleton.training_info:
        return dead
    for graph in model.graphs:
        needed = upstream(graph.outputs, within=graph)
        dead.update(node for node in graph.nodes if node not in needed.nodes)
        dead.update(each for each in graph.initializers if each not in needed.values and not each.consumers)
    return dead - _fed_weights(model)


@once_per_model
def _fed_weights(model: Model) -> set[Value]:
    """Those that are the default of an input. A caller may feed one, and would fail without it."""
    found: set[Value] = set()
    for graph in model.graphs:
        if graph.is_main and model.ir_version < _FIRST_IR_WITH_DEFAULTS:
            continue
        if isinstance(graph.proto, GraphProto):
            names = {text(info.name) for info in graph.proto.input}
            found.update(weight for weight in graph.initializers if weight.name in names)
    return found


def _remove(transaction: Transaction, parts: list[Node | Value]) -> None:
    model = transaction.model
    nodes = {part for part in parts if isinstance(part, Node)}
    # What takes a dead node's result is dead too, and cannot stay without it.
    users = downstream(value for node in nodes for value in node.makes).nodes
    nodes |= users & _dead_parts(model)
    removed = {*parts, *_with_their_servants(model, nodes)}
    for part in removed:
        transaction.remove(part)
    transaction.inputs = [end for end in transaction.inputs if end.value not in removed]

    for function in model.functions:
        if function.calls and removed.issuperset(function.calls):
            transaction.remove(function)


def _with_their_servants(model: Model, nodes: set[Node]) -> set[Node | Value]:
    """The nodes with all that is in their bodies, and the nodes and weights that nothing else uses."""
    users = Counter(value for node in model.walk() for value in node.inputs if value)
    users.update(value for graph in model.graphs for value in graph.outputs)
    removed: set[Node | Value] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node in removed:
            continue
        removed.add(node)
        pending += walk(node.bodies)
        released = [value for value in node.inputs if value]
        released += [value for body in node.bodies for value in body.outputs]
        users.subtract(released)
        for value in released:
            if value.producer and not any(users[each] for each in value.producer.makes):
                pending.append(value.producer)
            elif value.origin == "initializer" and not users[value] and value not in _fed_weights(model):
                removed.add(value)
    return removed

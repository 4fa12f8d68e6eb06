"""The part of a graph that some values need."""

from collections.abc import Iterable, Set
from typing import Any

from onnx import GraphProto

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.wording import text


def needed_for(
    graph: Graph, outputs: Iterable[Value], given: Set[Value] = frozenset()
) -> tuple[set[Node], set[Value]]:
    """The nodes and values of the graph that lead to `outputs`, without going past the `given` values."""
    nodes: set[Node] = set()
    values: set[Value] = set()
    pending = list(outputs)
    while pending:
        value = pending.pop()
        if value not in values and value._graph is graph:
            values.add(value)
            if (node := value.producer) and value not in given and node not in nodes:
                nodes.add(node)
                pending += node._needs()
    return nodes, values


def keep(items: Any, wanted: Iterable[bool]) -> None:
    """Filter a repeated protobuf field in place, in linear time."""
    flags = list(wanted)
    if not all(flags):
        kept = [item for item, flag in zip(items, flags, strict=True) if flag]
        del items[:]
        items.extend(kept)


def keep_only(body: Any, graph: Graph, nodes: Set[Node], values: Set[Value]) -> None:
    """Drop the other nodes and weights from `body`, a copy of the graph's proto."""
    keep(body.node, (node in nodes for node in graph.nodes))
    names = {value.name for value in values} | {
        value.name for node in nodes for value in node.outputs if value
    }
    keep(body.value_info, (text(info.name) in names for info in body.value_info))
    if isinstance(body, GraphProto):
        unused = {value.name for value in graph.initializers} - names
        keep(body.initializer, (text(each.name) not in unused for each in body.initializer))
        keep(
            body.sparse_initializer,
            (text(each.values.name) not in unused for each in body.sparse_initializer),
        )
        if graph._owner is None:
            keep(body.input, (text(info.name) not in unused for info in body.input))


def constant_values(order: Iterable[Node]) -> set[Value]:
    """The outputs that need no input. `order` has producers first."""
    constants: set[Value] = set()
    for node in order:
        is_random = node.op_type.startswith("Random") or node.op_type in ("Multinomial", "Bernoulli")
        if not is_random and all(
            value._origin == "initializer" or value in constants for value in node._needs()
        ):
            constants.update(filter(None, node.outputs))
    return constants

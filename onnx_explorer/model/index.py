"""Link a skeleton's names into nodes and values, and give each a unique id.

Nothing here refuses a model: an undefined name becomes a value with no source, and a repeated
name refers to the latest definition before its use, or failing that to the first.
"""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from onnx import GraphProto, ModelProto, NodeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Graph, Node, Origin, Value
from onnx_explorer.model.protos import AnyTensorProto, opsets_of, subgraphs
from onnx_explorer.model.weights import Weights
from onnx_explorer.wording import text

MOST_NODES = 2_000_000

Part = TypeVar("Part", Node, Value)


def too_many_nodes() -> Error:
    return Error(
        f"The model has more than {MOST_NODES:,} nodes, which is the limit. "
        "Export it with its loops as Loop nodes, or in parts."
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many long-lived objects are made, the cycle collector only rescans them, at twice the cost."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


# While a model is linked, its parts are of these writable classes. Setting each field past the
# guard of the read-only ones would make loading a third slower.


class _WritableValue(Value):
    __slots__ = ()
    __setattr__, __delattr__ = object.__setattr__, object.__delattr__  # type: ignore[assignment]

    def __init__(self, name: str, graph: Graph, origin: Origin, producer: Node | None) -> None:
        self.id = self.name = name
        self.graph = graph
        self.origin = origin
        self.producer = producer
        self.consumers = ()
        self._constant = None


class _WritableNode(Node):
    __slots__ = ()
    __setattr__, __delattr__ = object.__setattr__, object.__delattr__  # type: ignore[assignment]

    def __init__(self, proto: NodeProto, graph: Graph, position: int) -> None:
        self.id = self.name = text(proto.name)
        self.op_type = text(proto.op_type)
        domain = proto.domain
        self.domain = "" if domain in ("", "ai.onnx") else text(domain)
        self.proto = proto
        self.graph = graph
        self.position = position
        self.bodies = ()
        self.callee = None


class Index:
    """Every graph, node and value of a model. In `graphs`, each comes before the bodies in it."""

    def __init__(self, proto: ModelProto, weights: Weights) -> None:
        opsets = opsets_of(proto.opset_import)
        self._proto = proto
        self.weights = weights
        self.graphs: list[Graph] = []
        self.main = Graph(proto.graph, self, opsets)
        self.functions = tuple(
            Function(each, self, opsets | opsets_of(each.opset_import)) for each in proto.functions
        )
        self._room = MOST_NODES
        self._callees = {(each.domain, each.name, each.overload): each for each in self.functions}
        self._shared: dict[Value, list[Node]] = {}  # the consumers of values that have several
        with collector_paused():
            for graph in (self.main, *self.functions):
                self._link(graph)
            nodes = [node for graph in self.graphs for node in graph.nodes]
            values = [value for graph in self.graphs for value in graph.values]
            self.nodes = _identify(nodes, _scoped_node_id)
            self.values = _identify(values, _scoped_value_id)
            self._seal(nodes, values)

    def __reduce__(self) -> tuple[object, ...]:
        return Index, (self._proto, self.weights)

    def _seal(self, nodes: list[Node], values: list[Value]) -> None:
        for value, consumers in self._shared.items():
            value.consumers = tuple(consumers)
        self._shared.clear()
        for node in nodes:
            node.__class__ = Node
        for value in values:
            value.__class__ = Value

    def _link(self, graph: Graph) -> None:
        graph._number = len(self.graphs)
        self.graphs.append(graph)
        proto, names = graph.proto, graph.values_by_name
        self._room -= len(proto.node) + 1
        if self._room < 0:
            raise too_many_nodes()

        _define_inputs(graph)
        graph.nodes = tuple(
            [_WritableNode(each, graph, position) for position, each in enumerate(proto.node)]
        )
        for node in graph.nodes:
            node.outputs = tuple(
                [_define(graph, name, "node", node) if name else None for name in node.proto.output]
            )
        has_repeats = len(names) < len(graph.values)
        for node in graph.nodes:
            node.inputs = tuple([names.get(name) or _resolve(graph, name) for name in node.proto.input])
            self._note_consumer(node)
            self._link_inner_graphs(node)
            if has_repeats:
                names.update({value.name: value for value in node.makes})

        outputs = [info.name for info in proto.output] if isinstance(proto, GraphProto) else proto.output
        graph.outputs = tuple(_resolve(graph, name) or _define(graph, "", "undefined") for name in outputs)

    def _note_consumer(self, node: Node) -> None:
        for value in node.inputs:
            if value is None:
                continue
            if not value.consumers:
                value.consumers = (node,)
                continue
            consumers = self._shared.setdefault(value, list(value.consumers))
            if consumers[-1] is not node:
                consumers.append(node)

    def _link_inner_graphs(self, node: Node) -> None:
        if node.proto.attribute:
            for role, proto in subgraphs(node.proto):
                body = Graph(proto, self, node.graph.opsets, node, role)
                node.bodies += (body,)
                self._link(body)  # Protobuf's nesting limit bounds this recursion.
        if self._callees:
            node.callee = self._callees.get((node.domain, node.op_type, text(node.proto.overload)))
            if node.callee:
                node.callee.calls.append(node)


def _define(graph: Graph, name: str, origin: Origin, producer: Node | None = None) -> Value:
    value = _WritableValue(text(name), graph, origin, producer)
    graph.values.append(value)
    graph.values_by_name.setdefault(value.name, value)
    return value


def _define_inputs(graph: Graph) -> None:
    """And the initializers. An input with an initializer of the same name has a default, and need not be fed."""
    proto = graph.proto
    if not isinstance(proto, GraphProto):
        graph.inputs = tuple(_define(graph, name, "input") for name in proto.input)
        return
    stored: list[tuple[str, AnyTensorProto]] = [(each.name, each) for each in proto.initializer]
    stored += [(each.values.name, each) for each in proto.sparse_initializer]
    for name, tensor in stored:
        _define(graph, name, "initializer")._constant = tensor
    graph.initializers = tuple(graph.values)
    defaulted = set(graph.values_by_name)
    graph.inputs = tuple(
        _define(graph, info.name, "input") for info in proto.input if text(info.name) not in defaulted
    )


def _resolve(graph: Graph, name: str) -> Value | None:
    """The value that a name means in a graph, looking outward through the graphs around it."""
    if not name:
        return None
    scopes = list(graph.enclosing())
    for depth, scope in enumerate(scopes):
        value = scope.values_by_name.get(text(name))
        if value and (depth == 0 or value.origin != "undefined"):
            for inner in scopes[:depth]:
                inner.captured[value] = None
            return value
    return _define(graph, name, "undefined")


def _prefix(graph: Graph) -> str:
    """What the scoped ids in a graph start with."""
    if isinstance(graph, Function):
        return ".".join(filter(None, (graph.domain, graph.name, graph.overload))) + "/"
    return f"{graph.owner.id}/{graph.role}/" if graph.owner else ""


def _scoped_node_id(node: Node, is_unique_in_graph: bool) -> str:
    if is_unique_in_graph:
        return _prefix(node.graph) + node.name
    return f"{_prefix(node.graph)}{node.name or node.op_type}#{node.position}"


def _scoped_value_id(value: Value, _is_unique_in_graph: bool) -> str:
    return _prefix(value.graph) + value.name


def _identify(parts: Sequence[Part], scoped_id: Callable[[Part, bool], str]) -> dict[str, Part]:
    """Set each part's id. Outer graphs come first in `parts`, so an owner has its id before its body."""
    by_id = {part.name: part for part in parts}
    if len(by_id) == len(parts) and "" not in by_id:
        return by_id
    uses = Counter(part.name for part in parts)
    uses_in_graph = Counter((part.graph, part.name) for part in parts)
    taken = {name for name, count in uses.items() if name and count == 1}
    attempts: Counter[str] = Counter()
    for part in parts:
        if part.name and uses[part.name] == 1:
            continue
        base = scoped_id(part, bool(part.name) and uses_in_graph[part.graph, part.name] == 1)
        part.id = base
        while not part.id or part.id in taken:
            attempts[base] += 1
            part.id = f"{base}#{attempts[base] + 1}"
        taken.add(part.id)
    return {part.id: part for part in parts}

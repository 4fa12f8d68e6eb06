"""Link a skeleton's names into nodes and values, and give each a unique id.

Nothing here refuses a model: an undefined name becomes a value with no source, and a repeated
name refers to the latest definition before its use, or failing that to the first.
"""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from onnx import FunctionProto, GraphProto, ModelProto, SparseTensorProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Graph, Node, Origin, Value
from onnx_explorer.model.protos import domain_of, opsets_of, subgraphs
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


class Index:
    """Every graph, node and value of a model."""

    def __init__(self, proto: ModelProto, weights: Weights) -> None:
        self.graphs: list[Graph] = []
        self._room = MOST_NODES
        self.main = Graph(proto.graph, weights, opsets_of(proto.opset_import))
        self.functions = tuple(_function(each, weights, self.main._opsets) for each in proto.functions)
        self._callees = {(each.domain, each.name, each.overload): each for each in self.functions}
        with collector_paused():
            for graph in (self.main, *self.functions):
                self._link(graph)
            self.nodes = _identify([node for graph in self.graphs for node in graph.nodes], _scoped_node_id)
            values = [value for graph in self.graphs for value in graph._values]
            self.values = _identify(values, lambda value, _: scope_of(value._graph) + value.name)

    def _link(self, graph: Graph) -> None:
        self.graphs.append(graph)
        proto, names = graph._proto, graph._names
        self._room -= len(proto.node) + 1
        if self._room < 0:
            raise too_many_nodes()
        repeats: list[Value] = []

        def define(name: str, origin: Origin, producer: Node | None = None) -> Value:
            value = Value(text(name), graph, origin, producer)
            graph._values.append(value)
            if names.setdefault(value.name, value) is not value:
                repeats.append(value)
            return value

        if isinstance(proto, GraphProto):
            self._link_graph_inputs(graph, proto, define)
        else:
            graph.inputs = tuple(define(name, "input") for name in proto.input)
        graph.nodes = tuple(Node(each, graph, position) for position, each in enumerate(proto.node))
        for node in graph.nodes:
            node.outputs = tuple(
                [define(name, "node", node) if name else None for name in node._proto.output]
            )

        redefined = {value for value in repeats if value.producer}
        for node in graph.nodes:
            node.inputs = tuple([names.get(name) or _resolve(graph, name) for name in node._proto.input])
            for value in node.inputs:
                if value and (not value._consumers or value._consumers[-1] is not node):
                    value._consumers.append(node)
            if node._proto.attribute:
                node._bodies = tuple([self._body(node, role, body) for role, body in subgraphs(node._proto)])
            if self._callees:
                node._callee = self._callees.get((node.domain, node.op_type, text(node._proto.overload)))
                if node._callee:
                    node._callee._calls.append(node)
            if redefined:
                names.update({value.name: value for value in node.outputs if value in redefined})
        outputs = [info.name for info in proto.output] if isinstance(proto, GraphProto) else proto.output
        graph.outputs = tuple(_resolve(graph, name) or define("", "undefined") for name in outputs)

    @staticmethod
    def _link_graph_inputs(graph: Graph, proto: GraphProto, define: Callable[[str, Origin], Value]) -> None:
        stored: list[tuple[str, TensorProto | SparseTensorProto]] = [
            (each.name, each) for each in proto.initializer
        ]
        stored += [(each.values.name, each) for each in proto.sparse_initializer]
        initializers = []
        for name, tensor in stored:
            initializers.append(define(name, "initializer"))
            initializers[-1]._stored = tensor
        graph.initializers = tuple(initializers)
        # An input with an initializer of the same name has a default and need not be fed.
        defaulted = set(graph._names)
        graph.inputs = tuple(define(i.name, "input") for i in proto.input if text(i.name) not in defaulted)

    def _body(self, owner: Node, role: str, proto: GraphProto) -> Graph:
        body = Graph(proto, owner._graph._weights, owner._graph._opsets)
        body._owner, body._role = owner, role
        self._link(body)  # Protobuf's nesting limit bounds this recursion.
        return body


def _function(proto: FunctionProto, weights: Weights, model_opsets: Mapping[str, int]) -> Function:
    function = Function(proto, weights, {**model_opsets, **opsets_of(proto.opset_import)})
    function.domain, function.overload, function._calls = domain_of(proto.domain), text(proto.overload), []
    return function


def _resolve(graph: Graph, name: str) -> Value | None:
    """The value that a name means in a graph, looking outward through the graphs around it."""
    if not name:
        return None
    name = text(name)
    scopes = list(graph._enclosing())
    for depth, scope in enumerate(scopes):
        value = scope._names.get(name)
        if value and (depth == 0 or value._origin != "undefined"):
            for inner in scopes[:depth]:
                inner._captured[value] = None
            return value
    missing = graph._names[name] = Value(name, graph, "undefined")
    graph._values.append(missing)
    return missing


def scope_of(graph: Graph) -> str:
    """The prefix of scoped ids in a graph."""
    if isinstance(graph, Function):
        return ".".join(filter(None, (graph.domain, graph.name, graph.overload))) + "/"
    return f"{graph._owner.id}/{graph._role}/" if graph._owner else ""


def _scoped_node_id(node: Node, unique_in_graph: bool) -> str:
    name = node.name if unique_in_graph else f"{node.name or node.op_type}#{node._position}"
    return scope_of(node._graph) + name


def _identify(parts: Sequence[Part], scoped: Callable[[Part, bool], str]) -> dict[str, Part]:
    """Set each part's id. Outer graphs come first in `parts`, so an owner has its id before its body."""
    by_id = {part.name: part for part in parts}
    if len(by_id) == len(parts) and "" not in by_id:
        return by_id
    uses = Counter(part.name for part in parts)
    local_uses = Counter((part._graph, part.name) for part in parts)
    taken = {name for name, count in uses.items() if name and count == 1}
    attempts: Counter[str] = Counter()
    for part in parts:
        if part.name and uses[part.name] == 1:
            continue
        part.id = base = scoped(part, bool(part.name) and local_uses[part._graph, part.name] == 1)
        while not part.id or part.id in taken:
            attempts[base] += 1
            part.id = f"{base}#{attempts[base] + 1}"
        taken.add(part.id)
    return {part.id: part for part in parts}

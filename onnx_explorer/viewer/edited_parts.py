"""What the nodes and values of a model are in one that is an edit away, in either direction."""

from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model


class Counterparts:
    """Ids will not do: a rename changes one, and `Relu#7` moves when a node above it goes.

    One edit changes either names or places, so a part is looked for by the one and then by the other.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._functions = {_signature(each): each for each in model.functions}
        self._graphs: dict[Graph, Graph | None] = {}

    def part(self, old: Node | Value) -> Node | Value | None:
        if isinstance(old, Node):
            return self.node(old)
        return self.value(old)

    def node(self, old: Node) -> Node | None:
        graph = self._graph(old.graph)
        if graph is None:
            return None
        in_its_place = graph.nodes[old.position] if len(graph.nodes) == len(old.graph.nodes) else None
        if in_its_place and in_its_place.proto.output == old.proto.output:
            return in_its_place
        namesakes = (graph.values_by_name.get(value.name) for value in old.makes)
        makers = [value.producer for value in namesakes if value]
        return next((each for each in (*makers, in_its_place) if each and each.op_type == old.op_type), None)

    def value(self, old: Value) -> Value | None:
        graph = self._graph(old.graph)
        if graph is None:
            return None
        maker = self.node(old.producer) if old.producer else None
        if maker and old.producer and len(maker.outputs) == len(old.producer.outputs):
            return maker.outputs[old.producer.outputs.index(old)]
        if old.name in graph.values_by_name:
            return graph.values_by_name[old.name]
        if len(graph.values) != len(old.graph.values):
            return None
        in_its_place = graph.values[old.graph.values.index(old)]
        return in_its_place if in_its_place.origin == old.origin else None

    def _graph(self, old: Graph) -> Graph | None:
        if old not in self._graphs:
            self._graphs[old] = self._find_graph(old)
        return self._graphs[old]

    def _find_graph(self, old: Graph) -> Graph | None:
        if isinstance(old, Function):
            return self._functions.get(_signature(old))
        if old.owner is None:
            return self._model.graph
        owner = self.node(old.owner)
        if owner and len(owner.bodies) == len(old.owner.bodies):
            return owner.bodies[old.owner.bodies.index(old)]
        return self._model.graph  # A cut inside a body makes that the main graph.


def _signature(function: Function) -> tuple[str, str, str]:
    return function.domain, function.name, function.overload

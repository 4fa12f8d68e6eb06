"""A new model from an old one."""

from onnx import ModelProto, NodeProto, TensorProto

from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import Body, copy_of, nested
from onnx_explorer.model.weights import Weights, attach, forget_payload, lift, unreadable
from onnx_explorer.tensors.decode import Payload


class Draft:
    """A copy of a skeleton to change. It shares the weights, which are never written to."""

    def __init__(self, model: Model, proto: ModelProto | None = None) -> None:
        self.original = model
        self.proto = copy_of(model.skeleton) if proto is None else proto
        self._lifted = list(model.weights.lifted)
        self._bodies: dict[Graph, Body] = {}

    def body(self, graph: Graph) -> Body:
        """The copy of one of the original's graphs.

        Ask for one before adding or removing nodes: the first call pairs up all graphs.
        """
        if not self._bodies:
            bodies = nested([self.proto.graph, *self.proto.functions])
            self._bodies = dict(zip(self.original.graphs, bodies, strict=True))
        return self._bodies[graph]

    def node(self, node: Node) -> NodeProto:
        """The copy of one of the original's nodes, for as long as none is added or removed."""
        return self.body(node.graph).node[node.position]

    def attach(self, tensor: TensorProto, payload: Payload) -> None:
        """Give a tensor data that stays where it is."""
        forget_payload(tensor)
        attach(tensor, payload, self._lifted)

    def lift(self, tensor: TensorProto) -> None:
        """Move a new tensor's data out of the skeleton, if it is large."""
        lift(tensor, self._lifted)

    def finish(self) -> Model:
        weights = Weights(tuple(self._lifted), self.original.weights.files)
        source = Source(self.original.source.name, is_edited=True)
        return Model(self.proto, weights, source, unreadable(self.proto, weights))

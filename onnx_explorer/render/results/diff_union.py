"""Both sides of a diff in one model: the second, with what it lost put back in. It is for drawing only."""

from typing import NamedTuple

from onnx import GraphProto, NodeProto, TensorProto

from onnx_explorer.analysis.diff.diff import Diff
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import attribute_tensors
from onnx_explorer.model.renaming import unused_name
from onnx_explorer.model.traversal import running_order
from onnx_explorer.model.weights import forget_payload


class DiffUnion(NamedTuple):
    model: Model
    names_of_removed: dict[str, str]  # of nodes, inputs and weights, by their ids in the first model


def union_of(diff: Diff) -> DiffUnion:
    restorer = _Restorer(diff)
    if any(change.what == "node" for change in diff.removed):
        restorer.pin_ids()
    for graph, twin in diff.matching.graphs.items():
        restorer.restore(graph, twin)
    return DiffUnion(restorer.draft.finish(), {part.id: name for part, name in restorer.names.items()})


class _Restorer:
    """Copies the first model's unmatched parts into a draft of the second."""

    def __init__(self, diff: Diff) -> None:
        self.draft = Draft(diff.b)
        self.names: dict[Node | Value, str] = {}
        self._first = diff.a
        self._matching = diff.matching
        self._taken = {*diff.b.nodes_by_id, *diff.b.values_by_id}

    def pin_ids(self) -> None:
        """The id of a node without a name of its own holds its position, which a restored node would shift."""
        for node in self.draft.original.walk():
            self.draft.node(node).name = node.id

    def restore(self, graph: Graph, twin: Graph) -> None:
        """Add what only `graph` has to `twin`, its match in the second model."""
        body = self.draft.body(twin)
        places = self._places_of_removed(graph, twin)
        for restored, node in enumerate(sorted(places, key=places.__getitem__)):
            body.node.insert(places[node] + restored, self._copy_of(node))
        if isinstance(body, GraphProto):
            for value in (*graph.inputs, *graph.initializers):
                if value not in self._matching.values:
                    self._restore_value(value, body)

    def _places_of_removed(self, graph: Graph, twin: Graph) -> dict[Node, int]:
        """How many of `twin`'s nodes go before each: it follows the node that it followed, and its inputs.

        Groups and layout go by the order of nodes, so at the end it would be drawn far from where it was.
        """
        places: dict[Node, int] = {}
        place = 0
        for node in running_order(graph):
            if node in self._matching.nodes:
                place = self._matching.nodes[node].position + 1
                continue
            for value in node.inputs:
                kept = self._matching.values.get(value) if value else None
                if kept and kept.producer and kept.graph is twin:
                    place = max(place, kept.producer.position + 1)
                elif value and value.producer in places:
                    place = max(place, places[value.producer])
            places[node] = place
        return places

    def _copy_of(self, node: Node) -> NodeProto:
        """The node without its bodies, wired to the second model's values."""
        copy = NodeProto(
            name=self._name(node),
            op_type=node.op_type,
            domain=node.domain,
            input=[self._name(value) if value else "" for value in node.inputs],
            output=[self._output_name(value) for value in node.makes],
            attribute=[each for each in node.proto.attribute if not each.HasField("g")],
            metadata_props=node.proto.metadata_props,
        )
        for attribute in copy.attribute:
            for tensor in attribute_tensors(attribute):
                self._adopt(tensor)
        return copy

    def _restore_value(self, value: Value, body: GraphProto) -> None:
        if not isinstance(value.constant, TensorProto):
            self.draft.proto.graph.input.add(name=self._name(value))
            return
        weight = body.initializer.add()
        weight.CopyFrom(value.constant)
        weight.name = self._name(value)
        self._adopt(weight)

    def _name(self, part: Node | Value) -> str:
        """What a part of the first model is called in the union."""
        if isinstance(part, Value) and part in self._matching.values:
            return self._matching.values[part].name
        if part not in self.names:
            wanted = f"{part.id} (removed)" if part.id in self._taken else part.id
            self.names[part] = unused_name(wanted, self._taken)
            self._taken.add(self.names[part])
        return self.names[part]

    def _output_name(self, value: Value) -> str:
        if value in self._matching.values:  # Another node makes it now.
            return unused_name(f"{value.id} (removed)", self._taken)
        return self._name(value)

    def _adopt(self, tensor: TensorProto) -> None:
        """Point a copied tensor at its data in the first model."""
        try:
            payload = self._first.weights.payload(tensor)
        except Error:
            forget_payload(tensor)
            return
        if payload:
            self.draft.attach(tensor, payload)

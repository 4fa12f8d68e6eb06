"""The result of a transaction: the new model, and what the old ids are in it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from onnx import NodeProto

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import Body


class Written(NamedTuple):
    """What became of the original's parts in a draft."""

    nodes: Mapping[Node, NodeProto]  # each one's copy, or the last node that replaced it
    bodies: Mapping[Graph, Body]
    is_lost: Callable[[Value], bool]
    name_of: Callable[[Value], str]


class Edited:
    """Ids change even for parts that were not edited: `Relu#7` holds a position, and a body's ids its owner's.

    The maps leave out what is gone. A node that was replaced leads to the last of the nodes in its place.
    """

    def __init__(self, model: Model, linked: Model, written: Written) -> None:
        """`linked` is a view of the very draft that was written. It differs from `model` only in stored types."""
        self.model = model
        self._linked = linked
        self._written = written

    @cached_property
    def node_ids(self) -> dict[str, str]:
        return {old.id: new.id for old, new in self._new_nodes.items()}

    @cached_property
    def value_ids(self) -> dict[str, str]:
        by_body = {id(graph.proto): graph for graph in self._linked.graphs}
        ids: dict[str, str] = {}
        for graph, body in self._written.bodies.items():
            if id(body) in by_body:
                ids |= self._ids_in(graph, by_body[id(body)])
        return ids

    @cached_property
    def _new_nodes(self) -> dict[Node, Node]:
        # protobuf gives one Python object for a message for as long as anyone holds it.
        by_copy = {id(node.proto): node for node in self._linked.walk()}
        return {old: by_copy[id(copy)] for old, copy in self._written.nodes.items() if id(copy) in by_copy}

    def _ids_in(self, old_graph: Graph, new_graph: Graph) -> dict[str, str]:
        # In a broken graph two values may share a name, and only their nodes tell them apart.
        by_source = {(value.producer, value.name): value for value in new_graph.values}
        ids = {}
        for old in old_graph.values:
            producer = self._new_nodes.get(old.producer) if old.producer else None
            name = self._written.name_of(old)
            new = by_source.get((producer, name)) or new_graph.values_by_name.get(name)
            if new and not self._written.is_lost(old):
                ids[old.id] = new.id
        return ids

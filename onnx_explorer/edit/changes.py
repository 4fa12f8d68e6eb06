"""What a transaction has been asked to do, in terms of the original's nodes and values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx import GraphProto, TensorProto, ValueInfoProto

from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.wording import text

FIRST_IR_WITH_PLAIN_WEIGHTS = 4  # Before it, every weight had to be listed as an input.


class End(NamedTuple):
    """An input or output of a graph, and the entry that declares it."""

    value: Value
    info: ValueInfoProto


def input_ends(graph: Graph, proto: GraphProto) -> list[End]:
    """The inputs of `proto`, a copy of the graph's. Those that have a default are among them."""
    by_name = {value.name: value for value in reversed((*graph.initializers, *graph.inputs))}
    return [End(by_name[text(info.name)], info) for info in proto.input]


def output_ends(graph: Graph, proto: GraphProto) -> list[End]:
    """The outputs of `proto`, a copy of the graph's."""
    return [End(value, info) for value, info in zip(graph.outputs, proto.output, strict=True)]


def is_used(value: Value) -> bool:
    return bool(value.consumers) or value in value.graph.outputs


class Insertion(NamedTuple):
    """New nodes for a graph. They take the place of a removed node, or with no `place` go at the end."""

    graph: Graph
    holder: GraphProto  # It has nothing but the nodes.
    place: Node | None

    @property
    def made(self) -> set[str]:
        return {text(name) for node in self.holder.node for name in node.output}


@dataclass
class Changes:
    inputs: list[End]
    outputs: list[End]
    removed: set[Node | Value | Function] = field(default_factory=set)
    insertions: list[Insertion] = field(default_factory=list)
    renamed: dict[Node | Value, str] = field(default_factory=dict)
    rewired: dict[Value, Value | str] = field(default_factory=dict)  # Text names a new value.
    orders: dict[Graph, Sequence[Node]] = field(default_factory=dict)
    weights: dict[Value, TensorProto] = field(default_factory=dict)  # new values for initializers
    added: GraphProto = field(default_factory=GraphProto)  # new inputs and weights for the main graph
    stored_types: list[tuple[Graph, ValueInfoProto]] = field(default_factory=list)

    @property
    def makes_new_links(self) -> bool:
        """Whether a node may now take a value that it did not take before."""
        return bool(self.insertions or self.renamed or self.rewired)

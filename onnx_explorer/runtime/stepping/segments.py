"""A run of nodes without control flow, which one session can take."""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, SparseTensorProto, helper, numpy_helper

from onnx_explorer.model.attributes import CallAttributes, resolved
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import opset_imports, subgraphs, typed_info
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.runtime.engines import Engine
from onnx_explorer.runtime.stepping.held import Held
from onnx_explorer.tensors.dtypes import Array

_FIRST_IR_WITH_PLAIN_WEIGHTS = 4  # Before it, every initializer had to be an input too.


def node_name(position: int) -> str:
    return f"node {position}"


def fed_name(value: Value) -> str:
    return f"{value.id}#fed"


class Opened(NamedTuple):
    """An engine for a segment, and the only input shapes that it takes. None if it takes any."""

    engine: Engine
    shapes: list[tuple[int, ...] | None] | None = None


class Segment:
    """`takes` has what it needs from outside, each with its first user. `gives` is what must come out of it."""

    def __init__(
        self,
        nodes: Sequence[Node],
        is_wanted: Callable[[Value], bool],
        substituted: Container[str],
        is_random: bool,
    ) -> None:
        self.nodes = nodes
        self.is_random = is_random
        self.engines: dict[Hashable, Opened] = {}  # by what it was called with
        members = set(nodes)
        self.takes: dict[Value, Node] = {}
        for node in nodes:
            for value in node.needs:
                is_made_here = value.producer in members and value.producer is not node
                if not is_made_here or value.id in substituted:
                    self.takes.setdefault(value, node)

        results = set(nodes[0].graph.outputs)

        def must_come_out(value: Value) -> bool:
            is_only_used_here = value.consumers and members.issuperset(value.consumers)
            return is_wanted(value) or value in results or not is_only_used_here

        self.gives = [value for node in nodes for value in node.makes if must_come_out(value)]

    def as_model(
        self,
        model: Model,
        call: CallAttributes,
        inputs: Mapping[Value, Held],
        with_sizes: bool,
        new_weights: Mapping[Value, Array] | None = None,
    ) -> ModelProto:
        """What it takes and is not among `inputs` is a weight, or else an input that its call left out.

        Values are named by id and nodes by position, so that no name is missing or repeated.
        """

        def name_taken(value: Value | None) -> str:
            if value in inputs:
                assert value
                return fed_name(value)
            if value is None or (value in self.takes and not value.is_constant):
                return ""
            return value.id

        proto = empty_model_for(self.nodes[0], model)
        graph = proto.graph
        graph.name = "segment"
        for position, node in enumerate(self.nodes):
            graph.node.append(copy_with_ids(node, node_name(position), call, name_taken))
        if any(node.bodies for node in self.nodes):
            proto.functions.extend(model.skeleton.functions)
        for value in self.takes:
            if value in inputs:
                graph.input.append(typed_info(fed_name(value), inputs[value].type_proto(with_sizes)))
            elif new_weights and value in new_weights:
                graph.initializer.append(numpy_helper.from_array(new_weights[value], value.id))
            elif value.is_constant:
                _add_weight(graph, value)
        graph.output.extend(helper.make_empty_tensor_value_info(value.id) for value in self.gives)
        return proto


def empty_model_for(node: Node, model: Model) -> ModelProto:
    """With the versions that one of the model's nodes needs."""
    ir_version = max(_FIRST_IR_WITH_PLAIN_WEIGHTS, model.ir_version)
    return ModelProto(ir_version=ir_version, opset_import=opset_imports(node.graph.opsets))


def copy_with_ids(
    node: Node, name: str, call: CallAttributes, name_taken: Callable[[Value | None], str]
) -> NodeProto:
    """A node for another graph. Its outputs are named by id, and what it takes, in its bodies too, by `name_taken`."""
    copy = NodeProto(name=name, op_type=node.op_type, domain=node.domain)
    copy.input.extend(map(name_taken, node.inputs))
    copy.output.extend(value.id if value else "" for value in node.outputs)
    copy.attribute.extend(resolved(node.proto, call))
    if node.bodies:
        for body, (_, inner) in zip(node.bodies, subgraphs(copy), strict=True):
            rename_values(inner, {value.name: name_taken(value) for value in body.captured})
    return copy


def _add_weight(graph: GraphProto, value: Value) -> None:
    tensor = value.constant
    if isinstance(tensor, SparseTensorProto):
        graph.sparse_initializer.append(tensor)
        graph.sparse_initializer[-1].values.name = value.id
    elif tensor is not None:
        graph.initializer.append(tensor)
        graph.initializer[-1].name = value.id

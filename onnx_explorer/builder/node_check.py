"""What a node that is being built will give, or why it cannot be built. This runs in the worker."""

from typing import NamedTuple

from onnx import NodeProto

from onnx_explorer.model.model import Model
from onnx_explorer.shapes import explain
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame, Walker

_MOST_VISITS = 300_000


class NodeTrial(NamedTuple):
    outputs: list[Known]
    size_names: Names  # those that were given, and any new ones
    conflict: str  # why the node cannot run; empty if it can


def try_node(model: bytes, inputs: list[Known], size_names: Names, call: bytes) -> NodeTrial:
    """`model` has the one node, and its inputs are all that the node uses.

    `call` is a node with the attributes that references stand for.
    """
    graph = Model.of_bytes(model).graph
    attributes = {each.name: each for each in NodeProto.FromString(call).attribute}
    frame = Walker(size_names, _MOST_VISITS).walk(Frame(graph, None, attributes, 0), inputs)
    outputs = [frame.get(value) if value else Known() for value in graph.nodes[0].outputs]
    return NodeTrial(outputs, size_names, _first_conflict(frame, size_names))


def _first_conflict(top: Frame, size_names: Names) -> str:
    for frame in top.all():
        if not frame.runs:
            continue
        for finding in explain.conflicts(frame, size_names):
            if finding.severity == "error":
                return finding.message
    return ""

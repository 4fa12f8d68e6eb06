"""What a node that is being built will give, or why it cannot be built. This runs in the worker."""

from onnx import ModelProto, NodeProto

from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.weights import Weights
from onnx_explorer.shapes import explain
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame, Walker

_MOST_VISITS = 300_000


def try_node(data: bytes, inputs: list[Known], names: Names, call: bytes) -> tuple[list[Known], Names, str]:
    """`data` is a model of the one node, whose inputs are all that the node uses.

    `call` is a node with the attributes that references stand for. The last result is a conflict, if any.
    """
    main = Model(ModelProto.FromString(data), Weights(), Source()).graph
    attributes = {each.name: each for each in NodeProto.FromString(call).attribute}
    frame = Walker(names, _MOST_VISITS).walk(Frame(main, None, attributes, 0), inputs)
    faults = (
        finding
        for each in frame.all()
        if each.runs
        for finding in explain.conflicts(each, names)
        if finding.severity == "error"
    )
    outputs = [frame.get(value) if value else Known() for value in main.nodes[0].outputs]
    return outputs, names, next((finding.message for finding in faults), "")

"""Find the node at which something first goes wrong, by trying ever smaller starts of the graph."""

from collections.abc import Callable

from onnx import ModelProto

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import copy_of, keep
from onnx_explorer.model.traversal import running_order
from onnx_explorer.steps import Steps


def first_nodes(model: Model, nodes: list[Node]) -> ModelProto:
    """A skeleton of these nodes alone. What none of them uses is an output, so that all of them run."""
    proto, chosen = copy_of(model.skeleton), set(nodes)
    keep(proto.graph.node, (node in chosen for node in model.nodes))
    del proto.graph.output[:], proto.graph.value_info[:]
    used = {value for node in nodes for value in node.needs}
    for value in (value for node in nodes for value in node.outputs if value and value not in used):
        proto.graph.output.add(name=value.name)
    return proto


def first_failing(model: Model, fails: Callable[[list[Node]], Steps[bool]]) -> Steps[Node | None]:
    """The whole graph is known to fail."""
    order = list(running_order(model.graph))
    good, bad = 0, len(order)
    while bad - good > 1:
        middle = (good + bad) // 2
        if (yield from fails(order[:middle])):
            bad = middle
        else:
            good = middle
    return order[bad - 1] if order else None

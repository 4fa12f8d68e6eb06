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
    proto = copy_of(model.skeleton)
    chosen = set(nodes)
    keep(proto.graph.node, (node in chosen for node in model.nodes))
    del proto.graph.output[:]
    del proto.graph.value_info[:]
    used = {value for node in nodes for value in node.needs}
    for node in nodes:
        for value in node.makes:
            if value not in used:
                proto.graph.output.add(name=value.name)
    return proto


def least_count(most: int, holds: Callable[[int], Steps[bool]]) -> Steps[int]:
    """The least count from 1 to `most` for which something holds, found by halving. It must hold for `most`."""
    too_few, enough = 0, most
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (yield from holds(middle)):
            enough = middle
        else:
            too_few = middle
    return enough


def first_failing(model: Model, fails: Callable[[list[Node]], Steps[bool]]) -> Steps[Node | None]:
    """The whole graph is known to fail."""
    order = list(running_order(model.graph))
    count = yield from least_count(len(order), lambda count: fails(order[:count]))
    return order[count - 1] if order else None

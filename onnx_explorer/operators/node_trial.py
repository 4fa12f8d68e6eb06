"""Find the values on which to try a node of a model: recorded ones, those of a new run, or made-up ones."""

import dataclasses
import math
from collections.abc import Callable

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.timeline import Timeline
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.edit.function_edits import inline_functions
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.operators.node_example import NodeExample, fitting
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps

_MOST_WEIGHTS_TO_RUN = 1_000_000_000  # elements


def example_of_node(
    model: Model, node: Node, recorded: Operands | None, request: Callable[[], RunRequest], types: Types
) -> Steps[NodeExample]:
    """`request` is for a run in which to find the node's inputs, unless all are `recorded`."""
    operands, origin = yield from _operands(model, node, recorded, request, types)
    found = yield from fitting(_with_calls_inlined(operands, model))
    return NodeExample(found.example, [origin, *found.notes])


def _operands(
    model: Model, node: Node, recorded: Operands | None, request: Callable[[], RunRequest], types: Types
) -> Steps[tuple[Operands, str]]:
    """Also a sentence on where they come from."""
    if recorded and recorded.has_every_input:
        return recorded, "The values are those of this run."
    if all(value.is_constant for value in node.needs):
        return Operands.made_up(node, types), "The values are the model's own."
    if _is_quick_to_run(model):
        try:
            found = yield from _from_a_run(node, request())
        except Error:
            found = None  # Such as inputs that cannot be generated. The node itself may be sound.
        if found:
            return found
    return Operands.made_up(node, types), "The weights are the model's, and the other values are made up."


def _with_calls_inlined(operands: Operands, model: Model) -> Operands:
    """The playground's model has no functions for a body to call."""
    node = operands.node
    if not node.makes or not any(isinstance(graph, Function) for graph in graphs_within([node])):
        return operands
    values = inline_functions(model).values_by_id
    twin = values[node.makes[0].id].producer if node.makes[0].id in values else None
    if twin is None or not all(value.id in values for value in operands.data):
        raise Error(f"This {node.op_type} calls a function, and lies in one. Try the nodes inside it.")
    data = {values[value.id]: held for value, held in operands.data.items()}
    return dataclasses.replace(operands, node=twin, data=data)


def _is_quick_to_run(model: Model) -> bool:
    weights = (value.constant for value in model.values_by_id.values())
    return sum(math.prod(weight.dims) for weight in weights if weight is not None) <= _MOST_WEIGHTS_TO_RUN


def _from_a_run(node: Node, request: RunRequest) -> Steps[tuple[Operands, str] | None]:
    wanted = frozenset(value.id for value in (*node.needs, *node.makes) if not value.is_constant)
    trace = yield from tracing(request, wanted)
    timeline = Timeline(trace.recorded)
    position = timeline.position_of(node, trace.failure.place if trace.failure else (), [])
    if position is None:
        return None
    operands = Operands.of_run(node, trace.recorded, timeline.steps[position].visit)
    if not operands.has_every_input:
        return None
    inputs = "generated inputs" if request.is_generated else "the same inputs"
    return operands, f"The values are those of a run on {inputs}."

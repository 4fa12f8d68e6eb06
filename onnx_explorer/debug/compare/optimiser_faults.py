"""Find where ONNX Runtime's optimiser changes a result.

Exposing a value stops the fusions around it, so only the ends of ever smaller parts are compared.
"""

import dataclasses

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.measuring import Tolerance, row_of, top_level
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.tracing import Trace
from onnx_explorer.edit.extract import cut
from onnx_explorer.model.graph import Node
from onnx_explorer.model.traversal import border, fixed_values, running_order, upstream
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.steps import Steps


def narrowed(plain: Trace, optimised: RunRequest, tolerance: Tolerance) -> Steps[Row | None]:
    """The last node of the first stretch that differs when optimised alone. `plain` is the same model's trace."""
    model, recorded = plain.model, plain.recorded
    order, types = running_order(model.graph), infer_types(model)
    constants, live = fixed_values(model.graph), upstream(model.outputs).nodes
    nodes = [node for node in order if node in live and not constants.issuperset(filter(None, node.outputs))]

    def worst(part: list[Node]) -> Steps[Row | None]:
        inputs, outputs = border(part, model.graph)
        if not all(types.known(value).is_typed for value in (*inputs, *outputs)):
            return None
        piece = cut(model, inputs, outputs, types)
        feeds = {
            value.name: top_level(recorded, model.graph.values_by_name[value.name]) for value in piece.inputs
        }
        try:
            found = yield from running(RunRequest(piece, optimised.options, feeds))
        except FailedError:
            return None
        rows = [
            row_of(
                v,
                v.id,
                (list(tensors_in(recorded.at(v, ()))), list(tensors_in(found[v.name]))),
                tolerance,
                recorded,
            )
            for v in outputs
        ]
        return max((row for row in rows if not row.close), key=lambda row: row.relative, default=None)

    if not nodes or (row := (yield from worst(nodes))) is None:
        return None
    start, end = 0, len(nodes)
    for is_end in (True, False):
        low, high = 0, end
        while high - low > 1:
            middle = (low + high) // 2
            found = yield from worst(nodes[:middle] if is_end else nodes[middle:end])
            low, high = (low, middle) if (found is not None) == is_end else (middle, high)
            row = found or row
        start, end = (start, high) if is_end else (low, end)
    before = upstream([model.value(row.value)]).nodes
    region = [node for node in nodes[start:end] if node in before]
    note = "Optimised alone, these nodes give another result."
    return dataclasses.replace(
        row,
        node=main_node(region).id,
        added=row.relative,
        region=tuple(node.id for node in region),
        note=note,
    )

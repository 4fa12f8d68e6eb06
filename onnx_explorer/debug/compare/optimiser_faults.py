"""Find where ONNX Runtime's optimiser changes a result.

Exposing a value stops the fusions around it, so only the ends of ever smaller parts are compared.
"""

import dataclasses
from typing import NamedTuple

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.pairing import Pairs
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.edit.extract import cut
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import border, fixed_values, in_running_order, upstream
from onnx_explorer.runtime.narrowing import least_count
from onnx_explorer.runtime.stepping.records import loaded
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.steps import Steps
from onnx_explorer.wording import listing, plural


class TracedSide(NamedTuple):
    """How one side was asked to run, and its trace with no optimisation."""

    request: RunRequest
    trace: Trace


def measure_optimised_outputs(
    rows: dict[Value, Row], a: TracedSide, b: TracedSide, pairs: Pairs, ruler: Ruler
) -> Steps[list[Finding]]:
    """Replace the outputs' rows with those of whole, optimised runs, and narrow down any difference."""
    try:
        left = yield from running(a.request)
        right = yield from running(b.request)
    except FailedError as error:
        return [error.finding]
    shown = b.request.model
    is_worse = False
    for value in shown.outputs:
        if value not in rows or pairs[value].name not in left:
            continue
        plain, ours = rows[value], pairs[value]
        row = _row(value, ours, left[ours.name], right[value.name], ruler, owner=None)
        is_worse = is_worse or (plain.close and not row.close)
        rows[value] = dataclasses.replace(row, node=plain.node, added=plain.added, region=plain.region)
    message = "Only the outputs are from optimised runs: exposing other values would stop fusion."
    findings = [Finding("info", "optimised-outputs", message, "")]
    if not is_worse:
        return findings

    side = b if b.request.options.is_optimised else a
    culprit = yield from _Narrowing(side, ruler).culprit()
    if culprit is None:
        return findings
    nodes = f"{plural(len(culprit.region), 'node')}: {listing(map(repr, culprit.region), 5)}"
    node = None
    if side.request.model.skeleton is shown.skeleton:
        rows[shown.value(culprit.value)] = culprit
        node = culprit.node
    message = f"The optimiser changes the result of {nodes}."
    return [
        *findings,
        Finding("warning", "optimiser-fault", message, "Use a lower optimization level.", node),
    ]


def _row(value: Value, reference: Value, expected: object, found: object, ruler: Ruler, owner: object) -> Row:
    counterpart = Counterpart(reference.id, None, list(tensors_in(expected)))
    return ruler.row(value, counterpart, list(tensors_in(found)), owner)


class _Narrowing:
    def __init__(self, side: TracedSide, ruler: Ruler) -> None:
        self._model = side.request.model
        self._options = side.request.options
        self._recorded = side.trace.recorded
        self._ruler = ruler
        self._types = infer_types(self._model)
        self._latest: Row | None = None  # the worst row of the last part that differed

    def culprit(self) -> Steps[Row | None]:
        """The row of the first and shortest stretch of nodes that differs when it is optimised alone."""
        model = self._model
        fixed = fixed_values(model.graph)
        live = in_running_order(upstream(model.outputs).nodes, model.graph)
        nodes = [node for node in live if not fixed.issuperset(node.makes)]
        if not nodes or not (yield from self._differs(nodes)):
            return None
        end = yield from least_count(len(nodes), lambda count: self._differs(nodes[:count]))
        length = yield from least_count(end, lambda count: self._differs(nodes[end - count : end]))
        row = self._latest
        assert row
        before = upstream([model.value(row.value)]).nodes
        region = [node for node in nodes[end - length : end] if node in before]
        return dataclasses.replace(
            row,
            node=main_node(region).id,
            added=row.relative,
            region=tuple(node.id for node in region),
            note="Optimised alone, these nodes give another result.",
        )

    def _differs(self, nodes: list[Node]) -> Steps[bool]:
        model, recorded = self._model, self._recorded
        inputs, outputs = border(nodes, model.graph)
        if not all(self._types.known(value).is_typed for value in (*inputs, *outputs)):
            return False
        piece = cut(model, inputs, outputs, self._types)
        feeds = {
            each.name: loaded(recorded.at(model.graph.values_by_name[each.name], ())) for each in piece.inputs
        }
        try:
            found = yield from running(RunRequest(piece, self._options, feeds))
        except FailedError:
            return False
        rows = [
            _row(each, each, recorded.at(each, ()), found[each.name], self._ruler, recorded)
            for each in outputs
        ]
        apart = [row for row in rows if not row.close]
        if apart:
            self._latest = max(apart, key=lambda row: row.relative)
        return bool(apart)

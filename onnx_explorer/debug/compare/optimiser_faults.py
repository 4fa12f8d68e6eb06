"""Find where ONNX Runtime's optimiser changes a result.

Exposing a value stops the fusions around it, so only the ends of ever smaller parts are compared.
"""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.compare.as_asked import unmet_options
from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.pairing import Pairs
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.edit.extract import cut
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import (
    border,
    fixed_values,
    in_running_order,
    is_random,
    nodes_within,
    upstream,
)
from onnx_explorer.runtime.feeds import feedable
from onnx_explorer.runtime.narrowing import least_count
from onnx_explorer.runtime.optimiser_passes import find_cure, trial_outputs
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.stepping.records import loaded
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.steps import Steps
from onnx_explorer.wording import listing, plural

OPTIMISED_OUTPUTS = Finding(
    "info",
    "optimised-outputs",
    "Only the outputs are from optimised runs: exposing other values would stop fusion.",
)
UNOPTIMISED_FIGURES = Finding(
    "info", "unoptimised-figures", "All figures are from runs with no optimisation."
)


class TracedSide(NamedTuple):
    """How one side was asked to run, and its trace with no optimisation."""

    request: RunRequest
    trace: Trace


def measure_optimised_outputs(
    rows: dict[Value, Row], a: TracedSide, b: TracedSide, pairs: Pairs, ruler: Ruler
) -> Steps[list[Finding]]:
    """Replace the outputs' rows with those of whole, optimised runs, and narrow down any difference."""
    left, faults_of_a = yield from whole_run("a", a.request)
    right, faults_of_b = yield from whole_run("b", b.request)
    if left is None or right is None:
        return [*faults_of_a, *faults_of_b, UNOPTIMISED_FIGURES]
    shown = b.request.model
    is_worse = False
    for value in shown.outputs:
        if value not in rows:
            continue
        plain, ours = rows[value], pairs[value]
        own = Counterpart.as_stored(value.id, right[value.name])
        if ours in a.request.model.outputs:
            row = ruler.output_row(value, Counterpart.as_stored(ours.id, left[ours.name]), own, owner=None)
        else:
            row = ruler.row(value, Counterpart.of_output(a.trace.recorded, ours), own, a.trace)
        is_worse = is_worse or (plain.close and not row.close)
        rows[value] = plain.measured_again(row)
    if not is_worse:
        return [OPTIMISED_OUTPUTS]
    for side, outputs in ((b, right), (a, left)):
        is_shown = side.request.model.skeleton is shown.skeleton
        fault, culprit = yield from optimiser_fault(side, outputs, ruler)
        if fault is None:
            continue
        if culprit and is_shown:
            rows[shown.value(culprit.value)] = culprit
            fault = dataclasses.replace(fault, node=culprit.node)
        return [OPTIMISED_OUTPUTS, fault]
    return [OPTIMISED_OUTPUTS]


def optimiser_fault(
    side: TracedSide, outputs: Outputs, ruler: Ruler
) -> Steps[tuple[Finding | None, Row | None]]:
    """If `outputs` are not those of the side's trace: the passes at fault, and the row of the nodes that they change."""
    request, recorded = side.request, side.trace.recorded
    model = request.model

    def agree(found: Iterable[object]) -> bool:
        for value, stored in zip(model.outputs, found, strict=True):
            own = Counterpart.as_stored(value.id, stored)
            if ruler.measure(value, Counterpart.of_output(recorded, value), own).difference.outside:
                return False
        return True

    def is_sound(options: Options) -> Steps[bool]:
        found = yield from trial_outputs(request.model_to_run, options, request.feeds)
        return found is not None and agree(found)

    if not request.options.is_optimised or agree(outputs[value.name] for value in model.outputs):
        return None, None
    culprit = yield from _Narrowing(side, ruler).culprit()
    cure = yield from find_cure(request.options, is_sound)
    if culprit is None and cure is None:
        return None, None
    changed = "the outputs"
    if culprit:
        changed = (
            f"the result of {plural(len(culprit.region), 'node')}: {listing(map(repr, culprit.region), 5)}"
        )
    message = f"The optimiser changes {changed}."
    if cure is None:
        hint = "No pass that can be turned off is the cause. Use a lower optimization level."
        return Finding("warning", "optimiser-fault", message, hint), culprit
    message += f" The outputs agree again without {cure.subject}."
    return Finding("warning", "optimiser-fault", message, cure.hint), culprit


def whole_run(side: str, request: RunRequest) -> Steps[tuple[Outputs | None, list[Finding]]]:
    """The outputs, or None and the reason why the model did not run as it was asked to."""
    try:
        outputs = yield from running(request)
    except FailedError as error:
        message = f"{side} did not run as a whole. {error.finding.message}"
        return None, [
            dataclasses.replace(error.finding, severity="error", message=message, node=None, value=None)
        ]
    faults = list(unmet_options(side, request.options, outputs))
    if faults:
        return None, [*faults, *(each for each in outputs.findings if each.code == "optimiser-refuses")]
    return outputs, []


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
            suspects=tuple(node.id for node in region),
            note="Optimised alone, these nodes give another result.",
        )

    def _differs(self, nodes: list[Node]) -> Steps[bool]:
        model, recorded = self._model, self._recorded
        inputs, outputs = border(nodes, model.graph)
        reached = upstream(outputs, until=set(inputs))
        if any(map(is_random, [*reached.nodes, *nodes_within(reached.nodes)])):
            return False  # Alone it draws other numbers, which is not the optimiser's doing.
        inputs += [each for each in model.initializers if each in reached.values and each in recorded.places]
        if not all(self._types.known(value).is_typed for value in (*inputs, *outputs)):
            return False
        piece = cut(model, inputs, outputs, self._types)
        feeds = {
            each.name: loaded(recorded.at(model.graph.values_by_name[each.name], ()))
            for each in feedable(piece).values()
            if model.graph.values_by_name[each.name] in inputs
        }
        try:
            found = yield from running(RunRequest(piece, self._options, feeds))
        except FailedError:
            return False
        if found.engine == "reference":
            return False
        rows = []
        for each in outputs:
            own = Counterpart.as_stored(each.id, found[each.name])
            rows.append(self._ruler.row(each, Counterpart.of_output(recorded, each), own, recorded))
        apart = [row for row in rows if not row.close]
        if apart:
            self._latest = max(apart, key=lambda row: row.relative)
        return bool(apart)

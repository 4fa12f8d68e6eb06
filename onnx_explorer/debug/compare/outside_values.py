"""The steps of a comparison whose other side was computed elsewhere, as recorded arrays and PyTorch's are."""

import dataclasses
from collections.abc import Mapping

from onnx_explorer.debug.compare.added_error import add_own_errors
from onnx_explorer.debug.compare.as_asked import unmet_options
from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.optimiser_faults import (
    OPTIMISED_OUTPUTS,
    UNOPTIMISED_FIGURES,
    TracedSide,
    optimiser_fault,
    whole_run,
)
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.model.graph import Value
from onnx_explorer.steps import Steps


def own_side(recorded: Recorded, value: Value, other: Counterpart) -> Counterpart:
    """The model's side of a value. Against recorded integers, a quantised one keeps its codes."""
    if value.graph.is_main and other.categories == {"int"}:
        return Counterpart.of_output(recorded, value)
    return Counterpart.of(recorded, value)


def rows_against(others: Mapping[Value, Counterpart], trace: Trace, ruler: Ruler) -> dict[Value, Row]:
    return {
        value: ruler.row(value, other, own_side(trace.recorded, value, other), trace)
        for value, other in others.items()
    }


def complete_rows(
    rows: dict[Value, Row], others: Mapping[Value, Counterpart], side: TracedSide, ruler: Ruler
) -> Steps[list[Finding]]:
    """Fill in what each node adds, and if optimisation was asked for, take the outputs from such a run."""
    request, trace = side
    findings = [*trace.findings, *unmet_options("The model", request.options, trace)]
    findings += yield from add_own_errors(rows, trace, others, ruler, request.unoptimised())
    if request.options.is_optimised and not has_errors(findings):
        findings += yield from _measure_optimised(rows, others, side, ruler)
    return findings


def _measure_optimised(
    rows: dict[Value, Row], others: Mapping[Value, Counterpart], side: TracedSide, ruler: Ruler
) -> Steps[list[Finding]]:
    outputs, faults = yield from whole_run("The model", side.request)
    if outputs is None:
        return [*faults, UNOPTIMISED_FIGURES]
    model = side.request.model
    is_worse = False
    for value in model.outputs:
        if value in rows and not _is_quantised_form(outputs[value.name], others[value]):
            plain = rows[value]
            row = ruler.row(value, others[value], Counterpart.as_stored(value.id, outputs[value.name]), None)
            rows[value] = plain.measured_again(row)
            is_worse = is_worse or (plain.close and not row.close)
    if not is_worse:
        return [OPTIMISED_OUTPUTS]
    fault, culprit = yield from optimiser_fault(side, outputs, ruler._replace(is_reversed=False))
    if fault and culprit:
        rows[model.value(culprit.value)] = culprit
        fault = dataclasses.replace(fault, node=culprit.node)
    return [OPTIMISED_OUTPUTS, fault] if fault else [OPTIMISED_OUTPUTS]


def _is_quantised_form(stored: object, other: Counterpart) -> bool:
    """Whether the model holds integers where the array has floats, so that only its real values compare."""
    return Counterpart.as_stored("", stored).categories == {"int"} and other.categories == {"float"}

"""Compare a model with the PyTorch module that it was exported from."""

from collections.abc import Iterator, Mapping

from onnx_explorer.debug.compare.comparison import Comparison, Row, comparison_of
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.optimiser_faults import TracedSide
from onnx_explorer.debug.compare.outside_values import complete_rows, rows_against
from onnx_explorer.debug.compare.pytorch.activation_values import ActivationValues
from onnx_explorer.debug.compare.pytorch.first_module import first_difference
from onnx_explorer.debug.compare.pytorch.hooks import ModuleRun, hooked_run
from onnx_explorer.debug.compare.pytorch.module_feeds import both_forms
from onnx_explorer.debug.compare.pytorch.torch_tensors import Module
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import next_values, reachable
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps
from onnx_explorer.wording import listing

_FAR = 0.01  # relative error


def against_module(
    model: Model, module: Module, feeds: object, shapes: Shapes | None, options: Options, ruler: Ruler
) -> Steps[Comparison]:
    request, arguments = both_forms(module, model, feeds, shapes, options)
    run = hooked_run(module, arguments)
    trace = yield from tracing(request.unoptimised())

    match = ActivationValues(run, trace.recorded)
    if trace.error or _an_output_has_another_shape(match, trace.recorded):
        match.pair_other_shapes()
    paired = {value: activation for activation, value in match.pairs.items()} | match.outputs
    others = {
        value: Counterpart.as_stored(paired[value].name, paired[value].array)
        for value in dict.fromkeys((*trace.recorded.places, *model.outputs))
        if value in paired and trace.recorded.passes(value)
    }
    rows = rows_against(others, trace, ruler)
    strays = [rows.pop(value) for value in _without_effect(rows, others)]
    others = {value: others[value] for value in rows}

    # This is asked before the optimiser has had any part in the rows.
    differs = any(
        not rows[match.pairs[each]].close for each in match.activations if match.pairs.get(each) in rows
    )
    findings = yield from complete_rows(rows, others, TracedSide(request, trace), ruler)
    if differs:
        findings.insert(0, first_difference(match, rows, _outputs_agree(model, rows)))
    findings += _about_the_module(run, match, strays)
    if not trace.error:
        findings += _unmatched_outputs(model, run, match, rows)
    names = [model.title, f"{run.root.module.kind} in PyTorch"]
    title = " against ".join(reversed(names) if ruler.is_reversed else names)
    return comparison_of(trace, _outputs_agree(model, rows), rows.values(), findings, title)


def _outputs_agree(model: Model, rows: Mapping[Value, Row]) -> bool:
    return all(value in rows and rows[value].close for value in model.outputs)


def _an_output_has_another_shape(match: ActivationValues, recorded: Recorded) -> bool:
    tensors = ((recorded.tensor(value), activation) for value, activation in match.outputs.items())
    return any(tensor and tensor.shape != activation.array.shape for tensor, activation in tensors)


def _without_effect(rows: Mapping[Value, Row], others: Mapping[Value, Counterpart]) -> list[Value]:
    """Values that are far off while all that follows agrees. The exporter has moved work across a module's border."""

    def onward(value: Value) -> list[Value]:
        return [] if value in rows else next_values(value)

    found = []
    for value, row in rows.items():
        if row.close or row.relative < _FAR or value in value.graph.outputs:
            continue
        following = [each for each in reachable(next_values(value), onward) if each in rows]
        has_floats = any(others[each].categories == {"float"} for each in following)
        if has_floats and all(rows[each].close and rows[each].relative < _FAR / 10 for each in following):
            found.append(value)
    return found


def _about_the_module(run: ModuleRun, match: ActivationValues, strays: list[Row]) -> Iterator[Finding]:
    if run.training:
        message = (
            "The module is in training mode. It was compared in evaluation mode, "
            "so Dropout and BatchNorm give other results when you call it yourself."
        )
        yield Finding("warning", "training-mode", message, "Call .eval() on it, also before you export.")
    if run.is_scripted:
        message = "TorchScript takes no hooks, so the modules inside it were not compared."
        yield Finding("warning", "unmatched-modules", message, "Pass the module as it was before torch.jit.")
    elif run.root.module.callees and not match.nodes:
        message = "No node names a submodule of this module, so only equal values could be matched."
        hint = "Compare the model as it was exported, before any tool renamed its nodes."
        yield Finding("warning", "unmatched-modules", message, hint)
    if match.folded:
        pairs = (f"{after.name!r} into {before.name!r}" for after, before in match.folded.items())
        message = f"The exporter folded {listing(pairs, 2)}. Each pair was compared as one."
        yield Finding("info", "folded-modules", message)
    if strays:
        names = listing((repr(row.reference) for row in strays), 3)
        message = f"Left out: {names}. The model has other numbers there, and yet all that follows agrees."
        yield Finding("info", "unmatched-modules", message)


def _unmatched_outputs(
    model: Model, run: ModuleRun, match: ActivationValues, rows: Mapping[Value, Row]
) -> Iterator[Finding]:
    extra = [repr(value.name) for value in model.outputs if value not in rows]
    if extra:
        message = f"Nothing that the module returns matches the output {listing(extra, 3)}."
        hint = "Pass the module that was exported, or cut those outputs off with ox.extract."
        yield Finding("warning", "unmatched-outputs", message, hint)
    compared = set(match.outputs.values())
    returned = zip(run.output_places, run.root.outputs, strict=True)
    lost = [f"output{place}" for place, each in returned if each not in compared]
    if lost:
        message = f"No output of the model was compared with the module's {listing(lost, 3)}."
        yield Finding("warning", "unmatched-outputs", message)

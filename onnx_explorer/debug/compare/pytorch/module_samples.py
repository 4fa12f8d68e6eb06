"""Compare a model with a PyTorch module on every sample, and then on the worst one module by module."""

import functools
from collections.abc import Mapping
from typing import Any

from onnx_explorer.debug.compare.comparison import Comparison
from onnx_explorer.debug.compare.many_samples import Tally
from onnx_explorer.debug.compare.measuring import Ruler
from onnx_explorer.debug.compare.pytorch.activation_values import ActivationValues
from onnx_explorer.debug.compare.pytorch.against_module import against_module
from onnx_explorer.debug.compare.pytorch.hooks import ModuleRun, hooked_run
from onnx_explorer.debug.compare.pytorch.module_feeds import both_forms, checked_sample
from onnx_explorer.debug.compare.pytorch.torch_tensors import Module, copied_array, is_tensor
from onnx_explorer.debug.data_sets import Sample, reading_data
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps, scaled

_COST_OF_THE_WORST = 10  # in samples


def module_on_samples(
    model: Model, module: Module, data: object, options: Options, ruler: Ruler
) -> Steps[Comparison]:
    if ruler.is_reversed:
        raise Error("With data=, the PyTorch module is the reference. Pass it first.")

    def ran(sample: Sample) -> tuple[RunRequest, ModuleRun]:
        try:
            request, arguments = both_forms(module, model, sample.feeds, None, options)
            return request, hooked_run(module, arguments, sees_inside=False)
        except Error as error:
            raise sample.error(error) from error

    if is_tensor(data):
        data = copied_array(data)
    samples = yield from reading_data(model, data, functools.partial(checked_sample, module, model, options))
    places = yield from _output_places(*ran(samples[0]))
    tally = Tally({value: value for value in places}, ruler)
    whole = len(samples) + _COST_OF_THE_WORST
    for sample in samples:
        yield sample.position / whole
        request, run = ran(sample)
        yield from tally.adding(sample, _as_outputs(run, places, sample), request)
        if tally.failure:
            break
    work = against_module(model, module, samples[tally.spread(samples).worst].feeds, None, options, ruler)
    return tally.joined((yield from scaled(work, len(samples) / whole, 1)), samples)


def _output_places(request: RunRequest, run: ModuleRun) -> Steps[dict[Value, str]]:
    """Where in the module's result each of the model's outputs is."""
    outputs = request.model.outputs
    trace = yield from tracing(request.unoptimised(), frozenset(value.id for value in outputs))
    paired = ActivationValues(run, trace.recorded).outputs
    if len(paired) < len(set(outputs)):
        raise Error(
            "data= compares the outputs, and not all of the model's match one that the module returns. "
            "Compare on one sample's feeds to see why."
        )
    return {value: run.output_places[run.root.outputs.index(each)] for value, each in paired.items()}


def _as_outputs(run: ModuleRun, places: Mapping[Value, str], sample: Sample) -> dict[str, Any]:
    returned = dict(zip(run.output_places, run.root.outputs, strict=True))
    if not returned.keys() >= set(places.values()):
        raise sample.error("The module returns other outputs than for the first sample. Leave it out.")
    return {value.name: returned[place].array for value, place in places.items()}

"""Why a model fails on ONNX Runtime with optimisation on, and runs without."""

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.runtime.optimiser_passes import find_cure, trial_outputs
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps


def optimiser_hint(request: RunRequest) -> Steps[str | None]:
    """For a request that failed: what to turn off. None if it is not the optimiser's doing."""

    def runs(options: Options) -> Steps[bool]:
        return (yield from trial_outputs(request.model_to_run, options, request.feeds)) is not None

    if not request.options.is_optimised or not (yield from runs(request.options.unoptimised())):
        return None
    cure = yield from find_cure(request.options, runs)
    if cure is None:
        return 'It runs with optimization="none".'
    return f'It runs with optimization="none", or without {cure.subject}. {cure.hint}'


def refusing_passes(request: RunRequest) -> Steps[tuple[Finding, ...]]:
    """For a run in which onnx's evaluator stood in: a finding, if only the optimiser kept ONNX Runtime from it."""
    hints, key = _hints(request.model), repr(request.options)
    if key not in hints:
        hints[key] = yield from optimiser_hint(request)
    hint = hints[key]
    if hint is None:
        return ()
    return (Finding("warning", "optimiser-refuses", "ONNX Runtime's optimiser fails on the model.", hint),)


@once_per_model
def _hints(_model: Model) -> dict[str, str | None]:
    """By options, so that a loop of runs searches once."""
    return {}

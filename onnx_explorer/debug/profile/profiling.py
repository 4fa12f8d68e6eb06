"""`ox.profile`: where a run's time goes."""

from onnx_explorer.arguments import refusing_unknown_keywords
from onnx_explorer.debug.profile.attribution import attributed, labelled
from onnx_explorer.debug.profile.profile import Profile
from onnx_explorer.debug.run import FailedError, diagnosed
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.run_types import fed_types
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.patterns.element_types import has_float16
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.options import EngineName, Level, Libraries, Optimizers, Options, Providers
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.timing import EVENT_LIMIT, Timing, timed
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps

_MOST_EVENTS = 300_000  # for the timed runs, and at most as many again for warming up
_CUT_SHORT = Finding(
    "warning",
    "profile-cut-short",
    f"ONNX Runtime's profiler stops at {EVENT_LIMIT:,} events, and one run has more, so only the whole run was timed.",
    "Use feeds with which its loops make fewer passes, or profile a part from ox.extract.",
)
_ROUNDING_TIMED = Finding(
    "warning",
    "rounding-timed",
    "exact_float16 adds Cast and Identity kernels and prevents fusions, and these times include that.",
    "Leave it out to time the model as it is deployed.",
)


@refusing_unknown_keywords
def profile(
    model: ModelSource,
    feeds: object = None,
    *,
    runs: int = 20,
    warmup: int = 3,
    shapes: Shapes | None = None,
    engine: EngineName | None = None,
    providers: Providers | None = None,
    optimization: Level | bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
    exact_float16: bool | None = None,
) -> Profile:
    """Time a model's nodes in ONNX Runtime. A slow model gets fewer `runs`. The rest is as for `ox.run`."""
    if not (isinstance(runs, int) and isinstance(warmup, int) and runs >= 1 and warmup >= 0):
        raise Error(
            f"runs={runs!r} and warmup={warmup!r} will not do. Give whole numbers, with at least one run."
        )
    if engine == "reference":
        raise Error("Only ONNX Runtime can be profiled. Leave engine= out.")
    options = Options(engine="onnxruntime").updated(
        engine=engine,
        providers=providers,
        optimization=optimization,
        threads=threads,
        seed=seed,
        libraries=libraries,
        disabled_optimizers=disabled_optimizers,
        exact_float16=exact_float16,
    )
    request = RunRequest.of(load(model), feeds, shapes, options)
    return with_progress(_profiling(request, runs, warmup), "Profiling")


def _profiling(request: RunRequest, runs: int, warmup: int) -> Steps[Profile]:
    model, folder = request.model, Folder()
    package = packaged(
        request.model_to_run, folder, None if model.source.ort else labelled(request.model_to_run)
    )

    def timing_of(warmup: int, runs: int) -> Steps[Timing]:
        return worker.steps(timed, package, request.options, request.feeds, folder.path, warmup, runs)

    try:
        trial = None
        events_in_a_run = len(model.nodes_by_id) + 1
        if any(node.bodies and node.op_type != "If" for node in model.walk()):
            trial = yield from timing_of(0, 1)  # Only a run tells how many passes a loop makes.
            events_in_a_run = trial.events
        affordable = _MOST_EVENTS // events_in_a_run
        if trial and affordable < 2:
            timing = trial
        else:
            runs = max(1, min(runs, affordable))
            timing = yield from timing_of(min(warmup, runs), runs)
    except (CrashError, RefusedError, RunError) as error:
        raise FailedError((yield from diagnosed(request, error))) from None
    finally:
        folder.remove()
    notes = request.notes if timing.kernels is not None else (*request.notes, _CUT_SHORT)
    if request.options.exact_float16 and has_float16(model):
        notes = (*notes, _ROUNDING_TIMED)
    return attributed(model, timing, notes, fed_types(request))

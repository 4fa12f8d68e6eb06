"""`ox.run`."""

from onnx_explorer.arguments import refusing_unknown_keywords
from onnx_explorer.debug.failing_passes import optimiser_hint, refusing_passes
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.options import EngineName, Level, Libraries, Optimizers, Options, Providers
from onnx_explorer.runtime.runner import leased_package, run_whole
from onnx_explorer.steps import Steps


class FailedError(Error):
    """The model did not run. `finding` names the node and the cause."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


@refusing_unknown_keywords
def run(
    model: ModelSource,
    feeds: object = None,
    *,
    shapes: Shapes | None = None,
    engine: EngineName | None = None,
    providers: Providers | None = None,
    optimization: Level | bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
    exact_float16: bool | None = None,
) -> Outputs:
    """Run a model in a separate process, with ONNX Runtime or, where that cannot load it, onnx's evaluator.

    `feeds` is a dict by input name, one value for a model with one input, an `.npz` file or a `test_data_set`
    folder. Left out, feeds are generated, with the sizes in `shapes`. By default it runs on the CPU, with all
    optimisation and the seed 0. `libraries` hold custom operators. A failure raises an `ox.Error` whose
    `finding` names the node. In a loop, pass a loaded model: its session is kept from one call to the next.
    """
    options = Options().updated(
        engine=engine,
        providers=providers,
        optimization=optimization,
        threads=threads,
        seed=seed,
        libraries=libraries,
        disabled_optimizers=disabled_optimizers,
        exact_float16=exact_float16,
    )
    return with_progress(running(RunRequest.of(load(model), feeds, shapes, options)), "Running")


def running(request: RunRequest) -> Steps[Outputs]:
    lease = leased_package(request.model_to_run, request.options)
    try:
        values, why_not_runtime = yield from worker.steps(
            run_whole, lease.package, request.options, request.feeds
        )
    except (CrashError, RefusedError, RunError) as error:
        lease.package.check_unchanged()
        raise FailedError((yield from diagnosed(request, error))) from None
    lease.package.check_unchanged()
    by_name = {output.name: value for output, value in zip(request.model.outputs, values, strict=True)}
    engine, notes = request.engine_and_notes(why_not_runtime)
    if why_not_runtime:
        notes += yield from refusing_passes(request)
    return Outputs(by_name, request, engine, notes)


def diagnosed(request: RunRequest, error: Error) -> Steps[Finding]:
    """Run it again, node by node if need be, to find what failed."""
    model = request.model
    # ONNX Runtime also loads and runs the nodes that no output needs.
    unused = (value for node in model.nodes for value in node.makes if not value.consumers)
    ends = frozenset(value.id for value in (*model.outputs, *unused))
    trace = yield from tracing(request.unoptimised(), ends, memory=0)
    if trace.error:
        return trace.error
    hint = yield from optimiser_hint(request)
    if hint is None:
        hint = "ox.trace runs its nodes regardless, and ox.check may say what is wrong with the whole."
    reason = str(error).rstrip(".")
    if isinstance(error, RefusedError):
        return Finding("error", "runtime-refuses", f"The model does not load: {reason}.", hint)
    code = "runtime-crash" if isinstance(error, CrashError) else "run-failed"
    return Finding("error", code, f"{reason}.", hint)

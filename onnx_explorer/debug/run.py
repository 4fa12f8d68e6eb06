"""`ox.run`."""

import dataclasses
from typing import Any

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.protos import copy_of
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.engines import run_whole
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import packaged
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps


class FailedError(Error):
    """The model did not run. `finding` names the node and the cause."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def run(model: ModelSource, feeds: Any = None, *, shapes: Shapes | None = None, **options: Any) -> Outputs:
    """Run a model in a separate process, with ONNX Runtime or, where that cannot load it, onnx's evaluator.

    `feeds` is a dict by input name, one value for a model with one input, an `.npz` file or a `test_data_set`
    folder. Left out, feeds are generated, with the sizes in `shapes`. Options: `engine` ("onnxruntime" or
    "reference"), `providers`, `optimization` ("none", "basic", "extended" or "all"), `threads`, `seed`, and
    `libraries` of custom operators. A failure raises an `ox.Error` whose `finding` names the node.
    """
    return with_progress(
        running(RunRequest.of(load(model), feeds, shapes, Options().updated(options))), "Running"
    )


def running(setup: RunRequest) -> Steps[Outputs]:
    model, folder = setup.model, Folder()
    package = packaged(
        model, folder, copy_of(model.skeleton) if setup.options.engine == "reference" else None
    )
    try:
        values, why = yield from worker.steps(run_whole, package, setup.options, setup.feeds)
    except (CrashError, RefusedError, RunError) as error:
        package.check_unchanged()
        raise FailedError((yield from diagnosed(setup, error))) from None
    package.check_unchanged()
    return Outputs(
        dict(zip((value.name for value in model.outputs), values, strict=True)), setup, *setup.engine(why)
    )


def diagnosed(setup: RunRequest, error: Error) -> Steps[Finding]:
    """Run it again, node by node if need be, to find what failed."""
    plain = dataclasses.replace(setup, options=dataclasses.replace(setup.options, optimization="none"))
    if found := (
        yield from tracing(plain, frozenset(value.id for value in setup.model.outputs), memory=0)
    ).error:
        return found
    if isinstance(error, RefusedError):
        return Finding(
            "error",
            "runtime-refuses",
            f"The model does not load: {str(error).rstrip('.')}.",
            "ox.check lists its faults, and ox.trace runs it regardless.",
        )
    hint = 'With optimisation off and no stored shapes it runs, so try optimization="none", and ox.check.'
    return Finding(
        "error",
        "runtime-crash" if isinstance(error, CrashError) else "run-failed",
        f"{str(error).rstrip('.')}.",
        hint,
    )

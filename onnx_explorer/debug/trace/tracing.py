"""`ox.trace`: every value of one run."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from onnx_explorer.arguments import one_or_several, refusing_unknown_keywords
from onnx_explorer.debug.accepted.size_advice import with_accepted_sizes
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.causes import clashing_sizes, explained
from onnx_explorer.debug.trace.hidden_rounding import exposure_note, may_hide_rounding, rounding_note
from onnx_explorer.debug.trace.overriding import checked_overrides
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.values_file import ValuesFile
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.patterns.groups import ModelGroup, names_meant, nodes_of_group
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.options import UNOPTIMISED, EngineName, Level, Libraries, Optimizers, Providers
from onnx_explorer.runtime.runner import leased_package
from onnx_explorer.runtime.stepping.plan import Scope
from onnx_explorer.runtime.stepping.records import Failure, Recording
from onnx_explorer.runtime.stepping.stepper import Job, record
from onnx_explorer.steps import Steps

MEMORY_BUDGET = 200_000_000
_ATTEMPTS = 3  # as a whole, node by node, and up to the node that crashed


@refusing_unknown_keywords
def trace(
    model: ModelSource,
    feeds: object = None,
    *,
    values: str | Node | Value | ModelGroup | Iterable[str | Node | Value | ModelGroup] | None = None,
    override: Mapping[Any, object] | None = None,
    shapes: Shapes | None = None,
    memory: int = MEMORY_BUDGET,
    engine: EngineName | None = None,
    providers: Providers | None = None,
    optimization: Level | bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
    exact_float16: bool | None = None,
) -> Trace:
    """Run a model and keep every value. If the run fails, the result's `error` says where and why.

    `values` limits it to some values, nodes or groups. Large values wait in a file until they are asked for,
    and at most `memory` bytes of them stay in memory. `feeds`, `shapes` and the options are as for `ox.run`,
    except that optimisation is off by default.

    `override` maps ids of values to what the run goes on with instead: an array, or a number to fill the value
    with. In a loop or function it holds for every pass, unless it is a list or dict by pass.
    """
    model = load(model)
    if not isinstance(memory, int | float) or not memory >= 0:
        raise Error(f"memory={memory!r} will not do. Give a number of bytes.")
    wanted = None
    if values is not None:
        wanted = frozenset(
            value.id for given in one_or_several(values) for value in _values_meant(model, given)
        )
    overrides = checked_overrides(model, override)
    options = UNOPTIMISED.updated(
        engine=engine,
        providers=providers,
        optimization=optimization,
        threads=threads,
        seed=seed,
        libraries=libraries,
        disabled_optimizers=disabled_optimizers,
        exact_float16=exact_float16,
    )
    request = dataclasses.replace(RunRequest.of(model, feeds, shapes, options), overrides=overrides)
    return with_progress(tracing(request, wanted, int(min(memory, 2**62))), "Tracing")


def _values_meant(model: Model, given: object) -> list[Value]:
    """A value, or all that a node or group makes. An id that a value and a node share means the value."""
    if isinstance(given, ModelGroup):
        return _made_by(nodes_of_group(model, given))
    if not isinstance(given, str | Node | Value):
        raise Error(f"values= takes the ids of values, nodes or groups, not {given!r}.")
    name = id_of(given)
    if isinstance(given, Node) or (name in model.nodes_by_id and name not in model.values_by_id):
        return _made_by([model.node(name)])
    if name not in model.values_by_id and names_meant(model, name):
        return _made_by(nodes_of_group(model, name))
    return [model.value(name)]


def _made_by(nodes: list[Node]) -> list[Value]:
    inner = (
        value for graph in graphs_within(nodes) for value in graph.values if value.origin != "initializer"
    )
    return [*(value for node in nodes for value in node.makes), *inner]


def tracing(
    request: RunRequest,
    wanted: frozenset[str] | None = None,
    memory: int = MEMORY_BUDGET,
    substitutes: Mapping[str, Any] | None = None,
) -> Steps[Trace]:
    """`wanted` has the ids of the values to keep. The users of `substitutes`, by id, get those instead."""
    substitutes = substitutes or {}
    overrides = request.overrides
    lease = leased_package(request.model, request.options, for_trace=True)
    file = ValuesFile(memory)
    scope = Scope(wanted, frozenset(substitutes), overridden=frozenset(overrides))
    job = Job(
        lease.package,
        request.options,
        request.feeds,
        scope,
        file.path,
        memory,
        substitutes,
        overrides=overrides,
    )
    recording, crash = yield from _recording(job)
    if recording.failure and wanted is not None:
        wanted = None  # The cause may lie in any value before it.
        recording, crash = yield from _recording(_with_scope(job, wanted=None))
    lease.package.check_unchanged()
    recorded = Recorded(request.model, request.feeds, recording, wanted, file, memory)
    error = None
    if recording.failure:
        error = explained(recorded, recording.failure, crash)
        if not (crash or substitutes or overrides):
            error = yield from with_accepted_sizes(
                error, request, clashing_sizes(recorded, recording.failure)
            )
    is_plain = not (error or substitutes or recording.why_not_runtime)
    if is_plain and may_hide_rounding(request.model, request.options):
        notes = yield from _rounding_notes(job, recorded)
        request = dataclasses.replace(request, notes=(*request.notes, *notes))
    return Trace(request, recorded, recording, error)


def _rounding_notes(job: Job, loose: Recorded) -> Steps[list[Finding]]:
    """Only further runs can tell whether `exact_float16` would change the result, and whether tracing has."""
    made = [value for value in loose.places if value.producer]
    outputs = [value for value in loose.model.outputs if value in loose.places and value.producer]
    ends = made if loose.is_limited else outputs
    exact_job = dataclasses.replace(job, options=job.options.updated(exact_float16=True))
    exact = yield from _run_again(exact_job, loose.model, ends)
    notes = [rounding_note(ends, loose, exact)]
    if outputs and len(made) > len(outputs):
        plain = yield from _run_again(job, loose.model, outputs)
        notes.append(exposure_note(outputs, loose, plain))
    return [note for note in notes if note]


def _run_again(job: Job, model: Model, kept: list[Value]) -> Steps[Recorded]:
    wanted, file = frozenset(value.id for value in kept), ValuesFile(0)
    recording, _ = yield from _recording(
        dataclasses.replace(_with_scope(job, wanted=wanted), spill=file.path)
    )
    return Recorded(model, job.feeds, recording, wanted, file, 0)


def _with_scope(job: Job, **changes: Any) -> Job:
    return dataclasses.replace(job, scope=dataclasses.replace(job.scope, **changes))


def _recording(job: Job) -> Steps[tuple[Recording, str]]:
    """Also what killed the worker, if anything did. Then it runs node by node to find where, and again up to there."""
    cause = ""
    for _ in range(_ATTEMPTS):
        try:
            recording = yield from worker.steps(record, job)
        except CrashError as crash:
            job.package.check_unchanged()
            cause = crash.cause
            step = int(crash.trace) if job.scope.one_by_one and crash.trace else None
            job = dataclasses.replace(_with_scope(job, one_by_one=True), stop_at=step)
            continue
        if recording.failure and recording.failure.reason:
            return recording, ""  # One by one, it failed in an ordinary way.
        if cause and not recording.failure:
            recording.failure = Failure(None, "")
        return recording, cause
    return Recording(failure=Failure(None, "")), cause

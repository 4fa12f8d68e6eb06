"""`ox.trace`: every value of one run."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from onnx_explorer.arguments import one_or_several
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace import causes, nonfinite, reproduction
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import nested
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import copy_of
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.patterns.groups import find_group, groups_of
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime import flow
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.records import loaded
from onnx_explorer.runtime.stepper import MOST_PASSES, Failure, Job, Recording, record
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps
from onnx_explorer.wording import plural

MEMORY_BUDGET = 200_000_000
UNOPTIMISED = Options(optimization="none")


class Trace(Shown, Mapping[str, Any]):
    """Each value's id to its value: the inputs, then what the nodes made, as far as the run got.

    A value in a Loop or Scan is a list by pass, and one in a function with several calls a list by call.
    """

    def __init__(
        self, setup: RunRequest, recorded: Recorded, recording: Recording, error: Finding | None
    ) -> None:
        self.model, self.feeds, self.error = setup.model, setup.feeds, error
        self.engine, notes = setup.engine(recording.why_reference)
        self.generated = setup.is_generated
        self.findings = (*filter(None, [error]), *notes, *_omissions(recorded, recording))
        self.setup, self.recorded, self.failure = setup, recorded, recording.failure

    def __getitem__(self, key: str) -> Any:
        value = self.model.value(key.id if isinstance(key, Value) else key)
        if value in self.recorded.places:
            return loaded(nested(self.recorded.places[value]))
        if value.is_constant:
            return value.numpy()
        why = (
            "The run failed before it was made."
            if self.error
            else "It was left out by values=, or is in a branch or loop that did not run."
        )
        raise NotFoundError(f"The trace has no {value.id!r}. {why}")

    def __contains__(self, key: object) -> bool:
        value = self.model.values_by_id.get(key) if isinstance(key, str) else None
        return value is not None and (value in self.recorded.places or value in self.recorded.constants)

    def __iter__(self) -> Iterator[str]:
        return (value.id for value in (*self.recorded.places, *self.recorded.constants))

    def __len__(self) -> int:
        return len(self.recorded.places) + len(self.recorded.constants)

    __eq__, __hash__ = object.__eq__, object.__hash__  # A mapping's would read and compare every array.

    @property
    def outputs(self) -> Outputs:
        """As `ox.run` gives them, without those that the run did not reach."""
        found = {
            value.name: self[value.id]
            for value in self.model.outputs
            if value.id in self or value.is_constant
        }
        return Outputs(found, self.setup, self.engine, self.findings)

    @cached_property
    def ranges(self) -> nonfinite.Ranges:
        return with_progress(nonfinite.scanned(self.recorded), "Scanning values")

    def nonfinite(self) -> list[Finding]:
        """Where NaN and infinity are born. Those that reach an output come first, the earliest first."""
        return nonfinite.births(self.recorded, self.ranges)

    def float16_overflows(self) -> list[Finding]:
        """The float32 and float64 values, weights too, that would become infinite in float16."""
        return nonfinite.overflows(self.ranges)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an `.npz` file. An item of a list is `id[0]`; types that NumPy lacks are widened."""
        reproduction.save_arrays(self, path)

    def reproduce(self, folder: str | os.PathLike[str], node: str | Node | None = None) -> Model:
        """Write the failing node, or another, as `model.onnx` with its real inputs in `test_data_set_0/`."""
        if node is None and not (self.failure and self.failure.node):
            raise Error("No node failed in this run. Name the one to write with node=.")
        chosen = self.model.node(node.id if isinstance(node, Node) else node or self.failure.node)  # type: ignore[arg-type, union-attr]
        return reproduction.write_reproduction(self.recorded, chosen, self.failure, folder)

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"<Trace of {self.model.title!r}: {plural(len(self), 'value')}, by {self.engine}>",
                *map(str, self.findings),
            ]
        )


def _omissions(recorded: Recorded, recording: Recording) -> Iterator[Finding]:
    if recorded.is_limited:
        yield Finding(
            "info",
            "values-left-out",
            "Only the chosen values were kept, so outputs and nonfinite() cover no others.",
            "Leave out values= to keep all.",
        )
    if recording.is_cut_short:
        yield Finding(
            "warning",
            "passes-left-out",
            f"Only the first {MOST_PASSES:,} passes of a value are kept.",
            "The outputs are of the whole run.",
        )
    for node in (each for each in recorded.model.walk() if each.bodies and not flow.rule_for(each)):
        yield Finding(
            "info", "body-not-traced", f"The values inside this {node.op_type} cannot be traced.", "", node.id
        )


def trace(
    model: ModelSource,
    feeds: Any = None,
    *,
    values: str | Iterable[str] | None = None,
    shapes: Shapes | None = None,
    memory: int = MEMORY_BUDGET,
    **options: Any,
) -> Trace:
    """Run a model and keep every value. If the run fails, the result's `error` says where and why.

    `values` limits it to some values, nodes or groups. Past `memory` bytes, values stay on disk until asked for.
    `feeds`, `shapes` and the options are as for `ox.run`, except that optimisation is off by default.
    """
    model = load(model)
    if not isinstance(memory, int | float) or not memory >= 0:
        raise Error(f"memory={memory!r} will not do. Give a number of bytes.")
    wanted = None if values is None else _chosen(model, one_or_several(values))
    return with_progress(
        tracing(
            RunRequest.of(model, feeds, shapes, UNOPTIMISED.updated(options)), wanted, int(min(memory, 2**62))
        ),
        "Tracing",
    )


def _chosen(model: Model, names: Iterable[str | Value]) -> frozenset[str]:
    chosen = set()
    groups = None
    for name in (each.id if isinstance(each, Value | Node) else each for each in names):
        if not isinstance(name, str):
            raise Error(f"values= takes the ids of values, nodes or groups, not {name!r}.")
        if name in model.values_by_id:
            chosen.add(name)
            continue
        try:
            nodes = (
                [model.nodes_by_id[name]]
                if name in model.nodes_by_id
                else find_group(groups := groups or groups_of(model), name)
            )
        except NotFoundError as error:
            if "More than one" in str(error):
                raise
            model.value(name)  # Its error suggests a name.
        chosen.update(value.id for node in nodes for value in node.outputs if value)
        chosen.update(
            value.id
            for node in nodes
            for graph in graphs_within([node])
            for value in graph.values
            if value.origin != "initializer"
        )
    return frozenset(chosen)


def tracing(
    setup: RunRequest,
    wanted: frozenset[str] | None = None,
    memory: int = MEMORY_BUDGET,
    substitutes: Mapping[str, Any] | None = None,
) -> Steps[Trace]:
    model, folder = setup.model, Folder()
    package = packaged(model, folder, copy_of(model.skeleton))
    job = Job(package, setup.options, setup.feeds, wanted, folder.path / "values", memory, substitutes or {})
    recording, crash = yield from _recording(job)
    if recording.failure and wanted is not None:
        # The cause may lie in any value before it.
        recording, crash = yield from _recording(dataclasses.replace(job, wanted=None))
        wanted = None
    package.check_unchanged()
    recorded = Recorded.of(model, setup.feeds, recording, wanted, folder)
    return Trace(
        setup,
        recorded,
        recording,
        causes.explained(recorded, recording.failure, crash) if recording.failure else None,
    )


def _recording(job: Job) -> Steps[tuple[Recording, str]]:
    """Also what killed the worker, if anything did. Then it runs node by node to find where, and again up to there."""
    cause = ""
    for _ in range(3):
        try:
            recording = yield from worker.steps(record, job)
        except CrashError as crash:
            job.package.check_unchanged()
            cause, step = crash.cause, int(crash.trace) if job.one_by_one and crash.trace else None
            job = dataclasses.replace(job, one_by_one=True, stop_at=step)
            continue
        if cause and not recording.failure:
            recording.failure = Failure(None, "")
        return recording, cause if recording.failure and not recording.failure.reason else ""
    return Recording(failure=Failure(None, "")), cause

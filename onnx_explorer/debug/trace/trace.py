"""The result of `ox.trace`."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NoReturn

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.run_types import RunTypes, recorded_types
from onnx_explorer.debug.trace.archive import save_arrays
from onnx_explorer.debug.trace.float16_risks import float16_risks
from onnx_explorer.debug.trace.nonfinite import births
from onnx_explorer.debug.trace.overriding import override_findings
from onnx_explorer.debug.trace.ranges import Ranges, scanned
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.reproducing import write_reproduction
from onnx_explorer.display import MAPPING_INTERFACE, Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.patterns.module_paths import with_modules
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.stepping import flow
from onnx_explorer.runtime.stepping.records import Recording
from onnx_explorer.runtime.stepping.stepper import MOST_PASSES
from onnx_explorer.wording import plural


class Trace(Shown, Mapping[str, Any]):
    """Each value's id to its value: the inputs, then what the nodes made, as far as the run got.

    A value in a Loop or Scan is a list by pass, and one in a function with several calls a list by call.
    """

    INTERFACE = (
        *("model", "outputs", "error", "engine", "feeds", "generated", "findings"),
        *("nonfinite", "float16_overflows", "save", "reproduce", *MAPPING_INTERFACE),
    )

    def __init__(
        self,
        request: RunRequest,
        recorded: Recorded,
        recording: Recording,
        error: Finding | None,
    ) -> None:
        self.model = request.model
        self.feeds = request.feeds
        self.generated = request.is_generated
        self.error = error
        self.engine, notes = request.engine_and_notes(recording.why_not_runtime)
        self.findings = with_modules(
            (
                *filter(None, [error]),
                *override_findings(recorded, request.overrides),
                *notes,
                *_omissions(recorded, recording),
            ),
            request.model,
        )
        self.request = request
        self.recorded = recorded
        self.failure = recording.failure

    @property
    def run_types(self) -> RunTypes:
        return recorded_types(self.request, self.recorded.places)

    def __getitem__(self, key: str | Value) -> Any:
        value = self.model.value(key)
        if value in self.recorded.places:
            return self.recorded.read(value)
        if value.is_constant:
            return value.numpy()
        why = self.recorded.why_missing(value, has_failed=self.error is not None)
        raise NotFoundError(f"The trace has no {value.id!r}. {why}")

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, str | Value):
            return False
        value = self.model.values_by_id.get(id_of(key))
        return value in self.recorded.places or value in self.recorded.constants

    def __iter__(self) -> Iterator[str]:
        return (value.id for value in (*self.recorded.places, *self.recorded.constants))

    def __len__(self) -> int:
        return len(self.recorded.places) + len(self.recorded.constants)

    # A mapping's own would read and compare every array.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __reduce__(self) -> NoReturn:
        raise Error(
            "A trace cannot be pickled or copied, since its large values are in a temporary file. "
            "Use trace.outputs, dict(trace) or trace.save(path)."
        )

    @property
    def outputs(self) -> Outputs:
        """As `ox.run` gives them, without those that the run did not reach."""
        reached = (value for value in self.model.outputs if value.id in self or value.is_constant)
        return Outputs(
            {value.name: self[value] for value in reached}, self.request, self.engine, self.findings
        )

    @cached_property
    def ranges(self) -> Ranges:
        return with_progress(scanned(self.recorded), "Scanning values")

    def nonfinite(self) -> list[Finding]:
        """Where NaN and infinity are born. Those that reach an output come first, the earliest first."""
        return births(self.recorded, self.ranges)

    def float16_overflows(self) -> list[Finding]:
        """Where values, weights too, would become infinite in float16, and then where they would become 0.

        There is one finding for each root cause, which counts the later values that follow from it. Values
        that are float16 already are reported where they did overflow.
        """
        return float16_risks(self.recorded, self.ranges)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an `.npz` file. An item of a list is `id[0]`; types that NumPy lacks are widened."""
        save_arrays(self, path)

    def reproduce(self, folder: str | os.PathLike[str], node: str | Node | None = None) -> Model:
        """Write the failing node, or another, as `model.onnx` with its real inputs in `test_data_set_0/`."""
        if node is None and self.failure:
            node = self.failure.node
        if node is None:
            raise Error("No node failed in this run. Name the one to write with node=.")
        return write_reproduction(self.recorded, self.model.node(node), self.failure, folder)

    def __repr__(self) -> str:
        headline = f"<Trace of {self.model.title!r}: {plural(len(self), 'value')}, by {self.engine}>"
        return "\n".join([headline, *map(str, self.findings)])


def _omissions(recorded: Recorded, recording: Recording) -> Iterator[Finding]:
    if recorded.is_limited:
        message = "Only the chosen values were kept, so outputs and nonfinite() cover no others."
        yield Finding("info", "values-left-out", message, "Leave out values= to keep all.")
    if recording.is_cut_short:
        message = f"Only the first {MOST_PASSES:,} passes of a value are kept."
        hint = "" if recording.failure else "The outputs are of the whole run."
        yield Finding("warning", "passes-left-out", message, hint)
    owners = dict.fromkeys(graph.owner for graph in recorded.model.graphs)
    for node in filter(None, owners):
        if not flow.rule_for(node):
            message = f"The values inside this {node.op_type} cannot be traced."
            yield Finding("info", "body-not-traced", message, "", node.id)

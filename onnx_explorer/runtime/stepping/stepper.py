"""Run a model, and record its values.

The nodes between control flow run as one session, with their values as extra outputs. If, Loop, Scan and
calls are driven from here, so no body has to be rewritten, and a failure keeps all that came before it.
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnx import NodeProto, helper

from onnx_explorer.isolation import leave_trace
from onnx_explorer.model.attributes import CallAttributes, resolved
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.runtime import kept
from onnx_explorer.runtime.engines import Engine, open_engine
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.messages import names_in
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.seeding import draws_of
from onnx_explorer.runtime.stepping import flow
from onnx_explorer.runtime.stepping.held import Held
from onnx_explorer.runtime.stepping.overrides import Override, place_given_for, replacement
from onnx_explorer.runtime.stepping.plan import Plan, Scope, Stage
from onnx_explorer.runtime.stepping.records import (
    ByPlace,
    Entry,
    Failure,
    Keeper,
    Place,
    Recording,
    Replacements,
    loaded,
)
from onnx_explorer.runtime.stepping.segments import Opened, Segment, fed_name, node_name
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import text

MOST_PASSES = 10_000  # that are kept of one value
_MOST_DEPTH = 64
_MOST_STORED_BYTES = 1_500_000_000  # of overridden weights; a protobuf holds 2 GB
_MOST_KEPT_BYTES = 1_000_000_000  # of weights and values; a larger trace's sessions are let go at once


@dataclass(frozen=True)
class Job:
    package: Package
    options: Options
    feeds: Mapping[str, Any]
    scope: Scope
    spill: Path
    memory: int
    substitutes: Mapping[str, Any] = field(default_factory=dict)  # for `scope.substituted`, by id
    stop_at: int | None = None  # the step that crashed the last time
    overrides: Mapping[str, Override] = field(default_factory=dict)  # for `scope.overridden`, by id


def record(job: Job) -> Recording:
    purpose = "trace", repr(job.options), job.scope
    plan = kept.kept(job.package, purpose, lambda: Plan(job.package.model(), job.scope))
    keeper = Keeper(job.spill, job.memory)
    is_worth_keeping = False
    try:
        recording = _Stepper(job, plan, keeper).run()
        is_worth_keeping = not recording.failure and job.package.size + keeper.total <= _MOST_KEPT_BYTES
        if any(plan.model.value(name).is_constant for name in job.overrides):
            is_worth_keeping = False  # Its sessions hold this run's weights.
        return recording
    finally:
        keeper.close()
        kept.note_working_memory(job.package, purpose, keeper.total)
        if not is_worth_keeping:
            kept.let_go(job.package, purpose)


class _Stop(Exception):
    """The run ends with this failure."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass
class _Frame:
    """One pass through a graph."""

    graph: Graph
    outer: "_Frame | None"  # whose values it can use
    call: CallAttributes
    place: Place
    depth: int
    first_draw: int = 0  # the number of the first random node in this call; see seeding.py
    held: dict[Value, Held] = field(default_factory=dict)
    entry: int | None = 0  # its number as an `Entry`; None once a graph has had too many

    def find(self, value: Value) -> Held | None:
        frame: _Frame | None = self
        while frame and frame.graph is not value.graph:
            frame = frame.outer
        return frame.held.get(value) if frame else None

    def place_of(self, value: Value) -> Place:
        """Where the graph that defines the value is in its run."""
        frame = self
        while frame.outer and frame.graph is not value.graph:
            frame = frame.outer
        return frame.place

    def is_omitted(self, value: Value) -> bool:
        """Whether it is an input of a function, and this call left it out."""
        return value.origin == "input" and self.find(value) is None

    def is_weight(self, value: Value) -> bool:
        """Whether it is stored in the model, and no feed has replaced it."""
        return value.is_constant and self.find(value) is None


class _Stepper:
    def __init__(self, job: Job, plan: Plan, keeper: Keeper) -> None:
        self._job = job
        self._plan = plan
        self._keeper = keeper
        self._recording = Recording()
        self._calls: Counter[Function] = Counter()
        self._entries: Counter[Graph] = Counter()
        self._steps = itertools.count()
        self._draws = draws_of(plan.model)
        self._sessions: Counter[tuple[Segment, int]] = Counter()  # of random segments, by `first_draw`
        self._overridden = [plan.model.value(name) for name in job.overrides]
        self._new_constants: dict[Value, Held] = {}
        # A kernel may compute otherwise on a weight that is fed, as MatMulNBits does. So these are stored.
        self._new_weights: dict[Value, Array] = {}

    def run(self) -> Recording:
        main = self._plan.model.graph
        frame = _Frame(main, None, {}, (), 0)
        for name, data in self._job.feeds.items():
            value = main.values_by_name[name]
            frame.held[value] = Held.of_feed(data, value.declared_type)
        try:
            self._run_graph(frame)
        except _Stop as stop:
            self._recording.failure = stop.failure
        return self._recording

    def _run_graph(self, frame: _Frame) -> None:
        self._override_what_no_node_makes(frame)
        for stage in self._plan.stages(frame.graph):
            try:
                self._run_stage(frame, stage)
            except _Stop as stop:
                node = stage if isinstance(stage, Node) else stage.nodes[0]
                # A crash has no reason, and must end the run that looks for it.
                if not stop.failure.reason or not self._is_all_overridden(frame, node):
                    raise
                for value in node.makes:
                    self._keep(frame, value, None)
                    self._recording.overridden[value.id].failure = stop.failure.reason

    def _run_stage(self, frame: _Frame, stage: Stage) -> None:
        if isinstance(stage, Node):
            self._drive(frame, stage)
            return
        if self._job.scope.one_by_one:
            step = next(self._steps)
            leave_trace(str(step))
            if step == self._job.stop_at:
                raise self._failure_of(frame, stage.nodes[0], "")
        self._run_up_to_failure(frame, stage)

    # Overrides.

    def _entry_for(self, value: Value, place: Place) -> Place | None:
        override = self._job.overrides.get(value.id)
        return place_given_for(override, place) if override else None

    def _is_all_overridden(self, frame: _Frame, node: Node) -> bool:
        entries = [self._entry_for(value, frame.place) for value in node.makes]
        return bool(entries) and None not in entries

    def _overriding(self, value: Value, place: Place, made: Held | None) -> Held:
        """What the run goes on with. `made` is None where the node failed."""
        entry = self._entry_for(value, place)
        if entry is None:
            assert made
            return made
        tally = self._recording.overridden.setdefault(value.id, Replacements())
        tally.places.add(place)
        tally.entries.add(entry)
        return replacement(value, self._job.overrides[value.id][entry], made, tally)

    def _override_what_no_node_makes(self, frame: _Frame) -> None:
        """The feeds, and the constants of this graph. These are recorded even if they are not wanted."""
        for value in self._overridden:
            is_fed = frame.graph.is_main and value in frame.held
            if value.graph is not frame.graph or not (is_fed or value.is_constant):
                continue
            if value not in self._new_constants:
                held = self._overriding(value, (), frame.held.get(value) or Held(value.numpy()))
                self._new_constants[value] = held
                stored = sum(each.nbytes for each in self._new_weights.values())
                if not is_fed and stored + held.data.nbytes <= _MOST_STORED_BYTES:
                    self._new_weights[value] = held.data
                self._recording.values[value.id] = {(): self._keeper.keep(held.data)}
            frame.held[value] = self._new_constants[value]

    # Values.

    def _keep(self, frame: _Frame, value: Value, made: Held | None) -> None:
        frame.held[value] = held = self._overriding(value, frame.place, made)
        if not self._plan.wants(value):
            return
        passes = self._recording.values.setdefault(value.id, {})
        if len(passes) < MOST_PASSES:
            passes[frame.place] = self._keeper.keep(held.data)
        else:
            self._recording.is_cut_short = True

    def _get(self, frame: _Frame, value: Value, user: Node) -> Held:
        substitute = self._job.substitutes.get(value.id)
        if isinstance(substitute, ByPlace):
            substitute = substitute.get(frame.place_of(value))
            if substitute is None:
                raise _Stop(
                    Failure(user.id, f"The other side has no {value.name!r} in this pass", frame.place)
                )
        if substitute is not None:
            return Held(loaded(substitute))
        if held := frame.find(value):
            return held
        if value.is_constant:
            return Held(value.numpy())
        if value.origin == "undefined":
            reason = f"It needs {value.name!r}, which no input, weight or node defines"
        else:
            reason = f"It needs {value.name!r}, which depends on this very node, through a cycle"
        raise _Stop(Failure(user.id, reason, frame.place))

    def _failure_of(self, frame: _Frame, node: Node, reason: str) -> _Stop:
        def given(value: Value | None) -> Any:
            if value is None or frame.is_weight(value):
                return None
            return self._keeper.keep(self._get(frame, value, node).data)

        proto = NodeProto(
            op_type=node.op_type, domain=node.domain, attribute=resolved(node.proto, frame.call)
        )
        inputs = list(map(given, node.inputs))
        return _Stop(Failure(node.id, reason, frame.place, inputs, proto.SerializeToString()))

    # Control flow and calls.

    def _drive(self, frame: _Frame, node: Node) -> None:
        inputs = [
            None if value is None or frame.is_omitted(value) else self._get(frame, value, node)
            for value in node.inputs
        ]
        try:
            if frame.depth > _MOST_DEPTH:
                raise RunError(
                    f"Calls nest more than {_MOST_DEPTH} deep here, so a function probably calls itself"
                )
            if node.callee:
                results = self._call(frame, node, node.callee, inputs)
            else:
                results = self._run_bodies(frame, node, inputs)
        except RunError as error:
            raise self._failure_of(frame, node, error.reason) from None
        for value, held in zip(node.outputs, results, strict=False):
            if value:
                self._keep(frame, value, held)

    def _call(self, frame: _Frame, node: Node, callee: Function, inputs: flow.Inputs) -> list[Held]:
        place = (self._calls[callee],) if len(callee.calls) > 1 else frame.place
        self._calls[callee] += 1
        first_draw = frame.first_draw + self._draws.before.get(node, 0)
        inner = _Frame(callee, None, node.attributes_in_force(frame.call), place, frame.depth + 1, first_draw)
        self._note_entry(inner, frame, node)
        return self._enter(inner, inputs, node)

    def _run_bodies(self, frame: _Frame, node: Node, inputs: flow.Inputs) -> list[Held]:
        def enter(body: Graph, arguments: Sequence[Held], number: int | None) -> list[Held]:
            place = frame.place if number is None else (*frame.place, number)
            inner = _Frame(body, frame, frame.call, place, frame.depth + 1, frame.first_draw)
            self._note_entry(inner, frame, node)
            return self._enter(inner, arguments, node)

        attributes = resolved(node.proto, frame.call, with_bodies=False)
        settings = {text(each.name): helper.get_attribute_value(each) for each in attributes}
        rule = flow.rule_for(node)
        assert rule
        return rule(node, settings, inputs, enter)

    def _note_entry(self, frame: _Frame, outer: _Frame, host: Node) -> None:
        self._entries[frame.graph] += 1
        if outer.entry is None or self._entries[frame.graph] > MOST_PASSES:
            frame.entry = None
            return
        entries = self._recording.entries
        entries.append(Entry(outer.entry, host.id, host.inner_graphs.index(frame.graph), frame.place))
        frame.entry = len(entries)

    def _enter(self, frame: _Frame, arguments: flow.Inputs, host: Node) -> list[Held]:
        for value, held in zip(frame.graph.inputs, arguments, strict=False):
            if held:
                # A Loop's body may take an optional, and give back its contents for the next pass.
                is_optional = value.declared_type.HasField("optional_type")
                self._keep(frame, value, held.as_optional() if is_optional else held)
        self._run_graph(frame)
        return [self._get(frame, value, host) for value in frame.graph.outputs]

    # Segments.

    def _run_up_to_failure(self, frame: _Frame, segment: Segment) -> None:
        """If it fails, it runs again in parts: up to the node that the error names, or with no name in halves."""
        try:
            self._run_segment(frame, segment)
        except RunError as error:
            reason, named = error.reason, [error.node]
        except RefusedError as error:
            reason, named = str(error), names_in(str(error))
        else:
            return
        nodes = list(segment.nodes)
        if len(nodes) == 1:
            raise self._failure_of(frame, nodes[0], reason)
        start = end = len(nodes) // 2
        for position in range(len(nodes)):
            if node_name(position) in named:
                start, end = position, position + 1
                break
        for part in (nodes[:start], nodes[start:end], nodes[end:]):
            if part:
                self._run_up_to_failure(frame, self._plan.segment(part))

    def _run_segment(self, frame: _Frame, segment: Segment) -> None:
        inputs = {
            value: self._get(frame, value, user)
            for value, user in segment.takes.items()
            if not (frame.is_weight(value) or frame.is_omitted(value) or value in self._new_weights)
        }
        if not segment.gives:
            return
        engine = self._engine(frame, segment, inputs)
        self._recording.why_not_runtime = self._recording.why_not_runtime or engine.why_not_runtime
        found = engine.run({fed_name(value): held.data for value, held in inputs.items()})
        for value, data, type_words in zip(segment.gives, found, engine.output_types, strict=True):
            self._keep(frame, value, Held.of_output(data, type_words))

    def _engine(self, frame: _Frame, segment: Segment, inputs: Mapping[Value, Held]) -> Engine:
        call = tuple(each.SerializeToString() if each else None for each in frame.call.values())
        first_draw = frame.first_draw if segment.is_random else None
        key = call, first_draw, tuple((value, held.signature) for value, held in inputs.items())
        shapes = [held.shape for held in inputs.values()]
        opened = segment.engines.get(key)
        if opened and opened.shapes in (None, shapes):
            return opened.engine
        try:
            opened = Opened(self._open(frame, segment, inputs, with_sizes=False))
        except RefusedError:
            # Inference takes an open size for 0 in places, such as the length of a Resize's `sizes`.
            opened = Opened(self._open(frame, segment, inputs, with_sizes=True), shapes)
        if frame.depth or not self._job.scope.one_by_one:  # A session for each node would fill the memory.
            segment.engines[key] = opened
        return opened.engine

    def _open(
        self, frame: _Frame, segment: Segment, inputs: Mapping[Value, Held], with_sizes: bool
    ) -> Engine:
        proto = segment.as_model(self._plan.model, frame.call, inputs, with_sizes, self._new_weights)
        options = self._job.options
        # A loop may need a second session, which must not draw the first one's numbers again.
        earlier = self._sessions[segment, frame.first_draw]
        seed = f"{options.seed}.{earlier}" if earlier else str(options.seed)
        self._draws.seed(proto, segment.nodes, seed, frame.first_draw)
        engine = open_engine(self._job.package.with_skeleton(proto), options)
        if segment.is_random:
            self._sessions[segment, frame.first_draw] += 1
        return engine

"""Run a model so that every value can be seen. This runs in the worker.

The nodes between control flow run as one session, with their values as extra outputs. If, Loop, Scan and
calls are driven from here, so no body has to be rewritten, and a failure keeps all that came before it.
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from onnx import NodeProto, helper

from onnx_explorer.isolation import leave_trace
from onnx_explorer.model.attributes import resolved
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.traversal import running_order, upstream
from onnx_explorer.runtime import flow
from onnx_explorer.runtime.engines import Engine, open_engine
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.messages import names_in
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.records import Keeper, Place, loaded
from onnx_explorer.runtime.segments import Attributes, Held, fed_name, node_name, segment_model
from onnx_explorer.wording import text

MOST_PASSES = 10_000  # that are kept of one value
_MOST_DEPTH = 64


@dataclass(frozen=True)
class Job:
    package: Package
    options: Options
    feeds: Mapping[str, Any]
    wanted: frozenset[str] | None  # ids; None for all
    spill: Path
    budget: int
    substitutes: Mapping[str, Any] = field(default_factory=dict)  # what the users of these values get instead
    one_by_one: bool = False  # so that a crash can be put down to its node
    stop_at: int | None = None  # the step that crashed the last time


class Failure(NamedTuple):
    node: str | None
    reason: str
    place: Place = ()
    inputs: Sequence[Any] = ()
    proto: bytes = b""  # the node, with its references resolved


@dataclass
class Recording:
    """`values` are in the order in which they were first made."""

    values: dict[str, dict[Place, Any]] = field(default_factory=dict)
    failure: Failure | None = None
    why_reference: str = ""
    is_cut_short: bool = False


class _Stop(Exception):
    """The failure is recorded."""


@dataclass
class _Frame:
    graph: Graph
    outer: "_Frame | None"
    attributes: Attributes
    place: Place
    depth: int
    held: dict[Value, Held] = field(default_factory=dict)

    def find(self, value: Value) -> Held | None:
        frame: _Frame | None = self
        while frame and frame.graph is not value.graph:
            frame = frame.outer
        return frame.held.get(value) if frame else None


def record(job: Job) -> Recording:
    stepper = _Stepper(job)
    try:
        stepper.start()
    except _Stop:
        pass
    finally:
        stepper.keeper.close()
    return stepper.recording


class _Stepper:
    def __init__(self, job: Job) -> None:
        self.recording, self.keeper, self._job = Recording(), Keeper(job.spill, job.budget), job
        self._model = job.package.model()
        self._plans: dict[Graph, list[list[Node]]] = {}
        self._engines: dict[object, Engine] = {}
        self._calls: Counter[Graph] = Counter()
        self._steps = itertools.count()

    def start(self) -> None:
        main = self._model.graph
        frame = _Frame(main, None, {}, (), 0)
        for name, data in self._job.feeds.items():
            declared = main.values_by_name[name].declared_type
            frame.held[main.values_by_name[name]] = Held(
                data, b"" if declared.HasField("tensor_type") else declared.SerializeToString()
            )
        self._run_graph(frame)

    def _wants(self, value: Value) -> bool:
        return self._job.wanted is None or value.id in self._job.wanted

    def _keep(self, frame: _Frame, value: Value, held: Held) -> None:
        frame.held[value] = held
        if self._wants(value):
            passes = self.recording.values.setdefault(value.id, {})
            if len(passes) < MOST_PASSES:
                passes[frame.place] = self.keeper.keep(held.data)
            else:
                self.recording.is_cut_short = True

    def _get(self, frame: _Frame, value: Value, user: Node | None) -> Held:
        if value.id in self._job.substitutes:
            return Held(loaded(self._job.substitutes[value.id]))
        if held := frame.find(value):
            return held
        if value.is_constant:
            return Held(value.numpy())
        reason = (
            "no input, weight or node defines"
            if value.origin == "undefined"
            else "depends on this very node, through a cycle"
        )
        self.recording.failure = Failure(
            user.id if user else None, f"It needs {value.name!r}, which {reason}", frame.place
        )
        raise _Stop

    def _fail(self, frame: _Frame, node: Node, reason: str) -> _Stop:
        inputs = [
            self.keeper.keep(self._get(frame, v, node).data)
            if v and (frame.find(v) or not v.is_constant)
            else None
            for v in node.inputs
        ]
        proto = NodeProto(
            op_type=node.op_type, domain=node.domain, attribute=resolved(node.proto, frame.attributes)
        )
        self.recording.failure = Failure(node.id, reason, frame.place, inputs, proto.SerializeToString())
        return _Stop()

    def _plan(self, graph: Graph) -> list[list[Node]]:
        """The nodes that must run, in runs that one session can take."""
        order = [
            n
            for n in running_order(graph)
            if not (n.op_type == "Constant" and n.outputs and n.outputs[0] and n.outputs[0].constant)
        ]
        if (wanted := self._job.wanted) is not None and graph is self._model.graph:
            values = [self._model.value(each) for each in wanted]
            hosts = (
                [node for node in order if node.bodies or node.callee]
                if any(v.graph is not graph for v in values)
                else []
            )
            needed = upstream([*values, *(v for node in hosts for v in node.makes)], within=graph).nodes
            order = [node for node in order if node in needed]
        plan: list[list[Node]] = [[]]
        made: set[Value | None] = set()
        for node in order:
            # A node whose input will never come is set apart, so that all before it still runs.
            is_stuck = any(
                v.origin == "undefined"
                or (v.producer and v.graph is graph and v not in made and not v.constant)
                for v in node.needs
            )
            made.update(node.outputs)
            if self._job.one_by_one or is_stuck or node.callee or flow.rule_for(node):
                plan += [[node], []]
            else:
                plan[-1].append(node)
        return list(filter(None, plan))

    def _run_graph(self, frame: _Frame) -> None:
        if frame.graph not in self._plans:
            self._plans[frame.graph] = self._plan(frame.graph)
        for nodes in self._plans[frame.graph]:
            first = nodes[0]
            if first.callee or flow.rule_for(first):
                self._run_control(frame, first)
                continue
            if self._job.one_by_one:
                leave_trace(str(step := next(self._steps)))
                if step == self._job.stop_at:
                    raise self._fail(frame, first, "")
            self._run_nodes(frame, nodes)

    def _enter(self, frame: _Frame, arguments: Sequence[Held | None], owner: Node) -> list[Held]:
        for value, held in zip(frame.graph.inputs, arguments, strict=False):
            if held:
                # A Loop's body may take an optional, and give back its contents for the next pass.
                is_optional = value.declared_type.HasField("optional_type")
                self._keep(frame, value, held.as_optional() if is_optional else held)
        self._run_graph(frame)
        return [self._get(frame, value, owner) for value in frame.graph.outputs]

    def _run_control(self, frame: _Frame, node: Node) -> None:
        inputs = [
            self._get(frame, value, node) if value and not self._is_omitted(frame, value) else None
            for value in node.inputs
        ]
        given = {text(each.name): each for each in resolved(node.proto, frame.attributes, with_bodies=False)}

        def enter(body: Graph, arguments: Sequence[Held], number: int | None) -> list[Held]:
            place = frame.place if number is None else (*frame.place, number)
            return self._enter(_Frame(body, frame, frame.attributes, place, frame.depth + 1), arguments, node)

        try:
            if frame.depth > _MOST_DEPTH:
                raise RunError(
                    f"Calls nest more than {_MOST_DEPTH} deep here, so a function probably calls itself"
                )
            if callee := node.callee:
                place = (self._calls[callee],) if len(callee.calls) > 1 else frame.place
                self._calls[callee] += 1
                results = self._enter(
                    _Frame(callee, None, node.default_attributes() | given, place, frame.depth + 1),
                    inputs,
                    node,
                )
            else:
                settings = {name: helper.get_attribute_value(each) for name, each in given.items()}
                results = flow.rule_for(node)(node, settings, inputs, enter)  # type: ignore[misc]
        except RunError as error:
            raise self._fail(frame, node, error.reason) from None
        for value, held in zip(node.outputs, results, strict=False):
            if value:
                self._keep(frame, value, held)

    @staticmethod
    def _is_omitted(frame: _Frame, value: Value) -> bool:
        """An input of a function that this call left out."""
        return value.origin == "input" and frame.find(value) is None

    def _run_nodes(self, frame: _Frame, nodes: list[Node]) -> None:
        try:
            return self._run_session(frame, nodes)
        except (RefusedError, RunError) as error:
            named = [error.node] if isinstance(error, RunError) else names_in(str(error))
            reason = str(error)
        if len(nodes) == 1:
            raise self._fail(frame, nodes[0], reason)
        # Run up to the node that it names, then that node alone. With no name, halve.
        at = next((position for position in range(len(nodes)) if node_name(position) in named), None)
        cuts = (len(nodes) // 2,) * 2 if at is None else (at, at + 1)
        for part in filter(None, (nodes[: cuts[0]], nodes[cuts[0] : cuts[1]], nodes[cuts[1] :])):
            self._run_nodes(frame, part)
        return None

    def _run_session(self, frame: _Frame, nodes: list[Node]) -> None:
        members, results, substitutes = set(nodes), set(frame.graph.outputs), self._job.substitutes
        inputs: dict[Value, Held] = {}
        stored: dict[Value, None] = {}
        omitted = set()
        for node in nodes:
            for value in node.needs:
                if value in inputs or (
                    value.producer in members and value.id not in substitutes and (value.producer is not node)
                ):
                    continue
                if value.is_constant and not frame.find(value):
                    stored[value] = None
                elif self._is_omitted(frame, value):
                    omitted.add(value)
                else:
                    inputs[value] = self._get(frame, value, node)
        made = (value for node in nodes for value in node.outputs if value)
        outputs = [
            v
            for v in made
            if self._wants(v) or v in results or not v.consumers or not members.issuperset(v.consumers)
        ]
        if not outputs:
            return
        settings = tuple(each and each.SerializeToString() for each in frame.attributes.values())
        key = (
            nodes[0],
            len(nodes),
            settings,
            tuple(held.signature for held in inputs.values()),
            frozenset(omitted),
        )
        if (engine := self._engines.get(key)) is None:
            proto = segment_model(
                self._model, nodes, frame.attributes, inputs, outputs, stored.keys(), omitted
            )
            engine, why = open_engine(
                replace(self._job.package, data=proto.SerializeToString()), self._job.options, lenient=False
            )
            self.recording.why_reference = self.recording.why_reference or why
            if frame.depth:  # The main graph's sessions run once, and may hold gigabytes.
                self._engines[key] = engine
        found = engine.run({fed_name(value): held.data for value, held in inputs.items()})
        for value, data, kind in zip(outputs, found, engine.kinds(), strict=True):
            self._keep(frame, value, Held.of_output(data, kind))

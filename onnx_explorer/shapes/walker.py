"""Carry what is known through a graph, its bodies and the functions that it calls. This runs in the worker."""

import contextlib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum, auto

from onnx import NodeProto

from onnx_explorer.errors import Error
from onnx_explorer.isolation import leave_trace
from onnx_explorer.model.attributes import CallAttributes, resolved
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.schemas import standard_schema
from onnx_explorer.model.traversal import running_order
from onnx_explorer.model.usage import misuses
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes import control, sizes
from onnx_explorer.shapes.disputes import Dispute
from onnx_explorer.shapes.known import Inputs, Known, input_at, without_shapes
from onnx_explorer.shapes.library_rules import ask_onnx
from onnx_explorer.shapes.rules import Outcome, outcome_of
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.use import Conflict, ConflictError, Fault, Use
from onnx_explorer.tensors.dtypes import as_real

_MOST_CALL_DEPTH = 64


class Stop(Enum):
    """Why inference has no answer for a node."""

    NO_RULE = auto()
    STORED = auto()  # There is no rule, and the shapes that the file stores were taken on trust.
    DISTRUSTED = auto()  # There is no rule, and the shapes that the file stores may be stale.
    CRASH = auto()
    LIMIT = auto()
    RECURSION = auto()


@dataclass
class Frame:
    """One pass through a graph. A function has one for each call."""

    graph: Graph
    outer: "Frame | None"  # whose values it can use
    attributes: CallAttributes  # of the call that it is in
    depth: int
    runs: bool = True  # False in a branch that is never taken
    known: dict[Value, Known] = field(default_factory=dict)
    inner: "dict[Node, list[Frame]]" = field(default_factory=dict)
    repeats: dict[Node, Dim] = field(default_factory=dict)  # how often a node runs its body
    conflicts: dict[Node, Conflict] = field(default_factory=dict)
    disputes: dict[Node, Dispute] = field(default_factory=dict)
    stops: dict[Node, Stop] = field(default_factory=dict)

    def get(self, value: Value) -> Known:
        """What is known of a value of this graph, or of one around it."""
        frame: Frame | None = self
        while frame and frame.graph is not value.graph:
            frame = frame.outer
        return frame.known.get(value, Known()) if frame else Known()

    @property
    def results(self) -> list[Known]:
        return list(map(self.get, self.graph.outputs))

    def all(self) -> "Iterator[Frame]":
        """This frame, and every one inside it."""
        pending = [self]
        while pending:
            frame = pending.pop()
            yield frame
            inner = [each for frames in frame.inner.values() for each in frames]
            pending += reversed(inner)


def _known_of_constant(value: Value) -> Known:
    stated = value.stated_type
    assert stated and stated.shape is not None  # noqa: PT018
    known = Known(stated.element, tuple(map(sizes.unless_negative, stated.shape)))
    if not known.is_small:
        return known
    try:
        array = value.numpy()
    except Error:
        return known  # The checker reports a tensor that cannot be read.
    if array.dtype != bool:
        array = as_real(array)
    return known._replace(contents=tuple(array.reshape(-1).tolist()))


def _use_of(node: Node, call: CallAttributes) -> Use:
    proto = NodeProto(op_type=node.op_type, domain=node.domain, attribute=resolved(node.proto, call))
    proto.input.extend(_numbered("i", node.inputs))
    proto.output.extend(_numbered("o", node.outputs))
    return Use(proto, standard_schema(node.op_type, node.domain, node.opset), node.graph.opsets)


def _numbered(prefix: str, values: Sequence[Value | None]) -> list[str]:
    return [f"{prefix}{position}" if value else "" for position, value in enumerate(values)]


def _is_misused(use: Use) -> bool:
    """Whether it departs from its schema. onnx's rules trust a node not to, and may crash if it does."""
    return use.schema is not None and any(misuses(use.node, use.schema))


class Walker:
    """Fills in frames. Nodes that are alike and have inputs that are alike are worked out once."""

    def __init__(
        self, names: Names, visits: int, skipped: Set[str] = frozenset(), trust_stored: bool = True
    ) -> None:
        """After `visits` nodes it enters no more bodies. The nodes in `skipped` crashed an earlier attempt."""
        self.names = names
        self.visits_left = visits
        self._skipped = skipped
        self._trust_stored = trust_stored
        self._outcomes: dict[object, Outcome] = {}
        self._open_calls: list[Function] = []

    def walk(self, frame: Frame, inputs: Sequence[Known]) -> Frame:
        """Fill in a frame from what is known of its graph's inputs, and return it."""
        graph = frame.graph
        frame.known.update(zip(graph.inputs, map(self._named, inputs), strict=False))
        frame.known.update((value, self._constant(value)) for value in graph.initializers)
        self.visits_left -= len(graph.nodes) + 1
        for node in running_order(graph):
            for value, known in zip(node.outputs, self.outputs_of(frame, node), strict=False):
                if value:
                    frame.known[value] = self._named(known)
        return frame

    def _constant(self, value: Value) -> Known:
        return _known_of_constant(value)

    def _named(self, known: Known) -> Known:
        """An open size gets a symbol, so that values of the same unknown size are known to agree."""
        if known.shape is None or None not in known.shape:
            return known
        return known.with_sizes(lambda size: self.names.unknown() if size is None else size)

    def declared(self, value: Value) -> Known:
        """A value's type as the file has it. A dimension's name says nothing unless an input has it too."""

        def usable(size: Dim) -> Dim:
            if not isinstance(size, str):
                return size
            return self.names.symbol(size) if self.names.has(size) else None

        return Known.of_type(value.declared_type).with_sizes(usable)

    def outputs_of(self, frame: Frame, node: Node) -> Sequence[Known]:
        """Empty where there is no answer. The frame then has the reason."""
        if node.op_type == "Constant" and len(node.outputs) == 1:
            value = node.first_output
            if value and value.is_constant:
                return [self._constant(value)]
        if node.id in self._skipped:
            frame.stops[node] = Stop.CRASH
            return ()
        inputs = tuple([frame.get(value) if value else None for value in node.inputs])
        if not (node.bodies or node.callee):
            return self.by_rule(frame, node, inputs)
        if self.visits_left < 0 or frame.depth > _MOST_CALL_DEPTH:
            is_recursive = len(set(self._open_calls)) < len(self._open_calls)
            frame.stops[node] = Stop.RECURSION if is_recursive else Stop.LIMIT
            return ()
        if node.callee:
            return self._through_call(frame, node, node.callee, inputs)
        return self.through_bodies(frame, node, inputs)

    def by_rule(self, frame: Frame, node: Node, inputs: tuple[Known | None, ...]) -> Sequence[Known]:
        attributes: tuple[bytes, ...] = ()
        if node.proto.attribute:
            attributes = tuple([each.SerializeToString() for each in resolved(node.proto, frame.attributes)])
        key = node.op_type, node.domain, node.opset, attributes, inputs, tuple(map(bool, node.outputs))
        outcome = self._outcomes.get(key)
        if outcome is None:
            outcome = self._outcomes[key] = _work_out(node, frame.attributes, inputs)
        if outcome.conflict:
            frame.conflicts[node] = outcome.conflict
        if outcome.dispute:
            frame.disputes[node] = outcome.dispute
        if outcome.has_rule:
            return outcome.outputs
        return self._as_stored(frame, node)

    def _as_stored(self, frame: Frame, node: Node) -> Sequence[Known]:
        """For a node with no rule: what the file says of its outputs."""
        stored = [self.declared(value) if value else Known() for value in node.outputs]
        if all(each.shape is None for each in stored):
            frame.stops[node] = Stop.NO_RULE
        else:
            frame.stops[node] = Stop.STORED if self._trust_stored else Stop.DISTRUSTED
        return stored if self._trust_stored else list(map(without_shapes, stored))

    def _through_call(self, frame: Frame, node: Node, callee: Function, inputs: Inputs) -> Sequence[Known]:
        call = Frame(callee, None, node.attributes_in_force(frame.attributes), frame.depth + 1)
        self._open_calls.append(callee)
        self.walk(call, [each or Known() for each in inputs])
        self._open_calls.pop()
        frame.inner[node] = [call]
        frame.repeats[node] = 1
        return call.results

    def through_bodies(self, frame: Frame, node: Node, inputs: Inputs) -> Sequence[Known]:
        last_passes: dict[Graph, Frame] = {}

        def enter(body: Graph, arguments: Inputs | None) -> list[Known]:
            last_passes[body] = self.walk_body(frame, body, arguments)
            return last_passes[body].results

        try:
            outputs = _control_flow(frame, node, inputs, enter)
        except ConflictError as error:
            frame.conflicts[node] = error.conflict
            return ()
        finally:
            frame.inner[node] = list(last_passes.values())
        return self._as_stored(frame, node) if outputs is None else outputs

    def walk_body(self, outer: Frame, body: Graph, arguments: Inputs | None) -> Frame:
        """`arguments` is None for a body that never runs."""
        inputs = []
        for position, value in enumerate(body.inputs):
            known = input_at(arguments or (), position)
            inputs.append(known if known and known.is_typed else self.declared(value))
        frame = self.walk(Frame(body, outer, outer.attributes, outer.depth + 1), inputs)
        if arguments is None:
            for each in frame.all():
                each.runs = False
        return frame


def _work_out(node: Node, call: CallAttributes, inputs: Inputs) -> Outcome:
    leave_trace(node.id)
    use = _use_of(node, call)
    if _is_misused(use):
        return Outcome((), Conflict("It does not fit its schema", Fault.MISUSE))
    return outcome_of(use, inputs)


def _control_flow(frame: Frame, node: Node, inputs: Inputs, enter: control.Enter) -> Sequence[Known] | None:
    """The outputs of a node with bodies. With no rule of ours, onnx's gives their element types, or None."""
    use = _use_of(node, frame.attributes)
    rule = control.rule_for(use)
    if rule and use.schema and not _is_misused(use):
        flow = rule(node, use, inputs, enter)
        frame.repeats[node] = flow.repeats
        return flow.outputs
    for body in node.bodies:
        enter(body, ())
    if use.schema and not rule:
        leave_trace(node.id)
        captured = {value.name: frame.get(value) for body in node.bodies for value in body.captured}
        with contextlib.suppress(ConflictError):
            return list(map(without_shapes, ask_onnx(use, inputs, captured)))
    return None

"""Carry what is known through a graph, its bodies and the functions that it calls. This runs in the worker."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from onnx import AttributeProto, NodeProto

from onnx_explorer.errors import Error
from onnx_explorer.isolation import leave_trace
from onnx_explorer.model.attributes import resolved
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.schemas import standard_schema
from onnx_explorer.model.traversal import running_order
from onnx_explorer.model.usage import misuses
from onnx_explorer.shapes import control
from onnx_explorer.shapes.known import Known, without_shapes
from onnx_explorer.shapes.library_rules import ConflictError, Use, ask_onnx
from onnx_explorer.shapes.rules import Outcome, outcome_of
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.tensors.dtypes import as_real
from onnx_explorer.wording import text

_MOST_CALL_DEPTH = 64


@dataclass
class Frame:
    """One pass through a graph. A function has one for each call."""

    graph: Graph
    outer: "Frame | None"  # whose values it can use
    attributes: Mapping[str, AttributeProto | None]  # of the call that it is in
    depth: int
    runs: bool = True
    known: dict[Value, Known] = field(default_factory=dict)
    inner: "dict[Node, list[Frame]]" = field(default_factory=dict)
    repeats: dict[Node, int | str | None] = field(default_factory=dict)  # how often a node runs its body
    conflicts: dict[Node, str] = field(default_factory=dict)
    stops: dict[Node, str] = field(default_factory=dict)  # why a node has no answer

    def get(self, value: Value) -> Known:
        frame: Frame | None = self
        while frame and frame.graph is not value.graph:
            frame = frame.outer
        return frame.known.get(value, Known()) if frame else Known()

    @property
    def results(self) -> list[Known]:
        return list(map(self.get, self.graph.outputs))

    def all(self) -> "Iterator[Frame]":
        pending = [self]
        while pending:
            yield (frame := pending.pop())
            pending += [each for frames in frame.inner.values() for each in frames][::-1]


def constant(value: Value) -> Known:
    stored = value.stated_type
    assert stored
    known = Known(
        stored.element,
        stored.shape
        and tuple(size if isinstance(size, int) and size >= 0 else None for size in stored.shape),
    )
    with contextlib.suppress(Error):  # The checker reports a tensor that cannot be read.
        if known.is_small:
            array = value.numpy()
            return known._replace(
                contents=tuple((array if array.dtype == bool else as_real(array)).reshape(-1).tolist())
            )
    return known


class Walker:
    def __init__(
        self, names: Names, visits: int, skipped: Set[str] = frozenset(), trust_stored: bool = True
    ) -> None:
        """After `visits` nodes it enters no more bodies. The nodes in `skipped` crashed an earlier attempt."""
        self.names = names
        self._visits = visits
        self._skipped = skipped
        self._trust_stored = trust_stored
        self._outcomes: dict[object, Outcome] = {}

    def walk(self, frame: Frame, inputs: Sequence[Known]) -> Frame:
        graph = frame.graph
        frame.known.update(zip(graph.inputs, map(self._named, inputs), strict=False))
        frame.known.update((value, constant(value)) for value in graph.initializers)
        self._visits -= len(graph.nodes) + 1
        for node in running_order(graph):
            for value, known in zip(node.outputs, self._outputs(frame, node), strict=False):
                if value:
                    frame.known[value] = self._named(known)
        return frame

    def _named(self, known: Known) -> Known:
        """An open size gets a symbol, so that values of the same unknown size are known to agree."""
        if known.shape is None or None not in known.shape:
            return known
        return known.with_sizes(lambda size: self.names.unknown() if size is None else size)

    def declared(self, value: Value) -> Known:
        """As the file has it. A name that is not an input's says nothing that can be used."""
        known = Known.of_type(value.graph.declared_type(value.name))
        names = self.names
        return known.with_sizes(
            lambda s: (names.symbol(s) if names.has(s) else None) if isinstance(s, str) else s
        )

    def _outputs(self, frame: Frame, node: Node) -> Sequence[Known]:
        if (
            node.op_type == "Constant"
            and len(node.outputs) == 1
            and (value := node.outputs[0])
            and value.constant
        ):
            return [constant(value)]
        inputs = tuple([frame.get(value) if value else None for value in node.inputs])
        if node.id in self._skipped:
            frame.stops[node] = "crash"
            return ()
        if node.bodies or node.callee:
            if self._visits < 0 or frame.depth > _MOST_CALL_DEPTH:
                frame.stops[node] = "limit"
                return ()
            return self._through(frame, node, inputs)
        proto, opset = node.proto, node.graph.opsets.get(node.domain)
        attributes = (
            tuple([each.SerializeToString() for each in resolved(proto, frame.attributes)])
            if proto.attribute
            else ()
        )
        key = node.op_type, node.domain, opset, attributes, inputs, tuple(map(bool, node.outputs))
        if (outcome := self._outcomes.get(key)) is None:
            leave_trace(node.id)
            use = self._use(frame, node)
            is_misused = use.schema and next(misuses(use.node, use.schema), None)
            outcome = self._outcomes[key] = Outcome((), "misused") if is_misused else outcome_of(use, inputs)
        if outcome.conflict:
            frame.conflicts[node] = outcome.conflict
        if outcome.has_rule:
            return outcome.outputs
        stored = [self.declared(value) if value else Known() for value in node.outputs]
        frame.stops[node] = (
            "stored" if self._trust_stored and any(each.shape is not None for each in stored) else "no rule"
        )
        return stored if self._trust_stored else list(map(without_shapes, stored))

    def _use(self, frame: Frame, node: Node) -> Use:
        proto = NodeProto(
            op_type=node.op_type, domain=node.domain, attribute=resolved(node.proto, frame.attributes)
        )
        proto.input.extend(f"i{at}" if value else "" for at, value in enumerate(node.inputs))
        proto.output.extend(f"o{at}" if value else "" for at, value in enumerate(node.outputs))
        opsets = node.graph.opsets
        return Use(proto, standard_schema(node.op_type, node.domain, opsets.get(node.domain)), opsets)

    def _through(self, frame: Frame, node: Node, inputs: Sequence[Known | None]) -> Sequence[Known]:
        if callee := node.callee:
            given = node.default_attributes() | {
                text(each.name): each for each in resolved(node.proto, frame.attributes)
            }
            call = self.walk(
                Frame(callee, None, given, frame.depth + 1), [each or Known() for each in inputs]
            )
            frame.inner[node], frame.repeats[node] = [call], 1
            return call.results
        frames: dict[Graph, Frame] = {}

        def enter(body: Graph, arguments: Sequence[Known | None] | None) -> list[Known]:
            padded = zip(body.inputs, [*(arguments or ()), *[None] * len(body.inputs)], strict=False)
            start = [known if known and known.is_typed else self.declared(value) for value, known in padded]
            frames[body] = self.walk(Frame(body, frame, frame.attributes, frame.depth + 1), start)
            for each in frames[body].all() if arguments is None else ():
                each.runs = False
            return frames[body].results

        use = self._use(frame, node)
        rule: Callable[..., control.Flow] | None = control.rule_for(use)
        try:
            if rule and use.schema and not next(misuses(use.node, use.schema), None):
                outputs, frame.repeats[node] = rule(node, use.node, inputs, enter)
                return outputs
            for body in node.bodies:
                enter(body, ())
            if use.schema and not rule:
                leave_trace(node.id)
                outer = {value.name: frame.get(value) for body in node.bodies for value in body.captured}
                with contextlib.suppress(ConflictError):
                    return list(map(without_shapes, ask_onnx(use, inputs, outer)))
            frame.stops[node] = "no rule"
        except ConflictError as error:
            frame.conflicts[node] = str(error)
        finally:
            frame.inner[node] = list(frames.values())
        return ()

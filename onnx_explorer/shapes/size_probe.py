"""Whether a model's nodes can take their inputs at plain sizes, quickly enough to ask for hundreds of sizes.

This runs in the worker.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.shapes.known import Inputs, Known
from onnx_explorer.shapes.runtime_limits import Gap, broken_limit
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.use import Fault
from onnx_explorer.shapes.walker import Frame, Walker

_MOST_VISITS = 300_000


class Verdict(NamedTuple):
    """What became of one set of sizes."""

    fits: bool
    reached: int = 0  # how many nodes came before the one that failed
    gaps: tuple[Gap, ...] = ()  # the sizes that differ at that node
    most_elements: int = 0  # of any value that is computed


class _MisfitError(Exception):
    def __init__(self, gaps: Sequence[Gap]) -> None:
        self.gaps = tuple(gaps)


class SizeProbe(Walker):
    """Stops at the first node that fails. What follows from a size that depends on data is taken to fit."""

    def __init__(self, model: Model, failed: Node) -> None:
        """`failed` is a node that is known to run, even if it is in a branch that inference cannot decide."""
        super().__init__(Names(), _MOST_VISITS, trust_stored=False)
        self.depends_on_values = False  # Other values might keep a run away from `failed`.
        self._model = model
        self._sure_graphs = set(failed.graph.enclosing())
        self._constants: dict[Value, Known] = {}
        self._answers: dict[tuple[Node, tuple[Known, ...]], Sequence[Known]] = {}
        self._reached = self._most_elements = self._open_doubts = 0

    def verdict(self, shapes: Mapping[str, tuple[int, ...]]) -> Verdict:
        inputs = [self._input(value, shapes.get(value.name)) for value in self._model.inputs]
        self.visits_left = _MOST_VISITS
        self._reached = self._most_elements = self._open_doubts = 0
        self._open_calls.clear()
        try:
            self.walk(Frame(self._model.graph, None, {}, 0), inputs)
        except _MisfitError as misfit:
            return Verdict(False, self._reached, misfit.gaps, self._most_elements)
        return Verdict(True, self._reached, (), self._most_elements)

    def _input(self, value: Value, shape: tuple[int, ...] | None) -> Known:
        known = self.declared(value)
        return known if shape is None else known._replace(shape=shape)

    def _constant(self, value: Value) -> Known:
        if value not in self._constants:
            self._constants[value] = super()._constant(value)
        return self._constants[value]

    def _named(self, known: Known) -> Known:
        return known  # A new symbol at each attempt would defeat the reuse of answers.

    def outputs_of(self, frame: Frame, node: Node) -> Sequence[Known]:
        self._reached += 1
        if node.bodies or node.callee:
            return super().outputs_of(frame, node)
        inputs = tuple([frame.get(value) for value in node.inputs if value])
        # In a function, each call may give the node other attributes.
        outputs = None if frame.attributes else self._answers.get((node, inputs))
        if outputs is None:
            outputs = self._examined(frame, node, inputs)
        if not self._open_doubts and (gaps := broken_limit(node, frame)) is not None:
            raise _MisfitError(gaps)
        if outputs and inputs:
            self._most_elements = max(self._most_elements, math.prod(outputs[0].static_shape))
        return outputs

    def walk_body(self, outer: Frame, body: Graph, arguments: Inputs | None) -> Frame:
        """A misfit counts only in a body that is sure to run."""
        is_in_doubt = arguments is None
        if not is_in_doubt and body.owner and _may_skip_a_body(outer, body.owner):
            is_in_doubt = body not in self._sure_graphs
            self.depends_on_values |= not is_in_doubt
        self._open_doubts += is_in_doubt
        frame = super().walk_body(outer, body, arguments)
        self._open_doubts -= is_in_doubt
        return frame

    def _examined(self, frame: Frame, node: Node, inputs: tuple[Known, ...]) -> Sequence[Known]:
        if not all(each.container or each.is_static for each in inputs):
            return ()
        outputs = super().outputs_of(frame, node)
        if node in frame.disputes:
            outputs = [each._replace(shape=frame.disputes[node].by_runtime) for each in outputs]
        conflict = frame.conflicts.get(node)
        if conflict is None:
            self._answers[node, inputs] = outputs
        elif conflict.fault in (Fault.SHAPE, Fault.INDEX) and not self._open_doubts:
            raise _MisfitError(broken_limit(node, frame) or _gaps(node, inputs))
        return outputs


def _may_skip_a_body(frame: Frame, node: Node) -> bool:
    if node.op_type == "If":
        condition = node.input_at(0)
        return condition is None or not frame.get(condition).is_concrete
    return node.op_type != "Scan"


def _gaps(node: Node, inputs: Sequence[Known]) -> list[Gap]:
    """The sizes that probably ought to be equal. They only steer a search, so they need not be right."""
    shapes = [each.static_shape for each in inputs]
    if len(shapes) < 2:
        return []
    if node.op_type == "Reshape":
        return _reshape_gaps(shapes[0], _numbers(inputs[1]))
    if "MatMul" in node.op_type or node.op_type == "Gemm":
        return [Gap(a, b) for a in shapes[0][-1:] for b in shapes[1][-2:] if a != b]
    if node.op_type == "Expand":
        shapes[1] = tuple(_numbers(inputs[1]))
    joined = node.int_attribute("axis", 0) if node.op_type == "Concat" else None
    gaps = []
    for first, second in itertools.pairwise(shapes):
        for axis in range(-min(len(first), len(second)), 0):
            sizes = first[axis], second[axis]
            is_excused = 1 in sizes if joined is None else joined in (axis, axis + len(first))
            if sizes[0] != sizes[1] and not is_excused:
                gaps.append(Gap(*sizes))
    return gaps


def _reshape_gaps(shape: tuple[int, ...], target: list[int]) -> list[Gap]:
    wanted = [size or math.prod(shape[at : at + 1]) for at, size in enumerate(target)]
    count, fixed = math.prod(shape), abs(math.prod(wanted))
    if -1 in wanted and fixed:
        return [Gap(count, max(1, round(count / fixed)) * fixed)]
    return [Gap(count, fixed)]


def _numbers(known: Known) -> list[int]:
    return [each for each in known.contents or () if isinstance(each, int)]

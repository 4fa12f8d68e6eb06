"""The parts that a model computes or stores in float16, and its reference does not.

A part is what an author would keep in float32 as a whole: a norm, an attention, a layer with its bias, or else
one node. Nodes that only move or cast a result go with the part that made it.
"""

from collections.abc import Callable, Iterable, Iterator

from onnx import TensorProto

from onnx_explorer.debug.blame import REQUANTISING, main_node
from onnx_explorer.debug.harm.counterparts import Counterparts
from onnx_explorer.debug.harm.parts import Part, bytes_to_restore
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import in_running_order, running_order, upstream
from onnx_explorer.patterns.element_types import ElementTypes, has_float16
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.idioms.operands import only_converts
from onnx_explorer.patterns.idioms.recognition import idioms_in
from onnx_explorer.patterns.precision import plain_operator

_WIDER = (TensorProto.FLOAT, TensorProto.DOUBLE)
_READS_NO_NUMBER = ("Shape", "Size")


def float16_parts(model: Model, others: Counterparts) -> Iterator[Part | Node]:
    """A node stands for float16 work that could not be matched."""
    if not has_float16(model):
        return
    elements = ElementTypes()
    finder = _Finder(model, others, elements)
    for graph in dict.fromkeys(value.graph for value in finder.carriers):
        yield from finder.parts_of(_units(graph, others, elements))
    for node in model.walk():
        is_layer = family_of(node) == "linear" and not _is_quantised(node)
        if is_layer and node not in finder.matched and elements.of(node.first_output) == TensorProto.FLOAT16:
            yield node


def is_float_cast(node: Node) -> bool:
    return node.op_type == "Cast" and only_converts(node)


def _is_quantised(node: Node) -> bool:
    return node.op_type in REQUANTISING or plain_operator(node) != node.op_type


def _units(graph: Graph, others: Counterparts, elements: ElementTypes) -> list[list[Node]]:
    """The nodes of one of the reference's graphs, in the groups that are restored together."""
    leaders = {node: idiom.nodes[0] for idiom in idioms_in(graph) for node in idiom.nodes}
    units: dict[Node, list[Node]] = {}
    for node in running_order(graph):
        if others.fixed.issuperset(node.makes) or node.bodies or node.op_type in _READS_NO_NUMBER:
            continue
        if node not in leaders:
            before = _finished_by(node, others, elements)
            leaders[node] = leaders.get(before, node) if before else node
        units.setdefault(leaders[node], []).append(node)
    return list(units.values())


def _finished_by(node: Node, others: Counterparts, elements: ElementTypes) -> Node | None:
    """The node whose result this one only moves, casts or adds a bias to."""
    computed = [each for each in node.needs if each not in others.fixed and elements.of(each) in _WIDER]
    if len(computed) != 1 or computed[0].producer is None:
        return None
    before = computed[0].producer
    is_bias = node.op_type == "Add" and family_of(before) == "linear"
    return before if is_bias or family_of(node) == "movement" or is_float_cast(node) else None


class _Where:
    """The values for which something holds."""

    def __init__(self, holds: Callable[[Value], bool]) -> None:
        self._holds = holds

    def __contains__(self, value: object) -> bool:
        return isinstance(value, Value) and self._holds(value)


class _Finder:
    def __init__(self, model: Model, others: Counterparts, elements: ElementTypes) -> None:
        self._elements = elements
        self._fixed = others.fixed
        meant = _meant_by(model, others, elements)
        # An added Cast belongs to the part after it, so a part begins before it.
        self._meant = {ours: theirs for ours, theirs in meant.items() if not _is_added_cast(ours, meant)}
        self._outputs = {meant[ours]: ours for ours in model.outputs if ours in meant}
        self.matched: set[Node] = set()  # the model's nodes that the reference has a stretch for
        # For each value of the reference, the model's own before any Cast that a converter added.
        self.carriers: dict[Value, Value] = {}
        for ours, theirs in self._meant.items():
            self.carriers.setdefault(theirs, ours)

    def parts_of(self, units: list[list[Node]]) -> list[Part]:
        """Units become one where a fused node of the model, whose result has no counterpart, serves them all."""
        found: dict[Part, list[Node]] = {}
        owners: dict[Node, Part] = {}
        for unit in units:
            part = self._part_of(unit)
            if part is None:
                continue
            sharing = {
                owners[node]: None for node in self._computing(part.nodes) if owners.get(node) in found
            }
            members = [*(node for earlier in sharing for node in found[earlier]), *unit]
            joined = self._part_of(members) if sharing else part
            if joined is None:
                continue
            for earlier in sharing:
                del found[earlier]
            found[joined] = members
            owners.update(dict.fromkeys(self._computing(joined.nodes), joined))
        return list(found)

    def _computing(self, nodes: Iterable[Node]) -> list[Node]:
        """Those that work out floats, and do not just move or cast them."""
        return [
            node
            for node in nodes
            if family_of(node) != "movement"
            and node.op_type not in ("Cast", *_READS_NO_NUMBER)
            and self._elements.of(node.first_output) in (0, TensorProto.FLOAT16, *_WIDER)
        ]

    def _part_of(self, unit: list[Node]) -> Part | None:
        """None if the model has no such stretch, or has it with the same precision."""
        members = set(unit)
        made = [value for node in unit for value in node.makes if value in self.carriers]
        ends = {self._end_for(value): value for value in made if _leaves(value, members)}

        def is_border(theirs: Value | None) -> bool:
            return theirs is not None and theirs in self.carriers and theirs.producer not in members

        theirs = upstream(ends.values(), until=_Where(is_border))
        ours = upstream(ends, until=_Where(lambda value: is_border(self._meant.get(value))))
        starts = {value: self._meant[value] for value in ours.values if is_border(self._meant.get(value))}
        untaken = set(filter(is_border, theirs.values)) - set(starts.values())
        starts |= {self.carriers[value]: value for value in untaken}
        starts = dict(sorted(starts.items(), key=lambda pair: pair[0].id))
        leaves = [value for value in ours.values | theirs.values if value.producer is None]
        if not ends or not all(each.is_constant or each in starts or is_border(each) for each in leaves):
            return None
        if any(node.bodies or _is_quantised(node) for node in ours.nodes | theirs.nodes):
            return None
        self.matched |= ours.nodes
        if not self._has_float16(ours.values) or self._has_float16(theirs.values):
            return None
        nodes = self._working(ours.nodes, next(iter(ends)).graph)
        reference_nodes = self._working(theirs.nodes, unit[0].graph)
        if not (nodes and reference_nodes):
            return None
        main = main_node(self._computing(nodes) or nodes[:1])
        return Part(
            name=(self._computing(reference_nodes) or reference_nodes[:1])[-1].makes[0].id,
            kind="float16",
            form="float16",
            bytes=bytes_to_restore(ends, starts),
            ends=ends,
            starts=starts,
            nodes=(main, *(node for node in nodes if node is not main)),
            reference_nodes=tuple(reference_nodes),
        )

    def _end_for(self, theirs: Value) -> Value:
        """No part comes after the Casts before an output, so they go with the one that makes it."""
        if theirs in self._outputs and not theirs.consumers:
            return self._outputs[theirs]
        return self.carriers[theirs]

    def _has_float16(self, values: Iterable[Value]) -> bool:
        return any(self._elements.of(value) == TensorProto.FLOAT16 for value in values)

    def _working(self, nodes: set[Node], graph: Graph) -> list[Node]:
        return [node for node in in_running_order(nodes, graph) if not self._fixed.issuperset(node.makes)]


def _leaves(value: Value, members: set[Node]) -> bool:
    return value in value.graph.outputs or not members.issuperset(value.consumers)


def _is_added_cast(ours: Value, meant: dict[Value, Value]) -> bool:
    node = ours.producer
    return node is not None and is_float_cast(node) and meant.get(node.needs[0]) is meant[ours]


def _can_stand_for(ours: int, theirs: int) -> bool:
    """By element type. A fusion may give an old name to integers where there were floats."""
    floats = (TensorProto.FLOAT16, *_WIDER)
    return not ours or not theirs or ours == theirs or (ours in floats and theirs in floats)


def _meant_by(model: Model, others: Counterparts, elements: ElementTypes) -> dict[Value, Value]:
    """From the model's computed values to the reference's. Both sides of an added Cast stand for one value."""
    meant = {
        ours: theirs
        for ours, theirs in others.pairs.items()
        if others.fixed.isdisjoint((ours, theirs)) and _can_stand_for(elements.of(ours), elements.of(theirs))
    }
    for body, twin in {ours.graph: theirs.graph for ours, theirs in meant.items()}.items():
        if not body.is_main and len(body.inputs) == len(twin.inputs):
            meant.update(zip(body.inputs, twin.inputs, strict=True))
    for node in filter(is_float_cast, model.walk()):
        given, made = node.input_at(0), node.first_output
        if given is None or made is None or given in others.fixed:
            continue
        if given in meant:
            meant.setdefault(made, meant[given])
        elif made in meant:
            twin_cast = meant[made].producer
            if twin_cast is None or twin_cast.op_type != "Cast":
                meant[given] = meant[made]
    return meant

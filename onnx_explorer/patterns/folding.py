"""Fold constants, shape arithmetic and changes of precision into the nodes that they serve."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.parameters import parameter_count
from onnx_explorer.model.traversal import graphs_within, running_order
from onnx_explorer.patterns.element_types import ElementTypes
from onnx_explorer.patterns.scopes import Scope, scopes
from onnx_explorer.patterns.wrappers import Wrappers, wrappers_in

# Operators that only prepare an argument when all that they take is constant or a shape.
_PLUMBING = frozenset(
    "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape DequantizeLinear Div Equal Expand "  # noqa: SIM905
    "Flatten Floor Gather Identity Max Min Mod Mul Neg Not Or Pad Pow QuantizeLinear Range Reciprocal "
    "ReduceProd Reshape Slice Split Sqrt Squeeze Sub Tile Transpose Unsqueeze Where".split()
)
_MEASURING = ("Shape", "Size")
_SMALL_TABLE = 8  # A constant this small is a setting, such as Resize's scales, not a weight.
_MOST_WEIGHTS = 8  # behind one folded value


@dataclass(eq=False, slots=True)
class Unit:
    """A node that stands for itself, with all that is folded into it."""

    node: Node
    takes: list[Value]  # the values that reach it by an edge: no weights, and none that is folded
    gives: list[Value]
    folded: list[Node] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)  # also those of its bodies and its function
    count: int = 1  # the nodes that it stands for
    measures: tuple[Value, ...] = ()  # those of `takes` of which only the shape is used
    scope: Scope = ()


class _Sizes(dict[Value, int]):
    """Each weight's parameters, counted once."""

    def __missing__(self, weight: Value) -> int:
        self[weight] = parameter_count(weight)
        return self[weight]


class Folding:
    """The units of each graph of one model, worked out on first use. Unless `enabled`, every node is a unit."""

    def __init__(self, enabled: bool) -> None:
        self.sizes = _Sizes()
        self.enabled = enabled
        self.elements = ElementTypes()
        self.wrappers: set[Node] = set()  # folded nodes that quantise, dequantise or cast the input's data
        self._units: dict[Graph, list[Unit]] = {}
        self._unit_of: dict[Node, Unit] = {}
        self._folded: set[Node] = set()
        # For each value that needs none of the input's data: the weights that it is made from.
        self._weights_behind: dict[Value, tuple[Value, ...]] = {}
        self._from_shapes: set[Value] = set()  # those of them that need its shape
        # For what a wrapper before a node makes: the values whose edges stand for it.
        self._converted_from: dict[Value, list[Value]] = {}

    def units(self, graph: Graph) -> list[Unit]:
        """In an order in which they can run, as far as cycles allow."""
        if graph not in self._units:
            if graph.owner:
                self.units(graph.owner.graph)  # It decides which captured values are constants.
            self._units[graph] = self._fold(graph)
        return self._units[graph]

    def unit_of(self, node: Node) -> Unit:
        """The unit that a node is, or is folded into."""
        self.units(node.graph)
        return self._unit_of[node]

    def weights_behind(self, value: Value) -> tuple[Value, ...]:
        """The weights that a value is made from, if it needs none of the input's data."""
        return self._weights_behind.get(value, ())

    def is_plumbing(self, value: Value) -> bool:
        """Whether it is made from weights and shapes alone."""
        return value in self._weights_behind

    def is_fixed(self, value: Value) -> bool:
        """Whether the value is the same in every run."""
        return value in self._weights_behind and value not in self._from_shapes

    def has_edge(self, value: Value) -> bool:
        """Whether a value passes from unit to unit, rather than being a weight or folded into its user."""
        if value.origin == "initializer":
            return False
        return value.producer not in self._folded and value not in self._converted_from

    def _fold(self, graph: Graph) -> list[Unit]:
        for value in graph.initializers:
            self._weights_behind[value] = (value,) if self.sizes[value] else ()
        order = running_order(graph)
        plumbing = {node for node in order if self._note_if_plumbing(node)}
        served = {}
        wrappers = Wrappers()
        if self.enabled:
            wrappers = wrappers_in(order, plumbing, self.is_fixed, self.elements)
            if plumbing:
                served = _nodes_served(graph, plumbing)
        self._folded.update(served)
        wrapped = wrappers.before | wrappers.after
        self.wrappers.update(wrapped)
        for node in reversed(wrappers.before):
            self._converted_from.update(dict.fromkeys(node.makes, self._edges_for(node.needs)))

        standing = [node for node in order if node not in served and node not in wrapped]
        scope_of = scopes(standing)
        units = [self._unit(node, scope_of[node]) for node in standing]
        self._unit_of.update(zip(standing, units, strict=True))
        if wrapped:
            for node in filter(wrapped.__contains__, order):
                self._wrap(self._unit_of[wrapped[node]], node)
        for node in reversed(served):
            self._fold_into(self._unit_of[served[node]], node)
        return units

    def _note_if_plumbing(self, node: Node) -> bool:
        """Whether a node only prepares an argument. If so, what its outputs are made from is remembered."""
        if node.domain or node.callee or node.bodies:
            return False
        if node.op_type in _MEASURING:
            self._note_outputs(node, (), from_shapes=True)
            return True
        if node.op_type not in _PLUMBING:
            return False
        inputs = node.needs
        if not all(value in self._weights_behind for value in inputs):
            return False
        weights = tuple(dict.fromkeys(weight for value in inputs for weight in self._weights_behind[value]))
        from_shapes = not self._from_shapes.isdisjoint(inputs)
        # Looking up positions in a learned table is a layer, whatever the positions come from.
        is_look_up = from_shapes and any(self.sizes[weight] > _SMALL_TABLE for weight in weights)
        if is_look_up or len(weights) > _MOST_WEIGHTS:
            return False
        self._note_outputs(node, weights, from_shapes)
        return True

    def _note_outputs(self, node: Node, weights: tuple[Value, ...], from_shapes: bool) -> None:
        for value in node.makes:
            is_weight = node.op_type == "Constant" and self.sizes[value]
            self._weights_behind[value] = (value,) if is_weight else weights
            if from_shapes:
                self._from_shapes.add(value)

    def _edges_for(self, needs: Iterable[Value]) -> list[Value]:
        edges = []
        for value in needs:
            if value in self._converted_from:
                edges += self._converted_from[value]
            elif self.has_edge(value):
                edges.append(value)
        return list(dict.fromkeys(edges))

    def _wrap(self, unit: Unit, wrapper: Node) -> None:
        self._unit_of[wrapper] = unit
        unit.folded.append(wrapper)
        unit.count += 1
        unit.weights += [weight for value in wrapper.needs for weight in self.weights_behind(value)]
        unit.gives += filter(self.has_edge, wrapper.makes)

    def _unit(self, node: Node, scope: Scope) -> Unit:
        needs = dict.fromkeys(node.needs)
        takes = self._edges_for(needs)
        weights = [weight for value in needs for weight in self._weights_behind.get(value, ())]
        unit = Unit(node, takes, node.makes, weights=weights, scope=scope)
        if node.bodies or node.callee:
            for graph in graphs_within([node]):
                unit.count += len(graph.nodes)
                unit.weights += [value for value in graph.values if parameter_count(value)]
        return unit

    def _fold_into(self, unit: Unit, node: Node) -> None:
        self._unit_of[node] = unit
        unit.folded.append(node)
        unit.count += 1
        # A value that only folded nodes use would look like a dead end, so the first one's unit takes it.
        for value in node.needs:
            is_first_use = self.has_edge(value) and value.consumers[0] is node
            if is_first_use and value not in unit.takes and self._folded.issuperset(value.consumers):
                unit.takes.append(value)
                unit.measures += (value,)


def _nodes_served(graph: Graph, plumbing: set[Node]) -> dict[Node, Node]:
    """For each node to fold, the last to run first: the first unfolded node that it leads to.

    A node that gives an output of the graph, or that nothing uses, is not folded.
    """
    outputs = set(graph.outputs)
    served: dict[Node, Node] = {}
    first_user: dict[Node, Node] = {}
    for node in reversed(running_order(graph)):
        if node in first_user and outputs.isdisjoint(node.outputs):
            served[node] = first_user[node]
        for value in node.needs:
            if value.producer in plumbing:
                first_user[value.producer] = served.get(node, node)
    return served

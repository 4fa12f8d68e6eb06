"""Fold constants and shape arithmetic into the nodes that they serve."""

from dataclasses import dataclass, field

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.parameters import parameter_count
from onnx_explorer.model.traversal import graphs_within, running_order

# Operators that only prepare an argument when all that they take is constant or a shape.
_PLUMBING = frozenset(
    "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape DequantizeLinear Div Equal Expand "  # noqa: SIM905
    "Flatten Floor Gather Identity Max Min Mod Mul Neg Not Or Pad Pow QuantizeLinear Range Reciprocal "
    "ReduceProd Reshape Slice Split Sqrt Squeeze Sub Tile Transpose Unsqueeze Where".split()
)
_MEASURING = ("Shape", "Size")
_SMALL_TABLE = 8  # A constant this small is a setting, such as Resize's scales, not a weight.


@dataclass(eq=False, slots=True)
class Unit:
    """A drawn node, with all that is folded into it."""

    node: Node
    takes: list[Value]  # the values that reach it by an edge
    gives: list[Value]
    folded: list[Node] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)  # also those of its bodies and its function
    count: int = 1  # the nodes that it stands for
    measures: tuple[Value, ...] = ()  # those of `takes` of which only the shape is used
    scope: tuple[str, ...] = ()


class _Sizes(dict[Value, int]):
    """Each weight's parameters, counted once."""

    def __missing__(self, weight: Value) -> int:
        count = self[weight] = parameter_count(weight)
        return count


class Folding:
    """The units of each graph of one model, worked out on first use."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._units: dict[Graph, list[Unit]] = {}
        self.unit_of: dict[Node, Unit] = {}
        # For each value that needs no input data: the weights that it is made from.
        self._fixed: dict[Value, tuple[Value, ...]] = {}
        self._from_shapes: set[Value] = set()
        self._hidden: set[Node] = set()
        self.sizes = _Sizes()

    def weights_behind(self, value: Value) -> tuple[Value, ...]:
        return self._fixed.get(value, ())

    def is_fixed(self, value: Value) -> bool:
        """Whether the value is the same in every run."""
        return value in self._fixed and value not in self._from_shapes

    def has_edge(self, value: Value) -> bool:
        return value.origin != "initializer" and value.producer not in self._hidden

    def units(self, graph: Graph) -> list[Unit]:
        """In an order in which they can run, as far as cycles allow."""
        if graph not in self._units:
            if graph.owner:
                self.units(graph.owner.graph)  # It decides which captured values are constants.
            self._units[graph] = self._fold(graph)
        return self._units[graph]

    def _fold(self, graph: Graph) -> list[Unit]:
        for value in graph.initializers:
            self._fixed[value] = (value,) if self.sizes[value] else ()
        order = running_order(graph)
        plumbing = {node for node in order if self._note_if_plumbing(node)}
        hosts = self._choose_hosts(graph, order, plumbing) if self._enabled and plumbing else {}
        self._hidden.update(hosts)
        units = [self._unit(node) for node in order if node not in hosts]
        self.unit_of.update((unit.node, unit) for unit in units)
        for node in order if hosts else ():
            if node in hosts:
                unit = self.unit_of[node] = self.unit_of[hosts[node]]
                unit.folded.append(node)
                unit.count += 1
                self._keep_lone_edges(node, unit)
        return units

    def _note_if_plumbing(self, node: Node) -> bool:
        if node.domain or node.callee or node.bodies:
            return False
        weights: tuple[Value, ...] = ()
        from_shapes = node.op_type in _MEASURING
        if not from_shapes:
            if node.op_type not in _PLUMBING or not all(v in self._fixed for v in node.inputs if v):
                return False
            weights = tuple(dict.fromkeys(w for value in node.inputs if value for w in self._fixed[value]))
            from_shapes = any(value in self._from_shapes for value in node.inputs)
            # Looking up positions in a learned table is a layer, whatever the positions come from.
            if from_shapes and any(parameter_count(each) > _SMALL_TABLE for each in weights):
                return False
            if len(weights) > _SMALL_TABLE:
                return False
        for value in filter(None, node.outputs):
            self._fixed[value] = (
                (value,) if node.op_type == "Constant" and parameter_count(value) else weights
            )
            if from_shapes:
                self._from_shapes.add(value)
        return True

    @staticmethod
    def _choose_hosts(graph: Graph, order: tuple[Node, ...], plumbing: set[Node]) -> dict[Node, Node]:
        """Each foldable node's first drawn user. One that gives an output, or has no user, is drawn."""
        outputs = set(graph.outputs)
        hosts: dict[Node, Node] = {}
        first_user: dict[Node, Node] = {}
        for node in reversed(order):
            if node in first_user and outputs.isdisjoint(node.outputs):
                hosts[node] = first_user[node]
            for value in node.needs:
                if value.producer in plumbing:
                    first_user[value.producer] = hosts.get(node, node)
        return hosts

    def _unit(self, node: Node) -> Unit:
        needs = dict.fromkeys(node.needs)
        takes = [value for value in needs if self.has_edge(value)]
        unit = Unit(node, takes, [value for value in node.outputs if value])
        unit.weights = [weight for value in needs for weight in self._fixed.get(value, ())]
        if node.bodies or node.callee:
            for graph in graphs_within([node]):
                unit.count += len(graph.nodes)
                unit.weights += [value for value in graph.values if parameter_count(value)]
        return unit

    def _keep_lone_edges(self, folded: Node, host: Unit) -> None:
        """A value that only folded nodes use would otherwise look like a dead end."""
        for value in folded.inputs:
            if not value or not self.has_edge(value) or value.consumers[0] is not folded:
                continue
            if value not in host.takes and all(user in self._hidden for user in value.consumers):
                host.takes.append(value)
                host.measures += (value,)

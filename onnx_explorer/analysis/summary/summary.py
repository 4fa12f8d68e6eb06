"""`ox.summary`: what a model is made of, and what it costs."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from onnx_explorer.analysis.summary.macs import Counts, count_macs
from onnx_explorer.analysis.summary.picture_sizes import picture_sizes
from onnx_explorer.display import Shown
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import InputShapes, Shapes, dimension_names, resized, with_sizes
from onnx_explorer.model.ensembles import tree_bytes, tree_parameters
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import parameter_count, stored_bytes
from onnx_explorer.model.traversal import fixed_values, nodes_within
from onnx_explorer.patterns.groups import groups_of
from onnx_explorer.patterns.port_families import PortFamily, with_families
from onnx_explorer.runtime.generated_sizes import cache_of
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.shapes.ties import fixed_sizes, solved
from onnx_explorer.steps import finish
from onnx_explorer.wording import byte_size, plural, short_count, text_table

_MOST_LISTED_ENDS = 20


class Cost(NamedTuple):
    """What some nodes cost. `macs` are multiply-accumulates in one run."""

    nodes: int = 0
    parameters: int = 0
    bytes: int = 0
    macs: int = 0


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """What a model is made of, and what it costs.

    `assumed` has the sizes of the dimensions that were given none: usual ones for a picture, what the graph ties
    to others, such as total = past + seq, and otherwise 1.
    A weight belongs to the first node that computes with it, so the rows of `operators` add up to the totals.
    """

    INTERFACE = ("parameters", "bytes", "macs", "assumed", "uncounted", "operators", "groups", "model")

    model: Model
    assumed: Mapping[str, int]
    _counts: Counts
    types: Types
    """Each value's type at the sizes that were given or assumed."""

    @cached_property
    def _weights(self) -> dict[Node | None, list[Value]]:
        """By the node that they belong to. Those that no node uses are under None."""
        fixed = {value for graph in self.model.graphs for value in fixed_values(graph)}
        by_owner: dict[Node | None, list[Value]] = {}
        for value in self.model.values_by_id.values():
            if value.is_constant:
                by_owner.setdefault(_owner_of(value, fixed), []).append(value)
        return by_owner

    def cost(self, nodes: Iterable[Node]) -> Cost:
        """What these nodes cost, with the bodies and functions that they run."""
        outer = list(nodes)
        macs = sum(self._counts.inclusive[node.id] for node in outer)
        return self._own_cost([*outer, *nodes_within(outer)])._replace(macs=macs)

    def _own_cost(self, nodes: list[Node], more_weights: Iterable[Value] = ()) -> Cost:
        """Without what they run."""
        weights = [weight for node in nodes for weight in self._weights.get(node, ())]
        weights += more_weights
        return Cost(
            nodes=len(nodes),
            parameters=sum(map(parameter_count, weights)) + sum(map(tree_parameters, nodes)),
            bytes=sum(map(stored_bytes, weights)) + sum(map(tree_bytes, nodes)),
            macs=sum(self._counts.own[node.id] for node in nodes),
        )

    @property
    def _unused_weights(self) -> list[Value]:
        return self._weights.get(None, [])

    @cached_property
    def _total(self) -> Cost:
        return self._own_cost(list(self.model.walk()), self._unused_weights)

    @property
    def parameters(self) -> int:
        return self._total.parameters

    @property
    def bytes(self) -> int:
        """Of all stored tensors and trees."""
        return self._total.bytes

    @property
    def macs(self) -> int:
        """Multiply-accumulates in one run, without those of the `uncounted` nodes."""
        return self._total.macs

    @property
    def uncounted(self) -> Mapping[str, str]:
        """Node id to the reason."""
        return self._counts.uncounted

    @cached_property
    def operators(self) -> Mapping[str, Cost]:
        """By operator, the costliest first."""
        by_operator: dict[str, list[Node]] = {}
        for node in self.model.walk():
            by_operator.setdefault(node.op_type, []).append(node)
        rows = [(name, self._own_cost(nodes)) for name, nodes in by_operator.items()]
        if self._unused_weights:
            rows.append(("(unused weights)", self._own_cost([], self._unused_weights)))
        rows.sort(key=lambda row: (row[1].macs, row[1].parameters, row[1].nodes), reverse=True)
        return dict(rows)

    @cached_property
    def groups(self) -> Mapping[str, Cost]:
        """By id, and by the path of each module that is no group. A group includes those inside it."""
        return {path: self.cost(nodes) for path, nodes in groups_of(self.model).items()}

    @property
    def caveats(self) -> list[str]:
        """A sentence or two for each reason why the numbers may mislead."""
        notes = []
        conflicts = [each for each in self.types.findings if each.code == "shape-conflict"]
        if self.assumed:
            sizes = ", ".join(f"{name} = {size}" for name, size in self.assumed.items())
            notes.append(f"MACs are for {sizes}. Give other sizes with shapes=.")
        if conflicts and set(self.assumed.values()) != {1}:  # A size of 1 is only a unit to count in.
            first = conflicts[0]
            notes.append(f"It cannot run at these sizes. At node {first.node!r}, {first.message}")
        if self.uncounted:
            notes.append(f"The MACs of {plural(len(self.uncounted), 'node')} could not be counted.")
        return notes

    def _end_in_words(self, end: Value | PortFamily) -> str:
        if isinstance(end, PortFamily):
            return f"{end.title}: {end.in_words(self.types.of)}"
        return f"{end.name}: {self.types.of(end) or end.type}"

    def __repr__(self) -> str:
        model = self.model
        totals = (
            f"{plural(self._total.nodes, 'node')}, {self.parameters:,} parameters, {byte_size(self.bytes)}, "
            f"{short_count(self.macs)} MACs"
        )
        opsets = ", ".join(f"{domain or 'ai.onnx'} {version}" for domain, version in model.opsets.items())
        lines = [f"{model.title}: {totals}", *self.caveats, f"opsets: {opsets}"]
        for side, values in (("input", model.inputs), ("output", model.outputs)):
            ends = with_families(values)
            lines += [f"{side} {self._end_in_words(end)}" for end in ends[:_MOST_LISTED_ENDS]]
            if len(ends) > _MOST_LISTED_ENDS:
                lines.append(f"and {plural(len(ends) - _MOST_LISTED_ENDS, f'more {side}')}")
        rows = [(name, *(f"{number:,}" for number in cost)) for name, cost in self.operators.items()]
        table = text_table(("operator", "nodes", "parameters", "bytes", "MACs"), rows)
        return "\n".join([*lines, "", table])


def _owner_of(weight: Value, fixed: Container[Value]) -> Node | None:
    """The node that a weight is for: past a Transpose, Cast or DequantizeLinear of it, whose output is fixed."""
    owner = weight.producer
    value: Value | None = weight
    while value and value.consumers:
        owner = value.consumers[0]
        value = owner.first_output
        if value not in fixed:
            break
    return owner


def _assumed_sizes(model: Model, given: InputShapes) -> dict[str, int]:
    usual = dict.fromkeys(dimension_names(given), 1) | picture_sizes(model, given)
    if not usual:
        return {}
    sizes = solved(cache_of(model).ties, fixed_sizes(model, given), usual).sizes
    return {name: sizes[name] for name in usual}


def summary(model: ModelSource, shapes: Shapes | None = None) -> Summary:
    """Parameters, bytes and multiply-accumulates, in all and by operator and group. `shapes` is as for `infer_shapes`."""
    model = load(model)
    given = resized(model, shapes)
    assumed = _assumed_sizes(model, given)
    inference = finish(inferring(model, with_sizes(given, assumed), visit=count_macs))
    assert isinstance(inference.visited, Counts)
    return Summary(model, assumed, inference.visited, Types(model, inference))

"""`ox.summary`: what a model is made of, and what it costs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from onnx_explorer.analysis.summary.macs import Counts, count_macs
from onnx_explorer.display import Shown
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import Shapes, dimension_names, resized
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import parameter_count, stored_bytes
from onnx_explorer.model.traversal import fixed_values, graphs_within
from onnx_explorer.patterns.groups import groups_of
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.steps import finish
from onnx_explorer.wording import byte_size, plural, short_count, text_table


class Cost(NamedTuple):
    nodes: int = 0
    parameters: int = 0
    bytes: int = 0
    macs: int = 0


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """`assumed` lists the dimensions that were given no size, and so count as 1.

    A weight belongs to the first node that computes with it, so the rows of `operators` add up to the totals.
    """

    model: Model
    assumed: Mapping[str, int]
    _counts: Counts
    types: Types

    @cached_property
    def _weights(self) -> dict[Node | None, list[Value]]:
        preparing = set().union(*(fixed_values(graph) for graph in self.model.graphs))
        owners: dict[Node | None, list[Value]] = {}
        for weight in (value for value in self.model.values_by_id.values() if value.is_constant):
            owner, value, seen = weight.producer, weight, set()
            # Past a Transpose, Cast or DequantizeLinear of the weight, to the node that it is for.
            while value.consumers and (user := value.consumers[0]) not in seen:
                seen.add(owner := user)
                if not (user.outputs and (result := user.outputs[0]) and result in preparing):
                    break
                value = result
            owners.setdefault(owner, []).append(weight)
        return owners

    def cost(self, nodes: Iterable[Node | None], with_inner: bool = True) -> Cost:
        outer = list(nodes)
        graphs = {
            g
            for node in outer
            if node and with_inner and (node.bodies or node.callee)
            for g in graphs_within([node])
        }
        every = [*outer, *(node for graph in graphs for node in graph.nodes)]
        weights = [weight for node in every for weight in self._weights.get(node, ())]
        macs = self._counts.inclusive if with_inner else self._counts.own
        return Cost(
            sum(map(bool, every)),
            sum(map(parameter_count, weights)),
            sum(map(stored_bytes, weights)),
            sum(macs[node.id] for node in outer if node),
        )

    @cached_property
    def _total(self) -> Cost:
        return self.cost([None, *self.model.walk()], with_inner=False)

    @property
    def parameters(self) -> int:
        return self._total.parameters

    @property
    def bytes(self) -> int:
        """Of all stored tensors."""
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
        """The costliest first."""
        by_operator: dict[str, list[Node | None]] = (
            {"(unused weights)": [None]} if None in self._weights else {}
        )
        for node in self.model.walk():
            by_operator.setdefault(node.op_type, []).append(node)
        costs = {name: self.cost(nodes, with_inner=False) for name, nodes in by_operator.items()}
        return dict(
            sorted(
                costs.items(), key=lambda row: (row[1].macs, row[1].parameters, row[1].nodes), reverse=True
            )
        )

    @cached_property
    def groups(self) -> Mapping[str, Cost]:
        """By path, such as `encoder/layer.0`. A group includes those inside it."""
        return {path: self.cost(nodes) for path, nodes in groups_of(self.model).items()}

    @property
    def caveats(self) -> list[str]:
        assumed = ", ".join(f"{name} = 1" for name in self.assumed)
        notes = [f"MACs are for {assumed}. Give other sizes with shapes=."] * bool(assumed)
        # A conflict at sizes that we assumed is no fault of the user's.
        conflicts = (each for each in self.types.findings if each.code == "shape-conflict" and not assumed)
        notes += [
            f"It cannot run at these sizes. At node {each.node!r}, {each.message}" for each in conflicts
        ][:1]
        return notes + [f"The MACs of {plural(len(self.uncounted), 'node')} could not be counted."] * bool(
            self.uncounted
        )

    def __repr__(self) -> str:
        totals = (
            f"{plural(self._total.nodes, 'node')}, {self.parameters:,} parameters, {byte_size(self.bytes)}, "
            f"{short_count(self.macs)} MACs"
        )
        ends = [
            f"{side} {value.name}: {self.types.of(value) or value.type}"
            for side, values in (("input", self.model.inputs), ("output", self.model.outputs))
            for value in values[:20]
        ]
        opsets = ", ".join(
            f"{domain or 'ai.onnx'} {version}" for domain, version in self.model.opsets.items()
        )
        rows = [(name, *(f"{number:,}" for number in cost)) for name, cost in self.operators.items()]
        table = text_table(("operator", "nodes", "parameters", "bytes", "MACs"), rows)
        return "\n".join(
            [f"{self.model.title}: {totals}", *self.caveats, f"opsets: {opsets}", *ends, "", table]
        )


def summary(model: ModelSource, shapes: Shapes | None = None) -> Summary:
    """Parameters, bytes and multiply-accumulates, in all and by operator and group. `shapes` is as for `infer_shapes`."""
    model = load(model)
    given = resized(model, shapes)
    assumed = dict.fromkeys(dimension_names(given), 1)
    plain = {
        name: tuple(assumed[size] if isinstance(size, str) else size for size in shape)
        for name, shape in given.items()
    }
    inference = finish(inferring(model, dict(plain), visit=count_macs))
    return Summary(model, assumed, inference.extra, Types(model, inference))

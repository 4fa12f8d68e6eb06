"""What a traced run will do, graph by graph. The worker keeps it, with its sessions, for the next such run."""

from dataclasses import dataclass
from typing import TypeAlias

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import running_order, upstream
from onnx_explorer.runtime.seeding import draws_of
from onnx_explorer.runtime.stepping import flow
from onnx_explorer.runtime.stepping.segments import Segment

# A segment, or a node whose bodies or function the stepper runs itself.
Stage: TypeAlias = Segment | Node


@dataclass(frozen=True)
class Scope:
    """What a traced run covers. Values are given by id."""

    wanted: frozenset[str] | None = None  # None for all
    substituted: frozenset[str] = frozenset()  # Their users are fed something else.
    one_by_one: bool = False  # so that a crash can be put down to its node
    overridden: frozenset[str] = frozenset()  # They are replaced as soon as they are made.


class Plan:
    def __init__(self, model: Model, scope: Scope) -> None:
        self.model = model
        self.scope = scope
        self._stages: dict[Graph, list[Stage]] = {}

    def wants(self, value: Value) -> bool:
        return self.scope.wanted is None or value.id in self.scope.wanted

    def segment(self, nodes: list[Node]) -> Segment:
        is_random = not draws_of(self.model).before.keys().isdisjoint(nodes)
        return Segment(nodes, self.wants, self.scope.substituted, is_random)

    def stages(self, graph: Graph) -> list[Stage]:
        if graph not in self._stages:
            self._stages[graph] = [
                nodes[0] if _is_driven(nodes[0]) else self.segment(nodes) for nodes in self._runs(graph)
            ]
        return self._stages[graph]

    def _runs(self, graph: Graph) -> list[list[Node]]:
        runs: list[list[Node]] = [[]]
        made: set[Value] = set()

        def never_comes(value: Value) -> bool:
            is_made_later = value.producer is not None and value.graph is graph and value not in made
            return value.origin == "undefined" or (is_made_later and not value.is_constant)

        for node in self._nodes_to_run(graph):
            is_overridden = any(value.id in self.scope.overridden for value in node.makes)
            # A node whose input will never come is set apart, so that all before it still runs.
            is_stuck = any(map(never_comes, node.needs))
            if self.scope.one_by_one or _is_driven(node) or is_overridden or is_stuck:
                runs += [[node], []]
            else:
                runs[-1].append(node)
            made.update(node.makes)
        return [nodes for nodes in runs if nodes]

    def _nodes_to_run(self, graph: Graph) -> list[Node]:
        nodes = [node for node in running_order(graph) if not _only_holds_a_constant(node)]
        if self.scope.wanted is None or not graph.is_main:
            return nodes
        ends = [self.model.value(each) for each in self.scope.wanted]
        if any(value.graph is not graph for value in ends):
            ends += [value for node in nodes if node.inner_graphs for value in node.makes]
        needed = upstream(ends, within=graph).nodes
        return [node for node in nodes if node in needed]


def _is_driven(node: Node) -> bool:
    return bool(node.callee or flow.rule_for(node))


def _only_holds_a_constant(node: Node) -> bool:
    return node.first_output is not None and node.first_output.is_constant

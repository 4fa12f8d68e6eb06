"""The order in which a traced run took its nodes, through every pass, branch and call."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.attributes import CallAttributes
from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.traversal import running_order
from onnx_explorer.runtime.stepping.records import Place


@dataclass(eq=False)
class Visit:
    """One run through a graph: the main one, a pass of a loop, a branch or a call."""

    graph: Graph
    place: Place = ()
    host: Node | None = None  # the node that ran it
    outer: "Visit | None" = None  # the visit that the host is in
    number: int = 0  # among the host's visits in `outer`
    inner: dict[Node, list["Visit"]] = field(default_factory=dict)

    def way_in(self) -> list["Visit"]:
        """The visits below the main graph's that lead to this one, which is the last."""
        if self.outer is None:
            return []
        return [*self.outer.way_in(), self]

    def calls(self) -> list[Node]:
        """The calls of functions that it is in, the outermost first."""
        return [visit.host for visit in self.way_in() if visit.host and visit.host.callee]

    def call_attributes(self) -> CallAttributes:
        """What the references in its nodes' attributes stand for."""
        attributes: CallAttributes = {}
        for call in self.calls():
            attributes = call.attributes_in_force(attributes)
        return attributes


class Step(NamedTuple):
    """A node that runs other nodes has one step before theirs and, unless they fail, one after."""

    node: Node
    visit: Visit
    is_return: bool = False


class Timeline:
    """`steps` has the nodes whose results were kept, and the one that failed. A position is an index into it."""

    def __init__(self, recorded: Recorded) -> None:
        self._recorded = recorded
        self.steps = list(self._steps_in(_visits(recorded)))
        self._positions: dict[Node, list[int]] = {}
        for position, step in enumerate(self.steps):
            self._positions.setdefault(step.node, []).append(position)

    def _steps_in(self, visit: Visit) -> Iterator[Step]:
        for node in running_order(visit.graph):
            inside = [step for inner in visit.inner.get(node, ()) for step in self._steps_in(inner)]
            has_ended = self._has_result(node, visit) or self._recorded.has_failed_at(node, visit.place)
            if inside or has_ended:
                yield Step(node, visit)
            yield from inside
            if inside and has_ended:
                yield Step(node, visit, is_return=True)

    def _has_result(self, node: Node, visit: Visit) -> bool:
        return any(visit.place in self._recorded.places.get(value, ()) for value in node.makes)

    def position_of(self, node: Node, place: Place, calls: list[Node]) -> int | None:
        """The first of a node's steps that agree best with a place, under those calls if it ran there."""

        def likeness(position: int) -> tuple[bool, int]:
            visit = self.steps[position].visit
            return not calls or visit.calls() == calls, _shared_length(visit.place, place)

        return max(self._positions.get(node, ()), key=likeness, default=None)

    def first_among(self, nodes: Container[Node]) -> int | None:
        return min((found[0] for node, found in self._positions.items() if node in nodes), default=None)

    def past_bodies(self, position: int) -> int | None:
        """Where the node at a position has ended; None if the run ends inside it, or if it runs no others."""
        step = self.steps[position]
        return self._return_of(step.node, step.visit) if not step.is_return else None

    def past_visit(self, position: int) -> int | None:
        """Where the loop, branch or call that a position is in has ended. None if there is no such step."""
        visit = self.steps[position].visit
        if visit.host is None or visit.outer is None:
            return None
        return self._return_of(visit.host, visit.outer)

    def _return_of(self, node: Node, visit: Visit) -> int | None:
        wanted = Step(node, visit, is_return=True)
        return next((each for each in self._positions[node] if self.steps[each] == wanted), None)


def _visits(recorded: Recorded) -> Visit:
    """That of the main graph, which holds the others."""
    visits = [Visit(recorded.model.graph)]
    for entry in recorded.entries:
        outer, host = visits[entry.outer], recorded.model.node(entry.host)
        siblings = outer.inner.setdefault(host, [])
        visit = Visit(host.inner_graphs[entry.graph], entry.place, host, outer, len(siblings))
        siblings.append(visit)
        visits.append(visit)
    return visits[0]


def _shared_length(one: Place, other: Place) -> int:
    length = 0
    for mine, theirs in zip(one, other, strict=False):
        if mine != theirs:
            break
        length += 1
    return length

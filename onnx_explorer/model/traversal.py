"""Every walk over a model's graphs: running order, upstream, downstream, and into bodies and functions."""

import heapq
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from onnx_explorer.model.graph import Graph, Node, Value

T = TypeVar("T", bound=Hashable)

_MOST_CYCLES = 100


class Reached(NamedTuple):
    """The nodes that a walk went through, and the values that it reached."""

    nodes: set[Node]
    values: set[Value]


def reachable(start: Iterable[T], step: Callable[[T], Iterable[T]]) -> list[T]:
    """`start`, and all that `step` leads to from there: each once, the nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for each in found:  # It grows as it goes.
        for following in step(each):
            if following not in seen:
                seen.add(following)
                found.append(following)
    return found


# Order.


def running_order(graph: Graph) -> tuple[Node, ...]:
    """Producers before consumers, as near to file order as that allows, and as far as cycles allow."""
    return _ordering(graph)[0]


def cycles(graph: Graph) -> list[list[Node]]:
    """The first hundred."""
    return _ordering(graph)[1]


def _ordering(graph: Graph) -> tuple[tuple[Node, ...], list[list[Node]]]:
    if graph._ordering is None:
        is_sorted = next(uses_before_definition(graph), None) is None
        graph._ordering = (graph.nodes, []) if is_sorted else _sorted_depth_first(graph)
    return graph._ordering


def uses_before_definition(graph: Graph) -> Iterator[tuple[Node, Value]]:
    """Each node that takes a value before the file has made it, with that value."""
    for node in graph.nodes:
        for value in node.needs:
            producer = value.producer
            if producer and producer.position >= node.position and value.graph is graph:
                yield node, value


def _sorted_depth_first(graph: Graph) -> tuple[tuple[Node, ...], list[list[Node]]]:
    done: dict[Node, None] = {}
    found_cycles: list[list[Node]] = []

    def waits_for(node: Node) -> list[Node]:
        producers = (value.producer for value in node.needs if value.graph is graph)
        return [producer for producer in producers if producer and producer not in done][::-1]

    for start in graph.nodes:
        if start in done:
            continue
        path, depths = [(start, waits_for(start))], {start: 0}
        while path:
            node, waiting = path[-1]
            if not waiting:
                path.pop()
                del depths[node]
                done[node] = None
                continue
            producer = waiting.pop()
            if producer in depths:
                if len(found_cycles) < _MOST_CYCLES:
                    found_cycles.append([each for each, _ in path[depths[producer] :]][::-1])
            elif producer not in done:
                depths[producer] = len(path)
                path.append((producer, waits_for(producer)))
    return tuple(done), found_cycles


def earliest_first(needs: Sequence[Collection[int]]) -> list[int]:
    """An order for items that are not linked yet. `needs[i]` has the items that must come before item `i`.

    Of those that are ready, the lowest goes next. Those that a cycle holds up come last.
    """
    users: list[list[int]] = [[] for _ in needs]
    for item, needed in enumerate(needs):
        for each in needed:
            users[each].append(item)
    waiting = {item: len(needed) for item, needed in enumerate(needs)}
    ready = [item for item, count in waiting.items() if not count]
    order = []
    while ready:
        item = heapq.heappop(ready)
        order.append(item)
        del waiting[item]
        for user in users[item]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, user)
    return [*order, *waiting]


def in_running_order(nodes: Iterable[Node], graph: Graph) -> list[Node]:
    chosen = set(nodes)
    return [node for node in running_order(graph) if node in chosen]


# Along edges. A node with bodies counts as one node, which takes the values that they capture.


def upstream(ends: Iterable[Value], *, until: Container[Value] = (), within: Graph | None = None) -> Reached:
    """What `ends` are computed from. The walk reaches the values in `until`, and goes no further.

    From a body it goes on to the outer values that are used there, unless `within` keeps it to one graph.
    """
    nodes: set[Node] = set()

    def is_inside(value: Value) -> bool:
        return within is None or value.graph is within

    def step(value: Value) -> Iterable[Value]:
        node = value.producer
        if node is None or node in nodes or value in until:
            return ()
        nodes.add(node)
        return filter(is_inside, node.needs)

    values = reachable(filter(is_inside, ends), step)
    return Reached(nodes, set(values))


def downstream(starts: Iterable[Value]) -> Reached:
    """What is computed from `starts`. A use inside a body reaches the nodes around that body too."""
    nodes: set[Node] = set()

    def step(value: Value) -> Iterator[Value]:
        for consumer in value.consumers:
            for node in _outward(consumer, value.graph):
                if node not in nodes:
                    nodes.add(node)
                    yield from node.makes

    values = reachable(starts, step)
    return Reached(nodes, set(values))


def _outward(node: Node, home: Graph) -> Iterator[Node]:
    """A node, and each node around it, up to the one that is in `home`."""
    yield node
    while node.graph is not home and node.graph.owner:
        node = node.graph.owner
        yield node


def between(end: Value, cuts: Container[Value]) -> list[Node]:
    """The nodes that compute `end` from the nearest `cuts` before it, with its own producer last."""

    def step(node: Node) -> list[Node]:
        return [value.producer for value in node.needs if value.producer and value not in cuts]

    return reachable([end.producer] if end.producer else [], step)[::-1]


def border(nodes: Iterable[Node], graph: Graph) -> tuple[list[Value], list[Value]]:
    """The values that enter some of a graph's nodes, and those that leave them, without the fixed ones."""
    inside = set(nodes)
    members = in_running_order(inside, graph)
    fixed = fixed_values(graph) | set(graph.initializers)
    needed_outside = set(graph.outputs)
    for node in graph.nodes:
        if node not in inside:
            needed_outside.update(node.needs)
    needed = dict.fromkeys(value for node in members for value in node.needs)
    entering = [value for value in needed if value.producer not in inside and value not in fixed]
    leaving = [value for node in members for value in node.makes if value in needed_outside]
    return entering, [value for value in leaving if value not in fixed] or leaving


def is_random(node: Node) -> bool:
    """Whether it may draw random numbers. A Dropout does so only if it has a `training_mode`."""
    if node.op_type.endswith("Dropout"):
        return bool(node.domain or node.input_at(2))
    return node.op_type.startswith("Random") or node.op_type in ("Multinomial", "Bernoulli", "Sampling")


def fixed_values(graph: Graph, outer: Container[Value] = ()) -> set[Value]:
    """The outputs of a graph's nodes that are the same in every run, because they come from weights alone.

    `outer` has those of the graphs around it.
    """
    fixed: set[Value] = set()
    for node in running_order(graph):
        if not is_random(node) and all(
            value.origin == "initializer" or value in fixed or value in outer for value in node.needs
        ):
            fixed.update(node.makes)
    return fixed


# Across bodies and functions.


def walk(
    graphs: Iterable[Graph], order: Callable[[Graph], Iterable[Node]] = attrgetter("nodes")
) -> Iterator[Node]:
    """Every node of these graphs, by default in file order, each followed by the nodes of its bodies."""
    for graph in graphs:
        for node in order(graph):
            yield node
            if node.bodies:
                yield from walk(node.bodies, order)  # Protobuf's nesting limit bounds this recursion.


def graphs_within(nodes: Iterable[Node]) -> list[Graph]:
    """The bodies and functions that these nodes run, however deep, each once."""

    def run_by(some: Iterable[Node]) -> list[Graph]:
        return [graph for node in some if node.bodies or node.callee for graph in node.inner_graphs]

    return reachable(run_by(nodes), lambda graph: run_by(graph.nodes))


def nodes_within(nodes: Iterable[Node]) -> list[Node]:
    """The nodes of `graphs_within`."""
    return [node for graph in graphs_within(nodes) for node in graph.nodes]


def next_values(value: Value) -> list[Value]:
    """The values that it may flow into in one step, also into and out of a body or function."""
    found: list[Value] = []
    for node in value.consumers:
        found += node.makes
        for inner in node.inner_graphs:
            found += inner.inputs
    graph = value.graph
    if not graph.is_main and value in graph.outputs:
        for host in graph.hosts:
            found += host.makes
        if graph.owner:
            found += graph.inputs  # of the next pass
    return found

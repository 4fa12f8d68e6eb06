"""Everything that a selection depends on, or that depends on it."""

from collections.abc import Iterable

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.scene.outline import Item


class Reach:
    """Followed node by node, so a closed group is reached only if a path really goes through it."""

    def __init__(self, item: Item, part: Node | Value | None, upstream: bool) -> None:
        self._upstream = upstream
        self._nodes: set[Node] = set()
        self._values: set[Value] = set()
        self._around = {item, *item.ancestors()}
        nodes = [part] if isinstance(part, Node) else [] if part else [unit.node for unit in item.units]
        self._nodes.update(nodes)
        self._follow([part] if isinstance(part, Value) else self._beyond(nodes))
        if not isinstance(part, Value) and item.kind == "group":
            self._around.remove(item)
        # From inside a body or function, carry on from the node that holds or calls it.
        for outer in item.ancestors():
            if node := outer.node:
                self._nodes.add(node)
                self._follow(filter(None, node.inputs if upstream else node.outputs))

    def _beyond(self, nodes: Iterable[Node]) -> list[Value]:
        return [v for node in nodes for v in (node.needs if self._upstream else node.outputs) if v]

    def _next_to(self, value: Value) -> list[Node]:
        if self._upstream:
            return [value.producer] if value.producer else []
        return [node for user in value.consumers for node in _outward(user, value.graph)]

    def _follow(self, start: Iterable[Value]) -> None:
        pending = list(start)
        while pending:
            value = pending.pop()
            if value not in self._values:
                self._values.add(value)
                fresh = [node for node in self._next_to(value) if node not in self._nodes]
                self._nodes.update(fresh)
                pending += self._beyond(fresh)

    def includes(self, item: Item) -> bool:
        holder = None
        for outer in item.ancestors():
            if outer.node and outer not in self._around:
                holder = outer.node
        if holder:
            return holder in self._nodes
        if item.value:
            return item.value in self._values
        return any(unit.node in self._nodes or not self._nodes.isdisjoint(unit.folded) for unit in item.units)


def _outward(user: Node, home: Graph) -> list[Node]:
    """A user inside a body, and each node around it up to the graph that the value is in."""
    nodes = [user]
    while nodes[-1].graph is not home and (owner := nodes[-1].graph.owner):
        nodes.append(owner)
    return nodes

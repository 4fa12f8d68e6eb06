"""Everything that a selection depends on, or that depends on it."""

from onnx_explorer.model import traversal
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.scene.outline import Item


class Reach:
    """What is upstream or downstream of `part`, whose box is `item`; with no part, of the whole group `item`.

    It is followed node by node, so a closed group is reached only if a path really goes through it.
    """

    def __init__(self, item: Item, part: Node | Value | None, upstream: bool) -> None:
        nodes = _selected_nodes(item, part)
        # From inside a body or function, carry on from the node that holds or calls it.
        hosts = [outer.node for outer in item.ancestors() if outer.node]
        starts = [part] if isinstance(part, Value) else list(item.values)
        if upstream:
            starts += [value for node in nodes for value in node.needs]
            starts += [value for host in hosts for value in host.inputs if value]
            reached = traversal.upstream(starts)
        else:
            starts += [value for node in (*nodes, *hosts) for value in node.makes]
            reached = traversal.downstream(starts)
        self._nodes = reached.nodes.union(nodes, hosts)
        self._values = reached.values
        self._groups_around = set(item.ancestors())
        if isinstance(part, Value):
            self._groups_around.add(item)

    def includes(self, item: Item) -> bool:
        if host := self._host_of(item):
            return host in self._nodes
        if item.values:
            return not self._values.isdisjoint(item.values)
        return any(unit.node in self._nodes or not self._nodes.isdisjoint(unit.folded) for unit in item.units)

    def _host_of(self, item: Item) -> Node | None:
        """The outermost node whose body or function has the item but not the selection. It is reached as a whole."""
        hosts = [outer.node for outer in item.ancestors() if outer.node and outer not in self._groups_around]
        return hosts[-1] if hosts else None


def _selected_nodes(item: Item, part: Node | Value | None) -> list[Node]:
    if part is None:
        return [unit.node for unit in item.units]
    if isinstance(part, Node):
        return [part]
    return []

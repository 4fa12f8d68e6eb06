"""What is left with no use once some nodes are gone. What had none before is not touched."""

from collections.abc import Container, Iterable

from onnx_explorer.edit.changes import FIRST_IR_WITH_PLAIN_WEIGHTS
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import walk
from onnx_explorer.wording import text


class Leftovers:
    """`kept` has the values that new nodes take, and `called` the functions that they call."""

    def __init__(self, model: Model, kept: Iterable[Value], called: Container[Function]) -> None:
        self.gone: set[Node] = set()  # with the nodes of their bodies
        self.parts: list[Node | Value | Function] = []  # to remove, beside the nodes that were given
        self._called = called
        self._kept = {*kept, *(value for graph in model.graphs for value in graph.outputs)}
        if model.ir_version >= FIRST_IR_WITH_PLAIN_WEIGHTS:
            by_name = model.graph.values_by_name
            self._kept.update(by_name[text(info.name)] for info in model.skeleton.graph.input)
        self._users: dict[Value | Function, set[Node]] = {}

    def remove(self, nodes: Iterable[Node]) -> None:
        pending = list(nodes)
        self.gone.update(pending)
        for removed in pending:  # It grows as it goes.
            for node in (removed, *walk(removed.bodies)):
                self.gone.add(node)
                pending += self._released_by(node)

    def users(self, value: Value) -> list[Node]:
        """Those that stay."""
        return [node for node in value.consumers if node not in self.gone]

    def _released_by(self, node: Node) -> list[Node]:
        """Note that a node is gone, and return those that only served it."""
        callee = node.callee
        if callee and self._loses_last_user(callee, callee.calls, node) and callee not in self._called:
            self.parts.append(callee)
        released = []
        for value in filter(None, node.inputs):
            if not self._loses_last_user(value, value.consumers, node) or value in self._kept:
                continue
            producer = value.producer
            if value.origin == "initializer" and not _is_default_in_body(value):
                self.parts.append(value)
            elif producer and producer not in self.gone and all(map(self._is_unused, producer.makes)):
                self.gone.add(producer)
                self.parts.append(producer)
                released.append(producer)
        return released

    def _loses_last_user(self, part: Value | Function, users: Iterable[Node], user: Node) -> bool:
        if part not in self._users:
            self._users[part] = set(users)
        self._users[part].discard(user)
        return not self._users[part]

    def _is_unused(self, value: Value) -> bool:
        return value not in self._kept and not self._users.get(value, value.consumers)


def _is_default_in_body(weight: Value) -> bool:
    graph = weight.graph
    return not graph.is_main and any(getattr(info, "name", "") == weight.name for info in graph.proto.input)

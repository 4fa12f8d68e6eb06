"""Pair the nodes and values of two models: by name where names can be trusted, else by structure."""

import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model

T = TypeVar("T")

_SERIAL = re.compile(r"\D*\d+(_\d+)?|")
_BRIDGE = 3  # how many unmatched nodes in a row the match can step over
_WIDEST_BRIDGE = 24
_BUS = 8  # A value with more users than this says nothing about which of them is which.


class Matching:
    """`nodes` and `values` map parts of `a` to parts of `b`."""

    def __init__(self, a: Model, b: Model) -> None:
        """The two must be different objects, so that a part belongs to one side only."""
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self.graphs: dict[Graph, Graph] = {}
        self._taken: set[Node | Value] = set()
        self._queue: deque[tuple[Value, Value]] = deque()
        self._unsure: deque[tuple[Value, Value]] = deque()
        self._stuck: deque[tuple[Value, Value]] = deque()
        self._pending = deque([(a.graph, b.graph)])
        self._pending += _paired(
            a.functions, b.functions, lambda each: (each.domain, each.name, each.overload)
        )
        while self._pending:
            left, right = self._pending.popleft()
            if left not in self.graphs:
                self.graphs[left] = right
                self._current = left, right
                self._match_graphs(left, right)

    def _match_graphs(self, a: Graph, b: Graph) -> None:
        self._by_name(a, b)
        for left, right in ((a.inputs, b.inputs), (a.outputs, b.outputs)):
            by_name = [] if a.owner else _paired(left, right, lambda value: value.name)
            for pair in by_name:
                self._link(*pair)
            rest = self._free(left), self._free(right)
            for pair in zip(*rest, strict=False) if len(rest[0]) == len(rest[1]) else ():
                self._link(*pair)
        self._queue += [(value, self.values[value]) for value in a.captured if value in self.values]
        self._spread()
        # What is left has no path to a match: dead ends, or a graph that changed beyond recognition.
        for key in (lambda node: node.name or id(node), _signature):
            for x, y in _paired(self._free(a.nodes), self._free(b.nodes), key):
                if (
                    x not in self.nodes
                    and y not in self._taken
                    and (
                        x.op_type == y.op_type
                        or not _SERIAL.fullmatch(x.name)
                        or _value_names(x) == _value_names(y)
                    )
                ):
                    self._pair(x, y)
                    self._spread()
        for pair in _paired(self._free(a.initializers), self._free(b.initializers), lambda value: value.name):
            self._link(*pair)

    def has(self, part: Node | Value) -> bool:
        """Whether a part of `b` has a match."""
        return part in self._taken

    def _free(self, parts: Iterable[T]) -> list[T]:
        return [
            part
            for part in parts
            if part not in self._taken and part not in self.nodes and part not in self.values
        ]

    def _by_name(self, a: Graph, b: Graph) -> None:
        """Numbered names, such as Relu_7, shift when a node is added before them."""

        def name(node: Node) -> str:
            return node.name or next((value.name for value in node.outputs if value), "")

        counts = Counter(map(name, a.nodes)) | Counter(map(name, b.nodes))
        pairs = [(x, y) for x, y in _paired(a.nodes, b.nodes, name) if counts[name(x)] == 1]
        have_shifted = (
            sum(x.op_type != y.op_type for x, y in pairs) > 1
            or len(pairs) < len(a.nodes) / 2
            or len(a.nodes) != len(b.nodes)
        )
        for x, y in pairs:
            is_serial = _SERIAL.fullmatch(name(x).rpartition("/")[2]) and "/" not in name(x)
            if x.op_type == y.op_type and not (is_serial and have_shifted):
                self._pair(x, y)

    def _pair(self, a: Node, b: Node) -> None:
        self.nodes[a] = b
        self._taken.add(b)
        for x, y in zip(a.outputs, b.outputs, strict=False):
            if x and y:
                self._link(x, y)
        for x, y in zip(a.inputs, b.inputs, strict=False):
            if x and y and x.origin == y.origin == "initializer":
                self._link(x, y)
            elif x and y:
                self._queue.append((x, y))
        self._pending += _paired(a.bodies, b.bodies, lambda body: body.role)

    def _link(self, a: Value, b: Value) -> None:
        if a not in self.values and b not in self._taken:
            self.values[a] = b
            self._taken.add(b)
        if a.origin != "initializer":
            self._queue.append((a, b))

    def _spread(self) -> None:
        """Sure steps first, then those that rest on the order of equal nodes, then those across changes."""
        seen: set[tuple[Value, Value]] = set()
        while self._queue or self._unsure or self._stuck:
            if self._queue:
                if (pair := self._queue.popleft()) not in seen:
                    seen.add(pair)
                    self._around(*pair, self._unsure)
            elif self._unsure:
                self._around(*self._unsure.popleft(), self._stuck)
            else:
                self._bridge(*self._stuck.popleft())

    def _around(self, a: Value, b: Value, unfinished: deque[tuple[Value, Value]]) -> None:
        """Pair the nodes that make two matching values, and those that take them in the same way."""
        makers = [self._free(filter(None, [value.producer])) for value in (a, b)]
        for pair in _paired(makers[0], makers[1], lambda node: node.op_type):
            self._pair(*pair)
        left, right = self._users(a), self._users(b)
        is_simple = len(left) == len(right) == 1
        for key in (_operator,) if is_simple else (_outlook, _signature, _operator):
            kinds: dict[object, tuple[list[Node], list[Node]]] = {}
            for side, (value, users) in enumerate(((a, left), (b, right))):
                for node in self._free(users) if left and right else ():
                    kinds.setdefault((key(node), node.inputs.index(value)), ([], []))[side].append(node)
            for ours, theirs in kinds.values():
                if len(ours) == len(theirs) and (len(ours) == 1 or unfinished is self._stuck):
                    for pair in zip(ours, theirs, strict=True):
                        self._pair(*pair)
        if self._free([*makers[0], *makers[1], *left, *right]):
            unfinished.append((a, b))

    def _users(self, value: Value) -> list[Node]:
        nodes = value.consumers if len(value.consumers) <= _BUS else []
        return self._free(node for node in nodes if node.graph in self._current)

    def _bridge(self, a: Value, b: Value) -> None:
        """Step over nodes that were added, removed or replaced, to the nearest two that are alike."""
        for is_down in (True, False):
            reached = [self._ahead(value, is_down) for value in (a, b)]
            options = [
                (i + j, x, y)
                for (x, i), (y, j) in itertools.product(*(each.items() for each in reached))
                if _signature(x) == _signature(y)
            ]
            if options:
                _, x, y = min(options, key=lambda option: option[0])
                self._pair(x, y)
                self._stuck.append((a, b))
                return

    def _ahead(self, start: Value, is_down: bool) -> dict[Node, int]:
        depths: dict[Node, int] = {}
        values = [start]
        for depth in range(_BRIDGE + 1):
            makers = self._free(value.producer for value in values if value.producer)
            nodes = ([node for value in values for node in self._users(value)] if is_down else makers)[
                :_WIDEST_BRIDGE
            ]
            depths = dict.fromkeys(nodes, depth) | depths
            values = [
                value for node in nodes for value in (node.outputs if is_down else node.inputs) if value
            ]
        return depths


def _value_names(node: Node) -> list[str]:
    return [value.name if value else "" for value in (*node.inputs, *node.outputs)]


def _operator(node: Node) -> object:
    return node.op_type


def _signature(node: Node) -> object:
    """Its operator, and the shapes of its weights."""
    return node.op_type, tuple(
        tuple(stored.dims) if value and (stored := value.constant) else None for value in node.inputs
    )


def _outlook(node: Node, depth: int = 4) -> object:
    """Tells apart equal nodes on parallel branches, such as an attention's three projections, by what follows."""
    users = [
        (user, user.inputs.index(value))
        for value in node.outputs[:2]
        if value
        for user in value.consumers[:3]
    ]
    return _signature(node), depth and tuple(
        sorted((at, hash(_outlook(user, depth - 1))) for user, at in users)
    )


def _paired(left: Sequence[T], right: Sequence[T], key: Callable[[T], object]) -> list[tuple[T, T]]:
    """Items with equal keys, in order."""
    waiting: dict[object, deque[T]] = {}
    for item in right if left else ():
        waiting.setdefault(key(item), deque()).append(item)
    return [
        (item, queue.popleft()) for item in (left if waiting else ()) if (queue := waiting.get(key(item)))
    ]

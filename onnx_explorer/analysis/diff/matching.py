"""Pair the nodes and values of two models: by name where names can be trusted, else by structure."""

import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model

T = TypeVar("T")
ValuePair: TypeAlias = tuple[Value, Value]
Key: TypeAlias = Callable[[Node], Hashable]

_SERIAL = re.compile(r"\D*\d+(_\d+)?|")  # such as Relu_7, or no name at all
_BRIDGE = 3  # how many unmatched nodes in a row the match can step over
_WIDEST_BRIDGE = 24
_BUS = 8  # A value with more users than this says nothing about which of them is which.


class Matching:
    """Which parts of two models stand for each other. `graphs`, `nodes` and `values` map those of `a` to `b`'s.

    It starts from names, inputs and outputs, and spreads from each pair of values to the nodes around them.
    """

    def __init__(self, a: Model, b: Model) -> None:
        """The two must be different objects, so that a part belongs to one side only."""
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self.graphs: dict[Graph, Graph] = {}
        self._taken: set[Node | Value] = set()  # the parts of `b` that have a match
        # Pairs to spread from. One that leaves nodes unmatched moves on to the next queue.
        self._fresh: deque[ValuePair] = deque()
        self._unsure: deque[ValuePair] = deque()
        self._stuck: deque[ValuePair] = deque()
        self._pending_graphs = deque([(a.graph, b.graph)])
        self._pending_graphs += _paired(a.functions, b.functions, _function_key)
        while self._pending_graphs:
            left, right = self._pending_graphs.popleft()
            if left not in self.graphs:
                self.graphs[left] = right
                self._current_graphs = left, right
                self._match_graphs(left, right)

    def has(self, part: Node | Value) -> bool:
        """Whether a part of `b` has a match."""
        return part in self._taken

    def _free(self, parts: Iterable[T]) -> list[T]:
        """Those without a match, of either model."""
        return [
            part
            for part in parts
            if part not in self._taken and part not in self.nodes and part not in self.values
        ]

    def _match_graphs(self, a: Graph, b: Graph) -> None:
        self._match_by_name(a, b)
        for left, right in ((a.inputs, b.inputs), (a.outputs, b.outputs)):
            # A body or function gets its inputs and gives its outputs by position.
            self._match_ends(left, right, names_matter=a.is_main or len(left) != len(right))
        self._fresh += [(value, self.values[value]) for value in a.captured if value in self.values]
        self._spread()
        self._match_leftovers(a, b)
        for pair in _paired(self._free(a.initializers), self._free(b.initializers), _value_name):
            self._link(*pair)

    def _match_by_name(self, a: Graph, b: Graph) -> None:
        """Numbered names, such as Relu_7, shift when a node is added before them, so those may not count."""
        most_uses = Counter(map(_label, a.nodes)) | Counter(map(_label, b.nodes))
        pairs = [(x, y) for x, y in _paired(a.nodes, b.nodes, _label) if most_uses[_label(x)] == 1]
        have_shifted = (
            sum(x.op_type != y.op_type for x, y in pairs) > 1
            or len(pairs) < len(a.nodes) / 2
            or len(a.nodes) != len(b.nodes)
        )
        for x, y in pairs:
            if x.op_type == y.op_type and not (have_shifted and _is_only_numbered(_label(x))):
                self._pair(x, y)

    def _match_ends(self, left: Sequence[Value], right: Sequence[Value], names_matter: bool) -> None:
        """Inputs or outputs: by name, and then by position if as many are left on each side."""
        if names_matter:
            for pair in _paired(left, right, _value_name):
                self._link(*pair)
        left, right = self._free(left), self._free(right)
        if len(left) == len(right):
            for pair in zip(left, right, strict=True):
                self._link(*pair)

    def _match_leftovers(self, a: Graph, b: Graph) -> None:
        """Nodes with no path to a match: dead ends, or a graph that changed beyond recognition."""
        for key in (_name_or_identity, _signature):
            for x, y in _paired(self._free(a.nodes), self._free(b.nodes), key):
                are_still_free = x not in self.nodes and y not in self._taken
                if are_still_free and _may_be_one_node(x, y):
                    self._pair(x, y)
                    self._spread()

    def _pair(self, a: Node, b: Node) -> None:
        """Match two nodes, and with them their outputs, weights and bodies."""
        self.nodes[a] = b
        self._taken.add(b)
        for x, y in zip(a.outputs, b.outputs, strict=False):
            if x and y:
                self._link(x, y)
        for x, y in zip(a.inputs, b.inputs, strict=False):
            if x and y and x.origin == y.origin == "initializer":
                self._link(x, y)
            elif x and y:
                self._fresh.append((x, y))
        if a.bodies:
            self._pending_graphs += _paired(a.bodies, b.bodies, lambda body: body.role)

    def _link(self, a: Value, b: Value) -> None:
        """Match two values, unless either has a match already."""
        if a not in self.values and b not in self._taken:
            self.values[a] = b
            self._taken.add(b)
        if a.origin != "initializer":
            self._fresh.append((a, b))

    def _spread(self) -> None:
        """Sure steps first, then those that rest on the order of equal nodes, then those across changes."""
        seen: set[ValuePair] = set()
        while self._fresh or self._unsure or self._stuck:
            if self._fresh:
                pair = self._fresh.popleft()
                if pair in seen:
                    continue
                seen.add(pair)
                if self._match_around(*pair, trust_order=False):
                    self._unsure.append(pair)
            elif self._unsure:
                pair = self._unsure.popleft()
                if self._match_around(*pair, trust_order=True):
                    self._stuck.append(pair)
            else:
                self._bridge(*self._stuck.popleft())

    def _match_around(self, a: Value, b: Value, trust_order: bool) -> list[Node]:
        """Pair the nodes that make two values, and those that take them in the same way. Returns the rest."""
        makers = self._free(value.producer for value in (a, b) if value.producer)
        if len(makers) == 2 and makers[0].op_type == makers[1].op_type:
            self._pair(*makers)
        left, right = self._free_users(a), self._free_users(b)
        if left and right:
            keys: Sequence[Key] = (_outlook, _signature, _operator)  # the most exacting first
            if len(left) == len(right) == 1:
                keys = (_operator,)
            for key in keys:
                self._pair_alike(self._by_kind(left, a, key), self._by_kind(right, b, key), trust_order)
        return self._free([*makers, *left, *right])

    def _by_kind(self, users: list[Node], value: Value, key: Key) -> dict[Hashable, list[Node]]:
        """A value's free users, by their key and the input at which they take it."""
        kinds: dict[Hashable, list[Node]] = {}
        for node in self._free(users):
            kinds.setdefault((key(node), node.inputs.index(value)), []).append(node)
        return kinds

    def _pair_alike(
        self, left: dict[Hashable, list[Node]], right: dict[Hashable, list[Node]], trust_order: bool
    ) -> None:
        for kind, ours in left.items():
            theirs = right.get(kind, [])
            if len(ours) == len(theirs) and (len(ours) == 1 or trust_order):
                for pair in zip(ours, theirs, strict=True):
                    self._pair(*pair)

    def _free_users(self, value: Value) -> list[Node]:
        if len(value.consumers) > _BUS:
            return []
        return self._free(node for node in value.consumers if node.graph in self._current_graphs)

    def _bridge(self, a: Value, b: Value) -> None:
        """Step over nodes that were added, removed or replaced, to the nearest two that are alike."""
        for is_down in (True, False):
            near_a, near_b = self._free_nodes_near(a, is_down), self._free_nodes_near(b, is_down)
            alike = [(x, y) for x, y in itertools.product(near_a, near_b) if _signature(x) == _signature(y)]
            if alike:
                distances = [near_a[x] + near_b[y] for x, y in alike]
                self._pair(*alike[distances.index(min(distances))])
                self._stuck.append((a, b))
                return

    def _free_nodes_near(self, start: Value, is_down: bool) -> dict[Node, int]:
        """Those a few steps after or before a value, each with the fewest steps that lead to it."""
        distances: dict[Node, int] = {}
        values = [start]
        for distance in range(_BRIDGE + 1):
            if is_down:
                nodes = [node for value in values for node in self._free_users(value)][:_WIDEST_BRIDGE]
                values = [value for node in nodes for value in node.makes]
            else:
                nodes = self._free(value.producer for value in values if value.producer)[:_WIDEST_BRIDGE]
                values = [value for node in nodes for value in node.inputs if value]
            distances = dict.fromkeys(nodes, distance) | distances
        return distances


def _label(node: Node) -> str:
    """Its name, or else that of its first output."""
    return node.name or next((value.name for value in node.makes), "")


def _is_only_numbered(name: str) -> bool:
    """A name with a scope says where its node is, whatever number it ends in."""
    return "/" not in name and bool(_SERIAL.fullmatch(name))


def _may_be_one_node(a: Node, b: Node) -> bool:
    """With another operator, it takes a name that means something, or the same values, to say so."""
    return a.op_type == b.op_type or not _SERIAL.fullmatch(a.name) or _value_names(a) == _value_names(b)


def _value_names(node: Node) -> list[str]:
    return [value.name if value else "" for value in (*node.inputs, *node.outputs)]


# Keys: parts are alike if theirs are equal.


def _function_key(function: Function) -> Hashable:
    return function.domain, function.name, function.overload


def _value_name(value: Value) -> Hashable:
    return value.name


def _name_or_identity(node: Node) -> Hashable:
    """An unnamed node is like no other."""
    return node.name or node


def _operator(node: Node) -> Hashable:
    return node.op_type


def _signature(node: Node) -> Hashable:
    """Its operator, and the shapes of its weights."""
    return node.op_type, tuple(map(_weight_shape, node.inputs))


def _weight_shape(value: Value | None) -> tuple[int, ...] | None:
    stored = value.constant if value else None
    if stored is None:
        return None
    return tuple(stored.dims)


def _outlook(node: Node, depth: int = 4) -> Hashable:
    """Its signature, and those of what follows it. That tells apart an attention's three projections."""
    if not depth:
        return _signature(node)
    following = [
        (user.inputs.index(value), hash(_outlook(user, depth - 1)))
        for value in node.outputs[:2]
        if value
        for user in value.consumers[:3]
    ]
    return _signature(node), tuple(sorted(following))


def _paired(left: Sequence[T], right: Sequence[T], key: Callable[[T], Hashable]) -> list[tuple[T, T]]:
    """Items with equal keys, in order."""
    if not (left and right):
        return []
    waiting: dict[Hashable, deque[T]] = {}
    for item in right:
        waiting.setdefault(key(item), deque()).append(item)
    pairs = []
    for item in left:
        alike = waiting.get(key(item))
        if alike:
            pairs.append((item, alike.popleft()))
    return pairs

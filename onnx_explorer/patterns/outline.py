"""The tree of groups. A group works out its children only when it is opened."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.folding import Folding, Unit
from onnx_explorer.patterns.partition import partition
from onnx_explorer.patterns.parts import Part
from onnx_explorer.patterns.scopes import scopes
from onnx_explorer.patterns.tally import Tally, tally_of

Kind = Literal["node", "group", "input", "output", "weight", "missing", "stub"]

MOST_NESTING = 100


@dataclass(eq=False, slots=True)
class Item:
    """One box: a node, a group, or a named value at the edge of a graph."""

    key: int
    kind: Kind
    parent: "Item | None"
    name: str = ""
    takes: list[Value] = field(default_factory=list)
    gives: list[Value] = field(default_factory=list)
    value: Value | None = None
    units: list[Unit] = field(default_factory=list)
    node: Node | None = None  # on a group: the node whose body or function it shows
    part: Part | None = None
    graph: Graph | None = None  # on a group that shows one whole graph
    children: "list[Item] | None" = None

    sizes: dict[Value, int] = field(default_factory=dict)  # of the model's weights
    _tally: Tally | None = None

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            self._tally = tally_of(self.units, self.sizes)
        return self._tally

    @property
    def count(self) -> int:
        return self.tally.nodes

    def ancestors(self) -> Iterator["Item"]:
        """From its parent up to the root."""
        item = self.parent
        while item:
            yield item
            item = item.parent


class Outline:
    """Every item made so far, by key. A function appears once under each of its calls."""

    def __init__(self, model: Model, fold: bool = True) -> None:
        self.model = model
        self.folding = Folding(fold)
        self.items: list[Item] = []
        self._scoped: set[Graph] = set()
        self._first_calls = _first_calls(model)
        with collector_paused():
            self.root = self._graph_group(model.graph, None, model.title)

    def add(self, kind: Kind, parent: Item | None, name: str = "") -> Item:
        self.items.append(Item(len(self.items), kind, parent, name, sizes=self.folding.sizes))
        return self.items[-1]

    def pill(self, kind: Kind, parent: Item, value: Value) -> Item:
        item = self.add(kind, parent, value.name)
        item.value = value
        (item.takes if kind == "output" else item.gives).append(value)
        return item

    def children(self, group: Item) -> list[Item]:
        """Producers come before consumers, except along a cycle in the model."""
        if group.children is None:
            with collector_paused():
                if group.part:
                    group.children = self._parts(group, group.part, group.gives, outermost=False)
                elif group.node:
                    group.children = self._inside_node(group, group.node)
                else:
                    assert group.graph
                    group.children = self._inside_graph(group, group.graph, ends=not group.graph.owner)
                if group is self.root:
                    group.children += [
                        self._graph_group(f, group, f.name) for f in self._unreached_functions()
                    ]
        return group.children

    def groups_under(self, group: Item) -> Iterator[Item]:
        pending = [group]
        while pending:
            inner = [child for child in self.children(pending.pop()) if child.kind == "group"]
            yield from inner
            pending += inner

    def item_of(self, node: Node) -> Item:
        """The box that shows a node, or that it is folded into. In a function: under its first call."""
        group = self._group_of(node.graph)
        if group.kind != "group":
            return group
        self._units(node.graph)
        unit = self.folding.unit_of[node]
        while True:
            child = next(each for each in self.children(group) if unit in each.units)
            if not child.part:
                return child
            group = child

    def item_for(self, value: Value) -> Item | None:
        """The box that a value comes out of, or for a weight the first that holds it."""
        if value.producer:
            return self.item_of(value.producer)
        group = self._group_of(value.graph)
        pills = self.children(group) if group.kind == "group" else []
        pill = next((child for child in pills if child.value is value), None)
        return pill or (self.item_of(value.consumers[0]) if value.consumers else None)

    def _group_of(self, graph: Graph) -> Item:
        """The group whose children show a graph; past the nesting limit, the nearest box around it."""
        chain = [graph]
        while opener := self._opener(chain[-1]):
            chain.append(opener.graph)
        if len(chain) == 1:
            tops = (self.root, *self.children(self.root))
            return next(item for item in tops if item.graph is graph)
        opener = self._opener(graph)
        assert opener
        if len(chain) > MOST_NESTING:
            return self._group_of(chain[-MOST_NESTING])
        group = self.item_of(opener)
        if group.kind == "group" and len(opener.bodies) > 1:
            return next(child for child in self.children(group) if child.graph is graph)
        return group

    def _opener(self, graph: Graph) -> Node | None:
        return self._first_calls.get(graph) if isinstance(graph, Function) else graph.owner

    def _unreached_functions(self) -> list[Function]:
        return [function for function, call in self._first_calls.items() if call is None]

    def _units(self, graph: Graph) -> list[Unit]:
        units = self.folding.units(graph)
        if graph not in self._scoped:
            self._scoped.add(graph)
            found = scopes([unit.node for unit in units])
            for unit in units:
                unit.scope = found[unit.node]
        return units

    def _graph_group(self, graph: Graph, parent: Item | None, name: str) -> Item:
        group = self.add("group", parent, name)
        group.graph, group.units = graph, self._units(graph)
        return group

    def _inside_graph(self, group: Item, graph: Graph, ends: bool) -> list[Item]:
        """`ends` adds a pill for each output."""
        units = self._units(graph)
        outputs = list(dict.fromkeys(graph.outputs))
        sources = [self.pill("input", group, value) for value in graph.inputs]
        sources += [self.pill("missing", group, v) for v in graph.values if v.origin == "undefined"]
        sources += [
            self.pill("weight", group, v) for v in outputs if v.origin == "initializer" and v.graph is graph
        ]
        body = self._parts(group, Part("", units, 0), outputs, outermost=True)
        return sources + body + [self.pill("output", group, value) for value in graph.outputs if ends]

    def _inside_node(self, group: Item, node: Node) -> list[Item]:
        """A call shows its function. If, Loop and Scan show their bodies, feeding the node itself."""
        graphs = node.bodies or ((node.callee,) if node.callee else ())
        passed: list[Value | None] = []
        if len(graphs) == 1:
            children = self._inside_graph(group, graphs[0], ends=not node.bodies)
            pills = [child for child in children if child.kind == "input"]
            if not node.bodies or len(pills) == len(node.inputs) or node.op_type == "Loop":
                for pill, value in zip(pills, node.inputs, strict=False):
                    pill.takes = [value] if value and value in group.takes else []
                    passed.append(value)
        else:
            children = [self._graph_group(body, group, body.role) for body in graphs]
            for child, body in zip(children, graphs, strict=True):
                child.takes = [value for value in body.captured if self.folding.has_edge(value)]
                child.gives = [value for value in dict.fromkeys(body.outputs) if value.graph is body]
        if not node.bodies:
            for pill, value in zip((c for c in children if c.kind == "output"), node.outputs, strict=False):
                pill.gives = [value] if value else []
            return children
        own = self.add("node", group)
        own.node, own.units, own.gives = node, group.units, group.units[0].gives
        direct = [value for value in (*node.inputs, *own.units[0].measures) if value in group.takes]
        results = [value for body in graphs for value in body.outputs]
        own.takes = list(dict.fromkeys([v for v in direct if v and v not in passed] + results))
        return [*children, own]

    def _parts(self, group: Item, whole: Part, needed_outside: list[Value], outermost: bool) -> list[Item]:
        children = [self._part_item(group, part) for part in partition(whole, outermost)]
        needed = set(needed_outside).union(*(child.takes for child in children))
        for child in children:
            child.gives = [value for unit in child.units for value in unit.gives if value in needed]
        return children

    def _part_item(self, parent: Item, part: Part) -> Item:
        item = self.add("group", parent, part.name)
        item.units = part.units
        if len(part.units) > 1:
            item.part = part
            made = {value for unit in part.units for value in unit.gives}
            item.takes = list(dict.fromkeys(v for unit in part.units for v in unit.takes if v not in made))
            return item
        node = item.node = part.units[0].node
        item.takes = part.units[0].takes
        if not (node.bodies or (node.callee and _may_open(item, node.callee))):
            item.kind = "node"
        return item


def _first_calls(model: Model) -> dict[Function, Node | None]:
    """For each function the call nearest to the top, or None if nothing drawn calls it."""
    calls: dict[Function, Node | None] = {}
    uncalled_first = sorted(model.functions, key=lambda function: bool(function.calls))
    for top in (model.graph, *uncalled_first) if uncalled_first else ():
        if top in calls:
            continue
        if isinstance(top, Function):
            calls[top] = None
        graphs = [top]
        for graph in graphs:
            for node in graph.nodes:
                graphs += node.bodies
                if node.callee and node.callee not in calls and not node.bodies:
                    calls[node.callee] = node
                    graphs.append(node.callee)
    return calls


def _may_open(call: Item, function: Function) -> bool:
    """A function that calls itself is shown once."""
    around = list(call.ancestors())
    repeats = any(each.graph is function or (each.node and each.node.callee is function) for each in around)
    return not repeats and len(around) < MOST_NESTING

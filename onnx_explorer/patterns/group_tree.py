"""The tree of a model's groups. A group's members are worked out only when they are asked for."""

from collections.abc import Iterable, Iterator

from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import reachable
from onnx_explorer.patterns.folding import Folding, Unit
from onnx_explorer.patterns.members import Group, Member
from onnx_explorer.patterns.partition.by_scope import by_scope, shared_depth
from onnx_explorer.patterns.partition.by_structure import by_structure
from onnx_explorer.patterns.partition.overview import overview
from onnx_explorer.patterns.partition.part import Part

MOST_NESTING = 100


class GroupTree:
    """The root is the main graph. A function is a group under each of its calls, or under the root if it has none.

    With `fold`, constants and shape arithmetic count as part of the node that they serve.
    """

    def __init__(self, model: Model, fold: bool = True) -> None:
        self.model = model
        self.is_folded = fold
        self.folding = Folding(fold)
        self._members: dict[Group, list[Member]] = {}
        self._member_with: dict[Group, dict[Unit, Member]] = {}
        self._first_calls = _first_calls(model)
        with collector_paused():
            self.root = self._whole_graph(model.graph, None, model.title)

    def members(self, group: Group) -> list[Member]:
        """Producers come before consumers, except along a cycle in the model."""
        if group not in self._members:
            with collector_paused():
                self._members[group] = self._find_members(group)
        return self._members[group]

    def groups_under(self, group: Group) -> Iterator[Group]:
        """At every depth, each after its parent."""
        pending = [group]
        while pending:
            inner = [member for member in self.members(pending.pop()) if isinstance(member, Group)]
            yield from inner
            pending += inner

    def member_of(self, node: Node, near: Member | None = None) -> Member:
        """The member that a node is, or is folded into.

        For a node in a function: under the call that `near` is or lies in, or else under the first.
        """
        holder = self.holder_of(node.graph, near)
        if isinstance(holder, Group):
            return self._member_under(holder, node)
        return holder

    def holder_of(self, graph: Graph, near: Member | None = None) -> Member:
        """The group that holds a graph's nodes. Past the nesting limit, the last call that is in the tree."""
        way_out: list[tuple[Node, Graph]] = []  # each graph, with the node under which it is in the tree
        around = [near, *near.ancestors()] if near else []
        entered = {_function_of(each): each for each in around if isinstance(each, Group)}
        while graph not in entered and (opener := self._opener(graph)):
            way_out.append((opener, graph))
            graph = opener.graph
        if graph in entered:
            holder = entered[graph]
        elif graph.is_main:
            holder = self.root
        else:
            holder = self._group_of_graph(self.root, graph)
        for opener, inner in reversed(way_out):
            member = self._member_under(holder, opener)
            if not isinstance(member, Group):
                return member
            if len(opener.bodies) > 1:
                holder = self._group_of_graph(member, inner)
            else:
                holder = member
        return holder

    def _opener(self, graph: Graph) -> Node | None:
        if isinstance(graph, Function):
            return self._first_calls[graph]
        return graph.owner

    def _group_of_graph(self, parent: Group, graph: Graph) -> Group:
        return next(each for each in self.members(parent) if isinstance(each, Group) and each.graph is graph)

    def _member_under(self, holder: Group, node: Node) -> Member:
        """From the group that holds the node's graph, down through the parts of that graph."""
        unit = self.folding.unit_of(node)
        while True:
            if holder not in self._member_with:
                self._member_with[holder] = {one: each for each in self.members(holder) for one in each.units}
            member = self._member_with[holder][unit]
            if not (isinstance(member, Group) and member.part):
                return member
            holder = member

    def _find_members(self, group: Group) -> list[Member]:
        if group.part:
            return self._divide(group, group.part, group.gives)
        if group.node:
            return self._inside_node(group, group.node)
        assert group.graph
        members = self._inside_graph(group, group.graph)
        if group is self.root:
            uncalled = [function for function, call in self._first_calls.items() if call is None]
            members += [self._whole_graph(function, group, function.name) for function in uncalled]
        return members

    def _whole_graph(self, graph: Graph, parent: Group | None, name: str) -> Group:
        units = self.folding.units(graph)
        return Group(name=name, parent=parent, units=units, weight_sizes=self.folding.sizes, graph=graph)

    def _inside_graph(self, group: Group, graph: Graph) -> list[Member]:
        units = self.folding.units(graph)
        return self._divide(group, Part("", units, shared_depth(units)), graph.outputs, is_whole_graph=True)

    def _inside_node(self, group: Group, node: Node) -> list[Member]:
        """The nodes of its function or of its one body. Of several bodies, each is a group."""
        if len(node.bodies) <= 1:
            return self._inside_graph(group, node.inner_graphs[0])
        branches: list[Member] = []
        for body in node.bodies:
            branch = self._whole_graph(body, group, body.role)
            branch.takes = [value for value in body.captured if self.folding.has_edge(value)]
            branch.gives = [value for value in dict.fromkeys(body.outputs) if value.graph is body]
            branches.append(branch)
        return branches

    def _divide(
        self, group: Group, whole: Part, used_outside: Iterable[Value], is_whole_graph: bool = False
    ) -> list[Member]:
        parts = whole.parts or by_structure(by_scope(whole, is_whole_graph))
        if group.parent is None:
            parts = overview(
                parts, lambda part: part.parts or by_structure(by_scope(part, is_whole_graph=False))
            )
        members = [self._member(group, part) for part in parts]
        used = set(used_outside).union(*(member.takes for member in members))
        for member in members:
            member.gives = [value for unit in member.units for value in unit.gives if value in used]
        return members

    def _member(self, parent: Group, part: Part) -> Member:
        name, units, sizes = part.name, part.units, self.folding.sizes
        if len(units) > 1:
            takes = _taken_from_outside(units)
            return Group(name=name, parent=parent, units=units, weight_sizes=sizes, takes=takes, part=part)
        (unit,) = units
        kind = Group if _opens(unit.node, parent) else Member
        return kind(
            name=name, parent=parent, units=units, weight_sizes=sizes, takes=unit.takes, node=unit.node
        )


def _taken_from_outside(units: list[Unit]) -> list[Value]:
    made = {value for unit in units for value in unit.gives}
    return list(dict.fromkeys(value for unit in units for value in unit.takes if value not in made))


def _opens(node: Node, parent: Group) -> bool:
    """Whether a node is a group. A call is not, if it is already inside its own function or too deep."""
    if node.bodies:
        return True
    if node.callee is None:
        return False
    around = [parent, *parent.ancestors()]
    return len(around) < MOST_NESTING and not any(_function_of(group) is node.callee for group in around)


def _function_of(group: Group) -> Graph | None:
    return group.node.callee if group.node else group.graph


def _first_calls(model: Model) -> dict[Function, Node | None]:
    """For each function, the call nearest to the top. One that nothing in the tree calls has None."""
    calls: dict[Function, Node | None] = {}

    def opened_in(graph: Graph) -> Iterator[Graph]:
        for node in graph.nodes:
            if node.bodies:
                yield from node.bodies
            elif node.callee and node.callee not in calls:
                calls[node.callee] = node
                yield node.callee

    def open_all_under(top: Graph) -> None:
        reachable([top], opened_in)

    if model.functions:
        open_all_under(model.graph)
    uncalled_first = sorted(model.functions, key=lambda function: bool(function.calls))
    for function in uncalled_first:
        if function not in calls:
            calls[function] = None
            open_all_under(function)
    return calls

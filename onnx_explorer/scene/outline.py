"""The boxes of a picture: one for each member of the tree of groups, and pills for the ends of each graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.group_ids import GroupIds
from onnx_explorer.patterns.group_tree import GroupTree
from onnx_explorer.patterns.members import Group, Member
from onnx_explorer.patterns.partition.part import Part
from onnx_explorer.patterns.port_families import PortFamily, families_by_value, with_families
from onnx_explorer.patterns.tally import Tally, tally_of

Kind = Literal["node", "group", "input", "output", "weight", "missing", "stub"]
Side = Literal["input", "output"]

_NOTHING = tally_of([], {})


@dataclass(eq=False, slots=True)
class Item:
    """One box. A node's or group's has a `member`; any other kind is a pill, which has a `value` or a `family`."""

    key: int
    kind: Kind
    parent: "Item | None"
    name: str = ""
    takes: list[Value] = field(default_factory=list)  # by the edges that end at it
    gives: list[Value] = field(default_factory=list)
    member: Member | None = None
    value: Value | None = None
    ids: GroupIds | None = None  # of the tree that `member` is in
    family: PortFamily | None = None

    @property
    def values(self) -> tuple[Value, ...]:
        """What a pill stands for."""
        if self.family:
            return self.family.members
        return (self.value,) if self.value else ()

    @property
    def opens(self) -> bool:
        return self.kind == "group" or self.family is not None

    @property
    def group(self) -> Group | None:
        """The group that it opens into."""
        if self.kind == "group" and isinstance(self.member, Group):
            return self.member
        return None

    @property
    def group_id(self) -> str:
        """Empty for the root, and for a box that is no group."""
        if self.group and self.ids:
            return self.ids.id_of(self.group)
        return ""

    @property
    def node(self) -> Node | None:
        """On a group: the node whose body or function it shows."""
        return self.member.node if self.member else None

    @property
    def part(self) -> Part | None:
        """On a group that is a piece of a graph."""
        return self.group.part if self.group else None

    @property
    def units(self) -> list[Unit]:
        return self.member.units if self.member else []

    @property
    def title(self) -> str:
        return self.group.title if self.group else self.name

    @property
    def tally(self) -> Tally:
        return self.member.tally if self.member else _NOTHING

    @property
    def count(self) -> int:
        """The nodes that it stands for."""
        return self.tally.nodes

    def ancestors(self) -> Iterator["Item"]:
        """From its parent up to the root."""
        item = self.parent
        while item:
            yield item
            item = item.parent


class Outline:
    """Every item made so far, by key. A group's children are made only when it is opened."""

    def __init__(self, model: Model, fold: bool = True) -> None:
        self.model = model
        self.tree = GroupTree(model, fold)
        self.ids = GroupIds(self.tree)
        self.items: list[Item] = []
        self._children: dict[Item, list[Item]] = {}
        self._item_of: dict[Member, Item] = {}
        self._border_pills: dict[tuple[Kind, Item, tuple[Value, ...]], Item] = {}
        self._border_families: dict[Item, list[Item]] = {}
        self._passing_pills: dict[tuple[Side, Item, Value], Item] = {}
        self._ends: dict[Side, list[Value | PortFamily]] = {
            "input": with_families(model.graph.inputs),
            "output": with_families(model.graph.outputs),
        }
        self.family_of = {side: families_by_value(ends) for side, ends in self._ends.items()}
        self.root = self._add_member(self.tree.root, None)

    def children(self, item: Item) -> list[Item]:
        """Producers come before consumers, except along a cycle in the model."""
        if item.group and item not in self._children:
            self._children[item] = self._make_children(item, item.group)
        if item.family and item not in self._children:
            self._children[item] = [self._add_pill(item.kind, item, value) for value in item.values]
        return self._children.get(item, [])

    def children_so_far(self, item: Item) -> list[Item]:
        """None are made for the asking."""
        return self._children.get(item, [])

    def groups_under(self, item: Item) -> Iterator[Item]:
        """At every depth, each after its parent."""
        if item.group:
            yield from map(self.showing, self.tree.groups_under(item.group))

    def item_of(self, node: Node, near: Item | None = None) -> Item:
        """The box that shows a node, or that it is folded into.

        In a function: under the call that `near` is or lies in, or else under the first.
        """
        return self.showing(self.tree.member_of(node, _member_at(near)))

    def item_for(self, value: Value, near: Item | None = None) -> Item | None:
        """The box that a value comes out of, or for a weight the first that holds it."""
        if value.producer:
            return self.item_of(value.producer, near)
        for child in self.children(self.showing(self.tree.holder_of(value.graph, _member_at(near)))):
            if child.value is value:
                return child
            if child.family and value in child.values:
                return self.children(child)[child.values.index(value)]
        if value.consumers:
            return self.item_of(value.consumers[0], near)
        return None

    def box_of(self, part: Node | Value, near: Item | None = None) -> Item | None:
        """The box that shows a node or value. A weight that nothing uses has none."""
        if isinstance(part, Node):
            return self.item_of(part, near)
        return self.item_for(part, near)

    def call_like(self, foreign: Item) -> Item:
        """The box of the call that a box of another outline of this model lies in; or the root."""
        call = self.root
        for outer in reversed(list(foreign.ancestors())):
            if outer.node and outer.node.callee:
                call = self.item_of(outer.node, call)
        return call

    def named(self, name: str) -> Item | None:
        """The box of the group with this id, or of the family with this title."""
        group = self.ids.listable.get(name)
        return self.showing(group) if group else self._family(name)

    def twins(self) -> list[list[Item]]:
        """Of the boxes made so far, those that show the same node or value under several calls."""
        alike: dict[tuple[Kind, Node | Value], list[Item]] = {}
        for children in self._children.values():
            for item in children:
                part = item.node or item.value
                if part and not part.graph.outermost.is_main:
                    alike.setdefault((item.kind, part), []).append(item)
        return [items for items in alike.values() if len(items) > 1]

    def family_titled(self, title: str) -> Item | None:
        """The box of a family of the model's inputs or outputs, unless a node or value has that id."""
        if title in self.model.nodes_by_id or title in self.model.values_by_id:
            return None
        return self._family(title)

    def _family(self, title: str) -> Item | None:
        return next((item for item in self.children(self.root) if item.family and item.name == title), None)

    def border_pill(self, kind: Kind, parent: Item, end: Value | PortFamily) -> Item:
        """A pill that is none of the parent's children: for what crosses the border of the picture."""
        key = kind, parent, end.members if isinstance(end, PortFamily) else (end,)
        if key not in self._border_pills:
            pill = self._border_pills[key] = self._add_pill(kind, parent, end)
            if pill.family:
                self._border_families.setdefault(parent, []).append(pill)
        return self._border_pills[key]

    def border_families(self, parent: Item) -> list[Item]:
        """Those of its border pills so far that can be opened."""
        return self._border_families.get(parent, [])

    def passing_pill(self, side: Side, parent: Item, value: Value) -> Item:
        """A pill on the way between a layer's frame and its nodes, which names its own member of a family."""
        if (side, parent, value) not in self._passing_pills:
            pill = self._passing_pills[side, parent, value] = self._add_pill(side, parent, value)
            pill.takes = pill.gives = [value]
        return self._passing_pills[side, parent, value]

    def stub(self, target: Item, value: Value, is_backward: bool) -> Item:
        """A pill that stands in for an edge: one back along a cycle, or one of too many long ones."""
        stub = self.border_pill("stub", target, value)
        stub.name = f"↺ {value.name}" if is_backward else value.name
        return stub

    def _add_pill(self, kind: Kind, parent: Item, end: Value | PortFamily) -> Item:
        if isinstance(end, PortFamily):
            pill = Item(len(self.items), kind, parent, end.title, family=end)
        else:
            pill = Item(len(self.items), kind, parent, end.name, value=end)
        if kind == "output":
            pill.takes = list(pill.values)
        else:
            pill.gives = list(pill.values)
        self.items.append(pill)
        return pill

    def showing(self, member: Member) -> Item:
        """The box of a member of the tree."""
        if member not in self._item_of:
            for group in reversed(list(member.ancestors())):
                self.children(self._item_of[group])
        return self._item_of[member]

    def _add_member(self, member: Member, parent: Item | None) -> Item:
        kind: Kind = "group" if isinstance(member, Group) else "node"
        item = Item(
            len(self.items), kind, parent, member.name, member.takes, member.gives, member, ids=self.ids
        )
        self.items.append(item)
        self._item_of[member] = item
        return item

    def _make_children(self, item: Item, group: Group) -> list[Item]:
        members = self.tree.members(group)
        if group.node:
            return self._inside_node(item, group.node, members)
        if group.graph is None:
            return [self._add_member(member, item) for member in members]
        # The last members may be functions that nothing calls. They stand apart, after the graph's outputs.
        apart = [member for member in members if isinstance(member, Group) and member.graph]
        children = self._inside_graph(item, group.graph, members[: len(members) - len(apart)])
        return children + [self._add_member(member, item) for member in apart]

    def _inside_graph(self, item: Item, graph: Graph, members: list[Member]) -> list[Item]:
        """A body has no pills for its outputs, which lead to the node that owns it."""
        undefined = [value for value in graph.values if value.origin == "undefined"]
        own_outputs = [value for value in dict.fromkeys(graph.outputs) if value.graph is graph]
        inputs = self._ends["input"] if graph.is_main else graph.inputs
        children = [self._add_pill("input", item, end) for end in inputs]
        children += [self._add_pill("missing", item, value) for value in undefined]
        children += [
            self._add_pill("weight", item, value) for value in own_outputs if value.origin == "initializer"
        ]
        children += [self._add_member(member, item) for member in members]
        if graph.owner is None:
            outputs = self._ends["output"] if graph.is_main else graph.outputs
            children += [self._add_pill("output", item, end) for end in outputs]
        return children

    def _inside_node(self, item: Item, node: Node, members: list[Member]) -> list[Item]:
        """A call shows its function. If, Loop and Scan show their bodies, which feed a box for the node itself."""
        if len(node.bodies) > 1:
            branches = [self._add_member(member, item) for member in members]
            return [*branches, self._add_owner(item, node, passed_in=[])]
        children = self._inside_graph(item, node.inner_graphs[0], members)
        passed_in = _join_inputs(item, node, [child for child in children if child.kind == "input"])
        if node.bodies:
            return [*children, self._add_owner(item, node, passed_in)]
        outputs = [child for child in children if child.kind == "output"]
        for pill, value in zip(outputs, node.outputs, strict=False):
            pill.gives = [value] if value else []
        return children

    def _add_owner(self, frame: Item, node: Node, passed_in: list[Value]) -> Item:
        """The box of the node that owns the bodies. It takes their results, and the inputs that do not go to one."""
        (unit,) = frame.units
        inputs = [value for value in (*node.inputs, *unit.measures) if value and value in frame.takes]
        direct = [value for value in inputs if value not in passed_in]
        results = [value for body in node.bodies for value in body.outputs]
        takes = list(dict.fromkeys(direct + results))
        owner = Item(len(self.items), "node", frame, takes=takes, gives=unit.gives, member=frame.member)
        self.items.append(owner)
        return owner


def _member_at(item: Item | None) -> Member | None:
    """A pill has none of its own, and gives that of the group around it."""
    while item and item.member is None:
        item = item.parent
    return item.member if item else None


def _join_inputs(frame: Item, node: Node, pills: list[Item]) -> list[Value]:
    """Lead a node's inputs to the input pills of its function or body, if they pair up. Returns those that do."""
    pair_up = not node.bodies or node.op_type == "Loop" or len(pills) == len(node.inputs)
    if not pair_up:
        return []
    passed_in = []
    for pill, value in zip(pills, node.inputs, strict=False):
        if value and value in frame.takes:
            pill.takes = [value]
            passed_in.append(value)
    return passed_in

"""`ox.groups`: the groups of the picture, for Python and for the calls that take or report one."""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property

from onnx_explorer.display import MAPPING_INTERFACE, Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import nodes_within, running_order
from onnx_explorer.patterns.group_ids import GroupIds
from onnx_explorer.patterns.group_tree import GroupTree
from onnx_explorer.patterns.members import Group, Member
from onnx_explorer.patterns.module_paths import nodes_by_module
from onnx_explorer.wording import first_lines, listing, plural, shorten, suggestion


class ModelGroup(Shown):
    """One group of the picture. `parent` is None at the top, and `children` are the groups inside it."""

    INTERFACE = ("id", "title", "nodes", "parent", "children")

    def __init__(self, group_id: str, member: Group, among: "Groups") -> None:
        self.id = group_id
        self.member = member
        self.model = among.model
        self._among = among

    @property
    def title(self) -> str:
        return self.member.title

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """In running order, with the folded ones. Those of its bodies and functions come last."""
        own = self._among.in_order(self.member.own_nodes)
        return (*own, *nodes_within(own))

    @property
    def parent(self) -> "ModelGroup | None":
        assert self.member.parent
        return self._among.showing.get(self.member.parent)

    @property
    def children(self) -> tuple["ModelGroup", ...]:
        return tuple(self._among.showing[child] for child in group_ids(self.model).children(self.member))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelGroup) and other.member is self.member

    def __hash__(self) -> int:
        return hash(self.member)

    def __reduce__(self) -> tuple[object, ...]:
        return Groups.__getitem__, (self._among, self.id)

    def __repr__(self) -> str:
        return f"<Group {self.id!r}: {self.title}, {plural(self.member.tally.nodes, 'node')}>"


class Groups(Shown, Mapping[str, ModelGroup]):
    """A model's groups by id: in running order, each before those inside it."""

    INTERFACE = MAPPING_INTERFACE

    def __init__(self, model: Model) -> None:
        self.model = model
        self._by_id = {name: ModelGroup(name, each, self) for name, each in group_ids(model).by_id.items()}
        self.showing = {group.member: group for group in self._by_id.values()}

    def __getitem__(self, group_id: str) -> ModelGroup:
        if group_id not in self._by_id:
            raise _no_such_group(str(group_id), list(self._by_id))
        return self._by_id[group_id]

    def __contains__(self, group_id: object) -> bool:
        return group_id in self._by_id

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)

    def in_order(self, nodes: list[Node]) -> list[Node]:
        """Some nodes of one graph, in running order."""
        return sorted(nodes, key=self._turns.__getitem__)

    @cached_property
    def _turns(self) -> dict[Node, int]:
        return {node: turn for graph in self.model.graphs for turn, node in enumerate(running_order(graph))}

    def __reduce__(self) -> tuple[object, ...]:
        return Groups, (self.model,)

    def __repr__(self) -> str:
        return "\n".join([f"{self.model.title}: {plural(len(self), 'group')}", *first_lines(list(self))])


def groups(model: ModelSource) -> Groups:
    """The groups that the picture has, by id. An id works wherever a group is taken."""
    return Groups(load(model))


@once_per_model
def group_ids(model: Model) -> GroupIds:
    """For the picture with folding on."""
    _ = model.graph  # Linked before it is copied, so that the copy has the same nodes.
    return GroupIds(GroupTree(copy.copy(model)))  # The model itself would keep itself alive from here.


def groups_of(model: Model) -> dict[str, list[Node]]:
    """The nodes of each group, without what they run, by id. Then those of each module that is no group."""
    found = {name: group.own_nodes for name, group in group_ids(model).listable.items()}
    modules = nodes_by_module(model)
    return found | {path: nodes for path, nodes in modules.items() if path not in found}


def group_name(given: object) -> str:
    """A group, or a node that opens into one, stands for its id."""
    if isinstance(given, Node) and not given.inner_graphs:
        raise Error(
            f"Node {given.id!r} is no If, Loop, Scan or call, so it is no group. Give an id from ox.groups."
        )
    if isinstance(given, ModelGroup | Node):
        return given.id
    if not isinstance(given, str):
        raise Error(
            f'A group is given by its id, such as "encoder/layer.0", not by {shorten(repr(given), 60)}. '
            "ox.groups(model) lists them."
        )
    return given


def names_meant(model: Model, name: str) -> list[str]:
    """The groups and modules that a name may mean: one whose id it is, or else all whose ids end so.

    Modules go first, so that a name's meaning does not hang on what else the picture has found.
    """
    ids, modules = group_ids(model), nodes_by_module(model)
    wanted = name.strip("/")
    for exact in (name, wanted):
        if exact in modules or ids.near(exact):
            return [exact]
    ending = f"/{wanted}"
    if paths := [path for path in modules if path.endswith(ending)]:
        return paths
    if name in ids.listable:
        return [name]
    return [each for each in ids.listable if each.endswith(ending)]


def find_group(model: Model, given: object) -> tuple[str, Group | None]:
    """The full name of a group or module, and its group in the picture if it has one."""
    name = group_name(given)
    meant = names_meant(model, name)
    if len(meant) > 1:
        ids = listing(map(repr, meant), 4)
        raise NotFoundError(f"More than one group is called {name!r}. Use a path: {ids}.")
    if not meant:
        raise _no_such_group(name, list(groups_of(model)))
    return meant[0], group_ids(model).group(meant[0])


def nodes_of_group(model: Model, given: object) -> list[Node]:
    """Without what they run."""
    name, group = find_group(model, given)
    return group.own_nodes if group else nodes_by_module(model)[name]


def member_for(ids: GroupIds, given: object) -> Member:
    """What shows a group in a picture of its own, which may not be folded: the least that holds all its nodes."""
    tree = ids.tree
    if not tree.is_folded and not names_meant(tree.model, group_name(given)) and given in ids.listable:
        return ids.listable[str(given)]  # Only the unfolded picture has it.
    name, group = find_group(tree.model, given)
    if group and (tree.is_folded or not group.part) and (same := ids.group(name)):
        return same
    nodes = [unit.node for unit in group.units] if group else nodes_by_module(tree.model)[name]
    standing = [node for node in nodes if tree.folding.unit_of(node).node is node]
    first, *others = map(tree.member_of, standing or nodes)
    holders = [first, *first.ancestors()]
    for other in others:
        around = {other, *other.ancestors()}
        holders = [holder for holder in holders if holder in around]
    return holders[0]


def _no_such_group(name: str, known: list[str]) -> Error:
    if known:
        hint = suggestion(name.strip("/"), known) or f" Its groups include {listing(map(repr, known), 4)}."
    else:
        hint = " It is small or plain enough to have none."
    return NotFoundError(f"The model has no group {name!r}.{hint}")

"""An id for each group of a tree. It depends on the model alone, never on what was opened first.

A module's id is its path. An If, Loop, Scan or call has its node's id. Any other group's is its parent's and
then its title, with a number where siblings share the title: `encoder/layer.0/attention/layernorm.1`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.patterns.group_tree import GroupTree
from onnx_explorer.patterns.members import Group
from onnx_explorer.patterns.module_paths import nodes_by_module
from onnx_explorer.patterns.scopes import Scope

_MOST_CALLED_NODES = 500_000  # Each call shows all of its function, so nested calls multiply.
_LONGEST_STEP = 40
_PIECE = re.compile(r" \((\d+)/\d+\)$")  # of a module that had to be cut


class _TooManyGroupsError(Error):
    """The model's calls open into more groups than can be listed."""


class GroupIds:
    """Ids are worked out for one set of siblings at a time, when one of them is asked for."""

    def __init__(self, tree: GroupTree) -> None:
        self.tree = tree
        self._ids: dict[Group, str] = {tree.root: ""}
        self._taken: set[str] = set()
        # Each child of a stack asks for the stack's scope, and finding that reads all of its nodes.
        self._scope_of = cache(_scope_of)

    def id_of(self, group: Group) -> str:
        if group not in self._ids:
            for parent in reversed(list(group.ancestors())):
                self._name_children(parent)
        return self._ids[group]

    def children(self, parent: Group) -> list[Group]:
        return [member for member in self.tree.members(parent) if isinstance(member, Group)]

    @cached_property
    def by_id(self) -> dict[str, Group]:
        """Every group but the root, in running order, each before those inside it."""
        return {self.id_of(group): group for group in self._walk()}

    @cached_property
    def listable(self) -> dict[str, Group]:
        """`by_id`, or only the groups outside calls where calls multiply past listing."""
        try:
            return self.by_id
        except _TooManyGroupsError:
            return {self.id_of(group): group for group in self._walk(into_calls=False)}

    def near(self, name: str) -> Group | None:
        """The group with this id, if it is found along its path. A large model's other groups stay closed."""
        module = self._module_at_start_of(name)
        pending = [self.tree.root]
        for parent in pending:  # It grows as it goes.
            for child in self.children(parent):
                child_id = self.id_of(child)
                if child_id == name:
                    return child
                if name.startswith(f"{child_id.rstrip('/')}/"):
                    pending.append(child)
                elif (
                    child.part
                    and not self._scope_of(child)
                    and any(unit.node in module for unit in child.units)
                ):
                    pending.append(child)  # A stack is no step in the ids of the modules in it.
        return None

    def _module_at_start_of(self, name: str) -> set[Node]:
        """The nodes of the longest module that an id starts with."""
        modules = nodes_by_module(self.tree.model)
        while name and name not in modules:
            name = name.rpartition("/")[0]
        return set(modules.get(name, ()))

    def group(self, name: str) -> Group | None:
        """The group with this id. A module's group is always near, so a module that is none opens nothing."""
        found = self.near(name)
        if found or name in nodes_by_module(self.tree.model):
            return found
        return self.listable.get(name)

    def _walk(self, into_calls: bool = True) -> Iterator[Group]:
        called_nodes = 0
        pending = self.children(self.tree.root)[::-1]
        while pending:
            group = pending.pop()
            yield group
            if group.node and group.node.callee:
                if not into_calls:
                    continue
                called_nodes += len(group.node.callee.nodes)
                if called_nodes > _MOST_CALLED_NODES:
                    raise _TooManyGroupsError(
                        f"The model's calls open into more than {_MOST_CALLED_NODES:,} nodes, so its groups "
                        "cannot be listed. Take a part of it with ox.extract(model, inputs, outputs)."
                    )
            pending += reversed(self.children(group))

    def _name_children(self, parent: Group) -> None:
        children = self.children(parent)
        if children[0] in self._ids:
            return
        own = {child: self._own_id(child) for child in children}
        wanted = {child: own[child] or _joined(self._ids[parent], _step(child)) for child in children}
        totals = Counter(wanted.values())
        numbers: Counter[str] = Counter()
        for child, name in wanted.items():
            group_id = name
            if totals[name] > 1:
                group_id = f"{name}.{numbers[name]}"
                numbers[name] += 1
            is_own = group_id == own[child]
            if is_own and not child.node and self._is_node_or_value(group_id):
                group_id += "/"  # Where either is taken, the bare id means the node or value.
            while group_id in self._taken or (not is_own and self._means_another_thing(group_id)):
                group_id += "_"
            self._taken.add(group_id)
            self._ids[child] = group_id

    def _own_id(self, group: Group) -> str:
        """What the file calls a group; empty if only its contents say what it is."""
        host = next(each for each in group.ancestors() if not each.part)  # It holds the group's graph.
        if group.node:
            graph = group.node.graph
            if graph.outermost.is_main:
                return group.node.id
            return _joined(self._ids[host], group.node.id.rpartition("/")[2])
        if isinstance(group.graph, Function):
            return f"{group.graph.domain}.{group.graph.name}"
        if group.graph:
            return _joined(self._ids[host], group.name)
        scope = self._scope_of(group)
        if not scope:
            return ""
        # Stacks and other groups of our own making add no step, and a wrapper that is not drawn keeps its own.
        outer = next(each for each in group.ancestors() if not each.part or self._scope_of(each))
        path = "/".join(scope[len(self._scope_of(outer)) :])
        if piece := _PIECE.search(group.name):
            path += f"#{piece[1]}"
        return _joined(self._ids[outer], path)

    def _is_node_or_value(self, name: str) -> bool:
        return name in self.tree.model.nodes_by_id or name in self.tree.model.values_by_id

    def _means_another_thing(self, name: str) -> bool:
        return self._is_node_or_value(name) or name in nodes_by_module(self.tree.model)


def _scope_of(group: Group) -> Scope:
    """The module that a group is. Empty if it has no name, or one of our own such as `feed-forward`."""
    steps = _PIECE.sub("", group.name)
    if group.part and steps:
        for unit in group.units:
            scope = unit.scope[: group.part.depth]
            if "/".join(("", *scope)).endswith(f"/{steps}"):
                return scope
    return ()


def _step(group: Group) -> str:
    """A title as one plain word: `Attention · 12 heads` as `attention`, `layer × 6` as `layer-x6`."""
    title = re.sub(r" · \d+ heads?.*", "", group.title_without_count).replace("…", "to")
    step = "-".join(re.findall(r"\w+(?:\.\w+)*", title.lower()))[:_LONGEST_STEP].rstrip("-.") or "group"
    return f"{step}-x{group.repeats}" if group.repeats else step


def _joined(outer: str, step: str) -> str:
    return "/".join(filter(None, (outer.rstrip("/"), step)))

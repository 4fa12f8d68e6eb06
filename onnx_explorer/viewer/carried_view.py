"""The same view of an edited model: every box that was in sight stays in sight."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.viewer.edited_parts import Counterparts


class Carried(NamedTuple):
    diagram: Diagram
    item: Item | None
    part: Node | Value | None
    keys: list[tuple[int, int]]  # of the boxes that were in sight, each with its twin's


def carried_over(
    old: Diagram, in_sight: Sequence[Item], item: Item | None, part: Node | Value | None, model: Model
) -> Carried:
    """A diagram of `model` that is opened as `old` is. `item` and `part` are the selection."""
    new = old.of_edit(model)
    twins = _Twins(old.outline, new.outline)
    # In the order of their keys, so that an edit which changes no box changes few keys.
    for group in sorted(old.opened, key=lambda each: each.key):
        twin = twins.of(group)
        if twin and twin.opens:
            new.opened.add(twin)
    focus = twins.of(old.focus)
    new.focus = focus if focus and focus.kind == "group" else new.outline.root

    keys = []
    for box in in_sight:
        twin = twins.of(box)
        if twin and new.focus in twin.ancestors():
            new.reveal(twin)
            keys.append((box.key, twin.key))

    new_part = part and (twins.parts.part(part) or _in_place_of(part, twins.parts))
    new_item = item and twins.of(item)
    if new_part and not (new_item and new_part in (new_item.node, new_item.value)):
        new_item = new.outline.box_of(new_part, item and twins.around(item))
    elif part and not new_part:
        new_item = None
    if new_item and item and old.visible(item) is item and new.visible(new_item) is not new_item:
        new.reveal(new_item)
    return Carried(new, new_item, new_part, keys)


def _in_place_of(gone: Node | Value, parts: Counterparts) -> Value | None:
    """What to select once a node is gone: its result if that is now an input, or else what it took."""
    node = gone if isinstance(gone, Node) else gone.producer
    if node is None:
        return None
    values = (parts.value(value) for value in (*node.makes, *node.inputs) if value)
    return next(filter(None, values), None)


class _Twins:
    """The boxes of the new outline that stand for those of the old. An edit may gather nodes in other groups."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.parts = Counterparts(new.model)
        self._new = new
        self._twins: dict[Item, Item | None] = {old.root: new.root}
        self._child_with: dict[Item, dict[Unit, Item]] = {}
        self._pills: dict[Item, dict[tuple[str, Value], Item]] = {}

    def of(self, item: Item) -> Item | None:
        if item not in self._twins:
            self._twins[item] = self._find(item)
        return self._twins[item]

    def around(self, item: Item) -> Item:
        """The twin of the nearest group around a box that has one."""
        return next(filter(None, map(self.of, item.ancestors())), self._new.root)

    def _find(self, item: Item) -> Item | None:
        near = self.around(item)
        if item.values:
            return self._pill(item, near)
        if item.node:
            node = self.parts.node(item.node)
            return self._new.item_of(node, near) if node else None
        middle = len(item.units) // 2
        for unit in (*item.units[middle : middle + 2], *item.units[:1], *item.units[-1:]):
            node = self.parts.node(unit.node)
            if node:
                return self._group(item, node, near)
        return None

    def _pill(self, pill: Item, parent: Item) -> Item | None:
        if parent not in self._pills:
            children = self._new.children(parent)
            self._pills[parent] = {(each.kind, value): each for each in children for value in each.values}
        value = self.parts.value(pill.values[0])
        return self._pills[parent].get((pill.kind, value)) if value else None

    def _group(self, old: Item, node: Node, near: Item) -> Item | None:
        """Of the groups around one of its nodes, that which is most like it."""
        holder = self._new.showing(self._new.tree.holder_of(node.graph, near.member))
        if old.part is None:
            return holder
        unit = self._new.tree.folding.unit_of(node)
        size = len(old.units)
        around = []
        child = self._child_holding(holder, unit)
        while child and child.part:
            around.append(child)
            if len(child.units) <= size:
                break
            child = self._child_holding(child, unit)

        def likeness(group: Item) -> float:
            return min(size, len(group.units)) / max(size, len(group.units))

        namesakes = [group for group in around if old.name and group.name == old.name]
        return max(
            namesakes or [each for each in around if likeness(each) > 1 / 3], key=likeness, default=None
        )

    def _child_holding(self, group: Item, unit: Unit) -> Item | None:
        if group not in self._child_with:
            self._child_with[group] = {one: each for each in self._new.children(group) for one in each.units}
        return self._child_with[group].get(unit)

"""Which of the values that cross a group's border travel together, and which are named inside it."""

from collections.abc import Hashable
from typing import TypeAlias

from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.port_families import PortFamily
from onnx_explorer.scene.outline import Item, Outline, Side

Port: TypeAlias = tuple[Value, ...]  # the values that cross a frame at one place

_MOST_OWN = 4  # members of a family that one layer has: keys and values, for two kinds of attention
LEAST_SERVED = 4  # boxes that values must all go to, to be one bus


class Buses:
    """A group with much of a family carries it as a bus. The first group under that with little of it is a layer."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._carried: dict[tuple[Item, Side], set[PortFamily]] = {}

    def ends(self, group: Item, side: Side, values: list[Value]) -> list[Value | PortFamily]:
        """The values, with the group's share of each family that it carries in place of those members."""
        family_of, carried = self._outline.family_of[side], self._carried_by(group, side)
        shares: dict[Value | PortFamily, list[Value]] = {}
        for value in values:
            family = family_of.get(value)
            shares.setdefault(family if family and family in carried else value, []).append(value)
        return [
            end if isinstance(end, Value) else PortFamily(end.title, tuple(share))
            for end, share in shares.items()
        ]

    def entries(self, group: Item, takes: list[Value], children: list[Item]) -> list[Port]:
        """Values that all go to the same many boxes, as masks and rotary tables do, share a port too."""
        users: dict[Value, list[Item]] = {value: [] for value in takes}
        for child in children:
            for value in child.takes:
                if value in users:
                    users[value].append(child)
        ports: dict[Hashable, list[Value]] = {}
        for end in self.ends(group, "input", takes):
            if isinstance(end, PortFamily):
                ports[end] = list(end.members)
            elif len(users[end]) >= LEAST_SERVED:
                ports.setdefault(tuple(users[end]), []).append(end)
            else:
                ports[end] = [end]
        return list(map(tuple, ports.values()))

    def exits(self, group: Item, gives: list[Value]) -> list[Port]:
        ends = self.ends(group, "output", gives)
        return [end.members if isinstance(end, PortFamily) else (end,) for end in ends]

    def own_members(self, group: Item, side: Side, values: list[Value]) -> list[Value]:
        """Those of the values that leave a bus at this group, or join one."""
        family_of = self._outline.family_of[side]
        members = [value for value in values if value in family_of]
        if not members or group.parent is None:
            return []
        ending_here = self._carried_by(group.parent, side) - self._carried_by(group, side)
        return [value for value in members if family_of[value] in ending_here]

    def _carried_by(self, group: Item, side: Side) -> set[PortFamily]:
        if (group, side) not in self._carried:
            self._carried[group, side] = self._find_carried(group, side)
        return self._carried[group, side]

    def _find_carried(self, group: Item, side: Side) -> set[PortFamily]:
        family_of = self._outline.family_of[side]
        if group.parent is None:
            return set(family_of.values())
        counts: dict[PortFamily, int] = {}
        for value in group.takes if side == "input" else group.gives:
            if value in family_of:
                counts[family_of[value]] = counts.get(family_of[value], 0) + 1
        return {
            family for family, count in counts.items() if count > _MOST_OWN or count == len(family.members)
        }

"""A piece of a graph that is one member of a group, and how such pieces feed each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.idioms.idiom import Idiom

# For each of some pieces in running order, the indices of the earlier ones that feed it.
Feeders: TypeAlias = list[list[int]]

MOST_CHILDREN = 40  # of one group
UNSCOPED = 1 << 20  # deeper than any scope, for a part that names did not make


class Border(NamedTuple):
    takes: set[Value]  # from outside a part
    makes: set[Value]


@dataclass(eq=False, slots=True)
class Part:
    """Units that belong together. A part of one unit is a plain node."""

    idiom: Idiom | None = field(default=None, kw_only=True)  # the one that it spells out
    name: str  # empty if names say nothing
    units: list[Unit]
    depth: int  # how many steps of the units' scopes are used up
    parts: "list[Part] | None" = None  # those inside it, if they were found along with it
    repeats: int = 0  # how many equal blocks it holds, if that is all it holds
    is_wrapper: bool = False  # It only wraps the real blocks, and is open in the first picture.
    is_gathered: bool = False  # Its parts are together only to make the first picture shorter.
    border: Border | None = None  # kept by `border_of`

    @property
    def is_plain(self) -> bool:
        """Whether it is one operator, be that a single node or spelt out."""
        return len(self.units) == 1 or (self.idiom is not None and not self.name)


def joined(parts: Sequence[Part], repeats: int = 0) -> Part:
    """One part that holds these."""
    if len(parts) == 1:
        return parts[0]
    return Part("", [unit for part in parts for unit in part.units], UNSCOPED, list(parts), repeats)


def feeders_of(pieces: Sequence[Sequence[Unit]]) -> Feeders:
    made_by: dict[Value, int] = {}
    feeders = []
    for index, units in enumerate(pieces):
        found = [made_by[value] for unit in units for value in unit.takes if value in made_by]
        if len(found) > 1:
            found = list(dict.fromkeys(found))
        feeders.append(found)
        for unit in units:
            for value in unit.gives:
                made_by[value] = index
    return feeders


def border_of(part: Part) -> Border:
    if part.border is None:
        made = {value for unit in part.units for value in unit.gives}
        part.border = Border({value for unit in part.units for value in unit.takes} - made, made)
    return part.border


def feeders_among(parts: Sequence[Part]) -> Feeders:
    """For a few large parts that are asked about again and again: it reads each one's units only once."""
    borders = [border_of(part) for part in parts]
    return [
        [feeder for feeder in range(index) if not border.takes.isdisjoint(borders[feeder].makes)]
        for index, border in enumerate(borders)
    ]


def users_of(feeders: Feeders) -> list[list[int]]:
    users: list[list[int]] = [[] for _ in feeders]
    for index, found in enumerate(feeders):
        for feeder in found:
            users[feeder].append(index)
    return users

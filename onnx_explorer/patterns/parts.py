"""A piece of a graph that is drawn as one box."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx_explorer.patterns.folding import Unit

UNSCOPED = 1 << 20  # deeper than any scope, for a part that names did not make


@dataclass(eq=False, slots=True)
class Part:
    """Units that belong together, and how many steps of their scopes are used up. It may be unnamed."""

    name: str
    units: list[Unit]
    depth: int
    parts: "list[Part] | None" = None  # its children, if they were found along with it
    repeats: int = 0  # how many equal blocks it holds, if that is all it holds


def joined(parts: Sequence[Part], repeats: int = 0) -> Part:
    if len(parts) == 1:
        return parts[0]
    return Part("", [unit for part in parts for unit in part.units], UNSCOPED, list(parts), repeats)


def dependencies(pieces: Sequence[Sequence[Unit]]) -> list[list[int]]:
    """For each piece, the earlier pieces that feed it."""
    made_by: dict[object, int] = {}
    feeders = []
    for index, units in enumerate(pieces):
        found = [made_by[value] for unit in units for value in unit.takes if value in made_by]
        feeders.append(list(dict.fromkeys(found)) if len(found) > 1 else found)
        for unit in units:
            for value in unit.gives:
                made_by[value] = index
    return feeders

"""Cut a graph where only its main path goes on. It knows nothing of ONNX.

Each region is a run of neighbours in running order, so no grouping of them can make a cycle appear.
A *bus* is a vertex that feeds many others, far apart, as a mask feeds every layer. A *side* vertex
does not depend on the main path, unless through a bus.
"""

import itertools
from typing import NamedTuple

from onnx_explorer.patterns.partition.part import Feeders, users_of

_BUS_USERS = 4
_CUT_LEEWAY = 0.3  # of a run's length: how far a cut may move from its even place


class Regions(NamedTuple):
    shared: list[int]  # the vertices that only make buses, and come before all regions
    regions: list[list[int]]  # each has one way in and one way out, apart from buses


def find_regions(feeders: Feeders, weights: list[int]) -> Regions:
    """The main path is the one whose vertices have the most weight."""
    users = users_of(feeders)
    buses = {index for index, found in enumerate(users) if _is_bus(found, len(feeders))}
    main = _heaviest_path(feeders, weights, buses)
    sides = _sides(feeders, main, buses)
    for_buses = _for_buses(users, sides, buses)

    shared: set[int] = set()
    for index in sorted(for_buses & sides):
        if shared.issuperset(feeders[index]):
            shared.add(index)
    order = [index for index in _sides_last(users, sides - for_buses) if index not in shared]
    return Regions(sorted(shared), _cut_at_narrows(order, users, main, ignored=sides | buses))


def _is_bus(users: list[int], count: int) -> bool:
    return len(users) >= _BUS_USERS and users[-1] - users[0] > count / 3


def _heaviest_path(feeders: Feeders, weights: list[int], avoided: set[int]) -> set[int]:
    totals = list(weights)
    came_from: dict[int, int] = {}
    for index, found in enumerate(feeders):
        for feeder in found:
            total = totals[feeder] + weights[index]
            if feeder not in avoided and total > totals[index]:
                totals[index] = total
                came_from[index] = feeder
    path = [totals.index(max(totals))]
    while path[-1] in came_from:
        path.append(came_from[path[-1]])
    return set(path)


def _sides(feeders: Feeders, main: set[int], buses: set[int]) -> set[int]:
    sides: set[int] = set()
    for index, found in enumerate(feeders):
        if index not in main and all(feeder in sides or feeder in buses for feeder in found):
            sides.add(index)
    return sides


def _for_buses(users: list[list[int]], sides: set[int], buses: set[int]) -> set[int]:
    """The buses, and the side vertices that lead to one."""
    found = set(buses)
    for index in sorted(sides, reverse=True):
        if not found.isdisjoint(users[index]):
            found.add(index)
    return found


def _sides_last(users: list[list[int]], sides: set[int]) -> list[int]:
    """A running order in which each of these side vertices comes just before its first user."""
    places = list(range(len(users)))
    for index in sorted(sides, reverse=True):
        places[index] = min((places[user] for user in users[index]), default=index)
    return sorted(range(len(users)), key=places.__getitem__)


def _cut_at_narrows(
    order: list[int], users: list[list[int]], main: set[int], ignored: set[int]
) -> list[list[int]]:
    """Cut after each vertex of the main path that no edge passes by, other than one from an `ignored` vertex."""
    positions = dict(zip(order, itertools.count()))
    regions = []
    start = furthest_use = 0
    for position, index in enumerate(order):
        if index in main and furthest_use <= position:
            regions.append(order[start : position + 1])
            start = position + 1
        if users[index] and index not in ignored:
            furthest_use = max(furthest_use, *(positions[user] for user in users[index]))
    if start < len(order):
        regions.append(order[start:])
    return regions


def thinnest_cuts(feeders: Feeders, pieces: int) -> list[int]:
    """The bounds of about that many even runs, each moved to where the fewest values cross."""
    crossing = _crossing_counts(feeders)
    length = len(feeders) / pieces

    def cut(number: int) -> int:
        even = round(length * number)
        first = round(length * (number - _CUT_LEEWAY))
        last = round(length * (number + _CUT_LEEWAY))
        return min(range(first, last + 1), key=lambda at: (crossing[at], abs(at - even)))

    return sorted({0, *map(cut, range(1, pieces)), len(feeders)})


def _crossing_counts(feeders: Feeders) -> list[int]:
    """For a cut before each vertex, how many earlier vertices are still to be used."""
    last_user = {feeder: index for index, found in enumerate(feeders) for feeder in found}
    change = [0] * (len(feeders) + 1)
    for feeder, user in last_user.items():
        change[feeder + 1] += 1
        change[user + 1] -= 1
    return list(itertools.accumulate(change))

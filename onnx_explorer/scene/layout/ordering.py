"""Order each row so that few edges cross."""

import bisect
from collections.abc import Callable

from onnx_explorer.scene.layout.grid import Segment, Vertex

_SWEEPS = 6
_SWEEPS_WHEN_LARGE = 2
_LARGE = 4000  # vertices


def order(rows: list[list[Vertex]]) -> None:
    """Sort each row in place, and set the `position` of its vertices."""
    _start_depth_first(rows)
    best = [list(row) for row in rows]
    fewest = _crossings(rows)
    sweeps = _SWEEPS if sum(map(len, rows)) < _LARGE else _SWEEPS_WHEN_LARGE
    for sweep in range(sweeps):
        if not fewest:
            break
        _sweep(rows, is_downward=sweep % 2 == 1)
        crossings = _crossings(rows)
        if crossings < fewest:
            best = [list(row) for row in rows]
            fewest = crossings
    for row, chosen in zip(rows, best, strict=True):
        row[:] = chosen
        _number(row)


def _upper_place(segment: Segment) -> float:
    """The position in its row of the segment's upper end. A fraction tells apart the ports of one block."""
    return segment.upper.position + segment.upper_offset / (2.5 * segment.upper.half + 1)


def _lower_place(segment: Segment) -> float:
    return segment.lower.position + segment.lower_offset / (2.5 * segment.lower.half + 1)


def _places_above(vertex: Vertex) -> list[float]:
    return list(map(_upper_place, vertex.above))


def _places_below(vertex: Vertex) -> list[float]:
    return list(map(_lower_place, vertex.below))


def _number(row: list[Vertex]) -> None:
    for position, vertex in enumerate(row):
        vertex.position = position


def _start_depth_first(rows: list[list[Vertex]]) -> None:
    """A first order. Walking up from the results draws any tree with no crossing."""
    pending = [vertex for row in rows for vertex in row if not vertex.below]
    seen: set[Vertex] = set()
    for row in rows:
        row.clear()
    while pending:
        vertex = pending.pop()
        if vertex not in seen:
            seen.add(vertex)
            rows[vertex.row].append(vertex)
            left_to_right = sorted(vertex.above, key=_how_far_right)
            pending += [segment.upper for segment in reversed(left_to_right)]
    for row in rows:
        _number(row)


def _how_far_right(segment: Segment) -> tuple[float, bool, int]:
    """Ports keep their order. Long edges go right, clear of titles, and so do values with many users."""
    return segment.lower_offset, not segment.upper.is_box, len(segment.upper.below)


def _sweep(rows: list[list[Vertex]], is_downward: bool) -> None:
    crowded = [row for row in rows if len(row) > 1]
    if is_downward:
        for row in crowded:
            _sort_by_neighbours(row, _places_above)
    else:
        for row in reversed(crowded):
            _sort_by_neighbours(row, _places_below)
    for row in crowded:
        _swap_neighbours(row)


def _sort_by_neighbours(row: list[Vertex], places_of: Callable[[Vertex], list[float]]) -> None:
    """By the mean place of their neighbours on one side. A vertex with none there stays where it is."""
    means = {}
    for vertex in row:
        places = places_of(vertex)
        if places:
            means[vertex] = sum(places) / len(places)
    for slot, vertex in zip(list(means), sorted(means, key=means.__getitem__), strict=True):
        row[slot.position] = vertex
    _number(row)


def _swap_neighbours(row: list[Vertex]) -> None:
    """Wherever that untangles their edges."""
    ends = {vertex: (sorted(_places_above(vertex)), sorted(_places_below(vertex))) for vertex in row}

    def tangles(left: Vertex, right: Vertex) -> int:
        sides = zip(ends[left], ends[right], strict=True)
        return sum(bisect.bisect_left(theirs, place) for ours, theirs in sides for place in ours)

    for index in range(len(row) - 1):
        left, right = row[index : index + 2]
        if tangles(right, left) < tangles(left, right):
            row[index : index + 2] = right, left
    _number(row)


def _crossings(rows: list[list[Vertex]]) -> int:
    """Going by upper ends from the left, a segment crosses each earlier one that ends further right."""
    count = 0
    for row in rows:
        segments = [(_upper_place(each), _lower_place(each)) for vertex in row for each in vertex.below]
        earlier_ends: list[float] = []
        for _, end in sorted(segments):
            at = bisect.bisect_right(earlier_ends, end)
            count += len(earlier_ends) - at
            earlier_ends.insert(at, end)
    return count

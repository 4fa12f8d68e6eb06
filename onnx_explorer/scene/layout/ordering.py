"""Order each row so that few edges cross."""

import bisect

from onnx_explorer.scene.layout.grid import Segment, Vertex

_SWEEPS = 6
_SWEEPS_WHEN_LARGE = 2
_LARGE = 4000


def upper_place(segment: Segment) -> float:
    """The position in its row of the segment's upper end, telling apart the ports of one block."""
    return segment.upper.position + segment.upper_offset / (2.5 * segment.upper.half + 1)


def lower_place(segment: Segment) -> float:
    return segment.lower.position + segment.lower_offset / (2.5 * segment.lower.half + 1)


def order(rows: list[list[Vertex]]) -> None:
    _start_depth_first(rows)
    best, fewest = [list(row) for row in rows], _crossings(rows)
    for sweep in range(_SWEEPS if sum(map(len, rows)) < _LARGE else _SWEEPS_WHEN_LARGE):
        if not fewest:
            break
        downward = sweep % 2 == 1
        for row in rows if downward else reversed(rows):
            _sort_by_neighbours(row, downward)
        for row in rows:
            _swap_neighbours(row)
        if (count := _crossings(rows)) < fewest:
            best, fewest = [list(row) for row in rows], count
    for row, chosen in zip(rows, best, strict=True):
        row[:] = chosen
        _number(row)


def _number(row: list[Vertex]) -> None:
    for position, vertex in enumerate(row):
        vertex.position = position


def _start_depth_first(rows: list[list[Vertex]]) -> None:
    """Walking up from the results draws any tree with no crossing. Long edges go right, clear of titles."""
    sinks = [vertex for row in rows for vertex in row if not vertex.below]
    seen: set[Vertex] = set()
    for row in rows:
        row.clear()
    while sinks:
        vertex = sinks.pop()
        if vertex not in seen:
            seen.add(vertex)
            rows[vertex.row].append(vertex)
            feeders = sorted(
                vertex.above, key=lambda s: (s.lower_offset, not s.upper.is_box, len(s.upper.below))
            )
            sinks += [segment.upper for segment in reversed(feeders)]
    for row in rows:
        _number(row)


def _sort_by_neighbours(row: list[Vertex], downward: bool) -> None:
    if len(row) < 2:
        return
    centres = {}
    for vertex in row:
        places = list(map(upper_place, vertex.above) if downward else map(lower_place, vertex.below))
        if places:
            centres[vertex] = sum(places) / len(places)
    moved = iter(sorted(centres, key=centres.__getitem__))
    row[:] = [next(moved) if vertex in centres else vertex for vertex in row]
    _number(row)


def _swap_neighbours(row: list[Vertex]) -> None:
    if len(row) < 2:
        return
    ends = {v: (sorted(map(upper_place, v.above)), sorted(map(lower_place, v.below))) for v in row}

    def tangles(left: Vertex, right: Vertex) -> int:
        sides = zip(ends[left], ends[right], strict=True)
        return sum(bisect.bisect_left(theirs, place) for ours, theirs in sides for place in ours)

    for index in range(len(row) - 1):
        left, right = row[index : index + 2]
        if tangles(right, left) < tangles(left, right):
            row[index : index + 2] = right, left
    _number(row)


def _crossings(rows: list[list[Vertex]]) -> int:
    count = 0
    for row in rows:
        passed: list[float] = []
        for _, place in sorted((upper_place(s), lower_place(s)) for vertex in row for s in vertex.below):
            at = bisect.bisect_right(passed, place)
            count += len(passed) - at
            passed.insert(at, place)
    return count

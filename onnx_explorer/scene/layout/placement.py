"""Give each vertex its x.

Segments are made straight in order of importance, as long as no two straight ones cross. That
joins vertices into rigid columns, which are then packed and drawn toward their neighbours.
"""

import bisect
import itertools
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.scene.layout.grid import Segment, Vertex

_BOX_GAP = 18
_LINE_GAP = 12
_RELAXATIONS = 4
_MANY_EDGES = 20
_FAR_AWAY = 1e9


@dataclass(eq=False, slots=True)
class _Column:
    """Vertices that straight segments hold together."""

    x: float = 0
    left: "list[tuple[_Column, float]]" = field(default_factory=list)  # each with the least distance
    right: "list[tuple[_Column, float]]" = field(default_factory=list)
    pulls: "list[tuple[_Column, float]]" = field(default_factory=list)  # each with the best distance


class _Seat(NamedTuple):
    """A vertex's column, and how far to the right of that its centre is."""

    column: _Column
    shift: float


def place(rows: list[list[Vertex]]) -> None:
    """Set each vertex's `x`, and mark the segments that come out straight."""
    main_path = _main_path(rows)
    for row in rows:
        _straighten([segment for vertex in row for segment in vertex.below], main_path)
    seats = _seats(rows)
    for row in rows:
        for left, right in itertools.pairwise(row):
            _keep_apart(left, right, seats)
        for vertex in row:
            for segment in vertex.below:
                _pull_together(segment, seats)
    columns = list(dict.fromkeys(seat.column for seat in seats.values()))
    _pack(_left_to_right(columns))
    for vertex, (column, shift) in seats.items():
        vertex.x = column.x + shift


def _main_path(rows: list[list[Vertex]]) -> set[Segment]:
    """The path with the most importance."""
    totals: dict[Vertex, int] = {}
    came_by: dict[Vertex, Segment] = {}
    for vertex in itertools.chain.from_iterable(rows):
        totals[vertex] = vertex.block.importance if vertex.block else 0
        if vertex.above:
            came_by[vertex] = _best_way_in(vertex, totals)
            totals[vertex] += totals[came_by[vertex].upper]
    path = set()
    end = max(reversed(totals), key=totals.__getitem__, default=None)
    while end in came_by:
        path.add(came_by[end])
        end = came_by[end].upper
    return path


def _best_way_in(vertex: Vertex, totals: dict[Vertex, int]) -> Segment:
    """The one with the most importance behind it. Among equals it is the middle one, and not a bus."""
    most = max(totals[segment.upper] for segment in vertex.above)
    equals = [segment for segment in vertex.above if totals[segment.upper] == most]
    no_buses = [segment for segment in equals if segment.upper.is_box or len(segment.upper.below) == 1]
    candidates = sorted(no_buses or equals, key=lambda segment: segment.upper.position)
    return candidates[(len(candidates) - 1) // 2]


def _straighten(segments: list[Segment], main_path: set[Segment]) -> None:
    """Mark as many of one row's segments straight as can be, those with the best claim first."""
    if len(segments) > 1:
        segments = sorted(segments, key=lambda segment: _claim(segment, main_path))
    # The positions of the ends of the straight ones, from left to right.
    uppers: list[int] = []
    lowers: list[int] = []
    for segment in segments:
        upper, lower = segment.upper.position, segment.lower.position
        at = bisect.bisect_left(uppers, upper)
        is_clear_left = at == 0 or lowers[at - 1] < lower
        is_clear_right = at == len(uppers) or (uppers[at] > upper and lowers[at] > lower)
        if is_clear_left and is_clear_right:
            uppers.insert(at, upper)
            lowers.insert(at, lower)
            segment.straight = True


def _claim(segment: Segment, main_path: set[Segment]) -> tuple[bool, bool, int, float]:
    """Lower is better: the main path, then the middles of long edges, then chains, then what is most central."""
    upper, lower = segment.upper, segment.lower
    middle = 0.0
    if len(lower.above) < _MANY_EDGES:
        middle = statistics.fmean(each.upper.position for each in lower.above)
    forks = (len(upper.below) > 1) + (len(lower.above) > 1)
    return segment not in main_path, upper.is_box or lower.is_box, forks, abs(upper.position - middle)


def _seats(rows: list[list[Vertex]]) -> dict[Vertex, _Seat]:
    seats: dict[Vertex, _Seat] = {}
    for vertex in itertools.chain.from_iterable(rows):
        held_by = next((segment for segment in vertex.above if segment.straight), None)
        if held_by:
            column, shift = seats[held_by.upper]
            seats[vertex] = _Seat(column, shift + held_by.upper_offset - held_by.lower_offset)
        else:
            seats[vertex] = _Seat(_Column(), 0)
    return seats


def _keep_apart(left: Vertex, right: Vertex, seats: dict[Vertex, _Seat]) -> None:
    gap = _BOX_GAP if left.is_box and right.is_box else _LINE_GAP
    apart = max(left.half + gap + right.half, left.right_reach + _LINE_GAP)
    left_seat, right_seat = seats[left], seats[right]
    least = left_seat.shift + apart - right_seat.shift
    right_seat.column.left.append((left_seat.column, least))
    left_seat.column.right.append((right_seat.column, least))


def _pull_together(segment: Segment, seats: dict[Vertex, _Seat]) -> None:
    upper, lower = seats[segment.upper], seats[segment.lower]
    if upper.column is not lower.column:
        best = upper.shift + segment.upper_offset - lower.shift - segment.lower_offset
        lower.column.pulls.append((upper.column, best))
        upper.column.pulls.append((lower.column, -best))


def _left_to_right(columns: list[_Column]) -> list[_Column]:
    """Each after all that must be to its left."""
    waiting = {column: len(column.left) for column in columns}
    ordered = [column for column in columns if not column.left]
    for column in ordered:  # It grows as it goes.
        for neighbour, _ in column.right:
            waiting[neighbour] -= 1
            if not waiting[neighbour]:
                ordered.append(neighbour)
    return ordered


def _pack(columns: list[_Column]) -> None:
    """Push all to the left, then let each move in turn, from the right and from the left."""
    for column in columns:
        column.x = max((other.x + least for other, least in column.left), default=0)
    for _ in range(_RELAXATIONS):
        columns = columns[::-1]
        for column in columns:
            column.x = _best_x(column)


def _best_x(column: _Column) -> float:
    """As near to where it is pulled as its neighbours allow. One that nothing pulls keeps close to a neighbour."""
    low = max((other.x + least for other, least in column.left), default=-_FAR_AWAY)
    high = min((other.x - least for other, least in column.right), default=_FAR_AWAY)
    if column.pulls:
        wish = statistics.median([other.x + best for other, best in column.pulls])
        return max(low, min(high, wish))
    if column.right:
        return max(low, high)
    if column.left:
        return low
    return 0

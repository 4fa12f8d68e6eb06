"""Give each vertex its x.

Segments are made straight in order of importance, as long as no two straight ones cross. That
joins vertices into rigid columns, which are then packed and drawn toward their neighbours.
"""

import bisect
import itertools
import statistics
from dataclasses import dataclass, field

from onnx_explorer.scene.layout.grid import Segment, Vertex

_BOX_GAP = 18
_LINE_GAP = 12
_RELAXATIONS = 4


@dataclass(eq=False, slots=True)
class _Column:
    x: float = 0
    left: "list[tuple[_Column, float]]" = field(default_factory=list)  # each with the least distance
    right: "list[tuple[_Column, float]]" = field(default_factory=list)
    pulls: "list[tuple[_Column, float]]" = field(default_factory=list)  # each with the best distance


def right_reach(vertex: Vertex) -> float:
    return max(vertex.half, vertex.block.label_room if vertex.block else 0)


def place(rows: list[list[Vertex]]) -> None:
    main = _main_path(rows)
    for row in rows:
        _straighten([segment for vertex in row for segment in vertex.below], main)
    column: dict[Vertex, _Column] = {}
    shift: dict[Vertex, float] = {}
    for vertex in itertools.chain.from_iterable(rows):
        if held := next((segment for segment in vertex.above if segment.straight), None):
            column[vertex] = column[held.upper]
            shift[vertex] = shift[held.upper] + held.upper_offset - held.lower_offset
        else:
            column[vertex], shift[vertex] = _Column(), 0
    for row in rows:
        for left, right in itertools.pairwise(row):
            gap = _BOX_GAP if left.is_box and right.is_box else _LINE_GAP
            apart = max(left.half + gap + right.half, right_reach(left) + _LINE_GAP)
            least = shift[left] + apart - shift[right]
            column[right].left.append((column[left], least))
            column[left].right.append((column[right], least))
        for each in (segment for vertex in row for segment in vertex.below if not segment.straight):
            best = shift[each.upper] + each.upper_offset - shift[each.lower] - each.lower_offset
            if column[each.upper] is not column[each.lower]:
                column[each.lower].pulls.append((column[each.upper], best))
                column[each.upper].pulls.append((column[each.lower], -best))
    _pack(_left_to_right(list(dict.fromkeys(column.values()))))
    for vertex, home in column.items():
        vertex.x = home.x + shift[vertex]


def _main_path(rows: list[list[Vertex]]) -> set[Segment]:
    """The path with the most importance. Among equals it takes the middle one."""
    total: dict[Vertex, int] = {}
    came_by: dict[Vertex, Segment] = {}
    for vertex in itertools.chain.from_iterable(rows):
        most = max((total[segment.upper] for segment in vertex.above), default=0)
        equals = sorted((s for s in vertex.above if total[s.upper] == most), key=lambda s: s.upper.position)
        # Of two ports, the one that is not a bus carries the main path.
        equals = [s for s in equals if s.upper.is_box or len(s.upper.below) == 1] or equals
        if equals:
            came_by[vertex] = equals[(len(equals) - 1) // 2]
        total[vertex] = most + (vertex.block.importance if vertex.block else 0)
    path = set()
    end = max(reversed(total), key=total.__getitem__, default=None)
    while end in came_by:
        path.add(came_by[end])
        end = came_by[end].upper
    return path


def _straighten(segments: list[Segment], main: set[Segment]) -> None:
    def claim(segment: Segment) -> tuple[bool, bool, int, float]:
        upper, lower = segment.upper, segment.lower
        middle = statistics.fmean(each.upper.position for each in lower.above) if len(lower.above) < 20 else 0
        # An edge that leaves a box for a detour has no reason to be straight; a chain has.
        forks = (len(upper.below) > 1) + (len(lower.above) > 1)
        return segment not in main, upper.is_box or lower.is_box, forks, abs(upper.position - middle)

    uppers: list[int] = []
    lowers: list[int] = []
    for segment in sorted(segments, key=claim) if len(segments) > 1 else segments:
        upper, lower = segment.upper.position, segment.lower.position
        at = bisect.bisect_left(uppers, upper)
        clear_left = at == 0 or lowers[at - 1] < lower
        if clear_left and (at == len(uppers) or (uppers[at] > upper and lowers[at] > lower)):
            uppers.insert(at, upper)
            lowers.insert(at, lower)
            segment.straight = True


def _left_to_right(columns: list[_Column]) -> list[_Column]:
    waiting = {column: len(column.left) for column in columns}
    ordered = [column for column in columns if not column.left]
    for column in ordered:
        for neighbour, _ in column.right:
            waiting[neighbour] -= 1
            if not waiting[neighbour]:
                ordered.append(neighbour)
    return ordered


def _pack(columns: list[_Column]) -> None:
    for column in columns:
        column.x = max((other.x + least for other, least in column.left), default=0)
    for sweep in range(_RELAXATIONS):
        for column in columns if sweep % 2 else reversed(columns):
            low = max((other.x + least for other, least in column.left), default=-1e9)
            high = min((other.x - least for other, least in column.right), default=1e9)
            wishes = [other.x + best for other, best in column.pulls]
            # A column that nothing pulls keeps close to a neighbour.
            wish = (
                statistics.median(wishes) if wishes else high if column.right else low if column.left else 0
            )
            column.x = max(low, min(high, wish))

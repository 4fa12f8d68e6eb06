"""Choose ports and heights, and trace each edge.

Edges run straight down through rows and bend only in the gaps between rows, where no box is.
"""

import bisect
import itertools
from collections.abc import Sequence

from onnx_explorer.scene.layout.grid import Grid, Segment, Vertex
from onnx_explorer.scene.layout.ordering import order
from onnx_explorer.scene.layout.placement import place, right_reach
from onnx_explorer.scene.layout.problem import Block, Layout, Net, Point

_LABEL_HEIGHT = 13
_ARROW_ROOM = 6
_PLAIN_GAP = 25
_PORT_SPACING = 12


def lay_out(blocks: Sequence[Block], nets: Sequence[Net]) -> Layout:
    grid = Grid(blocks, nets)
    order(grid.rows)
    place(grid.rows)
    vertices = list(itertools.chain.from_iterable(grid.rows))
    left = min((vertex.x - vertex.half for vertex in vertices), default=0)
    for vertex in vertices:
        vertex.x = round(vertex.x - left, 1)
    for vertex in grid.boxes:
        _spread_outputs(vertex)
    for vertex in grid.boxes:
        _spread_inputs(vertex)
    tops, bends, height = _heights(grid.rows)
    width = max((vertex.x + right_reach(vertex) for vertex in vertices), default=0)
    routes = [
        _trace(trunk, ends, tops, bends) for trunk, ends in zip(grid.trunks, grid.branches, strict=True)
    ]
    corners = [(vertex.x - vertex.half, tops[vertex.row]) for vertex in grid.boxes]
    return Layout(width, height, corners, routes, _label_room(grid, width))


def _upper_x(segment: Segment) -> float:
    return segment.upper.x + segment.upper_offset


def _lower_x(segment: Segment) -> float:
    return segment.lower.x + segment.lower_offset


def _spread(vertex: Vertex, wishes: list[float], anchor: int | None) -> list[float]:
    """Offsets near the rising `wishes`, apart and on the box. The one at `anchor` gets the centre."""
    reach = vertex.half * 0.62
    step = min(_PORT_SPACING, reach / len(wishes))
    last = len(wishes) - 1
    offsets = [
        max(-reach + i * step, min(reach - (last - i) * step, x - vertex.x)) for i, x in enumerate(wishes)
    ]
    start = anchor or 0
    if anchor is not None:
        offsets[anchor] = 0
    for i in range(start + 1, len(offsets)):
        offsets[i] = max(offsets[i], offsets[i - 1] + step)
    for i in reversed(range(start)):
        offsets[i] = min(offsets[i], offsets[i + 1] - step)
    return offsets


def _spread_outputs(vertex: Vertex) -> None:
    by_net: dict[int, list[Segment]] = {}
    for segment in vertex.below:
        if segment.upper_free:
            by_net.setdefault(segment.net, []).append(segment)
    if len(by_net) < 2:
        return

    def wish(segments: list[Segment]) -> float:
        return vertex.x if any(s.straight for s in segments) else sum(map(_lower_x, segments)) / len(segments)

    nets = sorted(by_net.values(), key=wish)
    anchor = next((i for i, segments in enumerate(nets) if any(s.straight for s in segments)), None)
    for segments, offset in zip(nets, _spread(vertex, list(map(wish, nets)), anchor), strict=True):
        for segment in segments:
            segment.upper_offset = offset


def _spread_inputs(vertex: Vertex) -> None:
    segments = sorted((segment for segment in vertex.above if segment.lower_free), key=_upper_x)
    if segments:
        anchor = next((i for i, segment in enumerate(segments) if segment.straight), None)
        for segment, offset in zip(
            segments, _spread(vertex, list(map(_upper_x, segments)), anchor), strict=True
        ):
            segment.lower_offset = offset


def _heights(rows: list[list[Vertex]]) -> tuple[list[float], list[tuple[float, float]], float]:
    """Each row's top, the heights between which edges bend below it, and the total height."""
    tops, bends, y = [], [], 0.0
    for row in rows:
        tops.append(y)
        y += max((vertex.block.height for vertex in row if vertex.block), default=0)
        below = [segment for vertex in row for segment in vertex.below]
        sway = max((abs(_upper_x(segment) - _lower_x(segment)) for segment in below), default=0)
        labelled = any(s.upper.block and s.upper.block.label_room for s in below)
        lead = _LABEL_HEIGHT if labelled else 2
        arrow = _ARROW_ROOM if any(s.lower.is_box and s.lower_free for s in below) else 2
        plain = _PLAIN_GAP if labelled and arrow == _ARROW_ROOM else 8 + lead
        gap = max(plain, lead + arrow + round(min(60, 10 + sway * 0.07))) if sway > 1 else plain
        bends.append((y + lead, y + gap - arrow))
        y += gap if row is not rows[-1] else 0
    return tops, bends, y


def _trace(
    trunk: list[Segment], branches: list[Segment], tops: list[float], bends: list[tuple[float, float]]
) -> list[list[Point]]:
    def bend(segment: Segment) -> list[Point]:
        upper, lower, (start, end) = _upper_x(segment), _lower_x(segment), bends[segment.upper.row]
        return [(upper, start), (lower, end)] if abs(upper - lower) > 0.25 else []

    first = (trunk or branches)[0]
    source = first.upper
    assert source.block
    shared = [(_upper_x(first), tops[source.row] + source.block.height)]
    reached = [1]  # how many of the shared points lead to each row
    for segment in trunk:
        shared += bend(segment)
        reached.append(len(shared))
    return [
        [*shared[: reached[each.upper.row - source.row]], *bend(each), (_lower_x(each), tops[each.lower.row])]
        for each in branches
    ]


def _label_room(grid: Grid, width: float) -> list[float]:
    """For each net, the free width to the right of where it leaves its source."""
    obstacles = []
    for row in grid.rows:
        tallest = max((vertex.block.height for vertex in row if vertex.block), default=0)
        lines = [_upper_x(segment) for vertex in row for segment in vertex.below]
        uneven = any(v.block and v.is_box and v.block.height < tallest for v in row)
        walls = [v.x - v.half for v in row if uneven and v.block and v.block.height == tallest]
        obstacles.append(sorted([*lines, *walls, width + _PORT_SPACING]))
    room = []
    for trunk, branches in zip(grid.trunks, grid.branches, strict=True):
        first = (trunk or branches)[0]
        places, x = obstacles[first.upper.row], _upper_x(first)
        room.append(places[bisect.bisect_right(places, x + 0.5)] - x)
    return room

"""Lay out a problem from start to end. The last steps are here: give rows their heights, and trace each edge.

Edges run straight down through rows and bend only in the gaps between rows, where no box is.
"""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from onnx_explorer.scene.layout.grid import Grid, Segment, Tree, Vertex
from onnx_explorer.scene.layout.ordering import order
from onnx_explorer.scene.layout.placement import place
from onnx_explorer.scene.layout.ports import PORT_SPACING, spread_inputs, spread_outputs
from onnx_explorer.scene.layout.problem import STRAIGHT_ENOUGH, Block, Layout, Net, Point

_LABEL_HEIGHT = 13
_ARROW_ROOM = 6
_LEAST_ROOM = 2  # above and below a bend, where there is no label or arrow
_PLAIN_GAP = 25
_TALLEST_BEND = 40


class _Band(NamedTuple):
    """The heights of one row: of its boxes, and of the stretch below them in which edges bend."""

    top: float
    bottom: float
    bend_start: float
    bend_end: float


def lay_out(blocks: Sequence[Block], nets: Sequence[Net]) -> Layout:
    grid = Grid(blocks, nets)
    order(grid.rows)
    place(grid.rows)
    vertices = list(itertools.chain.from_iterable(grid.rows))
    left = min((vertex.x - vertex.half for vertex in vertices), default=0)
    for vertex in vertices:
        vertex.x = round(vertex.x - left, 1)
    for vertex in grid.boxes:
        spread_outputs(vertex)
    for vertex in grid.boxes:
        spread_inputs(vertex)
    bands = _bands(grid.rows)
    width = max((vertex.x + vertex.right_reach for vertex in vertices), default=0)
    return Layout(
        width=width,
        height=bands[-1].bottom if bands else 0.0,
        corners=[(vertex.x - vertex.half, bands[vertex.row].top) for vertex in grid.boxes],
        routes=_all_routes(grid.trees, bands),
        label_room=_label_room(grid, width),
    )


def _height(row: list[Vertex]) -> float:
    return max(vertex.height for vertex in row)


def _bands(rows: list[list[Vertex]]) -> list[_Band]:
    bands = []
    top = 0.0
    for row in rows:
        bottom = top + _height(row)
        above_bend, below_bend, gap = _gap([segment for vertex in row for segment in vertex.below])
        bands.append(_Band(top, bottom, bottom + above_bend, bottom + gap - below_bend))
        top = bottom + gap
    return bands


def _gap(segments: list[Segment]) -> tuple[int, int, int]:
    """What these segments need between two rows: the room above their bends, that below them, and the whole."""
    has_labels = any(segment.upper.label_room for segment in segments)
    has_arrows = any(segment.lower_free for segment in segments)
    above = _LABEL_HEIGHT if has_labels else _LEAST_ROOM
    below = _ARROW_ROOM if has_arrows else _LEAST_ROOM
    if has_labels and has_arrows:
        whole = _PLAIN_GAP
    else:
        whole = above + 8
    sway = max((abs(segment.upper_x - segment.lower_x) for segment in segments), default=0)
    if sway > 1:
        bend = round(min(_TALLEST_BEND, 10 + sway * 0.035))
        whole = max(whole, above + below + bend)
    return above, below, whole


def _all_routes(trees: list[Tree], bands: list[_Band]) -> list[list[list[Point]]]:
    routes = [_routes(tree, bands) for tree in trees]
    for tree, own in zip(trees, routes, strict=True):
        if tree.joins is None:
            continue
        for route, shared in zip(own, routes[tree.joins], strict=True):
            _, joined_at = route[-1]
            route.extend(shared[bisect.bisect_right(shared, joined_at, key=lambda point: point[1]) :])
    return routes


def _routes(tree: Tree, bands: list[_Band]) -> list[list[Point]]:
    """The points of the way to each target."""
    source = tree.first.upper
    trunk = [(tree.first.upper_x, bands[source.row].top + source.height)]
    points_down_to = {source.row: 1}  # how many of the trunk's lead to each row
    for segment in tree.trunk:
        trunk += _bend(segment, bands)
        points_down_to[segment.lower.row] = len(trunk)
    routes = []
    for branch in tree.branches:
        shared = trunk[: points_down_to[branch.upper.row]]
        end = branch.lower_x, bands[branch.lower.row].top
        routes.append([*shared, *_bend(branch, bands), end])
    return routes


def _bend(segment: Segment, bands: list[_Band]) -> list[Point]:
    start, end = segment.upper_x, segment.lower_x
    if abs(start - end) <= STRAIGHT_ENOUGH:
        return []
    band = bands[segment.upper.row]
    return [(start, band.bend_start), (end, band.bend_end)]


def _label_room(grid: Grid, width: float) -> list[float]:
    """For each net, the free width to the right of where it leaves its source."""
    obstacles = [sorted([*_obstacles(row), width + PORT_SPACING]) for row in grid.rows]
    room = []
    for tree in grid.trees:
        x = tree.first.upper_x
        in_row = obstacles[tree.first.upper.row]
        room.append(in_row[bisect.bisect_right(in_row, x + 0.5)] - x)
    return room


def _obstacles(row: list[Vertex]) -> list[float]:
    """The x of all that a label under a box may run into: edges, and boxes that reach further down."""
    found = [segment.upper_x for vertex in row for segment in vertex.below]
    tallest = _height(row)
    if any(vertex.is_box and vertex.height < tallest for vertex in row):
        found += [vertex.x - vertex.half for vertex in row if vertex.height == tallest]
    return found

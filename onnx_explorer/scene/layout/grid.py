"""Blocks in rows, with each long net passing through one waypoint in every row that it crosses.

All targets of a net branch off the same waypoints, so a value that feeds many layers is one bus.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onnx_explorer.scene.layout.problem import Block, End, Net
from onnx_explorer.scene.layout.ranks import rank, span


@dataclass(eq=False, slots=True)
class Vertex:
    """A block, or a waypoint if `block` is None. `x` is its centre."""

    row: int
    block: Block | None = None
    half: float = 0
    position: int = 0
    x: float = 0
    above: "list[Segment]" = field(default_factory=list)
    below: "list[Segment]" = field(default_factory=list)

    @property
    def is_box(self) -> bool:
        return self.half > 0


@dataclass(eq=False, slots=True)
class Segment:
    """A step of a net from one row to the next. Offsets are from the centres; `free` ends may move."""

    net: int
    upper: Vertex
    lower: Vertex
    upper_offset: float
    lower_offset: float
    upper_free: bool
    lower_free: bool
    straight: bool = False


class Grid:
    def __init__(self, blocks: Sequence[Block], nets: Sequence[Net]) -> None:
        ranks = rank(blocks, nets)
        self.boxes = [Vertex(row, block, block.width / 2) for row, block in zip(ranks, blocks, strict=True)]
        self.rows: list[list[Vertex]] = [[] for _ in range(max(ranks, default=-1) + 1)]
        for vertex in self.boxes:
            self.rows[vertex.row].append(vertex)
        self.trunks: list[list[Segment]] = []
        self.branches: list[list[Segment]] = []
        for index, net in enumerate(nets):
            stops = [self._end(net.source)]
            for step in range(1, span(net, ranks)):
                waypoint = Vertex(ranks[net.source.block] + step)
                self.rows[waypoint.row].append(waypoint)
                stops.append((waypoint, 0.0, False))
            self.trunks.append([_join(index, stops[i], stops[i + 1]) for i in range(len(stops) - 1)])
            top = ranks[net.source.block]
            self.branches.append(
                [_join(index, stops[ranks[t.block] - top - 1], self._end(t)) for t in net.targets]
            )

    def _end(self, end: End) -> tuple[Vertex, float, bool]:
        vertex = self.boxes[end.block]
        return (vertex, 0.0, vertex.is_box) if end.x is None else (vertex, end.x - vertex.half, False)


def _join(net: int, upper: tuple[Vertex, float, bool], lower: tuple[Vertex, float, bool]) -> Segment:
    segment = Segment(net, upper[0], lower[0], upper[1], lower[1], upper[2], lower[2])
    upper[0].below.append(segment)
    lower[0].above.append(segment)
    return segment

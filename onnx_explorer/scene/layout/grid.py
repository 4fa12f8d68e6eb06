"""Blocks in rows, with each long net passing through one waypoint in every row that it crosses.

All targets of a net branch off the same waypoints, so a value that feeds many layers is one bus.
Nets that merge share one too: each steps onto the waypoints of the longest.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.scene.layout.problem import Block, End, Net
from onnx_explorer.scene.layout.ranks import rank, span


@dataclass(eq=False, slots=True)
class Vertex:
    """A block, or a waypoint if `block` is None."""

    row: int
    block: Block | None = None
    half: float = 0  # of its width
    position: int = 0  # in its row
    x: float = 0  # of its centre
    above: "list[Segment]" = field(default_factory=list)
    below: "list[Segment]" = field(default_factory=list)

    @property
    def is_box(self) -> bool:
        """Ports and waypoints have no width."""
        return self.half > 0

    @property
    def height(self) -> float:
        return self.block.height if self.block else 0

    @property
    def label_room(self) -> float:
        return self.block.label_room if self.block else 0

    @property
    def right_reach(self) -> float:
        """How far it, or its label, goes to the right of its centre."""
        return max(self.half, self.label_room)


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

    @property
    def upper_x(self) -> float:
        return self.upper.x + self.upper_offset

    @property
    def lower_x(self) -> float:
        return self.lower.x + self.lower_offset


class Tree(NamedTuple):
    """The segments of one net: a trunk through its waypoints, and a branch from that to each target."""

    trunk: list[Segment]
    branches: list[Segment]
    joins: int | None = None  # the net on whose trunk its branches end

    @property
    def first(self) -> Segment:
        """One that leaves the source."""
        return (self.trunk or self.branches)[0]


class _Stop(NamedTuple):
    """Where a net meets a vertex."""

    vertex: Vertex
    offset: float = 0.0
    is_free: bool = False


class Grid:
    """`boxes` has the vertex of each block, and `trees` the segments of each net."""

    def __init__(self, blocks: Sequence[Block], nets: Sequence[Net]) -> None:
        self._ranks = rank(blocks, nets)
        self.boxes = [
            Vertex(row, block, block.width / 2) for row, block in zip(self._ranks, blocks, strict=True)
        ]
        self.rows: list[list[Vertex]] = [[] for _ in range(max(self._ranks, default=-1) + 1)]
        for vertex in self.boxes:
            self.rows[vertex.row].append(vertex)
        hosts = self._hosts(nets)
        trees = {index: self._add_net(index, net) for index, net in enumerate(nets) if index not in hosts}
        for index, host in hosts.items():
            trees[index] = self._add_joining(index, nets[index], trees[host])._replace(joins=host)
        self.trees = [trees[index] for index in range(len(nets))]

    def _hosts(self, nets: Sequence[Net]) -> dict[int, int]:
        """For each net that steps onto another's waypoints: the one with the same targets that starts highest."""
        merging = [index for index, net in enumerate(nets) if net.merges and span(net, self._ranks) > 1]
        highest: dict[tuple[End, ...], int] = {}
        hosts = {}
        for index in sorted(merging, key=lambda index: self._ranks[nets[index].source.block]):
            host = highest.setdefault(nets[index].targets, index)
            if host != index:
                hosts[index] = host
        return hosts

    def _add_joining(self, index: int, net: Net, host: Tree) -> Tree:
        """A target in the very next row is reached directly."""
        source = self._stop_at(net.source)
        waypoint = host.trunk[source.vertex.row - host.first.upper.row].lower
        onto_host = _join(index, source, _Stop(waypoint))
        branches = []
        for target in net.targets:
            if self._ranks[target.block] == waypoint.row:
                branches.append(_join(index, source, self._stop_at(target)))
            else:
                branches.append(onto_host)
        return Tree([], branches)

    def _add_net(self, index: int, net: Net) -> Tree:
        top = self._ranks[net.source.block]
        stops = [self._stop_at(net.source)]  # one in each row from `top` down
        for row in range(top + 1, top + span(net, self._ranks)):
            waypoint = Vertex(row)
            self.rows[row].append(waypoint)
            stops.append(_Stop(waypoint))
        trunk = [_join(index, upper, lower) for upper, lower in itertools.pairwise(stops)]
        branches = []
        for target in net.targets:
            row_above = self._ranks[target.block] - 1
            branches.append(_join(index, stops[row_above - top], self._stop_at(target)))
        return Tree(trunk, branches)

    def _stop_at(self, end: End) -> _Stop:
        vertex = self.boxes[end.block]
        if end.x is None:
            return _Stop(vertex, is_free=vertex.is_box)
        return _Stop(vertex, end.x - vertex.half)


def _join(net: int, upper: _Stop, lower: _Stop) -> Segment:
    segment = Segment(
        net, upper.vertex, lower.vertex, upper.offset, lower.offset, upper.is_free, lower.is_free
    )
    upper.vertex.below.append(segment)
    lower.vertex.above.append(segment)
    return segment

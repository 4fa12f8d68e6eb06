"""Put the levels inside each other, and join the pieces of each edge across their frames."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx_explorer.model.graph import Value
from onnx_explorer.scene.buses import Port
from onnx_explorer.scene.faces import Face, Text, group_title, with_result, with_type
from onnx_explorer.scene.family_boxes import family_title, with_common_type
from onnx_explorer.scene.layout.problem import Point
from onnx_explorer.scene.level_problem import Level
from onnx_explorer.scene.levels import Levels
from onnx_explorer.scene.metrics import fit, width
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import Overlay
from onnx_explorer.scene.scene import Badge, Box, Edge, Scene
from onnx_explorer.shapes.infer import Types

_LEAST_LABEL_ROOM = 26
_LEAST_OF_A_LABEL = 0.6  # A shape that is cut shorter than this says nothing.


class _Head(NamedTuple):
    """The start of an edge: its real source, the way so far, and the room for its label."""

    item: Item
    points: list[Point]
    room: float


class _Tail(NamedTuple):
    """The end of an edge: its real target, and the rest of the way there."""

    item: Item
    points: list[Point]


@dataclass
class _Crossings:
    """The pieces of the edges that cross one frame."""

    entering: dict[Value, list[_Tail]] = field(default_factory=dict)
    leaving: dict[Value, _Head] = field(default_factory=dict)


def compose(levels: Levels, top: Level, types: Types, overlay: Overlay | None) -> Scene:
    scene = Scene(top.width, top.height, overlay=overlay)
    _Composer(levels, types, scene).add_level(top, 0, 0, is_shaded=True)
    if overlay:
        scene.boxes = [_marked(box, overlay) for box in scene.boxes]
        badge_ends = [box.x + box.badge.x + box.badge.width for box in scene.boxes if box.badge]
        scene.width = max([scene.width, *badge_ends])
    return scene


def _marked(box: Box, overlay: Overlay) -> Box:
    if box.is_open:
        return box
    if overlay.mutes:
        box = box._replace(face=replace(box.face, family="other", mix=[]))
    mark = overlay.mark(box.item)
    if mark is None:
        return box
    size = width(mark.words, "badge") + 9 if mark.words else 0
    x = max(box.face.width / 2 + 7, box.face.width - size - 4)
    return box._replace(badge=Badge(x, size, mark.words, mark.colour))


class _Composer:
    """Adds boxes and edges to a scene."""

    def __init__(self, levels: Levels, types: Types, scene: Scene) -> None:
        self._scene = scene
        self._levels = levels
        self._types = types
        self._labelled: set[tuple[Item, Value]] = set()

    def add_level(self, level: Level, left: float, top: float, is_shaded: bool) -> _Crossings:
        """Add a level's boxes, and the edges that lie wholly inside it."""
        left += level.shift[0]
        top += level.shift[1]
        inner = self._add_boxes(level, left, top, is_shaded)
        return self._add_edges(level, left, top, inner)

    def _add_boxes(self, level: Level, left: float, top: float, is_shaded: bool) -> dict[Item, _Crossings]:
        """Returns what crosses the frame of each open one."""
        crossings = {}
        for member, (x, y) in zip(level.members, level.layout.corners, strict=True):
            if not isinstance(member, Item):
                continue
            inner = level.inner.get(member)
            if inner is None:
                self._scene.boxes.append(Box(member, left + x, top + y, self._face(member)))
                continue
            face = Face(inner.width, inner.height, [_frame_title(member)])
            self._scene.boxes.append(Box(member, left + x, top + y, face, is_open=True, is_shaded=is_shaded))
            crossings[member] = self.add_level(inner, left + x, top + y, not is_shaded)
        return crossings

    def _add_edges(self, level: Level, left: float, top: float, inner: dict[Item, _Crossings]) -> _Crossings:
        """Returns the pieces of those that go on outside the level."""
        own = _Crossings()
        layout = level.layout
        for (net, carried), routes, room in zip(
            level.nets.items(), layout.routes, layout.label_room, strict=True
        ):
            source = level.members[net.source.block]
            for end, values, route in zip(net.targets, carried, routes, strict=True):
                points = [(left + x, top + y) for x, y in route]
                target = level.members[end.block]
                edges: dict[tuple[Item, Item, tuple[Point, ...]], Edge] = {}  # Values on one way share one.
                for value in values:
                    head = _head_at(source, value, room, inner)
                    if not isinstance(target, Item):
                        assert head
                        own.leaving[value] = head._replace(points=head.points + points)
                        continue
                    for item, rest in _tails_at(target, value, inner):
                        if head is None:
                            own.entering.setdefault(value, []).append(_Tail(item, points + rest))
                            continue
                        way = head.points + points + rest
                        edge = Edge([], head.item, item, way, "")
                        edges.setdefault((head.item, item, tuple(way)), edge).values.append(value)
                for edge in edges.values():
                    self._add_edge(edge, _head_at(source, edge.values[0], room, inner))
        return own

    def _add_edge(self, edge: Edge, head: _Head | None) -> None:
        if head and self._wants_label(head, edge.values[0], edge.target):
            self._labelled.add((head.item, edge.values[0]))
            whole = self._label(edge.values)
            label = fit(whole, "label", head.room - 8)
            if label != whole and whole[len(label) - 1 :][:1].isdigit():  # 192 must not read as 19.
                label = label[:-1].rstrip("0123456789") + "…"
            if label == whole or len(label) >= len(whole) * _LEAST_OF_A_LABEL:
                edge = edge._replace(label=label)
        self._scene.edges.append(edge)

    def _face(self, item: Item) -> Face:
        """With what inference has found, which came too late to change its size."""
        face = self._levels.face(item)
        if item.family and self._types.are_inferred:
            return with_common_type(face, item.family, self._types, self._levels.shapes)
        if item.value and item.kind in ("input", "output"):
            return with_type(face, self._types.of(item.value), item.value.stated_type, self._levels.shapes)
        if face.result_x is not None and item.node and item.node.first_output:
            return with_result(face, self._types.of(item.node.first_output), self._levels.shapes)
        return face

    def _wants_label(self, head: _Head, value: Value, target: Item) -> bool:
        """A shape is said once for each value, and not where a pill or the node itself already says it."""
        source = head.item
        if (source, value) in self._labelled or head.room < _LEAST_LABEL_ROOM or source.kind == "stub":
            return False
        if source.family or target.family:
            return False
        pill = source.value
        if pill is None and target.kind == "output":
            pill = target.value
        if pill and pill.stated_type:
            return False
        return self._levels.face(source).result_x is None

    def _label(self, values: list[Value]) -> str:
        if len(values) > 1:
            return f"{len(values)} values"
        known = self._types.of(values[0])
        if known is None:
            return ""
        if known.shape is None:
            return known.container
        return self._levels.shapes.as_product(known.shape)


def _frame_title(item: Item) -> Text:
    if item.family:
        return family_title(item.family)
    assert item.group
    return group_title(item.group)


def _head_at(source: Item | Port, value: Value, room: float, inner: dict[Item, _Crossings]) -> _Head | None:
    """None if the source is a port, so that the edge starts outside the level."""
    if not isinstance(source, Item):
        return None
    if source in inner and not source.family:
        return inner[source].leaving[value]
    return _Head(source, [], room)


def _tails_at(target: Item, value: Value, inner: dict[Item, _Crossings]) -> list[_Tail]:
    if target in inner and not target.family:
        return inner[target].entering.get(value, [])
    return [_Tail(target, [])]

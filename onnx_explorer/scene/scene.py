"""The scene: boxes and edges in absolute coordinates, ready for any renderer."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx_explorer.model.graph import Value
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.scene.faces import Face, Text, header_of, with_type
from onnx_explorer.scene.layout.problem import Point
from onnx_explorer.scene.levels import Level, Levels
from onnx_explorer.scene.metrics import fit, width
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import Overlay
from onnx_explorer.shapes.infer import Types

_LEAST_LABEL_ROOM = 26


class Badge(NamedTuple):
    """An overlay's mark, astride the top of its box and to the right of where the main edge arrives."""

    x: float
    width: float
    words: str
    colour: str


class Box(NamedTuple):
    item: Item
    x: float
    y: float
    face: Face
    is_open: bool = False
    badge: Badge | None = None
    is_shaded: bool = False  # Frames inside frames alternate, so that depth does not darken.


class Edge(NamedTuple):
    """From the box that makes the values to one that takes them, through any frames between."""

    values: list[Value]
    source: Item
    target: Item
    points: list[Point]
    label: str

    @property
    def shape_only(self) -> bool:
        return bool(self.target.units) and self.target.tally.only_measured.issuperset(self.values)

    @property
    def path(self) -> str:
        """SVG path data."""
        x, y = self.points[0]
        steps = [f"M{x:.1f} {y:.1f}"]
        for next_x, next_y in self.points[1:]:
            if abs(next_x - x) > 0.25:
                middle = (y + next_y) / 2
                steps.append(f"C{x:.1f} {middle:.1f} {next_x:.1f} {middle:.1f} {next_x:.1f} {next_y:.1f}")
            else:
                steps.append(f"V{next_y:.1f}")
            x, y = next_x, next_y
        return "".join(steps)


@dataclass
class Scene:
    """A frame comes before the boxes inside it."""

    width: float
    height: float
    boxes: list[Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    overlay: Overlay | None = None


class _Head(NamedTuple):
    """The start of an edge: its real source, the way so far, and the room for its label."""

    item: Item
    points: list[Point]
    room: float


_Tails = list[tuple[Item, list[Point]]]


def compose(levels: Levels, top: Level, types: Types, overlay: Overlay | None) -> Scene:
    composer = _Composer(levels, types, Scene(top.width, top.height))
    composer.add(top, 0, 0)
    scene = composer.scene
    if overlay:
        scene.overlay, scene.boxes = (
            overlay,
            [box if box.is_open else _marked(box, overlay) for box in scene.boxes],
        )
        scene.width = max(
            [scene.width, *(box.x + box.badge.x + box.badge.width for box in scene.boxes if box.badge)]
        )
    return scene


def _marked(box: Box, overlay: Overlay) -> Box:
    face, mark = box.face, overlay.mark(box.item)
    if overlay.mutes:
        face = replace(face, family="other", mix=[])
    if mark is None:
        return box._replace(face=face)
    size = width(mark.words, "badge") + 9 if mark.words else 0
    return box._replace(
        face=face, badge=Badge(max(face.width / 2 + 7, face.width - size - 4), size, mark.words, mark.colour)
    )


class _Composer:
    def __init__(self, levels: Levels, types: Types, scene: Scene) -> None:
        self.scene = scene
        self._levels = levels
        self._types = types
        self._labelled: set[tuple[Item, Value]] = set()

    def add(
        self, level: Level, left: float, top: float, shaded: bool = True
    ) -> tuple[dict[Value, _Tails], dict[Value, _Head]]:
        """Add a level's boxes and whole edges. Returns the parts of edges that cross its frame."""
        left, top = left + level.shift[0], top + level.shift[1]
        crossing = {}
        for member, (x, y) in zip(level.members, level.layout.corners, strict=True):
            if isinstance(member, Value):
                continue
            if inner := level.inner.get(member):
                face = Face(inner.width, inner.height, [header_of(member)[0]])
                self.scene.boxes.append(Box(member, left + x, top + y, face, is_open=True, is_shaded=shaded))
                crossing[member] = self.add(inner, left + x, top + y, not shaded)
            else:
                self.scene.boxes.append(Box(member, left + x, top + y, self._face(member)))

        entering: dict[Value, _Tails] = {}
        leaving: dict[Value, _Head] = {}
        layout = level.layout
        for net, values, routes, room in zip(
            level.nets, level.carried, layout.routes, layout.label_room, strict=True
        ):
            source, value = level.members[net.source.block], values[0]
            head = None
            if isinstance(source, Item):
                head = crossing[source][1][value] if source in crossing else _Head(source, [], room)
            for end, route in zip(net.targets, routes, strict=True):
                points, target = [(left + x, top + y) for x, y in route], level.members[end.block]
                if isinstance(target, Value):
                    assert head
                    leaving[value] = head._replace(points=head.points + points)
                    continue
                for item, rest in (
                    crossing[target][0].get(value, []) if target in crossing else [(target, [])]
                ):
                    if head:
                        label = self._label(head, values, item)
                        self.scene.edges.append(
                            Edge(values, head.item, item, head.points + points + rest, label)
                        )
                    else:
                        entering.setdefault(value, []).append((item, points + rest))
        return entering, leaving

    def _result(self, item: Item) -> ValueType | None:
        first = next(iter(item.node.outputs), None) if item.node else None
        return self._types.of(first) if first else None

    def _face(self, item: Item) -> Face:
        face = self._levels.face(item)
        if item.value and item.kind in ("input", "output") and len(face.texts) > 1:
            return with_type(face, self._types.of(item.value), self._levels.names)
        if face.result_at and (known := self._result(item)) and known.shape is not None:
            x, y, room = face.result_at
            words = fit(f"→ [{', '.join(self._levels.names.sizes(known.shape))}]", "note", room)
            return replace(face, texts=[*face.texts, Text(x, y, "note", words)])
        return face

    def _label(self, head: _Head, values: list[Value], target: Item) -> str:
        """Said once for each value, and not where a pill or the node itself already says it."""
        if (head.item, values[0]) in self._labelled or head.room < _LEAST_LABEL_ROOM:
            return ""
        pill = head.item.value or (target.value if target.kind == "output" else None)
        if (pill and pill.stated_type) or head.item.kind == "stub" or self._levels.face(head.item).result_at:
            return ""
        self._labelled.add((head.item, values[0]))
        if len(values) > 1:
            words = f"{len(values)} values"
        elif (known := self._types.of(values[0])) and known.shape is not None:
            words = self._levels.names.product(known.shape)
        else:
            words = known.container if known else ""
        return fit(words, "label", head.room - 8)

"""The scene: boxes and edges in absolute coordinates, ready for any renderer."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.model.graph import Value
from onnx_explorer.scene.faces import Face
from onnx_explorer.scene.layout.problem import STRAIGHT_ENOUGH, Point
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import Overlay


class Badge(NamedTuple):
    """An overlay's mark, astride the top of its box and to the right of where the main edge arrives."""

    x: float
    width: float
    words: str
    colour: str


class Box(NamedTuple):
    """An item in its place. An open group is a frame around the boxes of its children."""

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
        """Whether the target uses nothing but the shapes of the values."""
        return self.target.tally.only_measured.issuperset(self.values)

    @property
    def is_bus(self) -> bool:
        return len(self.values) > 1 or bool(self.source.family or self.target.family)

    @property
    def path(self) -> str:
        """SVG path data."""
        x, y = self.points[0]
        steps = [f"M{x:.1f} {y:.1f}"]
        for next_x, next_y in self.points[1:]:
            if abs(next_x - x) > STRAIGHT_ENOUGH:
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

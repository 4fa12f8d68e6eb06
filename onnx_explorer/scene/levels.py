"""Lay out each open group alone, with ports where edges cross its frame."""

from collections.abc import Set

from onnx_explorer.model.graph import Value
from onnx_explorer.scene.buses import Buses
from onnx_explorer.scene.faces import HEADER_HEIGHT, Face, face_of, header_width
from onnx_explorer.scene.family_boxes import family_face, family_level
from onnx_explorer.scene.layout.problem import Block, Layout, Net
from onnx_explorer.scene.layout.routing import lay_out
from onnx_explorer.scene.level_problem import Level, LevelProblem
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.scene.shape_text import ShapeText

_FRAME_PAD = 12


class Levels:
    """Remembers faces and layouts. Equal blocks pose equal problems, and so share one layout."""

    def __init__(self, outline: Outline) -> None:
        self.shapes = ShapeText(outline.model)
        self._outline = outline
        self._buses = Buses(outline)
        self._faces: dict[Item, Face] = {}
        self._layouts: dict[tuple[tuple[Block, ...], tuple[Net, ...]], Layout] = {}
        self._latest: dict[tuple[Item, bool], Level] = {}

    def share_layouts_with(self, other: "Levels") -> None:
        """A layout depends on its problem alone, so those of another model serve too."""
        self._layouts = other._layouts  # noqa: SLF001

    def face(self, item: Item) -> Face:
        if item.family and item not in self._faces:
            self._faces[item] = family_face(item.family, self.shapes)
        if item not in self._faces:
            self._faces[item] = face_of(item, self._outline.tree.folding, self.shapes)
        return self._faces[item]

    def level(self, group: Item, opened: Set[Item], framed: bool = False) -> Level:
        """Unframed, the group fills the picture, and what crosses its border is shown as named pills."""
        children = self._outline.children(group)
        shown = children if framed else [*children, *self._outline.border_families(group)]
        inner = {child: self.level(child, opened, framed=True) for child in shown if child in opened}
        latest = self._latest.get((group, framed))
        if latest is None or latest.inner != inner:
            latest = self._arrange(group, children, inner, framed)
            self._latest[group, framed] = latest
        return latest

    def _arrange(self, group: Item, children: list[Item], inner: dict[Item, Level], framed: bool) -> Level:
        if group.family:
            return family_level(group, children, list(map(self.face, children)))
        takes, gives = _crossing(group, children, inner)
        outline, buses = self._outline, self._buses
        problem = LevelProblem(outline, self.face, inner)
        if framed:
            inputs = [
                outline.passing_pill("input", group, each)
                for each in buses.own_members(group, "input", takes)
            ]
            outputs = [
                outline.passing_pill("output", group, each)
                for each in buses.own_members(group, "output", gives)
            ]
            entering, leaving = buses.entries(group, takes, children), buses.exits(group, gives)
        else:
            inputs = [outline.border_pill("input", group, end) for end in buses.ends(group, "input", takes)]
            outputs = [
                outline.border_pill("output", group, end) for end in buses.ends(group, "output", gives)
            ]
            entering, leaving = [], []
        problem.add_all([*inputs, *children, *outputs], entering, leaving)

        carried = problem.nets()
        blocks, nets = tuple(problem.blocks), tuple(carried)
        if (blocks, nets) not in self._layouts:
            self._layouts[blocks, nets] = lay_out(blocks, nets)
        layout = self._layouts[blocks, nets]
        level = Level(problem.members, carried, inner, layout, layout.width, layout.height)
        if framed:
            assert group.group
            _add_frame(level, blocks, header_width(group.group))
        return level


def _crossing(group: Item, children: list[Item], inner: dict[Item, Level]) -> tuple[list[Value], list[Value]]:
    """Those of the values that a group takes and gives which one of its boxes is joined to."""
    used: set[Value] = set()
    for child in children:
        used.update(inner[child].entries if child in inner else child.takes)
    made = {value for child in children for value in child.gives}
    return [value for value in group.takes if value in used], [
        value for value in group.gives if value in made
    ]


def _add_frame(level: Level, blocks: tuple[Block, ...], title_width: float) -> None:
    """Make room around the layout, and find where its ports are on the frame."""
    entries: dict[Value, float] = {}
    exits: dict[Value, float] = {}
    for member, block, (x, _) in zip(level.members, blocks, level.layout.corners, strict=True):
        if not isinstance(member, Item):
            ports = entries if block.pin == "top" else exits
            ports.update(dict.fromkeys(member, x))
    # A row of ports is as high as the header, so with one the layout starts at the very top.
    if entries:
        left, top = max(_FRAME_PAD, title_width - min(entries.values())), 0
    else:
        left, top = _FRAME_PAD, HEADER_HEIGHT + 4
    bottom = 0 if exits else _FRAME_PAD
    level.shift = left, top
    level.width = max(left + level.width + _FRAME_PAD, title_width + _FRAME_PAD)
    level.height += top + bottom
    level.entries = {value: left + x for value, x in entries.items()}
    level.exits = {value: left + x for value, x in exits.items()}

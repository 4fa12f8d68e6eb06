"""Lay out each open group alone, with ports where edges cross its frame."""

from collections.abc import Set
from dataclasses import dataclass, field

from onnx_explorer.model.graph import Value
from onnx_explorer.scene.faces import HEADER_HEIGHT, Face, face_of, header_of
from onnx_explorer.scene.layout.problem import Block, End, Layout, Net
from onnx_explorer.scene.layout.ranks import rank, span
from onnx_explorer.scene.layout.routing import lay_out
from onnx_explorer.scene.notes import DimensionNames
from onnx_explorer.scene.outline import Item, Kind, Outline

_FRAME_PAD = 12
_LABEL_ROOM = 84
_WAYPOINTS_PER_BOX = 30  # past this, the longest edges become labelled stubs


@dataclass(eq=False)
class Level:
    """One group's children in place. `members[i]` is block i: an item, or the value of a port."""

    members: list[Item | Value]
    nets: list[Net]
    carried: list[list[Value]]  # by each net
    inner: "dict[Item, Level]"
    layout: Layout
    shift: tuple[float, float] = (0, 0)  # of the layout within the frame
    width: float = 0
    height: float = 0
    ins: dict[Value, float] = field(default_factory=dict)
    outs: dict[Value, float] = field(default_factory=dict)


class Levels:
    """Remembers faces and layouts. Equal blocks pose equal problems, and so share one layout."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        ends = (*outline.model.inputs, *outline.model.outputs)
        self.names = DimensionNames(size for value in ends for size in value.shape or ())
        self._faces: dict[Item, Face] = {}
        self._layouts: dict[tuple[tuple[Block, ...], tuple[Net, ...]], Layout] = {}
        self._pills: dict[tuple[Kind, Item, Value], Item] = {}
        self._latest: dict[tuple[Item, bool], Level] = {}

    def face(self, item: Item) -> Face:
        if item not in self._faces:
            self._faces[item] = face_of(item, self.outline.tree.folding, self.names)
        return self._faces[item]

    def level(self, group: Item, opened: Set[Item], framed: bool = False) -> Level:
        """Unframed, the group fills the picture, and what crosses its border is shown as named pills."""
        children = self.outline.children(group)
        inner = {child: self.level(child, opened, framed=True) for child in children if child in opened}
        latest = self._latest.get((group, framed))
        if latest is None or latest.inner != inner:
            latest = self._latest[group, framed] = self._arrange(group, children, inner, framed)
        return latest

    def _pill(self, kind: Kind, parent: Item, value: Value) -> Item:
        if (kind, parent, value) not in self._pills:
            self._pills[kind, parent, value] = self.outline.add_pill(kind, parent, value)
        return self._pills[kind, parent, value]

    def _arrange(self, group: Item, children: list[Item], inner: dict[Item, Level], framed: bool) -> Level:
        used = {v for child in children for v in (inner[child].ins if child in inner else child.takes)}
        made = {v for child in children for v in child.gives}
        takes = [value for value in group.takes if value in used]
        gives = [value for value in group.gives if value in made]
        if not framed:
            ins, outs = (
                [self._pill("input", group, v) for v in takes],
                [self._pill("output", group, v) for v in gives],
            )
            children, takes, gives = [*ins, *children, *outs], [], []

        wiring = _Wiring(self, inner)
        for value in takes:
            wiring.add_port(value, Block(0, HEADER_HEIGHT - 4, pin="top"))
        later = {value for child in children for value in child.gives}
        for child in children:
            wiring.add_item(child, later)
        for value in gives:
            wiring.add_port(value, Block(0, 0, pin="bottom"))
        wiring.shorten()
        blocks, (nets, carried) = tuple(wiring.blocks), wiring.nets()
        if (blocks, nets) not in self._layouts:
            self._layouts[blocks, nets] = lay_out(blocks, nets)
        level = Level(wiring.members, list(nets), carried, inner, self._layouts[blocks, nets])
        level.width, level.height = level.layout.width, level.layout.height
        if framed:
            _frame(level, blocks, header_of(group)[1])
        return level

    def stub(self, target: Item, value: Value, backward: bool) -> Item:
        """Stands in for an edge that is not drawn: one along a cycle, or one of too many long ones."""
        stub = self._pill("stub", target, value)
        stub.name = f"↺ {value.name}" if backward else value.name
        return stub


def _frame(level: Level, blocks: tuple[Block, ...], title_width: float) -> None:
    ports = [
        (b.pin, m, x)
        for b, m, (x, _) in zip(blocks, level.members, level.layout.corners, strict=True)
        if b.pin
    ]
    entries = [x for pin, _, x in ports if pin == "top"]
    left = max(_FRAME_PAD, title_width - min(entries)) if entries else _FRAME_PAD
    level.shift = left, 0 if entries else HEADER_HEIGHT + 4
    level.width = max(left + level.width + _FRAME_PAD, title_width + _FRAME_PAD)
    level.height += level.shift[1] + (0 if len(entries) < len(ports) else _FRAME_PAD)
    for pin, value, x in ports:
        assert isinstance(value, Value)
        (level.ins if pin == "top" else level.outs)[value] = left + x


class _Wiring:
    """Turns children, given in running order, into blocks and nets."""

    def __init__(self, levels: Levels, inner: dict[Item, Level]) -> None:
        self.members: list[Item | Value] = []
        self.blocks: list[Block] = []
        self._levels = levels
        self._inner = inner
        self._sources: dict[Value, End] = {}
        self._links: list[tuple[Value, End, End]] = []

    def add_port(self, value: Value, block: Block) -> None:
        end = End(len(self.blocks))
        if block.pin == "top":
            self._sources[value] = end
        elif value in self._sources:
            self._links.append((value, self._sources[value], end))
        self.members.append(value)
        self.blocks.append(block)

    def add_item(self, item: Item, made_here: Set[Value]) -> None:
        level = self._inner.get(item)
        takes = [value for value in item.takes if not level or value in level.ins]
        sources = {
            value: self._sources.get(value) or self._add_stub(item, value, backward=True)
            for value in takes
            if value in self._sources or value in made_here
        }
        index = self._add_box(item)
        self._links += [
            (v, source, End(index, level.ins[v] if level else None)) for v, source in sources.items()
        ]
        for value in level.outs if level else item.gives:
            self._sources[value] = End(index, level.outs[value] if level else None)

    def _add_box(self, item: Item) -> int:
        size = self._inner.get(item) or self._levels.face(item)
        says_type = item.kind == "stub" or (item.value and item.value.stated_type)
        labelled = bool(item.gives) and item not in self._inner and not says_type
        self.members.append(item)
        self.blocks.append(Block(size.width, size.height, len(item.units), _LABEL_ROOM if labelled else 0))
        return len(self.blocks) - 1

    def _add_stub(self, target: Item, value: Value, backward: bool) -> End:
        return End(self._add_box(self._levels.stub(target, value, backward)))

    def shorten(self) -> None:
        """Replace the longest edges with stubs until the layout's work is in proportion to the boxes."""
        allowed = _WAYPOINTS_PER_BOX * len(self.blocks)
        if len(self._sources) * len(self.blocks) <= allowed:
            return
        nets, carried = self.nets()
        rows = rank(self.blocks, nets)
        spans = sorted(((span(net, rows), index) for index, net in enumerate(nets)), reverse=True)
        excess, cut = sum(length for length, _ in spans) - allowed, set()
        for length, index in spans:
            if excess <= 0:
                break
            excess -= length
            cut.update(carried[index])
        if not cut:
            return
        stubs: list[tuple[Item, int]] = []
        for number, (value, source, target) in enumerate(self._links):
            item = self.members[target.block]
            if value in cut and isinstance(item, Item) and rows[target.block] - rows[source.block] > 2:
                stubs.append((self._levels.stub(item, value, backward=False), number))
        # Sources must come before their targets, so the stubs go in front of everything.
        members, blocks, self.members, self.blocks = self.members, self.blocks, [], []
        moved = [
            (v, s._replace(block=s.block + len(stubs)), t._replace(block=t.block + len(stubs)))
            for v, s, t in self._links
        ]
        for stub, number in stubs:
            moved[number] = moved[number][0], End(self._add_box(stub)), moved[number][2]
        self.members, self.blocks, self._links = self.members + members, self.blocks + blocks, moved

    def nets(self) -> tuple[tuple[Net, ...], list[list[Value]]]:
        """Values that run between the very same ends share one net."""
        targets: dict[tuple[Value, End], list[End]] = {}
        for value, source, target in self._links:
            targets.setdefault((value, source), []).append(target)
        carried: dict[Net, list[Value]] = {}
        for (value, source), ends in targets.items():
            carried.setdefault(Net(source, tuple(ends)), []).append(value)
        return tuple(carried), list(carried.values())

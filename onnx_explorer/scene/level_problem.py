"""Turn the children of one open group into the blocks and nets that the layout takes."""

from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.model.graph import Value
from onnx_explorer.scene.buses import LEAST_SERVED, Port
from onnx_explorer.scene.faces import HEADER_HEIGHT, Face
from onnx_explorer.scene.layout.problem import Block, End, Layout, Net, Point
from onnx_explorer.scene.layout.ranks import rank, span
from onnx_explorer.scene.outline import Item, Outline

_LABEL_ROOM = 84
_WAYPOINTS_PER_BOX = 30  # past this, the longest edges become labelled stubs
_LONGEST_KEPT = 2  # rows; a branch of a long net that is no longer stays an edge


@dataclass(eq=False)
class Level:
    """One group's children in place. `members[i]` is block i: an item, or a port."""

    members: list[Item | Port]
    nets: dict[Net, list[list[Value]]]  # each with the values that it carries to each target
    inner: "dict[Item, Level]"  # of the children that are open
    layout: Layout
    width: float
    height: float
    shift: Point = (0, 0)  # of the layout within the frame
    # How far from the frame's left side each value crosses its top or its bottom.
    entries: dict[Value, float] = field(default_factory=dict)
    exits: dict[Value, float] = field(default_factory=dict)


class _Link(NamedTuple):
    value: Value
    source: End
    target: End

    def moved_by(self, count: int) -> "_Link":
        """For when that many blocks are put in front."""
        source, target = self.source, self.target
        return _Link(self.value, End(source.block + count, source.x), End(target.block + count, target.x))


class LevelProblem:
    """`members` and `blocks` go together, and a source always comes before its targets."""

    def __init__(self, outline: Outline, face_of: Callable[[Item], Face], inner: dict[Item, Level]) -> None:
        self.members: list[Item | Port] = []
        self.blocks: list[Block] = []
        self._outline = outline
        self._face_of = face_of
        self._inner = inner
        self._sources: dict[Value, End] = {}
        self._links: list[_Link] = []

    def add_all(self, children: list[Item], entering: list[Port], leaving: list[Port]) -> None:
        """The children are in running order."""
        for port in entering:
            end = End(self._add(port, Block(0, HEADER_HEIGHT - 4, pin="top")))
            self._sources.update(dict.fromkeys(port, end))
        made_here = {value for child in children for value in child.gives}
        for child in children:
            self._add_child(child, made_here)
        for port in leaving:
            end = End(self._add(port, Block(0, 0, pin="bottom")))
            self._links += [
                _Link(value, self._sources[value], end) for value in port if value in self._sources
            ]
        self._shorten()

    def nets(self) -> dict[Net, list[list[Value]]]:
        """Each with the values for each target. A bus is one net, and so are values between the very same ends."""
        targets: dict[tuple[Value, End, bool], list[End]] = {}
        for value, source, target in self._links:
            targets.setdefault((value, source, self._is_shared(target)), []).append(target)
        carried: dict[tuple[End, bool, Hashable], dict[End, list[Value]]] = {}
        for (value, source, is_gathered), ends in targets.items():
            forks = not is_gathered and self._is_shared(source)
            by_target = carried.setdefault((source, is_gathered, None if forks else tuple(ends)), {})
            for end in ends:
                by_target.setdefault(end, []).append(value)
        nets = {}
        for (source, is_gathered, _), by_target in carried.items():
            values = list(by_target.values())
            # Masks and rotary tables go to every layer on one bus, and a cache on its own.
            serves_all = len(values) >= LEAST_SERVED and values[0][0] not in self._outline.family_of["input"]
            nets[Net(source, tuple(by_target), merges=is_gathered or serves_all)] = values
        return nets

    def _is_shared(self, end: End) -> bool:
        """Whether a bus starts or stops there: at a family's box, or at a port for several values."""
        member = self.members[end.block]
        if isinstance(member, Item):
            return member.family is not None
        return len(member) > 1

    def _add(self, member: Item | Port, block: Block) -> int:
        self.members.append(member)
        self.blocks.append(block)
        return len(self.blocks) - 1

    def _block_of(self, item: Item) -> Block:
        level = self._inner.get(item)
        if level:
            return Block(level.width, level.height, importance=len(item.units))
        face = self._face_of(item)
        says_its_type = item.kind == "stub" or item.family or (item.value and item.value.stated_type)
        label_room = _LABEL_ROOM if item.gives and not says_its_type else 0
        return Block(face.width, face.height, len(item.units), label_room)

    def _add_child(self, item: Item, made_here: Set[Value]) -> None:
        entries, exits = self._places_on(item)
        sources = {}
        for value in entries:
            if value in self._sources:
                sources[value] = self._sources[value]
            elif value in made_here:  # It is made later, along a cycle.
                stub = self._outline.stub(item, value, is_backward=True)
                sources[value] = End(self._add(stub, self._block_of(stub)))
        index = self._add(item, self._block_of(item))
        self._links += [_Link(value, source, End(index, entries[value])) for value, source in sources.items()]
        for value, x in exits.items():
            self._sources[value] = End(index, x)

    def _places_on(self, item: Item) -> tuple[Mapping[Value, float | None], Mapping[Value, float | None]]:
        """Where each value enters and leaves a box: at a port if it is open, and otherwise wherever suits."""
        level = self._inner.get(item)
        if level is None:
            return dict.fromkeys(item.takes), dict.fromkeys(item.gives)
        return level.entries, level.exits

    def _shorten(self) -> None:
        """Replace the longest edges with stubs until the layout's work is in proportion to the boxes."""
        allowed = _WAYPOINTS_PER_BOX * len(self.blocks)
        if len(self._sources) * len(self.blocks) <= allowed:  # Even if every net crossed every row.
            return
        nets = self.nets()
        rows = rank(self.blocks, list(nets))
        too_long = _longest(nets, rows, allowed)
        stubs: dict[int, Item] = {}  # by the link that each is for
        for number, (value, source, target) in enumerate(self._links):
            item = self.members[target.block]
            is_far = rows[target.block] - rows[source.block] > _LONGEST_KEPT
            if value in too_long and is_far and isinstance(item, Item):
                stubs[number] = self._outline.stub(item, value, is_backward=False)
        # Sources must come before their targets, so the stubs go in front of everything.
        self.members[:0] = stubs.values()
        self.blocks[:0] = [self._block_of(stub) for stub in stubs.values()]
        self._links = [link.moved_by(len(stubs)) for link in self._links]
        for block, number in enumerate(stubs):
            self._links[number] = self._links[number]._replace(source=End(block))


def _longest(nets: dict[Net, list[list[Value]]], rows: list[int], allowed: int) -> set[Value]:
    """The values of the longest nets: of as many as must go for the rest to cross `allowed` rows in all."""
    # Nets that merge on their way to one target cost no more than one does.
    spans = {net: span(net, rows) for net in nets if not net.merges or len(net.targets) > 1}
    excess = sum(spans.values()) - allowed
    shortest_first = sorted(spans, key=spans.__getitem__)
    found: set[Value] = set()
    while excess > 0:
        net = shortest_first.pop()
        excess -= spans[net]
        found.update(*nets[net])
    return found

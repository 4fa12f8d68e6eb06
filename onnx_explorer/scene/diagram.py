"""A model as it is being looked at: which groups are open, and which one fills the picture."""

from onnx_explorer.errors import Error
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.scene.composition import compose
from onnx_explorer.scene.levels import Levels
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.scene.overlay import Overlay
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types

SMALL_MODEL = 40  # drawn nodes, up to which a model opens fully expanded
MOST_OPEN_BOXES = 30_000
# The first picture opens groups for as long as it stays readable in a view of about this size.
_FIRST_WIDTH = 1150
_FIRST_HEIGHT = 950
_MOST_TRIES = 12
_MOST_COMPARED = 8  # of the largest groups among siblings
_NEARLY_ALL = 0.85  # A group with this share of the nodes is only a wrapper, and opens whatever its size.


class Diagram:
    """`focus` is the group that fills the picture. A group in `opened` shows its children, if it is itself shown."""

    def __init__(self, model: Model, fold: bool = True) -> None:
        self.outline = Outline(model, fold)
        self.levels = Levels(self.outline)
        self.focus = self.outline.root
        self.opened: set[Item] = set()
        self.open_first_view()

    def scene(self, types: Types, overlay: Overlay | None = None) -> Scene:
        with collector_paused():
            return compose(self.levels, self.levels.level(self.focus, self.opened), types, overlay)

    def refolded(self, fold: bool) -> "Diagram":
        """The same model with folding on or off, and the groups of the same names open."""
        other = Diagram(self.outline.model, fold)
        other.opened.clear()
        way_to_focus = {self.focus, *self.focus.ancestors()}
        pending = [(self.outline.root, other.outline.root)]
        while pending:
            old, new = pending.pop()
            twins = {_identity(group): group for group in other._groups_in(new)}
            for group in self._groups_in(old):
                twin = twins.get(_identity(group))
                if twin and (group in self.opened or group in way_to_focus):
                    pending.append((group, twin))
                    other.opened.add(twin)
                    if group in way_to_focus:
                        other.focus = twin
        return other

    def toggle(self, group: Item) -> None:
        self.opened ^= {group}

    def step_into(self, group: Item) -> None:
        self.focus = group
        if self.opened.isdisjoint(self.outline.children(group)):
            self.open_first_view()

    def expand(self, group: Item) -> None:
        """Open a group and everything in it."""
        opened = {group}
        boxes = 0
        for inner in self.outline.groups_under(group):
            opened.add(inner)
            boxes += len(self.outline.children(inner))
            if boxes > MOST_OPEN_BOXES:
                raise Error(
                    f"Opening everything here would draw more than {MOST_OPEN_BOXES:,} boxes. "
                    "Step into a group, and open everything in that."
                )
        self.opened |= opened

    def reveal(self, item: Item) -> None:
        """Open the way to an item, stepping out if it lies outside the focus."""
        around = list(item.ancestors())
        if self.focus not in around:
            self.focus = self.outline.root
        self.opened.update(around)

    def visible(self, item: Item) -> Item | None:
        """The box that now stands for an item: itself, or the closed group around it. None outside the focus."""
        shown = item
        for group in item.ancestors():
            if group is self.focus:
                return shown
            if group not in self.opened:
                shown = group
        return None

    def open_first_view(self) -> None:
        """Everything if there is little; else the largest one-of-a-kind groups, while the picture fits."""
        if self._is_small(self.focus):
            self.expand(self.focus)
            return
        candidates = _one_of_a_kind(self._groups_in(self.focus))
        for _ in range(_MOST_TRIES):
            largest = max(candidates, key=lambda each: each.count, default=None)
            if largest is None or largest.count < self.focus.count / 5:
                return
            candidates.remove(largest)
            if self._opens_well(largest):
                self.opened.add(largest)
                candidates += _one_of_a_kind(self._groups_in(largest))

    def _groups_in(self, parent: Item) -> list[Item]:
        return [child for child in self.outline.children(parent) if child.kind == "group"]

    def _opens_well(self, item: Item) -> bool:
        if item.group and item.group.repeats:
            return False
        level = self.levels.level(self.focus, self.opened | {item})
        fits = level.width <= _FIRST_WIDTH and level.height <= _FIRST_HEIGHT
        return fits or item.count > self.focus.count * _NEARLY_ALL

    def _is_small(self, group: Item) -> bool:
        """Whether it draws few nodes when fully open. A large one is not opened to find out."""
        drawn = 0
        pending = [group]
        while pending:
            inner = pending.pop()
            if len(inner.units) > SMALL_MODEL:
                return False
            drawn += sum(child.node is not None for child in self.outline.children(inner))
            if drawn > SMALL_MODEL:
                return False
            pending += self._groups_in(inner)
        return True


def _identity(item: Item) -> object:
    """What a group keeps when folding changes: its name, or failing that its last node."""
    assert item.group
    return item.node or item.group.graph or item.name or item.units[-1].node


def _one_of_a_kind(siblings: list[Item]) -> list[Item]:
    """The large groups that no other is near in size. Opening one of several equal layers would hide that they are."""
    sizes = sorted(len(group.units) for group in siblings)[-_MOST_COMPARED:]

    def is_alone(own: int) -> bool:
        return sum(abs(size - own) <= size / 10 for size in sizes) == 1

    return [group for group in siblings if len(group.units) in sizes and is_alone(len(group.units))]

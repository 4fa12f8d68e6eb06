"""A model as it is being looked at: which groups are open, and which one fills the picture."""

import copy
from collections import Counter
from functools import cached_property

from onnx_explorer.errors import Error
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.partition.overview import ALWAYS_WHOLE
from onnx_explorer.patterns.partition.stacks import is_stack, stem_of
from onnx_explorer.scene.composition import compose
from onnx_explorer.scene.levels import Levels
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.scene.overlay import Overlay
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types

SMALL_MODEL = 40  # drawn nodes, up to which a model opens fully expanded
MOST_OPEN_BOXES = 30_000
# The first picture opens groups for as long as it stays within 900 × 760, with its margins.
_FIRST_WIDTH = 872
_FIRST_HEIGHT = 732
_MOST_TRIES = 12
_NEARLY_ALL = 0.85  # A Loop, If or call with this share of the nodes opens whatever its size.


class Diagram:
    """`focus` is the group that fills the picture. A group in `opened` shows its children, if it is itself shown."""

    def __init__(self, model: Model, fold: bool = True) -> None:
        self._fold = fold
        self.outline = Outline(model, fold)
        self.focus = self.outline.root
        self.opened: set[Item] = set()
        self.open_first_view()

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.outline)

    def forget_layouts(self) -> None:
        """They come out the same when they are next needed."""
        vars(self).pop("levels", None)

    def copy(self) -> "Diagram":
        """One with the same items, whose groups open and close without changing this one."""
        other = copy.copy(self)
        other.opened = set(self.opened)
        other.forget_layouts()
        return other

    def of_edit(self, model: Model) -> "Diagram":
        """One of a model that is much like this one's, with every group closed."""
        other = self.copy()
        other.outline = Outline(model, self._fold)
        other.focus = other.outline.root
        other.opened.clear()
        other.levels.share_layouts_with(self.levels)
        return other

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

    def reset(self) -> None:
        """Go back to the first picture."""
        self.focus = self.outline.root
        self.opened.clear()
        self.open_first_view()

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
        """Open the way to an item. If it lies outside the focus, step out to the nearest group that holds both."""
        around = list(item.ancestors())
        while self.focus not in around and self.focus.parent:
            self.focus = self.focus.parent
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
        """Everything if there is little; else the wrappers, and the largest one-of-a-kind groups while they fit."""
        if self._is_small(self.focus):
            before = set(self.opened)
            self.expand(self.focus)
            if not self._fold or len(self.focus.units) <= ALWAYS_WHOLE or self._fits(self.opened):
                return
            self.opened = before
        candidates = self._open_wrappers(self.focus)
        for _ in range(_MOST_TRIES):
            largest = max(candidates, key=lambda each: each.count, default=None)
            if largest is None or largest.count < self.focus.count / 2:
                return
            candidates.remove(largest)
            is_a_body = largest.node and largest.count > self.focus.count * _NEARLY_ALL
            if is_a_body or self._fits(self.opened | {largest}):
                self.opened.add(largest)
                candidates += _one_of_a_kind(self._groups_in(largest))

    def _open_wrappers(self, parent: Item) -> list[Item]:
        """Returns the one-of-a-kind groups that are then in sight, and closed."""
        groups = self._groups_in(parent)
        wrappers = [group for group in groups if group.part and group.part.is_wrapper]
        self.opened.update(wrappers)
        closed = [group for group in _one_of_a_kind(groups) if group not in wrappers]
        return closed + [group for wrapper in wrappers for group in self._open_wrappers(wrapper)]

    def _groups_in(self, parent: Item) -> list[Item]:
        return [child for child in self.outline.children(parent) if child.kind == "group"]

    def _fits(self, opened: set[Item]) -> bool:
        level = self.levels.level(self.focus, opened)
        return level.width <= _FIRST_WIDTH and level.height <= _FIRST_HEIGHT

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
    """The groups with no peer. Opening one of several layers or stages would hide that they are alike."""

    def kind(item: Item) -> object:
        if item.part is None:
            return item.title
        return stem_of(item.part) or item.name  # All that have no name are peers.

    counts = Counter(map(kind, siblings))
    return [item for item in siblings if counts[kind(item)] == 1 and not (item.part and is_stack(item.part))]

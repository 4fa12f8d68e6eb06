"""A model as it is being looked at: which groups are open, and which one fills the picture."""

from onnx_explorer.errors import Error
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.scene.levels import Levels
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.scene.overlay import Overlay
from onnx_explorer.scene.scene import Scene, compose
from onnx_explorer.shapes.infer import Types

SMALL_MODEL = 40  # drawn nodes, up to which a model opens fully expanded
MOST_OPEN_BOXES = 30_000
# The first picture opens groups for as long as it stays readable in a view of about this size.
_FIRST_WIDTH, _FIRST_HEIGHT = 1150, 950
_MOST_TRIES = 12


def _identity(item: Item) -> object:
    """What a group keeps when folding changes: its name, or failing that its last node."""
    assert item.group
    return item.node or item.group.graph or item.name or item.units[-1].node


class Diagram:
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
        pairs = [(self.outline.root, other.outline.root)]
        for old, new in pairs:
            twins = {
                _identity(child): child for child in other.outline.children(new) if child.kind == "group"
            }
            for child in self.outline.children(old):
                leads_to_focus = child is self.focus or child in self.focus.ancestors()
                if (child in self.opened or leads_to_focus) and (twin := twins.get(_identity(child))):
                    pairs.append((child, twin))
                    other.opened.add(twin)
                    other.focus = twin if leads_to_focus else other.focus
        return other

    def toggle(self, group: Item) -> None:
        self.opened ^= {group}

    def step_into(self, group: Item) -> None:
        self.focus = group
        if not any(child in self.opened for child in self.outline.children(group)):
            self.open_first_view()

    def expand(self, group: Item) -> None:
        """Open a group and everything in it."""
        opened, boxes = {group}, 0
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
        """The box that now stands for an item: itself, or the closed group around it."""
        shown = item
        for group in item.ancestors():
            if group is self.focus:
                return shown
            if group not in self.opened:
                shown = group
        return None

    def open_first_view(self) -> None:
        """Everything if there is little; else the largest one-of-a-kind groups, while the picture fits."""
        if self._drawn_nodes(self.focus) <= SMALL_MODEL:
            self.expand(self.focus)
            return
        candidates = self._unlike_siblings(self.focus)
        for _ in range(_MOST_TRIES):
            group = max(candidates, key=lambda each: each.count, default=None)
            if group is None or group.count < self.focus.count / 5:
                return
            candidates.remove(group)
            if group.part and group.part.repeats:
                continue
            level = self.levels.level(self.focus, self.opened | {group})
            is_all = group.count > self.focus.count * 0.85
            if is_all or (level.width <= _FIRST_WIDTH and level.height <= _FIRST_HEIGHT):
                self.opened.add(group)
                candidates += self._unlike_siblings(group)

    def _drawn_nodes(self, group: Item) -> int:
        """Counted no further than needed to tell a small model."""
        count, pending = 0, [group]
        while pending and count <= SMALL_MODEL:
            inner = pending.pop()
            if len(inner.units) > SMALL_MODEL:
                return len(inner.units)
            children = self.outline.children(inner)
            count += sum(child.node is not None for child in children)
            pending += [child for child in children if child.kind == "group"]
        return count

    def _unlike_siblings(self, parent: Item) -> list[Item]:
        """Opening one of several equal layers would hide that they are equal."""
        groups = [child for child in self.outline.children(parent) if child.kind == "group"]
        sizes = sorted(len(group.units) for group in groups)[-8:]
        large = [group for group in groups if len(group.units) in sizes]
        return [g for g in large if sum(abs(size - len(g.units)) <= size / 10 for size in sizes) == 1]

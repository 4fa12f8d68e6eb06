"""Where a reader is in a model's picture: what is open, what is selected, and what is lit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.groups import ModelGroup, member_for, names_meant
from onnx_explorer.render.results.subject import Stop
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.reach import Reach
from onnx_explorer.scene.scene import Scene
from onnx_explorer.scene.search import Search
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.carried_view import Carried, carried_over
from onnx_explorer.viewer.commands import Change, Direction
from onnx_explorer.viewer.run_trail import Trail, box_at_stop


class Navigator:
    """It calls `on_selection` after each new selection, and `on_rearrangement` after each change of the diagram."""

    def __init__(
        self, model: Model, fold: bool, on_selection: Callable[[], None], on_rearrangement: Callable[[], None]
    ) -> None:
        self.diagram = Diagram(model, fold)
        self.part: Node | Value | None = None  # what is selected, unless that is a group or nothing
        self.item: Item | None = None  # the selection's box, which may be inside a closed group
        self.is_folded = fold
        self.starts_folded = fold
        self.directions: list[Direction] = []
        # The browser moves its camera when one of these counts changes.
        self.framings = 0
        self.reveals = 0
        self._spotlit: list[Item] = []
        self._trail = Trail()
        self._on_selection = on_selection
        self._on_rearrangement = on_rearrangement

    @property
    def model(self) -> Model:
        return self.diagram.outline.model

    @property
    def selected_id(self) -> str | None:
        if self.part:
            return self.part.id
        if self.item and self.item.family:
            return self.item.family.title
        if self.item:
            return self.item.group_id or None
        return None

    @property
    def has_selection(self) -> bool:
        return self.item is not None or self.part is not None

    @property
    def shown_box(self) -> Item | None:
        """The box that stands for the selection in the picture."""
        return self.item and self.diagram.visible(self.item)

    @cached_property
    def search(self) -> Search:
        return Search(self.diagram.outline)

    def forget_search(self) -> None:
        vars(self).pop("search", None)

    def lit_keys(self, scene: Callable[[], Scene]) -> list[int] | None:
        """The boxes that stay bright while the rest is dimmed; None if nothing is dimmed."""
        if self._spotlit:
            return [box.key for box in map(self.diagram.visible, self._spotlit) if box]
        if self.item is None or not self.directions:
            return None
        reaches = [Reach(self.item, self.part, upstream=each == "upstream") for each in self.directions]
        selected_box = self.shown_box

        def is_lit(item: Item) -> bool:
            return item is selected_box or any(reach.includes(item) for reach in reaches)

        return [box.item.key for box in scene().boxes if is_lit(box.item)]

    def apply(self, change: Change) -> None:
        match change:
            case commands.Select():
                self._select(change)
            case commands.Toggle(key):
                self._toggle(self._item_at(key))
            case commands.StepInto(key):
                self._step_into(self._item_at(key))
            case commands.Expand(key):
                self._expand(key)
            case commands.Collapse():
                with self._rearranging(reframe=True):
                    self.diagram.opened.clear()
            case commands.Fold(on):
                self._fold(on)
            case commands.Highlight(directions):
                self.directions = directions
            case commands.Spotlight(nodes):
                self._spotlight([self.model.node(each) for each in nodes])
            case _:
                raise NotImplementedError(change)

    def _item_at(self, key: int) -> Item:
        items = self.diagram.outline.items
        if not 0 <= key < len(items):
            raise Error("The picture has changed meanwhile. Try again.")
        return items[key]

    # Selecting.

    def choose(self, part: Node | Value | None, reveal: bool = True) -> None:
        """Select a node, a value or nothing. `reveal` opens the way to it, and sends the camera there."""
        item = self.diagram.outline.box_of(part, self._place()) if part else None
        self._set_selection(item, part)
        if item and reveal:
            self._reveal(item)

    def _place(self) -> Item:
        """Where the user is, which says under which call of a function its nodes are meant."""
        if self.item and self.diagram.visible(self.item):
            return self.item
        return self.diagram.focus

    def _choose_group(self, given: str | ModelGroup) -> None:
        outline = self.diagram.outline
        item = outline.showing(member_for(outline.ids, given))
        if item is outline.root:
            self.choose(None)
            return
        self._set_selection(item, item.node)
        self._reveal(item)

    def _reveal(self, item: Item) -> None:
        if self.diagram.visible(item) is not item:
            with self._rearranging():
                self.diagram.reveal(item)
        self.reveals += 1

    def choose_unless_selected(self, given: str | Node | Value | ModelGroup | None) -> bool:
        """Select what a user names in Python, and say whether that is a change.

        A node and a value can have the same id. That id means the selected one of them, or else the node.
        """
        if isinstance(given, str) and given == self.selected_id:
            return False
        if isinstance(given, str) and (family := self.diagram.outline.family_titled(given)):
            self._set_selection(family, None)
            self.reveals += 1
            return True
        if isinstance(given, ModelGroup) or (isinstance(given, str) and self._names_a_group(given)):
            self._choose_group(given)
            return True
        part = None if given is None else self.model.part(given)
        if part is self.part and (part or self.item is None):
            return False
        self.choose(part)
        return True

    def _names_a_group(self, name: str) -> bool:
        if name in self.model.nodes_by_id or name in self.model.values_by_id:
            return False
        return bool(names_meant(self.model, name)) or name in self.diagram.outline.ids.listable

    def _select(self, command: commands.Select) -> None:
        if command.key is not None:
            item = self._item_at(command.key)
            self._set_selection(item, item.node or item.value)
        elif command.node:
            self.choose(self.model.node(command.node), command.reveal)
        elif command.value:
            self.choose(self.model.value(command.value), command.reveal)
        elif command.group:
            self._choose_named(command.group)
        else:
            self.choose(None)

    def _choose_named(self, name: str) -> None:
        item = self.diagram.outline.named(name)
        if item is None:
            raise Error("The picture has changed meanwhile. Search again.")
        self._set_selection(item, item.node)
        self._reveal(item)

    def _set_selection(self, item: Item | None, part: Node | Value | None) -> None:
        self.item = item
        self.part = part
        self._spotlit = []
        self._on_selection()

    def _spotlight(self, nodes: list[Node]) -> None:
        self._spotlit = [self.diagram.outline.item_of(node, self._place()) for node in nodes]
        with self._rearranging():
            for item in self._spotlit:
                self.diagram.reveal(item)
        self.reveals += 1

    # Opening and closing.

    @contextmanager
    def _rearranging(self, reframe: bool = False) -> Iterator[None]:
        """Goes around a change to the diagram. The camera starts afresh if asked to, or if the focus moved."""
        focus = self.diagram.focus
        yield
        self._on_rearrangement()
        if reframe or self.diagram.focus is not focus:
            self.framings += 1

    def _toggle(self, item: Item) -> None:
        if item.opens:
            with self._rearranging():
                self.diagram.toggle(item)

    def _step_into(self, item: Item) -> None:
        if item.kind == "group":
            with self._rearranging():
                self.diagram.step_into(item)

    def _expand(self, key: int | None) -> None:
        group = self.diagram.focus if key is None else self._item_at(key)
        with self._rearranging(reframe=key is None):
            self.diagram.expand(group)

    def _fold(self, on: bool) -> None:
        if on == self.is_folded:
            return
        with self._rearranging(reframe=True):
            self.diagram = self.diagram.refolded(on)
            self.is_folded = on
        self.forget_search()  # Titles and groups are other ones now.
        if self.item:
            self.item = self.diagram.outline.call_like(self.item)
        self.choose(self.part)  # So is its box.

    def reset(self, start: Node | Value | None) -> None:
        self._fold(self.starts_folded)
        with self._rearranging(reframe=True):
            self.diagram.reset()
        self.directions = []
        self.choose(start)

    def stop_at(self, stop: Stop) -> None:
        item = box_at_stop(stop, self.diagram.outline)
        left = self._trail.move_to(item, self.diagram)
        if left:
            with self._rearranging():
                self.diagram.opened -= left
        self._set_selection(item, stop.node)
        self._reveal(item)

    def move_to(self, model: Model, scene: Scene) -> Carried:
        """Show an edit of the model from the same place. `scene` is what is in sight until then."""
        in_sight = [box.item for box in scene.boxes]
        carried = carried_over(self.diagram, in_sight, self.item, self.part, model)
        self.diagram = carried.diagram
        self._trail = Trail()
        self.forget_search()
        self._on_rearrangement()
        self._set_selection(carried.item, carried.part)
        return carried

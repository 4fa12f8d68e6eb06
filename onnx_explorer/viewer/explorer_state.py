"""One person's look at one model: what is open, what is selected, and what each command does to that."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.groups import ModelGroup, member_for, names_meant
from onnx_explorer.render.cards import card, with_picture
from onnx_explorer.render.controls import Control, TryNode
from onnx_explorer.render.json_data import Json, JsonObject
from onnx_explorer.render.page import Page
from onnx_explorer.render.picture.scene_json import scene_json
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.selection_panel import describe_selection
from onnx_explorer.render.results.subject import Stop, Subject
from onnx_explorer.render.view import View
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.reach import Reach
from onnx_explorer.scene.scene import Scene
from onnx_explorer.scene.search import Search
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.bookmark import Bookmark, box_at, plain_subject_maker, routes_in
from onnx_explorer.viewer.commands import Change, Command, Direction
from onnx_explorer.viewer.live_page import LivePage
from onnx_explorer.viewer.run_trail import Trail, box_at_stop
from onnx_explorer.viewer.search_json import hits_json

if TYPE_CHECKING:
    from onnx_explorer.viewer.node_playground import NodePlayground

_LARGE = 5000  # nodes


class ExplorerState:
    """A host shows `picture` and `selection`, and reads them again after each command that is no `Question`."""

    def __init__(self, subject: Subject, fold: bool = True) -> None:
        self.subject = subject
        self.diagram = Diagram(subject.model, fold)
        self.part: Node | Value | None = None  # what is selected, unless that is a group or nothing
        self._item: Item | None = None  # the selection's box, which may be inside a closed group
        self._is_folded = fold
        self._starts_folded = fold
        self.playground: NodePlayground | None = None  # while it is open on a node
        # Plain: with no labels, and nothing typed in or run.
        self._is_plain_model = isinstance(subject, ModelSubject) and not subject.labels.given
        self._directions: list[Direction] = []
        self._spotlit: list[Item] = []
        self._trail = Trail()
        # The browser moves its camera when one of these counts changes.
        self._framings = 0
        self._reveals = 0
        # Each is worked out when it is asked for, and is None while it is out of date.
        self._scene: Scene | None = None
        self._picture: str | None = None
        self._panel: str | None = None
        self._page = LivePage(self.types)  # the one that the panel was last written on
        self.choose(subject.start)

    # What is shown.

    @property
    def model(self) -> Model:
        return self.subject.model

    @property
    def types(self) -> Types:
        return self.subject.types or Types()

    @property
    def selected_id(self) -> str | None:
        if self.part:
            return self.part.id
        if self._item and self._item.family:
            return self._item.family.title
        if self._item:
            return self._item.group_id or None
        return None

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            self._scene = self.diagram.scene(self.types, self.subject.overlay)
        return self._scene

    @property
    def picture(self) -> str:
        """`Picture` in frontend/types.js, as JSON text, which a host can pass on without walking through it."""
        if self._picture is None:
            fields = scene_json(self.diagram, self.scene) | {
                "fold": self._is_folded,
                "framing": self._framings,
            }
            self._picture = json.dumps(fields, separators=(",", ":"))
        return self._picture

    @property
    def panel(self) -> str:
        """The side panel's HTML."""
        if self._panel is None:
            self._page = LivePage(self.types, self.subject.labels)
            self._panel = str(self._describe(self._page))
        return self._panel

    @property
    def selection(self) -> JsonObject:
        """`Selected` in frontend/types.js."""
        shown = self._item and self.diagram.visible(self._item)
        return {
            "key": shown.key if shown else None,
            "value": self.part.id if isinstance(self.part, Value) else None,
            "isEmpty": self._item is None and self.part is None,
            "directions": self._directions,
            "lit": self._lit_keys(shown),
            "reveal": self._reveals,
            "panel": self.panel,
            "playground": self.playground.view if self.playground else None,
        }

    def static_card(self) -> str:
        """The same view as HTML that needs no kernel."""
        description = self._describe(Page(self.types, is_hurried=True, labels=self.subject.labels))
        return card(with_picture(description, self.scene, self.model.title))

    def view(self) -> View:
        """The same view, for a picture or an exported page to start from."""
        return View(self.subject, self.diagram.copy(), self._is_folded, self.part, self._item, is_first=False)

    def rest(self) -> None:
        """Let go of all that can be worked out again. The keys that a browser holds stay good."""
        self._scene = None
        self.diagram.forget_layouts()
        vars(self).pop("_search", None)

    def bookmark(self) -> Bookmark:
        subject, diagram = self.subject, self.diagram
        routes = routes_in(diagram.outline)
        return Bookmark(
            title=self.model.title,
            make_subject=plain_subject_maker(self.model) if self._is_plain_model else lambda: subject,
            is_plain_model=self._is_plain_model,
            starts_folded=self._starts_folded,
            is_folded=self._is_folded,
            focus=routes[diagram.focus],
            opened=[route for item, route in routes.items() if item in diagram.opened],
            selected_box=routes.get(self._item) if self._item else None,
            selected_node=self.part.id if isinstance(self.part, Node) else None,
            selected_value=self.part.id if isinstance(self.part, Value) else None,
            directions=self._directions,
        )

    @classmethod
    def at(cls, mark: Bookmark) -> "ExplorerState":
        """The view that a bookmark was made of. Its boxes may have other keys."""
        state = cls(mark.make_subject(), mark.is_folded)
        state._starts_folded = mark.starts_folded
        state._is_plain_model = mark.is_plain_model
        state._directions = mark.directions
        outline = state.diagram.outline
        state.diagram.opened = {box_at(route, outline) for route in mark.opened}
        state.diagram.focus = box_at(mark.focus, outline)
        state._select(commands.Select(node=mark.selected_node, value=mark.selected_value, reveal=False))
        if mark.selected_box is not None:
            state._item = box_at(mark.selected_box, outline)
        return state

    def _describe(self, page: Page) -> Markup:
        description = describe_selection(self.subject, self._item, self.part, page)
        if self._item is None and self.part is None:
            return description
        return self.subject.stepper(page) + description

    def _lit_keys(self, selected_box: Item | None) -> list[int] | None:
        """The boxes that stay bright while the rest is dimmed; None if nothing is dimmed."""
        if self._spotlit:
            return [box.key for box in map(self.diagram.visible, self._spotlit) if box]
        if self._item is None or not self._directions:
            return None
        reaches = [Reach(self._item, self.part, upstream=each == "upstream") for each in self._directions]

        def is_lit(item: Item) -> bool:
            return item is selected_box or any(reach.includes(item) for reach in reaches)

        return [box.item.key for box in self.scene.boxes if is_lit(box.item)]

    # Commands.

    def answering(self, command: Command) -> Steps[Json]:
        """Carry out any command. Only a `Question` has an answer."""
        match command:
            case commands.Find(query, start):
                return hits_json(self._search, query, start, self.diagram.focus)
            case commands.Question():
                return (yield from self._page.answering(command))
            case commands.InferShapes():
                yield from self._inferring()
            case TryNode(node):
                yield from self._trying(self.model.node(node))
            case commands.InPlayground(method, arguments):
                if self.playground is None:
                    raise Error("This playground has been closed. Open it again from its node.")
                return (yield from self.playground.answering(commands.parse_command(method, arguments)))
            case Control():
                yield from self._using(command)
            case Change():
                self._apply(command)
        return None

    def _apply(self, change: Change) -> None:
        """The changes that take no time."""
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
            case commands.Reset():
                self._reset()
            case commands.Fold(on):
                self._fold(on)
            case commands.Highlight(directions):
                self._directions = directions
            case commands.ClosePlayground():
                self.playground = None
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
        if self._item and self.diagram.visible(self._item):
            return self._item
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
        self._reveals += 1

    def choose_unless_selected(self, given: str | Node | Value | ModelGroup | None) -> bool:
        """Select what a user names in Python, and say whether that is a change.

        A node and a value can have the same id. That id means the selected one of them, or else the node.
        """
        if isinstance(given, str) and given == self.selected_id:
            return False
        if isinstance(given, str) and (family := self.diagram.outline.family_titled(given)):
            self._set_selection(family, None)
            self._reveals += 1
            return True
        if isinstance(given, ModelGroup) or (isinstance(given, str) and self._names_a_group(given)):
            self._choose_group(given)
            return True
        part = None if given is None else self.model.part(given)
        if part is self.part and (part or self._item is None):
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
        self._item = item
        self.part = part
        self._spotlit = []
        self._panel = None
        self.playground = None
        self.subject.follow(part, item)

    def _spotlight(self, nodes: list[Node]) -> None:
        self._spotlit = [self.diagram.outline.item_of(node, self._place()) for node in nodes]
        with self._rearranging():
            for item in self._spotlit:
                self.diagram.reveal(item)
        self._reveals += 1

    @cached_property
    def _search(self) -> Search:
        return Search(self.diagram.outline)

    # Opening and closing.

    @contextmanager
    def _rearranging(self, reframe: bool = False) -> Iterator[None]:
        """Goes around a change to the diagram. The camera starts afresh if asked to, or if the focus moved."""
        focus = self.diagram.focus
        yield
        self._forget_picture()
        if reframe or self.diagram.focus is not focus:
            self._framings += 1

    def _forget_picture(self) -> None:
        self._scene = None
        self._picture = None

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
        if on == self._is_folded:
            return
        with self._rearranging(reframe=True):
            self.diagram = self.diagram.refolded(on)
            self._is_folded = on
        vars(self).pop("_search", None)  # Titles and groups are other ones now.
        if self._item:
            self._item = self.diagram.outline.call_like(self._item)
        self.choose(self.part)  # So is its box.

    def _reset(self) -> None:
        self._fold(self._starts_folded)
        with self._rearranging(reframe=True):
            self.diagram.reset()
        self._directions = []
        self.choose(self.subject.start)

    # Long work.

    def _inferring(self) -> Steps[None]:
        if self.subject.types is None:
            yield from self.subject.inferring()
            self._forget_picture()
            self._page.types = self.types
            # A weight's panel says nothing of shapes, and may be in use.
            if not (isinstance(self.part, Value) and self.part.is_constant):
                self._panel = None
        if len(self.model.nodes_by_id) > _LARGE:
            yield from self._getting_ready()

    def _getting_ready(self) -> Steps[None]:
        """Do ahead of time what a first search, or opening a large group that is on screen, would wait for."""
        large_groups = [box.item for box in self.scene.boxes if len(box.item.units) > _LARGE]
        for group in large_groups:
            for child in self.diagram.outline.children(group):
                self.diagram.levels.face(child)
                yield 1.0
            self.diagram.levels.level(group, self.diagram.opened, framed=True)
        yield from self._search.warming_up()

    def _trying(self, node: Node) -> Steps[None]:
        # Imported here, so that a model's first picture does not wait for the runtime.
        from onnx_explorer.viewer.node_playground import NodePlayground

        if self.subject.types is None:
            yield from self._inferring()
        self.playground = yield from NodePlayground.opening(node, self.subject)

    def _using(self, control: Control) -> Steps[None]:
        self._is_plain_model = False
        destination = yield from self.subject.using(control)
        if isinstance(destination, Subject):
            destination.labels = self.subject.labels
            self.subject = destination
            self.choose(destination.start)
        elif destination:
            self._stop_at(destination)
        if not isinstance(destination, Stop):
            self._forget_picture()
        self._panel = None

    def _stop_at(self, stop: Stop) -> None:
        item = box_at_stop(stop, self.diagram.outline)
        left = self._trail.move_to(item, self.diagram)
        if left:
            with self._rearranging():
                self.diagram.opened -= left
        self._set_selection(item, stop.node)
        self._reveal(item)

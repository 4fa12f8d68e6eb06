"""One person's look at one model: what is open and selected. It knows nothing of ipywidgets."""

import json
from functools import cached_property
from typing import Any, Literal, TypeAlias

from markupsafe import Markup

from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.render.page import Page, name_of
from onnx_explorer.render.picture.scene_json import scene_data
from onnx_explorer.render.results.selection_panel import describe_selection
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.reach import Reach
from onnx_explorer.scene.scene import Scene
from onnx_explorer.scene.search import Search
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.live_page import LivePage
from onnx_explorer.wording import shorten, suggestion

Direction: TypeAlias = Literal["upstream", "downstream"]

_HITS_PER_PAGE = 50
_LARGE = 5000  # nodes


class Session:
    """The public methods are what the browser can ask for."""

    def __init__(self, subject: Subject, fold: bool) -> None:
        self.subject, self.model = subject, subject.model
        self.diagram = Diagram(self.model, fold)
        self.part: Node | Value | None = None
        self.page = LivePage(self.types)
        self._fold = fold
        self._item: Item | None = None
        self._directions: list[Direction] = []
        self._spotlit: list[Item] = []
        # The browser moves its camera when these change.
        self._framings = self._reveals = 0
        self._scene: Scene | None = None
        self._picture = self._panel = ""
        self.choose(subject.start)

    @property
    def types(self) -> Types:
        return self.subject.types or Types()

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            self._scene, self._picture = self.diagram.scene(self.types, self.subject.overlay), ""
        return self._scene

    @property
    def picture(self) -> str:
        """JSON text, which ipywidgets passes on without walking through it."""
        scene = self.scene
        if not self._picture:
            extra = {"fold": self._fold, "framing": self._framings}
            self._picture = json.dumps(scene_data(self.diagram, scene) | extra, separators=(",", ":"))
        return self._picture

    @property
    def selection(self) -> dict[str, Any]:
        shown = self.diagram.visible(self._item) if self._item else None
        lit = None
        if self._item and self._directions:
            reaches = [Reach(self._item, self.part, way == "upstream") for way in self._directions]
            boxes = (box.item for box in self.scene.boxes)
            lit = [
                item.key for item in boxes if item is shown or any(reach.includes(item) for reach in reaches)
            ]
        if self._spotlit:
            lit = [box.key for item in self._spotlit if (box := self.diagram.visible(item))]
        if not self._panel:
            self.page = LivePage(self.types)
            self._panel = str(self.describe(self.page))
        return {
            "key": shown.key if shown else None,
            "value": self.part.id if isinstance(self.part, Value) else None,
            "isEmpty": not (self._item or self.part),
            "directions": self._directions,
            "lit": lit,
            "reveal": self._reveals,
            "panel": self._panel,
        }

    def describe(self, page: Page) -> Markup:
        return describe_selection(self.subject, self._item, self.part, page)

    def part_called(self, name: str) -> Node | Value:
        """A node wins over a value with the same id."""
        if part := self.model.nodes_by_id.get(name) or self.model.values_by_id.get(name):
            return part
        hint = (
            suggestion(name, [*self.model.nodes_by_id, *self.model.values_by_id])
            or " Find ids with model.find()."
        )
        raise NotFoundError(f"The model has no node or value with the id {name!r}.{hint}")

    def choose(self, part: Node | Value | None, reveal: bool = True) -> None:
        outline = self.diagram.outline
        self.part, self._panel, self._spotlit = part, "", []
        self._item = (
            outline.item_of(part) if isinstance(part, Node) else outline.item_for(part) if part else None
        )
        if self._item and reveal:
            if self.diagram.visible(self._item) is not self._item:
                self._move(self.diagram.reveal, self._item)
            self._reveals += 1

    def _move(self, change: Any, item: Item) -> None:
        focus = self.diagram.focus
        change(item)
        self._scene = None
        self._framings += self.diagram.focus is not focus

    def _item_at(self, key: int) -> Item:
        items = self.diagram.outline.items
        if key >= len(items):
            raise Error("The picture has changed meanwhile. Try again.")
        return items[key]

    def select(
        self, key: int | None = None, node: str | None = None, value: str | None = None, reveal: bool = False
    ) -> None:
        if key is None:
            self.choose(self.model.node(node) if node else self.model.value(value) if value else None, reveal)
        else:
            self._item, self._panel, self._spotlit = self._item_at(key), "", []
            self.part = self._item.node or self._item.value

    def toggle(self, key: int) -> None:
        if (group := self._item_at(key)).kind == "group":
            self._move(self.diagram.toggle, group)

    def step(self, key: int) -> None:
        if (group := self._item_at(key)).kind == "group":
            self._move(self.diagram.step_into, group)

    def expand(self, key: int | None = None) -> None:
        self._move(self.diagram.expand, self.diagram.focus if key is None else self._item_at(key))
        self._framings += key is None

    def collapse(self) -> None:
        self._move(lambda _: self.diagram.opened.clear(), self.diagram.focus)
        self._framings += 1

    def fold(self, on: bool) -> None:
        if on != self._fold:
            self._fold, self.diagram, self._scene = on, self.diagram.refolded(on), None
            self._framings += 1
            self.choose(self.part)

    def highlight(self, directions: list[Direction]) -> None:
        self._directions = directions

    def spotlight(self, nodes: list[str]) -> None:
        """Dim all but these nodes, leaving the selection and its panel as they are."""
        self._spotlit = [self.diagram.outline.item_of(self.model.node(each)) for each in nodes]
        for item in self._spotlit:
            self._move(self.diagram.reveal, item)
        self._reveals += 1

    @cached_property
    def _search(self) -> Search:
        return Search(self.model)

    def search(self, query: str, start: int = 0) -> dict[str, Any]:
        hits = self._search.find(query, start, _HITS_PER_PAGE)

        def row(part: Node | Value) -> dict[str, Any]:
            target, kind = ("node", part.op_type) if isinstance(part, Node) else ("value", "value")
            return {"target": {target: part.id}, "kind": shorten(kind, 40), "name": name_of(part)}

        return {"hits": list(map(row, hits.page)), "total": hits.total, "asPattern": hits.as_pattern}

    def shapes(self) -> Steps[None]:
        """Asked for once the first picture is painted, so that the picture does not wait for it."""
        if self.subject.types is None:
            yield from self._follow(self.subject.inferring())
        # In a very large model, also get ready for a search and for opening the groups that are on screen.
        if len(self.model.nodes_by_id) > _LARGE:
            for group in [box.item for box in self.scene.boxes if len(box.item.units) > _LARGE]:
                for child in self.diagram.outline.children(group):
                    self.diagram.levels.face(child)
                    yield 1.0
                self.diagram.levels.level(group, self.diagram.opened, framed=True)
            with collector_paused():
                self.search("")

    def set(self, field: str, setting: str) -> Steps[None]:
        """A control in the panel was used."""
        yield from self._follow(self.subject.set(field, setting), always=True)

    def _follow(self, change: Steps[Subject | Node | None], always: bool = False) -> Steps[None]:
        """A change may end in another subject, or in a node to go to."""
        result = yield from change
        if isinstance(result, Subject):
            self.subject = result
        if isinstance(result, Subject | Node):
            self.choose(result.start if isinstance(result, Subject) else result)
        self._scene, self.page.types = None, self.types
        # A weight's panel says nothing of shapes, and may be in use.
        if always or not (isinstance(self.part, Value) and self.part.constant):
            self._panel = ""

"""One person's look at one model: its picture and its panel, and what each command does to them."""

import json
from typing import TYPE_CHECKING

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.render.cards import card, with_picture
from onnx_explorer.render.controls import Control, TryNode
from onnx_explorer.render.edit_controls import EditorControl
from onnx_explorer.render.json_data import Json, JsonObject
from onnx_explorer.render.page import Page
from onnx_explorer.render.picture.scene_json import scene_json
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.selection_panel import describe_selection
from onnx_explorer.render.results.subject import Stop, Subject
from onnx_explorer.render.view import View
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.scene import Scene
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.bookmark import Bookmark, Place, plain_subject_maker
from onnx_explorer.viewer.commands import Change, Command
from onnx_explorer.viewer.editor import Editor
from onnx_explorer.viewer.live_page import LivePage
from onnx_explorer.viewer.navigator import Navigator
from onnx_explorer.viewer.search_json import hits_json

if TYPE_CHECKING:
    from onnx_explorer.viewer.node_playground import NodePlayground

_LARGE = 5000  # nodes


class ExplorerState:
    """A host shows `picture` and `selection`, and reads them again after each command that is no `Question`.

    That includes one that fails: an edit that is refused late takes its sketch back.
    """

    def __init__(self, subject: Subject, fold: bool = True) -> None:
        self.subject = subject
        self.navigator = Navigator(subject.model, fold, self._follow_selection, self._forget_picture)
        self.editor = Editor()
        self.playground: NodePlayground | None = None  # while it is open on a node
        # Plain: with no labels, and nothing typed in, run or edited.
        self._is_plain_model = isinstance(subject, ModelSubject) and not subject.labels.given
        self._edition = 0  # It counts the models that have been shown.
        self._carried_keys: dict[int, int] | None = None  # from the last picture that was sent, past an edit
        # Each is worked out when it is asked for, and is None while it is out of date.
        self._scene: Scene | None = None
        self._picture: str | None = None
        self._panel: str | None = None
        self._page = LivePage(self.types)  # the one that the panel was last written on
        self.navigator.choose(subject.start)

    # What is shown.

    @property
    def model(self) -> Model:
        """The one that is drawn. Right after an edit, that may be a sketch until `settle`."""
        return self.subject.model

    @property
    def types(self) -> Types:
        return self.subject.types or Types()

    @property
    def diagram(self) -> Diagram:
        return self.navigator.diagram

    @property
    def part(self) -> Node | Value | None:
        return self.navigator.part

    @property
    def selected_id(self) -> str | None:
        return self.navigator.selected_id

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
                "fold": self.navigator.is_folded,
                "framing": self.navigator.framings,
                "edition": self._edition,
                "carried": list((self._carried_keys or {}).items()),
            }
            self._picture = json.dumps(fields, separators=(",", ":"))
            self._carried_keys = None
        return self._picture

    @property
    def panel(self) -> str:
        """The side panel's HTML."""
        if self._panel is None:
            self._page = LivePage(self.types, self.subject.labels, self._model_to_fix())
            self._panel = str(self._describe(self._page))
        return self._panel

    @property
    def selection(self) -> JsonObject:
        """`Selected` in frontend/types.js."""
        navigator = self.navigator
        shown = navigator.shown_box
        return {
            "key": shown.key if shown else None,
            "value": self.part.id if isinstance(self.part, Value) else None,
            "isEmpty": not navigator.has_selection,
            "isEditing": self.editor.is_on,
            "directions": navigator.directions,
            "lit": navigator.lit_keys(lambda: self.scene),
            "reveal": navigator.reveals,
            "panel": self.panel,
            "playground": self.playground.view if self.playground else None,
        }

    def static_card(self) -> str:
        """The same view as HTML that needs no kernel. It always has the edits, so a saved notebook keeps them."""
        page = Page(self.types, is_hurried=True, labels=self.subject.labels)
        description = self._describe(page)
        if self.navigator.has_selection:
            description = self.editor.describe(self.subject, None, None, page) + description
        return card(with_picture(description, self.scene, self.model.title))

    def view(self) -> View:
        """The same view, for a picture or an exported page to start from."""
        at = self.navigator
        diagram, edits = self.diagram.copy(), self.editor.log
        return View(self.subject, diagram, at.is_folded, at.part, at.item, is_first=False, edits=edits)

    def _describe(self, page: Page) -> Markup:
        item, part = self.navigator.item, self.part
        description = describe_selection(self.subject, item, part, page)
        if self.navigator.has_selection:
            description = self.subject.stepper(page) + description
        return self.editor.describe(self.subject, item, part, page) + description

    def _model_to_fix(self) -> Model | None:
        """None for a plain model's first picture too, which must not wait to learn what can be repaired."""
        if self.subject.why_not_editable or (self._is_plain_model and self.subject.types is None):
            return None
        return self.model

    def _follow_selection(self) -> None:
        self._panel = None
        self.playground = None
        self.subject.follow(self.part, self.navigator.item)

    def _forget_picture(self) -> None:
        self._scene = None
        self._picture = None

    # Putting it away.

    def rest(self) -> None:
        """Let go of all that can be worked out again. The keys that a browser holds stay good."""
        self._scene = None
        self.diagram.forget_layouts()
        self.navigator.forget_search()

    def bookmark(self) -> Bookmark:
        subject = self.subject
        return Bookmark(
            title=self.model.title,
            make_subject=plain_subject_maker(self.model) if self._is_plain_model else lambda: subject,
            is_plain_model=self._is_plain_model,
            place=Place.of(self.navigator),
            editor=self.editor,
        )

    @classmethod
    def at(cls, mark: Bookmark) -> "ExplorerState":
        """The view that a bookmark was made of. Its boxes may have other keys."""
        state = cls(mark.make_subject(), mark.place.is_folded)
        state._is_plain_model = mark.is_plain_model
        state.editor = mark.editor
        mark.place.restore(state.navigator)
        return state

    # Commands.

    def answering(self, command: Command) -> Steps[Json]:
        """Carry out any command. Only a `Question` has an answer."""
        if isinstance(command, Control | commands.InferShapes):
            self.settle()
        match command:
            case commands.Find(query, start):
                return hits_json(self.navigator.search, query, start, self.diagram.focus)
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
            case commands.ClosePlayground():
                self.playground = None
            case commands.Reset():
                self.navigator.reset(self.subject.start)
            case EditorControl():
                with collector_paused():
                    self.editor.use(command, self.subject, self._show_edited)
                self._panel = None  # Not after a refusal, which leaves what was typed.
            case Control():
                yield from self._using(command)
            case Change():
                self.navigator.apply(command)
        return None

    # Editing.

    def settle(self) -> None:
        """Finish an edit of which only the sketch is shown."""
        self.editor.settle(self._show_edited)

    def _show_edited(self, subject: Subject) -> None:
        with collector_paused():
            scene, earlier = self.scene, self._carried_keys
            self.subject = subject
            keys = dict(self.navigator.move_to(subject.model, scene).keys)
        if earlier is not None:
            keys = {first: keys[second] for first, second in earlier.items() if second in keys}
        self._carried_keys = keys
        self._edition += 1
        self._is_plain_model = False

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
        diagram = self.diagram
        large_groups = [box.item for box in self.scene.boxes if len(box.item.units) > _LARGE]
        for group in large_groups:
            for child in diagram.outline.children(group):
                diagram.levels.face(child)
                yield 1.0
            diagram.levels.level(group, diagram.opened, framed=True)
        yield from self.navigator.search.warming_up()

    def _trying(self, node: Node) -> Steps[None]:
        # Imported here, so that a model's first picture does not wait for the runtime.
        from onnx_explorer.viewer.node_playground import NodePlayground

        subject = self.subject
        if subject.types is None:
            yield from self._inferring()
        playground = yield from NodePlayground.opening(node, subject)
        self._check_unedited_since(subject)
        self.playground = playground

    def _using(self, control: Control) -> Steps[None]:
        self._is_plain_model = False
        subject = self.subject
        destination = yield from subject.using(control)
        self._check_unedited_since(subject)
        if isinstance(destination, Subject):
            destination.labels = subject.labels
            self.subject = destination
            self.navigator.choose(destination.start)
        elif destination:
            self.navigator.stop_at(destination)
        if not isinstance(destination, Stop):
            self._forget_picture()
        self._panel = None

    def _check_unedited_since(self, subject: Subject) -> None:
        if subject.model is not self.model:
            raise Error("The model was edited meanwhile, so this result is dropped. Try again.")

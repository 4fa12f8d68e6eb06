"""The graph explorer's widget."""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import traitlets
from onnx import ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.weights import Weights
from onnx_explorer.patterns.groups import ModelGroup
from onnx_explorer.render.json_data import Json
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.view import View
from onnx_explorer.steps import Steps, finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.bookmark import Bookmark
from onnx_explorer.viewer.commands import Command
from onnx_explorer.viewer.explorer_state import ExplorerState
from onnx_explorer.widgets.served_widget import ServedWidget

_NO_MODEL = Model(ModelProto(), Weights(), Source("a closed explorer"))
_MOST_AWAKE = 3


class _Awake:
    """The explorers that were used last, which alone keep their scenes and caches.

    ipywidgets and `Out` keep every explorer alive, and a page that is closed never says so.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._oldest_first: list[weakref.WeakMethod[Callable[[], None]]] = []

    def add(self, rest: Callable[[], None]) -> None:
        """Note that an explorer is in use. `rest` is its method to call once it is no longer among the last."""
        newest = weakref.WeakMethod(rest)
        with self._lock:
            in_order = [*(each for each in self._oldest_first if each != newest), newest]
            self._oldest_first = in_order[-_MOST_AWAKE:]
        for reference in in_order[:-_MOST_AWAKE]:
            rest_of_older = reference()
            if rest_of_older is not None:
                rest_of_older()

    def __contains__(self, rest: Callable[[], None]) -> bool:
        return weakref.WeakMethod(rest) in self._oldest_first


_awake = _Awake()


class GraphExplorer(ServedWidget):
    """A model's graph with a side panel.

    `selected` is the id of a node, value or group, the title of a family of ports, or None.
    It can be set to an id, or to what has one.
    """

    selected = traitlets.TraitType[str | None, str | Node | Value | ModelGroup | None](default_value=None)
    _picture = traitlets.Unicode().tag(sync=True)
    _selection = traitlets.Dict().tag(sync=True)

    def __init__(self, state: ExplorerState, **traits: object) -> None:
        self._kept: ExplorerState | Bookmark = state
        self._types_on_card = weakref.ref(state.types)
        super().__init__("explorer.js", _picture=state.picture, _selection=state.selection, **traits)
        self.selected = state.selected_id
        _awake.add(self._rest)

    @property
    def _state(self) -> ExplorerState:
        with self._lock:
            if isinstance(self._kept, Bookmark):
                with collector_paused():
                    self._kept = ExplorerState.at(self._kept)
                    self._send_view()
            return self._kept

    @property
    def model(self) -> Model:
        """With the edits that were made in the panel. The model that was given never changes."""
        with self._lock:
            self._settle()
            return self._state.model

    def _settle(self) -> None:
        subject = self._state.subject
        try:
            self._state.settle()
        finally:
            if self._state.subject is not subject:
                self._show_changes()

    def expand_all(self) -> None:
        """Open every group."""
        with self._lock:
            finish(self._answering(commands.Expand()))

    def collapse_all(self) -> None:
        """Close every group."""
        with self._lock:
            finish(self._answering(commands.Collapse()))

    @contextmanager
    def held_view(self) -> Iterator[View]:
        """What it shows, for `ox.draw` and `ox.export`. The browser's requests wait meanwhile."""
        with self._lock:
            if self.model is _NO_MODEL:
                raise Error("This explorer is closed. Give its model instead, or call ox.explore again.")
            yield self._state.view()

    def close(self) -> None:
        """Remove every view, and free the picture."""
        super().close()
        with self._lock:
            if isinstance(self._kept, Bookmark) or self._kept.model is not _NO_MODEL:
                self._kept = ExplorerState(Subject(_NO_MODEL, ()))
            self._picture = ""
            self._selection = {}

    @traitlets.validate("selected")
    def _select(self, proposal: Mapping[str, str | Node | Value | ModelGroup | None]) -> str | None:
        """This is no observer, because a node and a value can have the same id."""
        with self._lock:
            if self._state.navigator.choose_unless_selected(proposal["value"]):
                self._send_view()
            return self._state.selected_id

    def _answering(self, command: Command) -> Steps[Json]:
        _awake.add(self._rest)
        if isinstance(command, commands.Question):
            return (yield from self._state.answering(command))
        try:
            answer = yield from self._state.answering(command)
        except Exception:
            self._show_changes()
            raise
        self._show_changes()
        return answer

    def _show_changes(self) -> None:
        state = self._state
        self._send_view()
        self.selected = state.selected_id
        # Neither the first card nor an edit waits for the shapes, so the card follows when they come.
        types = state.subject.types
        if self._card.is_shown and types is not None and types is not self._types_on_card():
            self._card.update(self._static_html())

    def _send_view(self) -> None:
        _awake.add(self._rest)
        picture, selection = self._state.picture, self._state.selection
        with self.hold_sync():
            self._picture = picture
            self._selection = selection

    def _static_html(self) -> str:
        _awake.add(self._rest)
        self._types_on_card = weakref.ref(self._state.types)
        return self._state.static_card()

    def _rest(self) -> None:
        # One that is at work on another thread stays awake. Waiting for it could deadlock.
        if not self._lock.acquire(blocking=False):
            return
        try:
            if isinstance(self._kept, Bookmark):
                return
            if self._views or self._rest in _awake:
                self._kept.rest()
            else:
                self._kept = self._kept.bookmark()
        finally:
            self._lock.release()

    def __repr__(self) -> str:
        kept = self._kept
        title = kept.title if isinstance(kept, Bookmark) else kept.model.title
        return f"<GraphExplorer of {title!r}>"

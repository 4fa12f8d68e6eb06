"""The graph explorer."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import traitlets
from onnx import ModelProto

from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.weights import Weights
from onnx_explorer.render.cards import card, with_picture
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.explorer_state import Session
from onnx_explorer.widgets.served_widget import ServedWidget

_SESSION_REQUESTS = (
    "select",
    "toggle",
    "step",
    "expand",
    "collapse",
    "fold",
    "highlight",
    "spotlight",
    "search",
    "shapes",
    "set",
)


_NOTHING = Model(ModelProto(), Weights(), Source("a closed explorer"))


class GraphExplorer(ServedWidget):
    """A model's graph with a side panel. `selected` is the id of a node or value, or None."""

    selected = traitlets.Unicode(None, allow_none=True)
    _picture = traitlets.Unicode().tag(sync=True)
    _selection = traitlets.Dict().tag(sync=True)

    def __init__(self, subject: Subject, fold: bool = True, **traits: Any) -> None:
        self._session = session = Session(subject, fold)
        super().__init__("explorer.js", _picture=session.picture, _selection=session.selection, **traits)
        self.selected = session.part.id if session.part else None

    @property
    def model(self) -> Model:
        return self._session.model

    def expand_all(self) -> None:
        """Open every group."""
        with self._changing() as session:
            session.expand()

    def collapse_all(self) -> None:
        """Close every group."""
        with self._changing() as session:
            session.collapse()

    @contextmanager
    def _changing(self) -> Iterator[Session]:
        with self._lock:
            session = self._session
            yield session
            with self.hold_sync():
                self._picture, self._selection = session.picture, session.selection
            self.selected = session.part.id if session.part else None

    @traitlets.validate("selected")
    def _known_id(self, proposal: Any) -> Any:
        if proposal.value is not None:
            self._session.part_called(proposal.value)
        return proposal.value

    @traitlets.observe("selected")
    def _show_selected(self, change: Any) -> None:
        part = self._session.part
        if change.new != (part.id if part else None):
            with self._changing() as session:
                session.choose(None if change.new is None else session.part_called(change.new))

    def _answer(self, method: str, arguments: dict[str, Any]) -> Any:
        if method not in _SESSION_REQUESTS:
            return self._session.page.answer(method, arguments)
        with self._changing() as session:
            result = getattr(session, method)(**arguments)
        return self._then_publish(result) if inspect.isgenerator(result) else result

    def _then_publish(self, steps: Any) -> Steps[Any]:
        result = yield from steps
        with self._changing():
            return result

    def _static_html(self) -> str:
        with self._lock:
            session = self._session
            return card(
                with_picture(
                    session.describe(Page(session.types, is_hurried=True)), session.scene, self.model.title
                )
            )

    def close(self) -> None:
        """Remove every view, and free the picture."""
        super().close()
        with self._lock:
            if session := getattr(self, "_session", None):
                self._session = (
                    Session(Subject(_NOTHING), fold=True) if session.model is not _NOTHING else session
                )
                self._picture, self._selection = "", {}

    def __repr__(self) -> str:
        return f"<GraphExplorer of {self.model.title!r}>"

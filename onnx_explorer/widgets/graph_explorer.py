"""The graph explorer's widget."""

from collections.abc import Mapping

import traitlets
from onnx import ModelProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.weights import Weights
from onnx_explorer.patterns.groups import ModelGroup
from onnx_explorer.render.json_data import Json
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.steps import Steps, finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.commands import Command
from onnx_explorer.viewer.explorer_state import ExplorerState
from onnx_explorer.widgets.served_widget import ServedWidget

_NO_MODEL = Model(ModelProto(), Weights(), Source("a closed explorer"))


class GraphExplorer(ServedWidget):
    """A model's graph with a side panel.

    `selected` is the id of a node, value or group, the title of a family of ports, or None.
    It can be set to an id, or to what has one.
    """

    selected = traitlets.TraitType[str | None, str | Node | Value | ModelGroup | None](default_value=None)
    _picture = traitlets.Unicode().tag(sync=True)
    _selection = traitlets.Dict().tag(sync=True)

    def __init__(self, state: ExplorerState, **traits: object) -> None:
        self._state = state
        super().__init__("explorer.js", _picture=state.picture, _selection=state.selection, **traits)
        self.selected = state.selected_id

    @property
    def model(self) -> Model:
        return self._state.model

    def expand_all(self) -> None:
        """Open every group."""
        with self._lock:
            finish(self._answering(commands.Expand()))

    def collapse_all(self) -> None:
        """Close every group."""
        with self._lock:
            finish(self._answering(commands.Collapse()))

    def close(self) -> None:
        """Remove every view, and free the picture."""
        super().close()
        with self._lock:
            if self.model is not _NO_MODEL:
                self._state = ExplorerState(Subject(_NO_MODEL, ()))
            self._picture = ""
            self._selection = {}

    @traitlets.validate("selected")
    def _select(self, proposal: Mapping[str, str | Node | Value | ModelGroup | None]) -> str | None:
        """This is no observer, because a node and a value can have the same id."""
        with self._lock:
            if self._state.choose_unless_selected(proposal["value"]):
                self._send_view()
            return self._state.selected_id

    def _answering(self, command: Command) -> Steps[Json]:
        answer = yield from self._state.answering(command)
        if not isinstance(command, commands.Question):
            self._send_view()
            self.selected = self._state.selected_id
        return answer

    def _send_view(self) -> None:
        picture, selection = self._state.picture, self._state.selection
        with self.hold_sync():
            self._picture = picture
            self._selection = selection

    def _static_html(self) -> str:
        return self._state.static_card()

    def __repr__(self) -> str:
        return f"<GraphExplorer of {self.model.title!r}>"

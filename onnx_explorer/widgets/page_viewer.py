"""The widget for a description with no graph beside it, such as a tensor's."""

import traitlets

from onnx_explorer.render.json_data import Json
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.commands import Command
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.widgets.served_widget import ServedWidget


class PageViewer(ServedWidget):
    """A view of a tensor, sequence, map or optional."""

    _markup = traitlets.Unicode().tag(sync=True)

    def __init__(self, state: PageState, **traits: object) -> None:
        self._state = state
        super().__init__("page_viewer.js", _markup=state.markup, **traits)

    def show(self, state: PageState) -> None:
        """Show another page in its place."""
        with self._lock:
            self._state = state
            self._markup = state.markup

    def _answering(self, command: Command) -> Steps[Json]:
        return self._state.answering(command)

    def _static_html(self) -> str:
        return self._state.static_card()

    def __repr__(self) -> str:
        return f"<View of {self._state.title}>"

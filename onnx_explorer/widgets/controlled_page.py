"""A page with a form to its left, as the playground and the operator browser have.

The form is our own, because marimo shows no ipywidgets controls and VS Code gives them no theme.
"""

import dataclasses

import traitlets

from onnx_explorer.render.json_data import Json
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.commands import Command, Fill
from onnx_explorer.viewer.form import Form, fill_in
from onnx_explorer.widgets.served_widget import ServedWidget


class ControlledPage(ServedWidget):
    _heading = traitlets.Unicode().tag(sync=True)
    _fields = traitlets.Any().tag(sync=True)
    _markup = traitlets.Unicode().tag(sync=True)

    def __init__(self, form: Form, height: int) -> None:
        self._form = form
        self._page = form.page()
        super().__init__(
            "form.js",
            height=height,
            _heading=form.heading(),
            _fields=self._fields_as_json(),
            _markup=self._page.markup,
        )

    def _fields_as_json(self) -> list[dict[str, object]]:
        return [dataclasses.asdict(field) for field in self._form.fields()]

    def _answering(self, command: Command) -> Steps[Json]:
        if not isinstance(command, Fill):
            return (yield from self._page.answering(command))
        fill_in(self._form, command)
        self._page = self._form.page()
        with self.hold_sync():
            self._fields = self._fields_as_json()
            self._markup = self._page.markup
        return None

    def _static_html(self) -> str:
        return self._form.static_card()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

"""A description on its own, with no graph."""

from collections.abc import Callable
from typing import Any

import traitlets
from markupsafe import Markup

from onnx_explorer.render.cards import card
from onnx_explorer.render.page import Page
from onnx_explorer.shapes.infer import Types
from onnx_explorer.viewer.live_page import LivePage
from onnx_explorer.widgets.served_widget import ServedWidget


class PageViewer(ServedWidget):
    """A description with no graph beside it, such as a tensor's."""

    _markup = traitlets.Unicode().tag(sync=True)

    def __init__(self, describe: Callable[[Page], Markup], subject: str, **traits: Any) -> None:
        self._subject, self.types = subject, Types()
        super().__init__("viewer.js", **traits)
        self.show(describe)

    def show(self, describe: Callable[[Page], Markup]) -> None:
        with self._lock:
            self._describe, self._page = describe, LivePage(self.types)
            self._markup = str(describe(self._page))

    def _answer(self, method: str, arguments: dict[str, Any]) -> Any:
        return self._page.answer(method, arguments)

    def _static_html(self) -> str:
        return card(self._describe(Page(self.types, is_hurried=True)))

    def __repr__(self) -> str:
        return f"<View of {self._subject}>"

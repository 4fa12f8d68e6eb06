"""The static card that a widget leaves in its cell, for a notebook that is read with no kernel.

It is an output of its own. As part of the widget's, JupyterLab would pass it over for "model not found".
"""

from collections.abc import Mapping

from IPython.display import display, update_display
from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.display import NOTHING
from onnx_explorer.render.markup import tag

_NOTE = "This is a saved view. Run the cell to explore it."


class SavedCard:
    """While the widget with the id `widget_id` is on the page, frontend/loader.js hides this card."""

    def __init__(self, widget_id: str) -> None:
        self._id = f"saved-{widget_id}"
        self.is_shown = False

    def show_widget(self, bundle: Mapping[str, object]) -> None:
        """The widget's own output, which shows nothing where widgets do not work."""
        display({**bundle, "text/html": NOTHING["text/html"]}, raw=True)

    def show(self, card: str) -> None:
        display(self._bundle(card), raw=True, display_id=self._id)
        self.is_shown = True

    def update(self, card: str) -> None:
        update_display(self._bundle(card), raw=True, display_id=self._id)

    def _bundle(self, card: str) -> dict[str, str]:
        style = tag("style", Markup(frontend.source("saved_card.css")))
        saved = tag(f"div.saved.{self._id}", Markup(card), tag("div.card", tag("p.muted", _NOTE)))
        return {**NOTHING, "text/html": str(style + saved)}

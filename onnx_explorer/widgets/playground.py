"""The playground's widget."""

from typing import Any

import ipywidgets

from onnx_explorer.render.cards import card
from onnx_explorer.render.results.operator_card import operator_title
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.viewer.playground_state import PlaygroundState, TextBox
from onnx_explorer.widgets.controlled_page import CONTROLS_MARGIN, ControlledPage, page_beside_controls

_CONTROL_LOOK = {"layout": {"width": "auto"}, "style": {"description_width": "125px"}}


class Playground(ControlledPage):
    """One operator, with boxes for its inputs and attributes, and its results beside them."""

    def __init__(self, state: PlaygroundState, height: int) -> None:
        self._state = state
        self._view = page_beside_controls(self._result_page(), height)
        self._chooser = ipywidgets.Dropdown(
            options=[(example.name, position) for position, example in enumerate(state.examples)],
            value=state.example_position,
            description="Example",
            **_CONTROL_LOOK,
        )
        self._chooser.observe(lambda change: self._choose_example(change.new), "value")
        self._controls = ipywidgets.VBox(layout={"flex": "0 1 330px", "margin": CONTROLS_MARGIN})
        self._texts: dict[TextBox, ipywidgets.Text] = {}
        self._make_texts()
        row = ipywidgets.HBox(
            [self._controls, self._view], layout={"flex_flow": "row wrap", "align_items": "flex-start"}
        )
        super().__init__([ipywidgets.HTML(card(operator_title(state.operator))), row])

    @property
    def outputs(self) -> dict[str, Any] | None:
        """The operator's results for what the boxes now hold, or None while there is a fault."""
        return self._state.trial.outputs

    def _choose_example(self, position: int) -> None:
        self._state.choose_example(position)
        self._make_texts()
        self._view.show(self._result_page())

    def _typed(self, box: TextBox, typed: str) -> None:
        if typed == box.text:
            return  # It came from the state, in the loop below.
        self._state.type_into(box, typed)
        for each, text in self._texts.items():
            text.value = each.text
            text.placeholder = each.placeholder
        self._view.show(self._result_page())

    def _make_texts(self) -> None:
        for text in self._texts.values():
            text.close()
        self._texts = {box: self._text_for(box) for box in self._state.boxes}
        self._controls.children = [self._chooser, *self._texts.values()]

    def _text_for(self, box: TextBox) -> ipywidgets.Text:
        text = ipywidgets.Text(
            box.text,
            description=box.label,
            placeholder=box.placeholder,
            tooltip=" ".join(box.tooltip.split()),
            continuous_update=False,
            **_CONTROL_LOOK,
        )
        text.observe(lambda change: self._typed(box, change.new), "value")
        return text

    def _result_page(self) -> PageState:
        return PageState(self._state.operator.name, self._state.describe)

    def _static_html(self) -> str:
        return self._state.static_card()

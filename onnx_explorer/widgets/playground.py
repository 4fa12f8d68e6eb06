"""The playground's widget."""

from typing import Any

from onnx_explorer.viewer.operator_forms import PlaygroundForm
from onnx_explorer.viewer.playground_state import PlaygroundState
from onnx_explorer.widgets.controlled_page import ControlledPage


class Playground(ControlledPage):
    """One operator, with boxes for its inputs and attributes, and its results beside them."""

    def __init__(self, state: PlaygroundState, height: int) -> None:
        self._state = state
        super().__init__(PlaygroundForm(state), height)

    @property
    def outputs(self) -> dict[str, Any] | None:
        """The operator's results for what the boxes now hold, or None while there is a fault."""
        return self._state.trial.outputs

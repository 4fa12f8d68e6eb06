"""The playground that `ox.explore` opens for an operator."""

from onnx_explorer.operators.definition import Operator
from onnx_explorer.viewer.playground_state import PlaygroundState
from onnx_explorer.viewer.schema_form import SchemaForm
from onnx_explorer.widgets.controlled_page import ControlledPage
from onnx_explorer.widgets.playground import Playground


class SchemaPlayground(Playground):
    """An operator with no example that runs. Its definition is shown instead."""

    def __init__(self, state: PlaygroundState, height: int) -> None:
        self._state = state
        ControlledPage.__init__(self, SchemaForm(state.operator), height)


def playground_for(operator: Operator, height: int) -> Playground:
    """It opens on an example that works, or else on the schema. Nobody has made a mistake yet."""
    stand_in = operator.stand_in()
    if stand_in:
        older = PlaygroundState(stand_in)
        if older.trial.outputs is not None:
            return Playground(older, height)
    state = PlaygroundState(operator)
    if state.trial.outputs is None:
        return SchemaPlayground(state, height)
    return Playground(state, height)

"""The playground's form."""

from onnx_explorer.operators import variadic_inputs
from onnx_explorer.operators.trial_model import input_names
from onnx_explorer.render.results.operator_card import operator_title
from onnx_explorer.viewer.form import Field
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.viewer.playground_boxes import Role, TextBox
from onnx_explorer.viewer.playground_state import PlaygroundState
from onnx_explorer.wording import listing

_EXAMPLE = "Example"
_ADD = "Add an input"
_DISCARD = "Discard refused text"


class PlaygroundForm:
    """A menu of examples, a box for each attribute and input, and buttons that add and remove inputs."""

    def __init__(self, state: PlaygroundState) -> None:
        self._state = state
        self._examples = [example.name for example in state.examples]

    def heading(self) -> str:
        return str(operator_title(self._state.operator))

    def fields(self) -> list[Field]:
        state = self._state
        fields = [Field("menu", _EXAMPLE, self._examples[state.example_position], self._examples)]
        removals = {positions[-1]: label for label, positions in self._removals().items()}
        for box in state.boxes:
            fields.append(_field_of(box))
            if box.refusal and Field("button", _DISCARD, "") not in fields:
                fields.append(Field("button", _DISCARD, ""))
            if box.role is Role.VALUES and box.position in removals:
                fields.append(Field("button", removals[box.position], ""))
        if variadic_inputs.can_add(state.example, state.operator.schema):
            fields.append(Field("button", _ADD, ""))
        return fields

    def page(self) -> PageState:
        return PageState(self._state.operator.name, self._state.describe)

    def fill(self, label: str, value: str) -> None:
        state = self._state
        if label == _EXAMPLE:
            state.choose_example(self._examples.index(value))
        elif label == _ADD:
            state.add_input()
        elif label == _DISCARD:
            state.discard_refused_text()
        elif label in self._removals():
            state.remove_input(self._removals()[label])
        else:
            state.type_into(next(box for box in state.boxes if box.label == label), value)

    def static_card(self) -> str:
        return self._state.static_card()

    def _removals(self) -> dict[str, range]:
        """The positions of the inputs that each button removes, by its label."""
        operator, example = self._state.operator, self._state.example
        names = input_names(operator, len(example.inputs))
        removable = variadic_inputs.removable(example, operator.schema)
        return {f"Remove {listing(names[at] for at in positions)}": positions for positions in removable}


def _field_of(box: TextBox) -> Field:
    return Field(
        "menu" if box.choices else "text",
        box.label,
        box.text,
        box.choices,
        placeholder=box.placeholder,
        tooltip=" ".join(box.tooltip.split()),
        problem=box.refusal.removeprefix(f"{box.label}: "),
    )

"""The playground: an example of an operator, the boxes that change it, and what came of running it."""

import dataclasses
import math
from dataclasses import dataclass
from enum import Enum, auto

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.schemas import formal_at, kind_wanted
from onnx_explorer.operators import input_edits, typed_text
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example, examples_of
from onnx_explorer.operators.trial import MOST_CELLS, Trial, try_out
from onnx_explorer.operators.trial_model import input_names
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.operator_card import operator_title
from onnx_explorer.render.results.trial_card import describe_trial
from onnx_explorer.shapes.infer import Types
from onnx_explorer.tensors.dtypes import Array

_MOST_TRIED = 6
_MOST_OUTPUTS = 64


class Role(Enum):
    """What a box sets."""

    ATTRIBUTE = auto()
    SHAPE = auto()
    VALUES = auto()
    OUTPUT_COUNT = auto()


@dataclass(eq=False)
class TextBox:
    """A box to type in. An attribute's is labelled with the attribute's name."""

    role: Role
    label: str
    tooltip: str
    text: str = ""
    placeholder: str = ""
    position: int | None = None  # of the input whose shape or values it holds


class PlaygroundState:
    """A host shows `boxes` and `describe`, and reads them again after `choose_example` or `type_into`."""

    example_position: int
    boxes: list[TextBox]
    trial: Trial

    def __init__(self, operator: Operator, start: Example | None = None) -> None:
        """It opens on `start`, such as a model's own node, or else on the first example that runs."""
        self.operator = operator
        self.examples = examples_of(operator)
        if start is None:
            self.choose_example(self._first_that_runs())
        else:
            self.examples = [start, *self.examples]
            self.choose_example(0)

    def choose_example(self, position: int) -> None:
        """Start afresh from one of `examples`. The boxes are new ones."""
        self.example_position = position
        self._example = self._with_every_input(self.examples[position])
        self.boxes = [*self._attribute_boxes(), *self._input_boxes(), *self._output_count_boxes()]
        for box in self.boxes:
            if box.position is not None:
                _show_array(box, self._example.array_at(box.position))
        self._run()

    def type_into(self, box: TextBox, text: str) -> None:
        """Change the example, and run it. Text that cannot be read stays in its box, and gives a finding."""
        box.text = text
        self._run(typed_in=box)

    def describe(self, page: Page) -> Markup:
        return describe_trial(self._example, self.trial, page)

    def static_card(self) -> str:
        """The playground as HTML that needs no kernel."""
        settings = [
            f"{box.label} = {box.text}" for box in self.boxes if box.role is Role.ATTRIBUTE and box.text
        ]
        result = self.describe(Page(Types(), is_hurried=True))
        return card(join([operator_title(self.operator), tag("p", tag("code", ", ".join(settings))), result]))

    # From an example to its boxes.

    def _first_that_runs(self) -> int:
        for position, example in enumerate(self.examples[:_MOST_TRIED]):
            if try_out(self.operator, example, with_sources=False).outputs is not None:
                return position
        return 0

    def _with_every_input(self, example: Example) -> Example:
        """A copy to change, with None for each optional input that it leaves off."""
        left_off = len(self.operator.schema.inputs) - len(example.inputs)
        return dataclasses.replace(example, inputs=[*example.inputs, *(None for _ in range(left_off))])

    def _attribute_boxes(self) -> list[TextBox]:
        return [
            TextBox(
                Role.ATTRIBUTE,
                name,
                declared.description,
                text=typed_text.attribute_text(self._example.attributes.get(name)),
                placeholder=typed_text.attribute_text(declared.default_value) or "not set",
            )
            for name, declared in sorted(self.operator.schema.attributes.items())
            if kind_wanted(declared) in typed_text.TYPEABLE
        ]

    def _input_boxes(self) -> list[TextBox]:
        boxes = []
        for position, name in enumerate(self._input_names()):
            if position in self._example.types:
                continue  # Only a tensor can be typed.
            formal = formal_at(self.operator.schema.inputs, position)
            tooltip = formal.description if formal else ""
            boxes.append(TextBox(Role.SHAPE, f"{name} shape", tooltip, position=position))
            boxes.append(TextBox(Role.VALUES, f"{name} values", tooltip, position=position))
        return boxes

    def _output_count_boxes(self) -> list[TextBox]:
        if self.operator.schema.max_output == self.operator.schema.min_output:
            return []
        return [
            TextBox(Role.OUTPUT_COUNT, "outputs", "How many outputs the node has", str(self._example.outputs))
        ]

    def _input_names(self) -> list[str]:
        return input_names(self.operator, len(self._example.inputs))

    # From the boxes to a trial.

    def _run(self, typed_in: TextBox | None = None) -> None:
        try:
            if typed_in and typed_in.position is not None:
                self._read_input(typed_in, typed_in.position)
            self._read_settings()
            self.trial = try_out(self.operator, self._example)
        except Error as error:
            self.trial = Trial(self._input_names(), (Finding.of_error(error, "typed-wrongly"),))

    def _read_input(self, box: TextBox, position: int) -> None:
        before = self._example.array_at(position)
        dtype = input_edits.dtype_for(self._example, position, self.operator.schema)
        after: Array | None
        if box.role is Role.SHAPE:
            after = input_edits.with_typed_shape(before, dtype, box.text, box.label)
        else:
            after = input_edits.with_typed_values(before, dtype, box.text, box.label)
        self._example.inputs[position] = after
        for each in self.boxes:
            if each.position == position:
                _show_array(each, after)

    def _read_settings(self) -> None:
        """Read the attributes and the number of outputs."""
        attributes = dict(self._example.attributes)
        for box in self.boxes:
            if box.role is Role.OUTPUT_COUNT:
                count = math.prod(typed_text.typed_shape(box.text, box.label))
                self._example.outputs = min(count, _MOST_OUTPUTS)
            elif box.role is Role.ATTRIBUTE:
                typed = typed_text.typed_attribute(box.text, box.label, self.operator.schema)
                if typed is None:
                    attributes.pop(box.label, None)
                else:
                    attributes[box.label] = typed
        self._example.attributes = attributes


def _show_array(box: TextBox, array: Array | None) -> None:
    """Put an input's shape or values in its box."""
    if array is None:
        box.text = ""
        box.placeholder = "omitted"
    elif box.role is Role.SHAPE:
        box.text = ", ".join(map(str, array.shape))
        box.placeholder = "scalar"
    else:
        box.text = typed_text.values_text(array) if array.size <= MOST_CELLS else ""
        box.placeholder = "generated" if array.size else "none"

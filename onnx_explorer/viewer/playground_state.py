"""The playground: an example of an operator, the boxes that change it, and what came of running it."""

import dataclasses

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.operators import input_edits, typed_text, variadic_inputs
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example, examples_of
from onnx_explorer.operators.trial import Trial, try_out
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.operator_card import operator_title
from onnx_explorer.render.results.trial_card import describe_stale_trial, describe_trial
from onnx_explorer.render.results.trial_listings import code_to_copy
from onnx_explorer.shapes.infer import Types
from onnx_explorer.viewer.playground_boxes import Role, TextBox, boxes_for, show_array

_MOST_TRIED = 6


class PlaygroundState:
    """A host shows `boxes` and `describe`, and reads them again after each change."""

    example_position: int
    example: Example  # with all that the boxes have accepted
    boxes: list[TextBox]

    def __init__(self, operator: Operator, start: Example | None = None) -> None:
        """It opens on `start`, such as a model's own node, or else on the first example that runs."""
        self.operator = operator
        self.examples = examples_of(operator)
        if start is None:
            self.choose_example(self._first_that_runs())
        else:
            self.examples = [start, *self.examples]
            self.choose_example(0)

    @property
    def trial(self) -> Trial:
        """What the boxes now give. While one is refused, that is its fault and no outputs."""
        refusals = [Finding.of_error(Error(box.refusal), "typed-wrongly") for box in self._refused_boxes()]
        if refusals:
            return Trial(self._last_trial.names, tuple(refusals))
        return self._last_trial

    def choose_example(self, position: int) -> None:
        """Start afresh from one of `examples`. The boxes are new ones."""
        self.example_position = position
        example = self.examples[position]
        left_off = [None] * (len(self.operator.schema.inputs) - len(example.inputs))
        self._start_from(dataclasses.replace(example, inputs=[*example.inputs, *left_off]))
        self._as_chosen = self.example

    def add_input(self) -> None:
        self._start_from(variadic_inputs.with_one_more(self.example, self.operator.schema))

    def remove_input(self, positions: range) -> None:
        self._start_from(variadic_inputs.without(positions, self.example, self.operator.schema))

    def type_into(self, box: TextBox, text: str) -> None:
        """Change the example, and run it. Text that is refused stays in its box, and nothing runs meanwhile."""
        box.text = text
        self._take(box)
        if not self._refused_boxes():
            self._run()

    def discard_refused_text(self) -> None:
        self._start_from(self.example)

    def describe(self, page: Page) -> Markup:
        labels = [box.label for box in self._refused_boxes()]
        if labels:
            return describe_stale_trial(self._last_run, self._last_trial, labels, self.trial.findings, page)
        parts = [
            self._caption(),
            describe_trial(self.example, self.trial, page),
            code_to_copy(self.operator, self.example, self.trial, page),
        ]
        return join(parts)

    def static_card(self) -> str:
        """The playground as HTML that needs no kernel."""
        result = self.describe(Page(Types(), is_hurried=True))
        settings = [
            f"{box.label} = {box.text}" for box in self.boxes if box.role is Role.ATTRIBUTE and box.text
        ]
        return card(join([operator_title(self.operator), tag("p", tag("code", ", ".join(settings))), result]))

    def _caption(self) -> Markup:
        """An example's name says what to notice, which may no longer hold once it is changed."""
        if self.example is not self._as_chosen:
            return tag("p.muted", "Changed from the example.")
        return tag("p", muted("Example: "), self.example.name)

    def _first_that_runs(self) -> int:
        for position, example in enumerate(self.examples[:_MOST_TRIED]):
            if try_out(self.operator, example, with_sources=False).outputs is not None:
                return position
        return 0

    def _start_from(self, example: Example) -> None:
        self.example = example
        self.boxes = boxes_for(self.operator, example)
        self._run()

    def _run(self) -> None:
        self._last_run = self.example
        self._last_trial = try_out(self.operator, self.example)

    # From a box to the example.

    def _refused_boxes(self) -> list[TextBox]:
        return [box for box in self.boxes if box.refusal]

    def _take(self, box: TextBox) -> None:
        box.refusal = ""
        try:
            self.example = self._example_with(box)
        except Error as error:
            box.refusal = str(error)
            return
        if box.position is None:
            return
        for each in self.boxes:
            if each.position != box.position:
                continue
            if each.refusal and each.role is Role.VALUES:
                self._take(each)  # They may have been waiting for this shape.
            else:
                show_array(each, self.example.array_at(box.position))

    def _example_with(self, box: TextBox) -> Example:
        example, schema = self.example, self.operator.schema
        if box.position is not None:
            edit = input_edits.with_shape if box.role is Role.SHAPE else input_edits.with_values
            inputs = list(example.inputs)
            inputs[box.position] = edit(example, box.position, schema, box.text, box.label)
            return dataclasses.replace(example, inputs=inputs)
        if box.role is Role.OUTPUT_COUNT:
            return dataclasses.replace(example, outputs=typed_text.typed_output_count(box.text, box.label))
        attributes = {name: each for name, each in example.attributes.items() if name != box.label}
        typed = typed_text.typed_attribute(box.text, box.label, schema)
        if typed is not None:
            attributes[box.label] = typed
        return dataclasses.replace(example, attributes=attributes)

"""A plain model as a subject: its named dimensions can be given sizes, its scalar inputs values, and it can be run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.isolation import background
from onnx_explorer.model.dimensions import dimension_names, input_shapes, resized
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.render.controls import Button, Check, Control, Run, SetInput, SetSize
from onnx_explorer.render.markup import muted, section
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.scalar_inputs import element_count, parse_feed, scalar_inputs
from onnx_explorer.render.results.subject import Destination, RunSettings, Subject
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.steps import Steps
from onnx_explorer.wording import plural

if TYPE_CHECKING:
    from onnx_explorer.debug.run_request import RunRequest

_MOST_DIGITS = 11


class ModelSubject(Subject):
    is_result = False

    def __init__(self, model: Model, findings: Sequence[Finding] = ()) -> None:
        """`findings` go with the model's own, and with those that inference will add."""
        self._findings_given = list(dict.fromkeys([*model.findings, *findings]))
        super().__init__(model, self._findings_given)
        self._sizes: dict[str, int] = {}
        self._typed_inputs: dict[Value, str] = {}

    @property
    def run_settings(self) -> RunSettings:
        typed = {(value.name, str(value.type)): words for value, words in self._typed_inputs.items()}
        return RunSettings(dict(self._sizes), typed)

    def _keep_settings(self, settings: RunSettings) -> None:
        """Those that were chosen for another model, where this one still takes them."""
        dimensions = dimension_names(input_shapes(self.model))
        self._sizes = {name: size for name, size in settings.sizes.items() if name in dimensions}
        for value in scalar_inputs(self.model):
            if (value.name, str(value.type)) in settings.typed_inputs:
                self._typed_inputs[value] = settings.typed_inputs[value.name, str(value.type)]

    def controls(self, page: Page) -> Markup:
        def size_box(dimension: str) -> Markup:
            return page.entry(dimension, SetSize(dimension), self._sizes.get(dimension), inputmode="numeric")

        def input_box(value: Value) -> Markup:
            return page.entry(
                f"{value.name} =",
                SetInput(value.name),
                self._typed_inputs.get(value),
                placeholder="generated",
                title=f"{value.type}: {plural(element_count(value), 'value')}",
            )

        if not page.is_live:
            return Markup()
        size_boxes = page.listed(dimension_names(input_shapes(self.model)), 24, size_box)
        return section(
            "Sizes and run" if size_boxes else "Run",
            size_boxes,
            page.listed(scalar_inputs(self.model), 24, input_box),
            page.buttons([Button("Run", Run()), Button("Check", Check())]),
            muted(f"Run shows every value, on {self._inputs_of_a_run()}. Check looks for faults."),
        )

    def _inputs_of_a_run(self) -> str:
        return "generated inputs"

    def inferring(self) -> Steps[None]:
        sizes = dict(self._sizes)
        inference = yield from inferring(self.model, resized(self.model, sizes), background)
        if sizes == self._sizes:  # Otherwise a later inference is under way.
            self.types = Types(self.model, inference)
            self._take_findings(list(dict.fromkeys([*self._findings_given, *inference.findings])))

    def using(self, control: Control) -> Steps[Destination]:
        match control:
            case Run():
                return (yield from self._running())
            case Check():
                return self._checked()
            case SetSize(dimension, typed):
                self._set_size(dimension, typed.strip())
                yield from self.inferring()
                return None
            case SetInput(name, typed):
                self._set_input(name, typed)
                return None
        return self.use(control)

    def _set_input(self, name: str, typed: str) -> None:
        value = next((each for each in scalar_inputs(self.model) if each.name == name), None)
        if value is None:
            raise Error("This control is out of date. Try again.")
        if typed.strip():
            parse_feed(value, typed)  # Refused here, beside the box, and not when the model is run.
            self._typed_inputs[value] = typed
        else:
            self._typed_inputs.pop(value, None)

    def _set_size(self, dimension: str, typed: str) -> None:
        if not typed:
            self._sizes.pop(dimension, None)
        elif typed.isdecimal() and len(typed) <= _MOST_DIGITS:
            self._sizes[dimension] = int(typed)
        else:
            raise Error(
                f"{typed!r} is not a size. Type a whole number, or nothing to leave {dimension} open."
            )

    def run_request(self) -> "RunRequest":
        # Imported here, so that a model's first picture does not wait for the runtime.
        from onnx_explorer.debug.run_request import RunRequest
        from onnx_explorer.runtime.options import UNOPTIMISED

        given = {value.name: parse_feed(value, typed) for value, typed in self._typed_inputs.items()}
        return RunRequest.generated(self.model, self._sizes, UNOPTIMISED, given)

    def _checked(self) -> Subject:
        # Imported here, so that a model's first picture does not wait for them.
        from onnx_explorer.analysis.check.check import check
        from onnx_explorer.render.results.report_subject import ReportSubject

        return ReportSubject(check(self.model), self)

    def _running(self) -> Steps[Subject]:
        # Imported here, so that a model's first picture does not wait for the runtime.
        from onnx_explorer.render.results.trace_subject import TraceSubject

        return TraceSubject.of_run(self)

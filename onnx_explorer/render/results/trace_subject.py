"""A trace as a subject: each node's result, and stepping through the run."""

from collections.abc import Mapping
from functools import cached_property

from markupsafe import Markup

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.ranges import Range
from onnx_explorer.debug.trace.stored_values import as_tensor, viewable
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.controls import Button, ChoosePass, Control, StepTo
from onnx_explorer.render.markup import badge, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.listings import finding_list, value_list
from onnx_explorer.render.results.run_subject import RunSubject
from onnx_explorer.render.results.subject import Destination, Subject
from onnx_explorer.render.results.trace_overlay import Magnitudes
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.runtime.options import UNOPTIMISED
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.scene.overlay import HEAT, Overlay
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.wording import plural

_MOST_RANKED = 200


class TraceSubject(RunSubject):
    def __init__(self, trace: Trace, origin: Subject | None = None) -> None:
        """`origin` is the subject whose Run button made the trace. Its controls stay in the panel."""
        births = trace.nonfinite()
        # A warning about the run says how far to trust its NaNs, so it stands above them.
        serious = [finding for finding in trace.findings if finding.severity != "info"]
        notes = [finding for finding in trace.findings if finding.severity == "info"]
        super().__init__(trace.model, [*serious, *births, *notes], trace.run_types)
        self._trace = trace
        self._origin = origin
        self._places = trace.recorded.places
        self._failed: Node | None = None
        if trace.error and trace.error.node:
            self._failed = trace.model.node(trace.error.node)
        self._magnitudes = Magnitudes(trace, births, self._failed)
        self._chosen_place: Place = trace.failure.place if trace.failure else ()

    @classmethod
    def of_run(cls, origin: Subject, sizes: Mapping[str, int], given: Mapping[str, Array]) -> Steps[Subject]:
        """Trace a subject's model on the `given` inputs, and generated ones of these sizes for the rest."""
        trace = yield from tracing(RunRequest.generated(origin.model, sizes, UNOPTIMISED, given))
        return cls(trace, origin)

    @cached_property
    def _steps(self) -> list[Node]:
        """The nodes in the order in which they first ran."""
        nodes = [*(value.producer for value in self._places), self._failed]
        return list(dict.fromkeys(node for node in nodes if node))

    @property
    def start(self) -> Node | None:
        return self._failed

    @property
    def overlay(self) -> Overlay:
        return self._magnitudes.overlay()

    # Controls.

    def controls(self, page: Page) -> Markup:
        parts = []
        if self._origin:
            parts.append(self._origin.controls(page))
        if self._steps:
            parts.append(page.buttons([Button("Step through the run", StepTo(self._steps[0].id))]))
        return join(parts)

    def using(self, control: Control) -> Steps[Destination]:
        if self._origin and not isinstance(control, StepTo | ChoosePass):
            return self._origin.using(control)
        return super().using(control)

    def use(self, control: Control) -> Destination:
        match control:
            case StepTo(node):
                return self.model.node(node)
            case ChoosePass(value, typed):
                self._chosen_place = list(self._places[self.model.value(value)])[int(typed)]
                return None
        return super().use(control)

    # The panel.

    def overview(self, page: Page) -> Markup:
        trace = self._trace
        outputs = [value for value in self.model.outputs if value.id in trace]
        size = plural(len(trace), "value")
        if trace.recorded.overridden:
            size += f", {len(trace.recorded.overridden):,} overridden"
        return join(
            [
                heading(self.model.title, f"trace of {size}, by {trace.engine}"),
                finding_list(self.findings, page, self.model),
                self.controls(page),
                section("Outputs", value_list(outputs, page)),
                section("Largest values", self._largest_values(page)),
            ]
        )

    def _largest_values(self, page: Page) -> Markup:
        ranked = self._magnitudes.ranked()[:_MOST_RANKED]
        top = max((found.largest for _, found in ranked), default=0) or 1
        bars = [Bar(page.link(value), found.largest / top, [_in_words(found)]) for value, found in ranked]
        return bar_table(["Value", "Magnitude"], bars, page, size=8, colour=HEAT[0])

    def about(self, part: Node | Value, page: Page) -> Markup:
        findings = super().about(part, page)
        if isinstance(part, Node):
            return join(
                [
                    self._stepper(part, page),
                    findings,
                    self._overridden_inputs(part, page),
                    self._first_result(part, page),
                ]
            )
        if part.is_constant and part in self._places:
            in_the_run = section("In this run", self._recorded_values(part, page))
            return findings + in_the_run + tag("p.muted", "The model holds:")
        if self._places.get(part):
            return findings + self._recorded_values(part, page)
        if part.is_constant:
            return findings
        return findings + tag("p.muted", "This run did not make it, or it was not traced.")

    def _stepper(self, node: Node, page: Page) -> Markup:
        steps = self._steps
        if node not in steps:
            return Markup()
        position = steps.index(node)
        buttons = []
        if position > 0:
            buttons.append(Button("‹ Previous", StepTo(steps[position - 1].id)))
        if position + 1 < len(steps):
            buttons.append(Button("Next ›", StepTo(steps[position + 1].id)))
        return page.buttons(buttons) + muted(f"Step {position + 1:,} of {len(steps):,}")

    def _overridden_inputs(self, node: Node, page: Page) -> Markup:
        lines = []
        for value in dict.fromkeys(node.needs):
            if value in self._trace.recorded.overridden:
                caveat = " What is shown of it below is the model's own." if value.is_constant else ""
                lines.append(tag("p", badge("overridden"), " It takes ", page.link(value), ".", caveat))
        return join(lines)

    def _first_result(self, node: Node, page: Page) -> Markup:
        for value in node.makes:
            if self._places.get(value):
                return section("Result", self._recorded_values(value, page))
        return Markup()

    def _recorded_values(self, value: Value, page: Page) -> Markup:
        """A value in the chosen pass, under a slider for the others."""
        places = list(self._places[value])
        position = self._chosen_among(places)
        contents = self._contents(value, position, page)
        if self._trace.recorded.is_overridden(value, places[position]):
            contents = tag("div", badge("overridden")) + contents
        if places[position] == ():
            return contents
        label = f"pass {', '.join(map(str, places[position]))}"
        if len(places) == 1:
            return muted(f"in {label}, its only one") + contents
        slider = page.entry(
            f"{label} ({len(places):,} in all)",
            ChoosePass(value.id),
            position,
            type="range",
            min=0,
            max=len(places) - 1,
        )
        return (slider or muted(f"in {label}")) + contents

    def _chosen_among(self, places: list[Place]) -> int:
        """The position of the first that agrees with the chosen place in the loops that both are in, or 0."""
        chosen = self._chosen_place
        for position, place in enumerate(places):
            if place[: len(chosen)] == chosen[: len(place)]:
                return position
        return 0

    def _contents(self, value: Value, position: int, page: Page) -> Markup:
        stored = list(self._places[value].values())[position]
        tensor = as_tensor(stored, value.name)
        real_passes = self._trace.recorded.real_tensors(value)
        real = real_passes[position] if position < len(real_passes) else None
        if tensor and isinstance(real, Dequantised):
            return page.tensor(lambda: TensorSource.of_quantised(tensor, real), value)
        return describe_data(viewable(stored, value.name), page, value)


def _in_words(found: Range) -> str:
    if found.nans:
        return "NaN"
    if found.infinities:
        return "inf"
    return f"{found.largest:.4g}"

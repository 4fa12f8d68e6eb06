"""A trace as a subject: each node's result, and stepping through the run."""

from markupsafe import Markup

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.ranges import Range
from onnx_explorer.debug.trace.timeline import Step
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.render.controls import Advance, Button, ChoosePass, Control, StepTo
from onnx_explorer.render.markup import badge, heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.render.panel.listings import finding_list, value_list
from onnx_explorer.render.results.run_subject import RunSubject
from onnx_explorer.render.results.subject import Destination, RunSettings, Stop, Subject
from onnx_explorer.render.results.trace_overlay import Magnitudes
from onnx_explorer.render.results.trace_step import describe_step, recorded_view
from onnx_explorer.render.results.trace_walk import Walk
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import HEAT, Overlay
from onnx_explorer.steps import Steps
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
        self._walk = Walk(trace)

    @classmethod
    def of_run(cls, origin: Subject) -> Steps[Subject]:
        """Trace a subject's model on the inputs that were typed for it, and generated ones for the rest."""
        trace = yield from tracing(origin.run_request())
        return cls(trace, origin)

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
        if self._failed or any(value.producer for value in self._places):
            start = Button("Step through the run", Advance("next"), tooltip="One node at a time (N and P)")
            parts.append(page.buttons([start]))
        return join(parts)

    def using(self, control: Control) -> Steps[Destination]:
        if self._origin and not isinstance(control, Advance | StepTo | ChoosePass):
            return self._origin.using(control)
        return super().using(control)

    def use(self, control: Control) -> Destination:
        match control:
            case Advance(move):
                return _stop_at(self._walk.advance(move))
            case StepTo(typed):
                return _stop_at(self._walk.go_to(int(typed)))
            case ChoosePass(value, typed):
                step = self._walk.choose_place(list(self._places[self.model.value(value)])[int(typed)])
                return _stop_at(step) if step else None
        return super().use(control)

    def follow(self, part: Node | Value | None, item: Item | None) -> None:
        self._walk.follow(part, item)

    @property
    def run_settings(self) -> RunSettings:
        if self._origin:
            return self._origin.run_settings
        request = self._trace.request
        return RunSettings(own_run=None if request.is_generated else request)

    # The playground.

    def recorded_operands(self, node: Node) -> Operands | None:
        step = self._walk.step_of(node)
        return Operands.of_run(node, self._trace.recorded, step.visit) if step else None

    def run_request(self) -> RunRequest:
        return self._trace.request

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
            if page.is_live:  # It has `operands`, which say more.
                return findings + self._why_no_step(part)
            return join([findings, self._overridden_inputs(part, page), self._first_result(part, page)])
        if part.is_constant and part in self._places:
            in_the_run = section("In this run", self._recorded_values(part, page))
            return findings + in_the_run + tag("p.muted", "The model holds:")
        if self._places.get(part):
            return findings + self._recorded_values(part, page)
        if part.is_constant:
            return findings
        return findings + tag("p.muted", "This run did not make it, or it was not traced.")

    def stepper(self, page: Page) -> Markup:
        return self._walk.bar(page) if page.is_live else Markup()

    def operands(self, node: Node, page: Page) -> Markup:
        step = self._walk.step_of(node) if page.is_live else None
        if step is None:
            return Markup()
        made = next((value for value in node.makes if step.visit.place in self._places.get(value, ())), None)
        passes = self._pass_slider(made, page) if made and len(self._places[made]) > 1 else None
        return join([passes, describe_step(step, self._trace, page)])

    def _why_no_step(self, node: Node) -> Markup:
        if self._walk.step_of(node) or not node.makes or node.makes[0].is_constant:
            return Markup()
        why = self._trace.recorded.why_missing(node.makes[0], has_failed=self._trace.error is not None)
        return tag("p.muted", "The trace has no result of this node. ", why)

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
        contents = recorded_view(self._trace.recorded, value, places[position], page)
        if self._trace.recorded.is_overridden(value, places[position]):
            contents = tag("div", badge("overridden")) + contents
        return self._pass_slider(value, page) + contents

    def _pass_slider(self, value: Value, page: Page) -> Markup:
        places = list(self._places[value])
        position = self._chosen_among(places)
        if places[position] == ():
            return Markup()
        label = f"pass {', '.join(map(str, places[position]))}"
        if len(places) == 1:
            return muted(f"in {label}, its only one")
        slider = page.entry(
            f"{label} ({len(places):,} in all)",
            ChoosePass(value.id),
            position,
            type="range",
            min=0,
            max=len(places) - 1,
        )
        return slider or muted(f"in {label}")

    def _chosen_among(self, places: list[Place]) -> int:
        """The position of the first that agrees with the chosen place in the loops that both are in, or 0."""
        chosen = self._walk.place
        for position, place in enumerate(places):
            if place[: len(chosen)] == chosen[: len(place)]:
                return position
        return 0


def _stop_at(step: Step) -> Stop:
    return Stop(step.node, step.visit.calls())


def _in_words(found: Range) -> str:
    if found.nans:
        return "NaN"
    if found.infinities:
        return "inf"
    return f"{found.largest:.4g}"

"""A trace as a subject: each node's result, and stepping through the run."""

from collections.abc import Callable
from functools import cached_property

from markupsafe import Markup
from onnx import TensorProto

from onnx_explorer.debug.trace.ranges import FLOAT16_LIMIT, Range, worst
from onnx_explorer.debug.trace.stored_values import as_tensor, viewable, where
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import heading, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import bar_table
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.node_panel import finding_list, value_list
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.tensor_view.tensor_source import Reading, TensorSource
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import GREY, HEAT, RED, Mark, Overlay, all_nodes
from onnx_explorer.shapes.infer import Types
from onnx_explorer.shapes.known import Known, either
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.wording import plural

_NONFINITE = "#c026d3"
_MAGNITUDES = (
    (10, HEAT[0], "below 10"),
    (1000, HEAT[1], "below 1,000"),
    (FLOAT16_LIMIT, HEAT[2], "fits float16"),
    (float("inf"), HEAT[3], "too large for float16"),
)
_PREVIOUS, _NEXT, _FIRST = "‹ Previous", "Next ›", "Step through the run"


class TraceSubject(Subject):
    def __init__(
        self, trace: Trace, controls: Callable[[Page], Markup] | None = None, origin: Subject | None = None
    ) -> None:
        """`origin` is the subject whose Run button made it, and `controls` are that subject's."""
        self._origin = origin
        births = trace.nonfinite()
        super().__init__(
            trace.model, [*trace.findings[: bool(trace.error)], *births, *trace.findings[bool(trace.error) :]]
        )
        self._trace, self._recorded, self._controls = trace, trace.recorded, controls
        self._born = {finding.value for finding in births if finding.severity != "info"}
        self._ranges = {value: worst(places) for value, places in trace.ranges.items()}
        self._failed = trace.model.node(trace.error.node) if trace.error and trace.error.node else None
        self._place: Place = trace.failure.place if trace.failure else ()
        self.types = Types.of_run(trace.model, {value: self._known(value) for value in self._recorded.places})

    def _known(self, value: Value) -> Known:
        tensors = [each for each in self._recorded.places[value].values() if hasattr(each, "dtype")]
        if not tensors:
            return Known.of_type(value.graph.declared_type(value.name))
        found, *others = (
            Known(code_of(dtype) or TensorProto.UNDEFINED, shape)
            for dtype, shape in {(t.dtype, t.shape) for t in tensors}
        )
        for other in others:
            found = either(found, other)
        return found

    @cached_property
    def _order(self) -> list[Node]:
        made = (value.producer for value in self._recorded.places)
        return list(dict.fromkeys(node for node in (*made, self._failed) if node))

    @property
    def start(self) -> Node | None:
        return self._failed

    @property
    def overlay(self) -> Overlay:
        legend = [Mark(colour, words) for _, colour, words in _MAGNITUDES]
        legend += [Mark(_NONFINITE, "NaN or inf")] * any(
            each.nans or each.infinities for each in self._ranges.values()
        )
        return Overlay(
            "Largest magnitude",
            self._mark,
            legend + [Mark(RED, "failed"), Mark(GREY, "not run")] * bool(self._failed),
        )

    def _mark(self, item: Item) -> Mark | None:
        nodes = [] if item.value else list(all_nodes(item))
        if self._failed in nodes:
            return Mark(RED, "failed")
        made = [item.value] if item.value else [value for node in nodes for value in node.outputs if value]
        weights = [
            each
            for unit in item.units
            for node in (unit.node, *unit.folded)
            for each in node.inputs
            if each and each.id in self._born
        ]
        ranges = [self._ranges[value] for value in made if value in self._ranges]
        if any(value.id in self._born for value in (*made, *(w for w in weights if w.constant))):
            return Mark(RED, f"{'NaN' if any(each.nans for each in ranges) else 'inf'} starts")
        if any(each.nans or each.infinities for each in ranges):
            return Mark(_NONFINITE, "NaN" if any(each.nans for each in ranges) else "inf")
        if nodes and not any(value in self._recorded.places for unit in item.units for value in unit.gives):
            return Mark(GREY, "not run") if self._failed or item.units[0].node.graph.owner else None
        largest = max(
            (self._ranges[v].largest for v in made if v in self._recorded.places and self._ranges[v].size),
            default=None,
        )
        return (
            None
            if largest is None
            else Mark(next(c for limit, c, _ in _MAGNITUDES if largest < limit), f"{largest:.3g}")
        )

    def overview(self, page: Page) -> Markup:
        trace = self._trace
        ranked = sorted(
            (
                (found, value)
                for value, found in self._ranges.items()
                if value in self._recorded.places and found.size
            ),
            key=lambda pair: -pair[0].largest,
        )
        top = ranked[0][0].largest or 1 if ranked else 1
        rows = [(page.link(value), found.largest / top, [_magnitude(found)]) for found, value in ranked[:200]]
        return join(
            [
                heading(trace.model.title, f"trace of {plural(len(trace), 'value')}, by {trace.engine}"),
                finding_list(self.findings, page, self.model),
                self._controls(page) if self._controls else None,
                page.choice("step", [_FIRST]) if self._order else None,
                section(
                    "Outputs", value_list([value for value in trace.model.outputs if value.id in trace], page)
                ),
                section("Largest values", bar_table(["Value", "Magnitude"], rows, page, 8, colour=HEAT[0])),
            ]
        )

    def about(self, part: Node | Value, page: Page) -> Markup:
        findings = super().about(part, page)
        if isinstance(part, Value):
            return join(
                [
                    findings,
                    None
                    if part.is_constant and part not in self._recorded.places
                    else self._values(part, page),
                ]
            )
        stepper = None
        if part in self._order:
            position = self._order.index(part)
            steps = [_PREVIOUS] * (position > 0) + [_NEXT] * (position + 1 < len(self._order))
            stepper = join(
                [
                    page.choice(f"step:{part.id}", steps),
                    muted(f"Step {position + 1:,} of {len(self._order):,}"),
                ]
            )
        result = next((value for value in part.outputs if value in self._recorded.places), None)
        return join([stepper, findings, section("Result", self._values(result, page)) if result else None])

    def _values(self, value: Value, page: Page) -> Markup:
        places = self._recorded.places.get(value)
        if not places:
            return tag("p.muted", "This run did not make it, or it was not traced.")
        order = list(places)
        place = next(
            (each for each in order if each[: len(self._place)] == self._place[: len(each)]), order[0]
        )
        slider = (
            page.entry(
                f"pass:{value.id}",
                f"{where(place)[4:]} of {len(order):,}",
                order.index(place),
                type="range",
                min=0,
                max=len(order) - 1,
            )
            if place
            else None
        )
        stored, real = (
            places[place],
            self._recorded.real_tensors(value)[order.index(place) : order.index(place) + 1],
        )
        tensor = as_tensor(stored, value.name)
        if tensor and real and isinstance(dequantised := real[0], Dequantised):
            readings = (
                Reading("Stored", tensor, dequantised.rule),
                Reading("Real values", dequantised, dequantised.rule),
            )
            return join([slider, page.tensor(lambda: TensorSource(readings))])
        return join(
            [
                slider or (muted(where(place).strip()) if place else None),
                describe_data(viewable(stored, value.name), page),
            ]
        )

    def set(self, field: str, setting: str) -> Steps[Subject | Node | None]:
        if self._origin is None or field.startswith(("step", "pass")):
            return super().set(field, setting)
        return self._origin.set(field, setting)

    def _set(self, field: str, setting: str) -> Node | None:
        kind, _, name = field.partition(":")
        if kind == "pass":
            self._place = list(self._recorded.places[self.model.value(name)])[int(setting)]
            return None
        position = self._order.index(self.model.node(name)) + (1 if setting == _NEXT else -1) if name else 0
        return self._order[position]


def _magnitude(found: Range) -> str:
    return "NaN" if found.nans else "inf" if found.infinities else f"{found.largest:.4g}"

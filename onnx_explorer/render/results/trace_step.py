"""One step of a traced run: what its node was given, and what it gave."""

import functools
import math

from markupsafe import Markup

from onnx_explorer.debug.trace.recorded import Recorded, seen_from
from onnx_explorer.debug.trace.stored_values import as_tensor, viewable
from onnx_explorer.debug.trace.timeline import Step
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.operators.trial import Trial, try_out
from onnx_explorer.render.markup import badge, join, muted, section, tag
from onnx_explorer.render.page import Page, name_of
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.node_panel import port_label
from onnx_explorer.render.results.lit_cells import (
    CellAttributes,
    cell_planes,
    input_attributes,
    output_attributes,
)
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

_MOST_CELLS = 100  # of a tensor that is written out in the panel
_MOST_PLANES = 8
_MOST_IN_SETTING = 8
_AT_ONCE = 8  # inputs or results


def describe_step(step: Step, trace: Trace, page: Page) -> Markup:
    """For a live page."""
    return _StepPanel(step, trace.recorded, page).markup()


def recorded_view(
    recorded: Recorded, value: Value, place: Place, page: Page, user: Node | None = None
) -> Markup:
    """The tensor view of a value that a node at `place` sees. A quantised one can be read through its scale."""
    passes = recorded.passes(value)
    stored = seen_from(place, passes)
    tensor = as_tensor(stored, value.name)
    if value not in recorded.places:
        return page.tensor(lambda: TensorSource.of_weight(value, user))
    real = recorded.real_tensor(value, tensor, place) if tensor else None
    if tensor and isinstance(real, Dequantised):
        return page.tensor(lambda: TensorSource.of_quantised(tensor, real), value)
    return describe_data(viewable(stored, value.name), page, value)


class _StepPanel:
    def __init__(self, step: Step, recorded: Recorded, page: Page) -> None:
        self._node = step.node
        self._place = step.visit.place
        self._recorded = recorded
        self._page = page
        self._operands = Operands.of_run(step.node, recorded, step.visit)

    def markup(self) -> Markup:
        node = self._node
        captured = dict.fromkeys(value for body in node.bodies for value in body.captured)
        inputs = [(at, value) for at, value in enumerate([*node.inputs, *captured]) if value]
        results = [
            (at, value) for at, value in enumerate(node.outputs) if value in self._operands.data and value
        ]
        hint = None
        if any(self._trial.sources or ()):
            hint = tag("div.muted", "Point at a cell to light the input cells behind it.")
        return join(
            [
                section("Inputs", self._page.listed(inputs, _AT_ONCE, lambda each: self._input(*each))),
                section(
                    "Result", self._page.listed(results, _AT_ONCE, lambda each: self._result(*each)), hint
                ),
            ]
        )

    @functools.cached_property
    def _is_all_small(self) -> bool:
        return all(each is None or _is_small(each) for each in self._operands.data.values())

    @functools.cached_property
    def _trial(self) -> Trial:
        """The node run again, for the cells behind each of its results. It has none if that cannot be done."""
        node, operands = self._node, self._operands
        if node.schema is None or node.bodies or not operands.has_every_input or not operands.has_results:
            return Trial([])
        if not self._is_all_small or any(map(self._is_overridden, node.makes)):
            return Trial([])
        try:
            return try_out(operands.operator, operands.example(operands.inputs, operands.attributes()))
        except Error:
            return Trial([])

    def _input(self, position: int, value: Value) -> Markup:
        if position < len(self._node.inputs):
            label = port_label(self._node, position, is_input=True)
        else:
            label = Markup("its body uses")
        if self._operands.data.get(value) is None:
            why = "holds nothing" if value in self._operands.data else "not in the trace"
            return tag("div.operand", tag("strong", label), " ", self._page.link(value), muted(" · ", why))
        data = self._operands.data[value]
        # Among large ones, only a setting is worth the room.
        if isinstance(data, Tensor) and (self._is_all_small or data.size <= _MOST_IN_SETTING):
            cells = _written_out(data, input_attributes(position, self._page))
            return self._operand(label, value, tag("div.type", described(data)), cells)
        return self._operand(label, value, self._page.later(described(data), lambda: self._view(value)))

    def _result(self, position: int, value: Value) -> Markup:
        label, data = port_label(self._node, position, is_input=False), self._operands.data[value]
        if isinstance(data, Tensor) and _is_small(data):
            cells = _written_out(data, output_attributes(self._trial, position, self._page))
            more = (
                self._page.later("Statistics and plots", lambda: self._view(value)) if data.size > 1 else None
            )
            return self._operand(label, value, tag("div.type", described(data)), cells, more)
        if value is self._node.makes[0]:
            return self._operand(label, value, self._view(value))
        return self._operand(label, value, self._page.later(described(data), lambda: self._view(value)))

    def _view(self, value: Value) -> Markup:
        return recorded_view(self._recorded, value, self._place, self._page, self._node)

    def _operand(self, label: Markup, value: Value, *contents: Markup | None) -> Markup:
        mark = badge("overridden") if self._is_overridden(value) else None
        title = tag("div.port", tag("strong", label), mark, self._page.link(value, name_of(value)))
        return tag("div.operand", title, *contents, data_operand=value.id)

    def _is_overridden(self, value: Value) -> bool:
        place = self._place
        return any(self._recorded.is_overridden(value, place[:length]) for length in range(len(place) + 1))


def _is_small(data: object) -> bool:
    if not isinstance(data, Tensor) or data.size > _MOST_CELLS:
        return False
    return data.size <= _MOST_PLANES * math.prod(data.shape[-2:])


def _written_out(tensor: Tensor, cells: CellAttributes) -> Markup:
    if not tensor.size:
        return muted("no elements")
    try:
        return cell_planes(tensor.numpy(), cells)
    except Error as error:  # such as a weight whose file has changed
        return tag("div.problem", str(error))

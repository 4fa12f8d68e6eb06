"""One step of a traced run: what its node was given, and what it gave."""

import functools
import math
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.debug.trace.recorded import Recorded, seen_from
from onnx_explorer.debug.trace.stored_values import as_tensor, viewable
from onnx_explorer.debug.trace.timeline import Step
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.operators.cell_sources import Sources
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.operators.trial import try_out
from onnx_explorer.render.markup import badge, join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.node_panel import port_label
from onnx_explorer.render.results.cell_tables import CellAttributes, cell_tables, lighting, lit_by_outputs
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

_MOST_CELLS = 100  # of a tensor that is written out in the panel
_MOST_PLANES = 8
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
        if any(self._sources or ()):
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
    def _sources(self) -> Sources | None:
        """None unless all that goes in and comes out is written out."""
        node, operands = self._node, self._operands
        if node.schema is None or node.bodies or not operands.has_every_input or not operands.has_results:
            return None
        if not all(map(_is_small, operands.data.values())) or any(map(self._is_overridden, node.makes)):
            return None
        try:
            return try_out(
                operands.operator, operands.example(operands.inputs, operands.attributes())
            ).sources
        except Error:
            return None

    def _input(self, position: int, value: Value) -> Markup:
        if position < len(self._node.inputs):
            label = port_label(self._node, position, is_input=True)
        else:
            label = Markup("its body uses")
        if self._operands.data.get(value) is None:
            why = "holds nothing" if value in self._operands.data else "not in the trace"
            return tag("div.operand", tag("strong", label), " ", self._page.link(value), muted(" · ", why))
        cells = lit_by_outputs(position, _MOST_CELLS) if self._sources else {}
        return self._operand(label, value, cells, is_open=False)

    def _result(self, position: int, value: Value) -> Markup:
        cells = lighting(self._sources[position]) if self._sources else {}
        label = port_label(self._node, position, is_input=False)
        return self._operand(label, value, cells, is_open=value is self._node.makes[0])

    def _operand(self, label: Markup, value: Value, cells: CellAttributes, is_open: bool) -> Markup:
        """`is_open` is for the tensor view, which takes most of the panel's height."""
        data = self._operands.data[value]
        title: Sequence[Markup | None] = [
            tag("strong", label),
            self._page.link(value),
            badge("overridden") if self._is_overridden(value) else None,
        ]
        view = functools.partial(recorded_view, self._recorded, value, self._place, self._page, self._node)
        if isinstance(data, Tensor) and _is_small(data):
            contents = tag("div.type", described(data)) + _written_out(data, cells)
        elif is_open:
            contents = view()
        else:
            contents = self._page.later(described(data), view)
        return tag("div.operand", tag("div", join(title, " ")), contents, data_operand=value.id)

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
        return cell_tables(tensor.numpy(), cells)
    except Error as error:  # such as a weight whose file has changed
        return tag("div.problem", str(error))

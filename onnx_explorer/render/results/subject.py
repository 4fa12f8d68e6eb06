"""What an explorer is about: a model, or a result that lies over one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, Severity
from onnx_explorer.isolation import background
from onnx_explorer.model.dimensions import InputShapes, input_shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.render.controls import Control
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.panel.model_panel import describe_model
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import AMBER, BLUE, RED, Mark, Overlay, all_nodes
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.shapes.inference import Inference
from onnx_explorer.steps import Steps, finish
from onnx_explorer.wording import plural

if TYPE_CHECKING:
    from onnx_explorer.debug.run_request import RunRequest
    from onnx_explorer.operators.node_operands import Operands


class Stop(NamedTuple):
    """A node to go to. A function is drawn under each call, so `calls` say which, the outermost first."""

    node: Node
    calls: Sequence[Node] = ()


class RunSettings(NamedTuple):
    """What a reader chose for running a model, which outlives an edit."""

    sizes: Mapping[str, int] = {}
    typed_inputs: Mapping[tuple[str, str], str] = {}  # by an input's name and type
    own_run: "RunRequest | None" = None  # one on the user's own feeds


# What using a control leads to: a subject to show instead, a node to go to, or neither.
Destination: TypeAlias = "Subject | Stop | None"

# The worst first.
_SEVERITY_MARKS: dict[Severity, Mark] = {
    "error": Mark(RED, "error"),
    "warning": Mark(AMBER, "warning"),
    "info": Mark(BLUE, "note"),
}


class Subject:
    """A model with its findings. A subclass adds to the panel and colours the graph in its own way."""

    types: Types | None = None  # until they are inferred
    labels = AxisLabels()  # for the axes of its tensors
    is_result = True  # It says more than the model does, and that no longer holds after an edit.
    is_checked = False  # Its findings are those of `ox.check`.
    why_not_editable = ""

    def __init__(self, model: Model, findings: Sequence[Finding]) -> None:
        self.model = model
        self._take_findings(findings)

    def checked_labels(self, labels: object) -> AxisLabels:
        """From what a user passed as `labels=`."""
        return AxisLabels.of_model(labels, self.model, None)

    # The panel.

    def overview(self, page: Page) -> Markup:
        """The panel while nothing is selected, and the card."""
        return describe_model(self.model, self.findings, page, self.controls(page))

    def controls(self, page: Page) -> Markup:
        """Its buttons and boxes, which a subject that came from this one keeps."""
        return Markup()

    def about(self, part: Node | Value, page: Page) -> Markup:
        """What goes at the top of a node's or value's description."""
        return finding_list(self._findings_at.get(part, []), page)

    def stepper(self, page: Page) -> Markup:
        """What goes above all else while something is selected."""
        return Markup()

    def operands(self, node: Node, page: Page) -> Markup:
        """What a node was given and what it gave, if the subject has that."""
        return Markup()

    def follow(self, part: Node | Value | None, item: Item | None) -> None:
        """Hear of each new selection. `item` is its box, or a group that is selected as such."""

    def about_group(self, group: Item, page: Page) -> Markup:
        """What goes at the top of a group's description."""
        return finding_list(self._findings_in(group), page, self.model)

    def using(self, control: Control) -> Steps[Destination]:
        """Act on a control of its panel. Override this for long work, and `use` otherwise."""
        yield 1.0
        return self.use(control)

    def use(self, control: Control) -> Destination:
        raise Error("This control is out of date. Try again.")

    @property
    def run_settings(self) -> RunSettings:
        return RunSettings()

    # The playground.

    def recorded_operands(self, node: Node) -> "Operands | None":
        """None unless the subject holds a run that reached the node."""
        return None

    def run_request(self) -> "RunRequest":
        """A run from which the playground can take a node's inputs, where none are recorded."""
        # Imported here, so that a model's first picture does not wait for the runtime.
        from onnx_explorer.debug.run_request import RunRequest
        from onnx_explorer.runtime.options import UNOPTIMISED

        return RunRequest.of(self.model, None, None, UNOPTIMISED)

    # The picture.

    @property
    def start(self) -> Node | Value | None:
        """What the explorer opens on."""
        return None

    @property
    def overlay(self) -> Overlay | None:
        present = {finding.severity for finding in self.findings}
        if present <= {"info"}:
            return None
        legend = [mark for severity, mark in _SEVERITY_MARKS.items() if severity in present]
        return Overlay("Findings", self._mark_worst_finding, legend, mutes=False)

    def inferring(self) -> Steps[None]:
        """Work out `types`, without keeping the user's own work waiting."""
        inference = yield from inferring(self.model, self._input_shapes(), background)
        self.types = self._types_from(inference)

    def types_to_draw(self) -> Types:
        """The types for a static picture, which cannot get them later. A model too broken to infer still draws."""
        try:
            return self.types or self._types_from(finish(inferring(self.model, self._input_shapes())))
        except Error:
            return Types()

    def _input_shapes(self) -> InputShapes:
        return input_shapes(self.model)

    def _types_from(self, inference: Inference) -> Types:
        return Types(self.model, inference)

    # Findings.

    def _take_findings(self, findings: Sequence[Finding]) -> None:
        self.findings = findings
        self._findings_at: dict[Node | Value, list[Finding]] = {}
        for finding in findings:
            for part in self._places_of(finding):
                self._findings_at.setdefault(part, []).append(finding)

    def _places_of(self, finding: Finding) -> list[Node | Value]:
        """Only an input has a box of its own, so a finding about another value also goes on a node beside it."""
        node = self.model.nodes_by_id.get(finding.node or "")
        value = self.model.values_by_id.get(finding.value or "")
        if value and not node and value.origin != "input":
            node = node_beside(value)
        return [part for part in (node, value) if part]

    def _findings_in(self, item: Item) -> list[Finding]:
        if not self._findings_at:
            return []
        found = [finding for part in parts_in(item) for finding in self._findings_at.get(part, ())]
        if item.kind in ("output", "stub"):
            # The others are marked on their nodes.
            found = [finding for finding in found if not finding.node]
        return list(dict.fromkeys(found))

    def _mark_worst_finding(self, item: Item) -> Mark | None:
        counts = Counter(finding.severity for finding in self._findings_in(item))
        for severity, mark in _SEVERITY_MARKS.items():
            if counts[severity] == 1:
                return mark
            if counts[severity]:
                return Mark(mark.colour, plural(counts[severity], mark.words))
        return None


def node_beside(value: Value) -> Node | None:
    """The node that makes a value, or else the first that takes it."""
    return value.producer or next(iter(value.consumers), None)


def parts_in(item: Item) -> Sequence[Node | Value]:
    """The values or the nodes that a box stands for."""
    if item.values:
        return item.values
    return list(all_nodes(item))

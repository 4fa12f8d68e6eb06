"""What an explorer is about: a model, or a result that lies over one."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.isolation import background
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.model_panel import describe_model
from onnx_explorer.render.panel.node_panel import finding_list
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import AMBER, BLUE, RED, Mark, Overlay, all_nodes
from onnx_explorer.shapes.infer import Types, infer_types, inferring
from onnx_explorer.steps import Steps
from onnx_explorer.wording import plural

_SEVERITIES = {"error": (RED, "error"), "warning": (AMBER, "warning"), "info": (BLUE, "note")}


class Subject:
    """A model with its findings. A subclass adds to the panel and colours the graph in its own way."""

    types: Types | None = None  # until they are inferred

    def __init__(self, model: Model, findings: Sequence[Finding] | None = None) -> None:
        self.model = model
        self._note(model.findings if findings is None else findings)

    def _note(self, findings: Sequence[Finding]) -> None:
        self.findings = findings
        self._at: dict[Node | Value, list[Finding]] = {}
        for finding in self.findings:
            value = self.model.values_by_id.get(finding.value or "")
            node = self.model.nodes_by_id.get(finding.node or "")
            if value and not node and value.origin != "input":
                node = value.producer or next(iter(value.consumers), None)
            parts: list[Node | Value | None] = [node, value]
            for part in filter(None, parts):
                self._at.setdefault(part, []).append(finding)

    def types_to_draw(self) -> Types:
        """For a static picture, which cannot get them later. A model too broken to infer still draws."""
        try:
            return self.types or infer_types(self.model)
        except Error:
            return Types()

    def overview(self, page: Page) -> Markup:
        """The panel while nothing is selected, and the card."""
        return describe_model(self.model, self.findings, page)

    def about(self, part: Node | Value, page: Page) -> Markup:
        """What goes at the top of a node's or value's description."""
        return finding_list(self._at.get(part, []), page)

    def about_group(self, item: Item, page: Page) -> Markup:
        return finding_list(self._findings_in(item), page, self.model)

    @property
    def start(self) -> Node | Value | None:
        """What the explorer opens on."""
        return None

    @property
    def overlay(self) -> Overlay | None:
        if not any(each.severity != "info" for each in self.findings):
            return None
        present = {each.severity for each in self.findings}
        return Overlay(
            "Findings",
            self._finding_mark,
            [Mark(*look) for name, look in _SEVERITIES.items() if name in present],
            mutes=False,
        )

    def inferring(self) -> Steps[None]:
        """Work out `types`."""
        self.types = Types(
            self.model, (yield from inferring(self.model, input_shapes(self.model), background))
        )

    def set(self, field: str, setting: str) -> "Steps[Subject | Node | None]":
        """A control in its panel was used. The result is a subject to show instead, or a node to go to."""
        yield 1.0
        return self._set(field, setting)

    def _set(self, field: str, setting: str) -> Node | None:
        raise Error("This control is out of date. Try again.")

    def _findings_in(self, item: Item) -> list[Finding]:
        if not self._at:
            return []
        parts: list[Node | Value] = [item.value] if item.value else [*all_nodes(item)]
        found = (each for part in parts for each in self._at.get(part, ()))
        return list(
            dict.fromkeys(each for each in found if not (item.kind in ("output", "stub") and each.node))
        )

    def _finding_mark(self, item: Item) -> Mark | None:
        found = [each.severity for each in self._findings_in(item)]
        worst = next((name for name in _SEVERITIES if name in found), None)
        if worst is None:
            return None
        colour, noun = _SEVERITIES[worst]
        return Mark(colour, plural(count, noun) if (count := found.count(worst)) > 1 else noun)

"""The playground that an explorer opens on one of its nodes."""

import dataclasses

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.node_trial import example_of_node
from onnx_explorer.render.json_data import Json, JsonObject
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import name_of
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.commands import Command, Fill
from onnx_explorer.viewer.form import fill_in
from onnx_explorer.viewer.operator_forms import PlaygroundForm
from onnx_explorer.viewer.playground_state import PlaygroundState


class NodePlayground:
    """frontend/node_playground.js shows it over the graph."""

    def __init__(self, node: Node, state: PlaygroundState, notes: list[str]) -> None:
        self.state = state
        self._origin = tag("span.name", name_of(node)) + tag("div.muted", join(notes, " "))
        self._form = PlaygroundForm(state)
        self._page = self._form.page()

    @classmethod
    def opening(cls, node: Node, subject: Subject) -> Steps["NodePlayground"]:
        if node.schema is None:
            raise Error(f"{node.op_type} is no operator of onnx or ONNX Runtime, so it has no playground.")
        recorded, types = subject.recorded_operands(node), subject.types or Types()
        found = yield from example_of_node(subject.model, node, recorded, subject.run_request, types)
        return cls(node, PlaygroundState(Operator(node.schema, node.opset), found.example), found.notes)

    @property
    def view(self) -> JsonObject:
        """The traits that frontend/form.js reads, and the HTML that says what is tried."""
        return {
            "origin": str(self._origin),
            "_heading": self._form.heading(),
            "_fields": [dataclasses.asdict(field) for field in self._form.fields()],
            "_markup": self._page.markup,
        }

    def answering(self, command: Command) -> Steps[Json]:
        if not isinstance(command, Fill):
            return (yield from self._page.answering(command))
        fill_in(self._form, command)
        self._page = self._form.page()
        return None

"""What the results of a run share as subjects: the graph shows that run's shapes."""

from collections.abc import Sequence

from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import InputShapes, input_shapes
from onnx_explorer.model.model import Model
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels
from onnx_explorer.shapes.infer import Types
from onnx_explorer.shapes.inference import Inference


class RunSubject(Subject):
    """The type of a value that the run did not keep is inferred from the shapes of the feeds."""

    def __init__(self, model: Model, findings: Sequence[Finding], run_types: RunTypes) -> None:
        super().__init__(model, findings)
        self._seen = {model.values_by_id[value_id]: known for value_id, known in run_types.items()}
        made = (value for node in model.graph.nodes for value in node.makes)
        if all(value in self._seen or value.is_constant for value in made):
            self.types = Types.of_run(model, self._seen)

    def checked_labels(self, labels: object) -> AxisLabels:
        return AxisLabels.of_model(labels, self.model, Types.of_run(self.model, self._seen))

    def _input_shapes(self) -> InputShapes:
        shapes = input_shapes(self.model)
        for value in self.model.inputs:
            fed = self._seen[value].shape if value in self._seen else None
            if fed is not None and value.declared_type.HasField("tensor_type"):
                shapes[value.name] = tuple(size for size in fed if isinstance(size, int))
        return shapes

    def _types_from(self, inference: Inference) -> Types:
        return Types.of_run(self.model, self._seen, inference)

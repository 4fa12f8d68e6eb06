"""The shapes that a tree ensemble gives. onnx has none for version 1, which scikit-learn's exporter writes."""

from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes.known import Inputs, input_at
from onnx_explorer.shapes.use import Use


def ensemble_shapes(use: Use, inputs: Inputs) -> list[Shape]:
    """One for each output of a classifier or regressor. Empty for any other node."""
    if use.node.domain != "ai.onnx.ml":
        return []
    table = input_at(inputs, 0)
    rows = None
    if table and table.shape and len(table.shape) == 2:
        rows = table.shape[0]
    attributes = {each.name: each for each in use.node.attribute}
    if use.node.op_type == "TreeEnsembleClassifier":
        labels = (each for name, each in attributes.items() if name.startswith("classlabels_"))
        classes = sum(len(each.ints) + len(each.strings) for each in labels)
        return [(rows,), (rows, classes or None)]
    if use.node.op_type == "TreeEnsembleRegressor":
        targets = attributes["n_targets"].i if "n_targets" in attributes else 0
        return [(rows, targets if targets > 0 else None)]
    return []

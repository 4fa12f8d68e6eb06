"""The rules of "Is my PyTorch export right?". They judge the export alone, and so need no torch."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model
from onnx_explorer.course.behaviour import expect_array, output_of
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.dtypes import Array


def _as_export(answer: object, free_axes: list[str]) -> Model:
    """A model of one table, in which the first axes, named by `free_axes`, take any size."""
    if hasattr(answer, "forward"):
        raise Wrong("That is the module. Export it, and answer with the model.")
    # The newer exporter returns a program, which holds the model.
    model = as_model(getattr(answer, "model_proto", answer))
    shapes = [value.shape for value in model.inputs]
    if len(shapes) != 1 or shapes[0] is None or len(shapes[0]) != 2:
        raise Wrong("The model should take one input, with rows and columns.")
    for name, size in zip(free_axes, shapes[0], strict=False):
        if isinstance(size, int):
            raise Wrong(f"The number of {name} is still fixed at {size}.")
    return model


def _table(rows: int, columns: int) -> Array:
    return np.random.default_rng(0).normal(1, 2, (rows, columns)).astype(np.float32)


def _softmax(x: Array, axis: int) -> Array:
    return np.asarray(np.exp(x) / np.exp(x).sum(axis, keepdims=True))


@exercise("free axes", hint="Name both axes: dynamic_axes={'x': {0: ..., 1: ...}}.")
def free_axes(answer: object) -> None:
    model = _as_export(answer, ["rows", "columns"])
    rows, columns = model.inputs[0].shape or ()
    if rows is not None and rows == columns:
        raise Wrong("Both axes have one name, which says that they are always of one size.")
    for x in (_table(3, 7), _table(1, 2)):
        mistakes = {"Here the columns add up to 1, not the rows.": _softmax(x, 0)}
        expect_array(output_of(model, x), _softmax(x, 1), mistakes)


@exercise("faithful export", hint="Two things in forward leave the world of tensors. The table has both.")
def faithful_export(answer: object) -> None:
    model = _as_export(answer, ["rows"])
    for x in (_table(5, 4), _table(1, 4), _table(3, 4) + 7):
        mistakes = {
            "It is right only for as many rows as the example had: len(x) became a constant.": x
            - x.sum(0) / 2,
            "Data that is near the centre comes back as it was. It should have its mean taken off.": x,
        }
        expect_array(output_of(model, x), x - x.mean(0), mistakes)
    for x in (_table(5, 4) + 50, (_table(3, 4) - [0, 0, 15, 0]).astype(np.float32)):
        mistakes = {
            "Data that is far off centre is centred too: the graph has only one branch.": x - x.mean(0)
        }
        expect_array(output_of(model, x), x, mistakes)

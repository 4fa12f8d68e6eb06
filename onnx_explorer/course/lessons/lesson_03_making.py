"""Making a model."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model
from onnx_explorer.course.behaviour import expect_result, output_of
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.model.model import Model

# Two numbers of rows, neither of them 3, so that no wrong axis or fixed size passes.
_TABLES = (
    np.array([[-2, 0.5, 3], [4, -5, 9]], np.float32),
    np.array([[0, 1, -7], [-0.25, -3, -40], [8, 8, 8], [300, 0, 2]], np.float32),
)


@exercise("centre rows", hint="ReduceMean takes its axes as a second input. Subtract the result from x.")
def centre_rows(answer: object) -> None:
    model = as_model(answer)
    _refuse_flat_means(model)
    for x in _TABLES:
        means = x.mean(axis=1, keepdims=True)
        mistakes = {
            "That subtracts the mean of the whole table. With no axes, ReduceMean takes them all.": x
            - x.mean(),
            "That subtracts each column's mean. A row runs along axis 1.": x - x.mean(axis=0),
            "That subtracts each row's sum, and not its mean.": x - x.sum(axis=1, keepdims=True),
            "Every sign is the wrong way round: that is the mean less x.": means - x,
            "Those are the means. They have yet to be subtracted.": means,
        }
        expect_result(model, x, x - means, mistakes)


def _refuse_flat_means(model: Model) -> None:
    """Means that lost their axis are fine if they get it back. If they do not, the model fails."""
    if all(node.int_attribute("keepdims", 1) for node in model.find("ReduceMean")):
        return
    try:
        output_of(model, _TABLES[0])
    except Wrong as failure:
        cause = "With keepdims=0 the means are a flat list, which lines up with the columns and not the rows."
        raise Wrong(f"{failure} {cause}") from None


@exercise("absolute in text", hint="The larger of x and -x will do: Neg, then Max.")
def absolute_in_text(answer: object) -> None:
    model = as_model(answer)
    if any(node.op_type == "Abs" for node in model.walk()):
        raise Wrong("It uses Abs, which is the one operator that it must do without.")
    for x in _TABLES:
        mistakes = {
            "That makes the negative numbers 0, and they should become positive.": np.maximum(x, 0),
            "That turns every sign, those of the positive numbers too.": -x,
            "Every result is negative: that is the smaller of x and -x.": -abs(x),
            "Those are the squares. Take their root.": x * x,
            "That gives x back unchanged.": x,
        }
        expect_result(model, x, abs(x), mistakes)

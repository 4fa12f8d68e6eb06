"""The rules of "Where are the trees?"."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_name, as_number
from onnx_explorer.course.behaviour import expect_array, outputs_of
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.samples import recorded, sample, sample_feeds


@exercise("no zipmap", hint="The array that you want is the input of the node ZipMap.")
def no_zipmap(answer: object) -> None:
    model, wines = as_model(answer), sample_feeds("wine")
    if {value.name for value in model.inputs} != set(wines):
        raise Wrong(f"The model should still take {', '.join(wines)}.")
    outputs = list(outputs_of(model, wines).values())
    if not all(isinstance(each, np.ndarray) for each in outputs):
        raise Wrong("An output is still a list of dicts. Cut before ZipMap, not after it.")
    if len(outputs) != 1:
        raise Wrong(f"The model has {len(outputs)} outputs. Keep only the probabilities.")
    if outputs[0].dtype.kind == "i":
        raise Wrong("Those are the labels. The forest has a second output.")
    if outputs[0].shape[1:] == (len(wines),):
        raise Wrong("Those are the four measurements, before the forest has seen them.")
    expect_array(outputs[0], recorded("wine", "sklearn_probabilities"))


@exercise("real threshold", hint="Scaler gives (x - offset) * scale. Solve that for x, in column 0.")
def real_threshold(answer: object) -> None:
    number, model = as_number(answer), sample("wine")
    threshold = model.node("TreeEnsembleClassifier").attribute("nodes_values", list[float])[0]
    offset, scale = (model.node("Scaler").attribute(name, list[float])[0] for name in ("offset", "scale"))

    def is_about(value: float) -> bool:
        return abs(number - value) < 0.008

    if is_about(threshold / scale + offset):
        return
    mistakes = {
        "That is the threshold in scaled units.": threshold,
        "Scaler multiplies by its scale, so the way back divides by it.": threshold * scale + offset,
        "You have undone the offset, but not the scale.": threshold + offset,
        "You have undone the scale, but not the offset.": threshold / scale,
        "Undo the steps in the opposite order: the scale first.": (threshold + offset) / scale,
        "The threshold is negative, so the answer lies below the offset.": offset - threshold / scale,
    }
    raise Wrong(next((words for words, value in mistakes.items() if is_about(value)), ""))


@exercise(
    "first question",
    hint="Open tree 1 in ox.explore(model), or find where nodes_treeids first says 1 and read nodes_featureids there.",
)
def first_question(answer: object) -> None:
    if isinstance(answer, int | np.integer):
        raise Wrong("That is a feature's number. Features are in the order of Concat's inputs.")
    mistakes = {
        "alcohol": "Tree 0 asks about that first. Trees are counted from 0.",
        "flavanoids": "Entry 1 of the lists asks about that, but it is still a part of tree 0.",
        "color_intensity": "Tree 1 asks about that only further down. Features are counted from 0.",
    }
    expect(as_name(answer).lower().removeprefix("scaled "), "proline", mistakes)

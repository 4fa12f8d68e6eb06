"""Quantisation."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_number
from onnx_explorer.course.behaviour import output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect_number
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.samples import sample, sample_feeds
from onnx_explorer.wording import listing

# The lesson scales one channel of conv1 by 300, and its evening out leaves none much larger than it was.
_LEAST_GAIN = 100
_TARGET = 0.004


@exercise("rounding error", hint="A value is rounded to the nearest step, and steps are one scale apart.")
def rounding_error(answer: object) -> None:
    mistakes = {
        0.1: "That is a whole step. A value that is so far from one step is right on the next.",
        0.5: "That is counted in steps. Multiply it by the scale.",
        0.025: "That is the average error. The largest is for a value midway between two steps.",
        -0.05: "Give the error's size, without a sign.",
    }
    expect_number(as_number(answer), 0.05, mistakes, within=2e-4)


@exercise(
    "spare a layer", hint="Exclude the layer that makes the uneven values, and the next one with weights."
)
def spare_a_layer(answer: object) -> None:
    if isinstance(answer, list | tuple):
        raise Wrong("That is the list. Pass it to quantise as nodes_to_exclude, and answer with the model.")
    model = as_model(answer)
    if not _is_made_from_uneven(model):
        raise Wrong(
            "That is not made from uneven: its conv1 has no channel that is far larger than the rest."
        )
    if not any(_is_8_bit_weight(value) for value in model.initializers):
        raise Wrong("None of its weights is quantised. Leave only some layers in floating point.")
    if _is_grafted(model):
        raise Wrong("That is ox.mend's work. Have the quantiser itself leave those layers out.")
    images = sample_feeds("digits")["image"]
    probabilities = output_of(model, images)
    if probabilities.shape != (10, 10):
        raise Wrong("It should give ten probabilities for each image, as uneven does.")
    read = probabilities.argmax(axis=1).tolist()
    if read != list(range(10)):
        raise Wrong(f"It reads the digits 0 to 9 as {read}. {_still_rounded(model)}".rstrip())


@exercise("mend to a target", hint="ox.mend takes the float model, the quantised one, data and a target.")
def mend_to_a_target(answer: object) -> None:
    model = as_model(answer)
    if not _is_made_from_uneven(model):
        raise Wrong("That is not made from damaged: its conv1 has no loud channel.")
    if not any(_is_8_bit_weight(value) for value in model.initializers):
        raise Wrong("None of its weights is quantised. Ask for no smaller an error than you need.")
    images = sample_feeds("digits")["image"]
    # The loud channel cancels out, so the sample gives what uneven gives.
    expected, found = output_of(sample("digits"), images), output_of(model, images)
    if found.shape != expected.shape:
        raise Wrong("It should give ten probabilities for each image, as uneven does.")
    error = np.mean(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))
    if not error <= _TARGET:
        raise Wrong(f"Its error is {error:.2%}. A target is a fraction, so {_TARGET:.1%} is {_TARGET}.")


def _is_8_bit_weight(value: Value) -> bool:
    """A zero point has 8 bits too, but at most one axis."""
    return str(value.type).startswith(("int8", "uint8")) and len(value.shape or ()) > 1


def _is_grafted(model: Model) -> bool:
    """ox.mend puts conv1 back behind the quantised image. The quantiser would have left the image alone."""
    return "image_scale" in model.values_by_id and "conv1.weight" in model.values_by_id


def _is_made_from_uneven(model: Model) -> bool:
    values = model.values_by_id
    if "conv1.weight" in values and values["conv1.weight"].is_constant:
        peak = abs(values["conv1.weight"].numpy()).max()
    elif "conv1.weight_scale" in values:
        peak = values["conv1.weight_scale"].numpy().max() * 127
    else:
        return False
    channel = sample("digits").value("conv1.weight").numpy()[2]
    return bool(peak > _LEAST_GAIN * abs(channel).max())


def _still_rounded(model: Model) -> str:
    """Which of the uneven values and weights the model still quantises."""
    uneven = ("conv1.weight", "conv1_output", "relu1_output", "pool1_output", "conv2.weight")
    rounded = [name for name in uneven if f"{name}_scale" in model.values_by_id]
    if not rounded:
        return ""
    return f"These are uneven, and still quantised: {listing(rounded)}."

"""The rules of "Can I change it without exporting again?"."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model
from onnx_explorer.course.behaviour import expect_array, output_of
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.edit.extract import extract
from onnx_explorer.samples import sample, sample_feeds
from onnx_explorer.tensors.dtypes import Array


def _images() -> Array:
    """Fainter than the lesson's, so that the model is unsure, and a small change shows in its answers."""
    return sample_feeds("digits")["image"][::-1] * np.float32(0.5)


def _logits(images: Array) -> Array:
    return output_of(extract(sample("digits"), outputs=["logits"]), images)


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@exercise("no relu", hint='The pattern is "Relu(x)". A Relu gives the larger of x and 0.')
def no_relu(answer: object) -> None:
    model, images = as_model(answer), _images()
    left = model.find("Relu")
    if left:
        raise Wrong(f"The node {left[0].id!r} is still a Relu. A pattern replaces all of its matches.")
    if not model.find("Max"):
        raise Wrong("The model has no Max. Something must take each Relu's place.")
    expect_array(output_of(model, images), _softmax(_logits(images)))


@exercise("temperature", hint='The scores are the value "logits". ox.edit.insert puts a step after a value.')
def temperature(answer: object) -> None:
    model, images = as_model(answer), _images()
    logits = _logits(images)
    mistakes = {
        "The model is as sure as it was. An edit returns a new model, so answer with that.": _softmax(logits),
        "You have divided the probabilities. Divide the scores, before the softmax.": _softmax(logits) / 4,
        "You have multiplied the scores, which makes the model surer still.": _softmax(logits * 4),
        "You have divided the picture, and not the scores.": _softmax(_logits(images / 4)),
    }
    expect_array(output_of(model, images), _softmax(logits / 4), mistakes)


@exercise("read negatives", hint="In ox.edit.merge, the model that runs first comes first.")
def read_negatives(answer: object) -> None:
    model, images = as_model(answer), _images()
    negatives = 1 - images
    logits = _logits(negatives)
    mistakes = {
        "The reader still sees the negative.": _softmax(logits),
        "You have turned the probabilities round, and not the picture.": 1 - _softmax(logits),
        "That is -x. A pixel must stay between 0 and 1.": _softmax(_logits(-negatives)),
        "That turns a negative back, but does not read it. Merge it with the reader.": images,
    }
    expect_array(output_of(model, negatives), _softmax(_logits(images)), mistakes)

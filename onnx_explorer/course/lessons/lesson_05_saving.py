"""Saving, and external data."""

import os
from pathlib import Path, PurePath

from onnx import StringStringEntryProto

from onnx_explorer.course.answer_kinds import (
    as_model,
    as_name,
    only_item,
    wrong_kind,
)
from onnx_explorer.course.behaviour import is_close, output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.model.model import Model
from onnx_explorer.samples import sample, sample_feeds


@exercise(
    "external data", hint="Pass external_data=True to ox.save, and answer with the path of the .onnx file."
)
def external_data(answer: object) -> None:
    if isinstance(answer, Model):
        if answer.source.path is None:
            raise Wrong("That model is only in memory. Save it, and answer with the path.")
        answer = answer.source.path
    if not isinstance(answer, str | os.PathLike):
        raise wrong_kind(answer, "a path")
    if Path(answer).suffix in (".data", ".bin"):
        raise Wrong("That is the file with the weights. The model is the other one.")
    model, digits = as_model(answer), sample("digits")
    if [node.op_type for node in model.nodes] != [node.op_type for node in digits.nodes]:
        raise Wrong("That file holds another model. Save ox.sample('digits').")
    weight_bytes = sum(value.numpy().nbytes for value in digits.initializers)
    if not model.weights.files or (model.source.size or 0) > weight_bytes:
        raise Wrong("The weights are still inside that file.")
    images = sample_feeds("digits")["image"]
    if not is_close(output_of(model, images), output_of(digits, images)):
        raise Wrong("The data file holds other weights than those of the digits model. Save it again.")


@exercise(
    "data location", hint="Load with load_external_data=False, and read an initializer's external_data."
)
def data_location(answer: object) -> None:
    answer = only_item(answer)
    if isinstance(answer, StringStringEntryProto):
        answer = answer.value
    if isinstance(answer, PurePath):
        answer = answer.name
    name = PurePath(as_name(answer)).name
    if name.startswith("renamed"):
        raise Wrong(
            "The data file's name is written inside the model, so renaming the model does not change it."
        )
    mistakes = {
        "location": "That is the entry's key. The name is its value.",
        "split.onnx": "That was the model's own name. Its weights went into another file.",
        "split.onnx.data": "ox.save would choose that name, but onnx.save wrote this model, and was given one.",
        "ours.onnx.data": "That belongs to ours.onnx, and renamed.onnx is a copy of split.onnx.",
    }
    expect(name, "weights.bin", mistakes)

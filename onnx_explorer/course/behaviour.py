"""Runs a learner's model, and says how its result differs from the right one."""

from collections.abc import Mapping

import numpy as np

from onnx_explorer.course.exercise import Wrong
from onnx_explorer.debug.run import run
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.dtypes import Array

Feeds = Array | Mapping[str, object]


def outputs_of(model: Model, feeds: Feeds) -> dict[str, Array]:
    """The model's outputs by name. One that does not run is refused, with the reason."""
    return dict(run(model, feeds, engine="onnxruntime"))


def output_of(model: Model, feeds: Feeds) -> Array:
    """The result of a model that should have one output."""
    outputs = list(outputs_of(model, feeds).values())
    if len(outputs) != 1:
        raise Wrong(f"Your model has {len(outputs)} outputs, and should have one.")
    return outputs[0]


def is_close(found: Array, expected: Array, tolerance: float = 1e-4) -> bool:
    """Whether two arrays have one shape, and the same values but for rounding."""
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, tolerance, tolerance / 10)


def expect_array(
    found: Array, expected: Array, mistakes: Mapping[str, Array] | None = None, tolerance: float = 1e-4
) -> None:
    """Refuse all but `expected`. `mistakes` maps what to say to the result that a likely mistake gives."""
    if is_close(found, expected, tolerance):
        return
    for words, mistaken in (mistakes or {}).items():
        if is_close(found, mistaken, tolerance):
            raise Wrong(words)
    raise Wrong("The result is not the right one.")

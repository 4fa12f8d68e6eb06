"""Runs a learner's model, and says how its result differs from the right one."""

from collections.abc import Mapping

import numpy as np

from onnx_explorer.analysis.check.check import check
from onnx_explorer.course.exercise import Wrong
from onnx_explorer.course.plain_faults import why_it_failed
from onnx_explorer.debug.run import FailedError, run
from onnx_explorer.errors import Error
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.dtypes import Array, described
from onnx_explorer.wording import listing

Feeds = Array | Mapping[str, object]


def outputs_of(model: Model, feeds: Feeds) -> dict[str, Array]:
    """The model's outputs by name. One that does not run is refused, with the reason."""
    try:
        return dict(run(model, feeds, engine="onnxruntime"))
    except FailedError as failure:
        failed = failure.finding
    except Error:
        raise Wrong(_why_feeds_do_not_fit(model, feeds)) from None
    findings = check(model).findings
    # helper.make_model stamps onnx's newest opset, which ONNX Runtime may not take yet. The learner is not at fault.
    if any(each.code == "runtime-too-old" for each in findings):
        try:
            return dict(run(model, feeds, engine="reference"))
        except FailedError as failure:
            failed = failure.finding
    raise Wrong(why_it_failed(failed, findings))


def output_of(model: Model, feeds: Feeds) -> Array:
    """The result of a model that should have one output."""
    outputs = outputs_of(model, feeds)
    if len(outputs) != 1:
        raise Wrong(
            f"Your model should have one output, and has {len(model.outputs)}: {listing(outputs)}. "
            "A builder keeps every output that it was given, so start from a new one."
        )
    (output,) = outputs.values()
    if not isinstance(output, np.ndarray) or output.dtype.kind in "OSU":
        raise Wrong(f"Your model should give a tensor of numbers, and gives {described(output)}.")
    return output


def is_close(found: Array, expected: Array, tolerance: float = 1e-4) -> bool:
    """Whether two arrays have one shape, and the same values but for rounding."""
    return np.shape(found) == np.shape(expected) and bool(_agreement(found, expected, tolerance).all())


def expect_array(
    found: Array, expected: Array, mistakes: Mapping[str, Array] | None = None, tolerance: float = 1e-4
) -> None:
    """Refuse all but `expected`. `mistakes` maps what to say to the result that a likely mistake gives."""
    if is_close(found, expected, tolerance):
        return
    for words, mistaken in (mistakes or {}).items():
        if is_close(found, mistaken, tolerance):
            raise Wrong(words)
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape:
        raise Wrong(f"The result has the shape {list(found.shape)}, and should have {list(expected.shape)}.")
    place = tuple(np.argwhere(~_agreement(found, expected, tolerance))[0].tolist())
    raise Wrong(
        f"The result has {float(found[place]):.6g} at {list(place)}, and should have {float(expected[place]):.6g}."
    )


def expect_result(
    model: Model, x: Array, expected: Array, mistakes: Mapping[str, Array] | None = None
) -> None:
    """`expect_array` for a model with one input and one output. It shows `x` where the mistake is not known."""
    found = output_of(model, x)
    try:
        expect_array(found, expected, mistakes)
    except Wrong as mistake:
        if str(mistake) in (mistakes or {}):
            raise
        raise Wrong(f"It was given {x.tolist()}. {mistake}") from None


def _agreement(found: Array, expected: Array, tolerance: float) -> Array:
    return np.isclose(
        np.asarray(found, np.float64), np.asarray(expected, np.float64), tolerance, tolerance / 10
    )


def _why_feeds_do_not_fit(model: Model, feeds: Feeds) -> str:
    if isinstance(feeds, Mapping):
        given = listing(f"{name}: {described(np.asarray(value))}" for name, value in feeds.items())
    else:
        given = f"one input, {described(feeds)}"
    taken = listing(f"{value.name}: {value.type}" for value in model.inputs)
    return f"Your model has to take {given}, and it takes {taken or 'no input'}."

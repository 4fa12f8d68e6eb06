"""Checks the answers to the course's exercises. Users keep their notebooks, so an exercise keeps its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from onnx_explorer.analysis.check.check import check
from onnx_explorer.debug.run import run
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.formats.load import load
from onnx_explorer.samples import sample, sample_feeds
from onnx_explorer.wording import suggestion

__all__ = ["grade"]

_X = np.array([[-2, 0.5, 3], [4, -5, 6]], np.float32)


def _computes(model: Any, feeds: Any, expected: Any) -> bool:
    (found,) = run(model, feeds, engine="onnxruntime").values()
    return found.shape == np.shape(expected) and np.allclose(found, expected, rtol=1e-4, atol=1e-5)


def _is(expected: object) -> Callable[[Any], bool]:
    return lambda answer: np.array_equal(answer, expected)  # type: ignore[arg-type]


def _is_set(*expected: str) -> Callable[[Any], bool]:
    return lambda answer: set(answer) == set(expected)


def _is_leaky(node: Any) -> bool:
    wanted = helper.make_node("LeakyRelu", ["x"], ["y"], node.name, alpha=0.25)
    return bool(node.SerializeToString() == wanted.SerializeToString())


def _is_bfloat16(tensor: TensorProto) -> bool:
    return tensor.data_type == TensorProto.BFLOAT16 and numpy_helper.to_array(tensor).tolist() == [1, 2, 3]


def _is_saved_apart(path: Any) -> bool:
    model, feeds = load(path), sample_feeds("digits")
    return (
        model.source.path is not None
        and model.source.path.stat().st_size < 4000
        and _computes(model, feeds, run(sample("digits"), feeds)["probabilities"])
    )


def _is_mended(model: Any) -> bool:
    return check(model).valid and _computes(model, _X, np.maximum(_X, 0).T)


def _is_stable_softplus(model: Any) -> bool:
    x = np.array([-200, 0, 1, 200], np.float32)
    return _computes(model, x, np.logaddexp(0, x))


def _is_quantised_well(model: Any) -> bool:
    (found,) = run(model, sample_feeds("digits")).values()
    return bool(load(model).find("DequantizeLinear")) and found.argmax(axis=1).tolist() == list(range(10))


_EXERCISES: dict[str, tuple[Callable[[Any], object], str]] = {
    "leaky node": (
        _is_leaky,
        "helper.make_node takes the operator, a list of inputs, a list of outputs, and attributes by keyword.",
    ),
    "attribute kind": (
        _is(AttributeProto.FLOATS),
        "Make it with helper.make_attribute and read its .type. A list has a kind of its own.",
    ),
    "weight users": (_is("classify"), "model.value(id).consumers lists the nodes that read a value."),
    "softmax count": (_is(2), "model.find(op_type=...) lists the nodes of one operator."),
    "centre rows": (
        lambda model: _computes(model, _X, _X - _X.mean(axis=1, keepdims=True)),
        "ReduceMean takes its axes as a second input. Subtract the result from x.",
    ),
    "absolute in text": (
        lambda model: not load(model).find("Abs") and _computes(model, _X, abs(_X)),
        "The larger of x and -x will do: Neg, then Max.",
    ),
    "bfloat16 tensor": (_is_bfloat16, "Make an array with dtype=ml_dtypes.bfloat16, and convert that."),
    "packed bytes": (_is(5), "Two 4-bit numbers share a byte, and the odd one takes a byte too."),
    "external data": (
        _is_saved_apart,
        "Pass external_data=True to ox.save, and answer with the path of the .onnx file.",
    ),
    "data location": (
        _is("weights.bin"),
        "Load with load_external_data=False, and read an initializer's external_data.",
    ),
    "mend the model": (
        _is_mended,
        "ox.check(puzzle) lists two faults. Write the text again without them, and parse it.",
    ),
    "harmless finding": (_is("dead-node"), "Look at the .code of each of the report's findings."),
    "attention shape": (
        lambda shape: tuple(shape) == (3, 4, 10, 10),
        "Infer with shapes={'batch': 3, 'seq': 10}, and read the shape of that node's output.",
    ),
    "unknowable size": (_is("NonZero"), "Which one's output grows and shrinks with the values that come in?"),
    "conv size": (_is((1, 1, 3, 3)), "Type 2, 2 for strides and 1, 1, 1, 1 for pads in the playground."),
    "axes as input": (_is(18), "ox.op('ReduceMax').changes says what each version changed."),
    "double n times": (
        lambda model: all(_computes(model, {"x": _X[0], "n": n}, _X[0] * 2**n) for n in (0, 3)),
        "The body takes (iteration, going, value), and returns (going, value * 2).",
    ),
    "third guess": (
        lambda number: abs(float(number) - 3.02353) < 1e-3,
        "In a trace, a value inside a Loop is a list with an entry for each pass, counted from 0.",
    ),
    "channels first": (_is((0, 3, 1, 2)), "Entry i of perm is the old axis that becomes axis i."),
    "swapped value": (
        lambda value: (
            type(value).__name__ == "OrtValue" and to_numpy(value).tolist() == [[0, 3], [1, 4], [2, 5]]
        ),
        "ox.transpose gives back the kind that it was given. Start from ox.to_ort_value(table).",
    ),
    "first nan": (
        _is("root"),
        "The first of trace.nonfinite() is the likeliest cause. Answer with its .node.",
    ),
    "stable softplus": (
        _is_stable_softplus,
        "Exp(200) overflows. ox.op('Softplus') does not, and nor does Relu(x) + Log(1 + Exp(-Abs(x))).",
    ),
    "rounding error": (
        lambda number: abs(float(number) - 0.05) < 1e-6,
        "A value is rounded to the nearest step, and steps are one scale apart.",
    ),
    "spare a layer": (
        _is_quantised_well,
        "Exclude the layers on both sides of the uneven values, and those between them.",
    ),
    "fused nodes": (
        _is_set("conv1", "relu1"),
        "Each of profile.fused has .nodes, the ids of the nodes that it replaced.",
    ),
    "most work": (_is("Conv"), "summary.operators maps each operator to its cost, which has .macs."),
    "hub heads": (
        _is(12),
        "Infer the shapes, and look at the output of a Softmax: [batch, heads, seq, seq].",
    ),
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """True for a right answer."""

    is_right: bool
    words: str

    def __bool__(self) -> bool:
        return self.is_right

    def __repr__(self) -> str:
        return self.words


def grade(exercise: str, answer: Any) -> Verdict:
    """Say whether the answer is right, with a hint if it is not. `...` is no answer yet."""
    if exercise not in _EXERCISES:
        raise NotFoundError(f"There is no exercise {exercise!r}.{suggestion(str(exercise), _EXERCISES)}")
    if answer is ... or answer is None:
        return Verdict(False, "Not answered yet. Put your answer in place of the three dots.")
    is_right, hint = _EXERCISES[exercise]
    try:
        if is_right(answer):
            return Verdict(True, "✓ Right.")
    except Error as error:
        return Verdict(False, f"✗ Not yet: {error}\nHint: {hint}")
    except (AttributeError, TypeError, ValueError):
        return Verdict(
            False, f"✗ Not yet: this asks for something else than a {type(answer).__name__}.\nHint: {hint}"
        )
    return Verdict(False, f"✗ Not yet.\nHint: {hint}")

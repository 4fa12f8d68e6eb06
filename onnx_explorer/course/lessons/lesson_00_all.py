"""Checks the answers to the course's exercises. Users keep their notebooks, so an exercise keeps its name."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from onnx_explorer.analysis.check.check import check
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.debug.run import run
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.samples import sample, sample_feeds
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.ort_values import is_ort_value

_X = np.array([[-2, 0.5, 3], [4, -5, 6]], np.float32)


class Exercise(NamedTuple):
    """`is_right` gets whatever the learner wrote, and may raise if that is the wrong kind of thing."""

    is_right: Callable[[Any], object]
    hint: str


def _computes(model: ModelSource, feeds: Array | Mapping[str, object], expected: Array) -> bool:
    (found,) = run(model, feeds, engine="onnxruntime").values()
    return found.shape == np.shape(expected) and np.allclose(found, expected, rtol=1e-4, atol=1e-5)


def _is(expected: object) -> Callable[[object], bool]:
    return lambda answer: np.array_equal(answer, expected)  # type: ignore[arg-type]


def _is_set(*expected: str) -> Callable[[Iterable[str]], bool]:
    return lambda answer: set(answer) == set(expected)


def _is_leaky(node: NodeProto) -> bool:
    wanted = helper.make_node("LeakyRelu", ["x"], ["y"], node.name, alpha=0.25)
    return node.SerializeToString() == wanted.SerializeToString()


def _is_bfloat16(tensor: TensorProto) -> bool:
    return tensor.data_type == TensorProto.BFLOAT16 and numpy_helper.to_array(tensor).tolist() == [1, 2, 3]


def _is_saved_apart(path: ModelSource) -> bool:
    model = load(path)
    if model.source.path is None or model.source.path.stat().st_size >= 4000:  # The weights are in it.
        return False
    feeds = sample_feeds("digits")
    return _computes(model, feeds, run(sample("digits"), feeds)["probabilities"])


def _is_swapped_ort_value(value: object) -> bool:
    return is_ort_value(value) and to_numpy(value).tolist() == [[0, 3], [1, 4], [2, 5]]


def _is_mended(model: ModelSource) -> bool:
    return check(model).valid and _computes(model, _X, np.maximum(_X, 0).T)


def _is_stable_softplus(model: ModelSource) -> bool:
    x = np.array([-200, 0, 1, 200], np.float32)
    return _computes(model, x, np.logaddexp(0, x))


def _is_quantised_well(model: ModelSource) -> bool:
    (found,) = run(model, sample_feeds("digits")).values()
    return bool(load(model).find("DequantizeLinear")) and found.argmax(axis=1).tolist() == list(range(10))


_EXERCISES = {
    "leaky node": Exercise(
        _is_leaky,
        "helper.make_node takes the operator, a list of inputs, a list of outputs, and attributes by keyword.",
    ),
    "attribute kind": Exercise(
        _is(AttributeProto.FLOATS),
        "Make it with helper.make_attribute and read its .type. A list has a kind of its own.",
    ),
    "weight users": Exercise(_is("classify"), "model.value(id).consumers lists the nodes that read a value."),
    "softmax count": Exercise(_is(2), "model.find(op_type=...) lists the nodes of one operator."),
    "centre rows": Exercise(
        lambda model: _computes(model, _X, _X - _X.mean(axis=1, keepdims=True)),
        "ReduceMean takes its axes as a second input. Subtract the result from x.",
    ),
    "absolute in text": Exercise(
        lambda model: not load(model).find("Abs") and _computes(model, _X, abs(_X)),
        "The larger of x and -x will do: Neg, then Max.",
    ),
    "bfloat16 tensor": Exercise(
        _is_bfloat16, "Make an array with dtype=ml_dtypes.bfloat16, and convert that."
    ),
    "packed bytes": Exercise(_is(5), "Two 4-bit numbers share a byte, and the odd one takes a byte too."),
    "external data": Exercise(
        _is_saved_apart,
        "Pass external_data=True to ox.save, and answer with the path of the .onnx file.",
    ),
    "data location": Exercise(
        _is("weights.bin"),
        "Load with load_external_data=False, and read an initializer's external_data.",
    ),
    "mend the model": Exercise(
        _is_mended,
        "ox.check(puzzle) lists two faults. Write the text again without them, and parse it.",
    ),
    "harmless finding": Exercise(_is("dead-node"), "Look at the .code of each of the report's findings."),
    "attention shape": Exercise(
        lambda shape: tuple(shape) == (3, 4, 10, 10),
        "Infer with shapes={'batch': 3, 'seq': 10}, and read the shape of that node's output.",
    ),
    "unknowable size": Exercise(
        _is("NonZero"), "Which one's output grows and shrinks with the values that come in?"
    ),
    "conv size": Exercise(
        _is((1, 1, 3, 3)), "Type 2, 2 for strides and 1, 1, 1, 1 for pads in the playground."
    ),
    "axes as input": Exercise(_is(18), "ox.op('ReduceMax').changes says what each version changed."),
    "double n times": Exercise(
        lambda model: all(_computes(model, {"x": _X[0], "n": n}, _X[0] * 2**n) for n in (0, 3)),
        "The body takes (iteration, going, value), and returns (going, value * 2).",
    ),
    "third guess": Exercise(
        lambda number: abs(float(number) - 3.02353) < 1e-3,
        "In a trace, a value inside a Loop is a list with an entry for each pass, counted from 0.",
    ),
    "channels first": Exercise(_is((0, 3, 1, 2)), "Entry i of perm is the old axis that becomes axis i."),
    "swapped value": Exercise(
        _is_swapped_ort_value,
        "ox.transpose gives back the kind that it was given. Start from ox.to_ort_value(table).",
    ),
    "first nan": Exercise(
        _is("root"),
        "The first of trace.nonfinite() is the likeliest cause. Answer with its .node.",
    ),
    "stable softplus": Exercise(
        _is_stable_softplus,
        "Exp(200) overflows. ox.op('Softplus') does not, and nor does Relu(x) + Log(1 + Exp(-Abs(x))).",
    ),
    "rounding error": Exercise(
        lambda number: abs(float(number) - 0.05) < 1e-6,
        "A value is rounded to the nearest step, and steps are one scale apart.",
    ),
    "spare a layer": Exercise(
        _is_quantised_well,
        "Exclude the layers on both sides of the uneven values, and those between them.",
    ),
    "fused nodes": Exercise(
        _is_set("conv1", "relu1"),
        "Each of profile.fused has .nodes, the ids of the nodes that it replaced.",
    ),
    "most work": Exercise(_is("Conv"), "summary.operators maps each operator to its cost, which has .macs."),
    "hub heads": Exercise(
        _is(12),
        "Infer the shapes, and look at the output of a Softmax: [batch, heads, seq, seq].",
    ),
}


def _rule(is_right: Callable[[Any], object]) -> Callable[[object], None]:
    def rule(answer: object) -> None:
        try:
            if not is_right(answer):
                raise Wrong
        except (AttributeError, TypeError, ValueError):
            raise Wrong from None

    return rule


globals().update({name: exercise(name, hint=hint)(_rule(test)) for name, (test, hint) in _EXERCISES.items()})

import re
from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import onnx
import pytest
from IPython.lib.pretty import pretty

import onnx_explorer as ox
from onnx_explorer.course import grade
from onnx_explorer.course.grading import all_exercises

# What onnx's and ONNX Runtime's own errors are known by.
RAW = re.compile(
    r"ONNXRuntimeError|invalid model|Type Error|tensor\(|Status Message|ParseData|#fed|Fatal|implementation"
)


def model_of(nodes, ends="(float[n, 3] x) => (float[n, 3] y)"):
    return ox.parse(f"g {ends} <int64[1] five = {{5}}, float[1] one = {{1}}> {{ {nodes} }}")


@pytest.mark.parametrize(
    "five",
    [
        5.0,
        " 5 ",
        (5,),
        np.uint8(5),
        np.float32([[5]]),
        np.array([5], ml_dtypes.bfloat16),
        Fraction(10, 2),
        Decimal(5),
        ox.to_tensor_proto(np.int64([5])),
    ],
    ids=lambda five: type(five).__name__,
)
def test_a_number_is_right_in_any_wrapping(five):
    assert grade("packed bytes", five)


@pytest.mark.parametrize(
    "almost", [[5, 5], [], 5.001, "5 or 6", 5 + 1j, [None], np.nan, 10**400, {5: 5}], ids=type
)
def test_what_is_not_just_that_number_is_wrong(almost):
    assert repr(grade("packed bytes", almost)).startswith("✗")


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Rellu(x)", "Did you mean 'Relu'"),
        ("y = Relu(z)", "'z', which no input"),
        ("y = Mul(x, five)", "element type"),
        ("y = ReduceMean(x, one)", "ReduceMean cannot take"),
        ("y = Greater(x, x)", "it is bool[n, 3]"),
        ("y = MatMul(x, x)", "Rows of 3 elements"),
        ("y = Gather(x, five)", "Index 5"),
        ("y = mine.Op(x)", "custom operator"),
        ("a = Cast<to = 16>(x) b = Add(a, a) y = Cast<to = 1>(b)", "Add(A: bfloat16"),
    ],
)
def test_a_model_that_does_not_run_is_told_why_without_the_runtimes_words(nodes, words):
    verdict = repr(grade("absolute in text", model_of(nodes)))
    assert words in verdict
    assert not RAW.search(verdict)


@pytest.fixture(scope="module")
def odd_answers(tmp_path_factory):
    builder = ox.Builder()
    return [
        *("", "nonsense", "\0", b"x", True, -1, np.inf, [], {}, [None], [[1], "a"], {"a": 1}, np, len, int),
        *(np.zeros((0, 2)), np.array(["a", "b"]), tmp_path_factory.mktemp("empty")),
        *(onnx.ModelProto(), onnx.GraphProto(), onnx.NodeProto(), onnx.TensorProto()),
        *(builder, builder.input("x"), ox.to_ort_value([np.zeros(1), np.zeros(2)])),
        ox.parse("g () => () {}"),
        model_of("y = SequenceConstruct(x)", "(float[n, 3] x) => (seq(float[n, 3]) y)"),
        model_of("y = Cast<to = 8>(x)", "(float[n] x) => (string[n] y)"),
        ox.sample("digits").nodes[-1],
    ]


@pytest.mark.parametrize("name", [each.name for each in all_exercises()])
def test_an_answer_of_any_kind_gets_a_verdict(name, odd_answers):
    for answer in odd_answers:
        verdict = grade(name, answer)
        assert not verdict, answer
        assert "Hint: " in verdict.words
        assert not RAW.search(verdict.words)


def test_a_long_verdict_is_shown_broken_between_words():
    verdict = grade("absolute in text", model_of("y = MatMul(x, x)"))
    assert max(map(len, pretty(verdict).splitlines())) < 90 < len(verdict.words.splitlines()[0])
    assert pretty(verdict).split() == verdict.words.split()


def test_a_mistyped_exercise_is_an_error_that_names_the_nearest():
    with pytest.raises(ox.Error, match="Did you mean 'leaky node'"):
        grade("leaky nodes", 1)

"""`close` is true only if both sides ran as asked and every output agrees."""

import copy
import pickle

import numpy as np
import pytest

import onnx_explorer as ox
from tests.support import models

X = np.float32([[1, 2]])
FUSED = (
    "g (double[2] x) => (double[2] y) <double lo = {-1}, double hi = {1}> { t = Relu(x) y = Clip(t, lo, hi) }"
)


def model(rest):
    return models.parse(f"g (float[1, 2] x) => {rest}", opset=18, imports=', "ai.onnx.ml": 3')


def codes(comparison):
    return {each.code for each in comparison.findings}


DIFFERENT = {
    "a weight": ("(float[1, 2] y, float w) <float w = {@}> { y = Neg(x) }", "1", "50"),
    "a constant": ("(float w) { w = Constant<value_float = @>() }", "1.0", "2.0"),
    "keys": (
        "(seq(map(string, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_strings = [@]>(x) }",
        '"a", "b"',
        '"a", "c"',
    ),
    "keys' order": (
        "(seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [@]>(x) }",
        "1, 2",
        "2, 1",
    ),
    "strings": ("(string w) <string w = {@}> { }", '"cat"', '"dog"'),
    "a sequence's length": ("(seq(float[1, 2]) y) { y = SequenceConstruct(@) }", "x", "x, x"),
    "a sequence of one": (
        "@(x) }",
        "(seq(float[1, 2]) y) { y = SequenceConstruct",
        "(float[1, 2] y) { y = Identity",
    ),
    "an empty optional": (
        "@ }",
        "(optional(float[1, 2]) y) { y = Optional<type = float[1, 2]>()",
        "(seq(float[1, 2]) y) { y = SequenceEmpty()",
    ),
    "a shape": ("(float[?, ?] y) { y = @(x) }", "Identity", "Transpose"),
    "NaN's place": ("(float[1, 2] y) <float[2] k = {@}> { t = Mul(x, k) y = Sqrt(t) }", "-1, 0", "0, -1"),
    "no mask": (
        "(float[1, 2] y, float[1, 2] p) <float k = {@}> { y = Mul(x, k) p = Softmax(y) }",
        "-10000",
        "-50000",
    ),
    "codes": ("(uint8[1, 2] y) <float s = {@}> { y = QuantizeLinear(x, s) }", "0.5", "0.25"),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_every_kind_of_output_is_covered(case):
    template, *fillings = DIFFERENT[case]
    a, b = (ox.load(model(template.replace("@", each))) for each in fillings)
    recorded = ox.run(a, X)
    assert (ox.compare(a, a, X, optimization="all").close, ox.compare(recorded, a).close) == (True, True)
    assert (ox.compare(a, b, X).close, ox.compare(recorded, b).close) == (False, False)


def test_an_outputs_type_counts():
    floats = model("(float[1, 2] y) { y = Identity(x) }")
    assert not ox.compare(floats, model("(int64[1, 2] y) { y = Cast<to = 7>(x) }"), X).close
    narrow = ox.compare(floats, model("(float16[1, 2] y) { y = Cast<to = 10>(x) }"), X)
    assert (narrow.close, codes(narrow)) == (True, {"output-types-differ"})


def test_an_output_that_one_side_lacks_is_not_close():
    both = model("(float[1, 2] y, float[1, 2] z) { y = Neg(x) z = Abs(x) }")
    one = model("(float[1, 2] y) { y = Neg(x) }")
    for comparison in (ox.compare(both, one, X), ox.compare(one, both, X)):
        assert (comparison.close, codes(comparison)) == (False, {"unmatched-outputs"})
    assert not ox.compare(ox.run(both, X), one).close


def test_a_side_that_did_not_run_as_asked_is_not_close():
    fused, x = models.parse(FUSED, opset=14), np.float64([1, 2])
    assert ox.compare(fused, fused, x).close
    for comparison in (
        ox.compare(fused, feeds=x, b_options={"optimization": "all"}),
        ox.compare({"y": np.float64([1, 1])}, fused, x, optimization="all"),
    ):
        assert not comparison.close
        assert codes(comparison) & {"optimised-outputs", "unoptimised-figures"} == {"unoptimised-figures"}
    no_kernel = models.parse("g (double[1, 1, 3] x) => (double[1, 1, 1] y) { y = Conv(x, x) }")
    assert not ox.compare(no_kernel, b_options={"engine": "reference"}).close


def test_a_feed_for_a_default_reaches_both_sides():
    text = "g (float[1, 2] x, float[1, 2] k) => (float[1, 2] y) <float[1, 2] k = {0, 0}> { y = @(x, k) }"
    add, sub = (models.parse(text.replace("@", each)) for each in ("Add", "Sub"))
    feeds = {"x": X, "k": X}
    assert [ox.compare(add, each, feeds).close for each in (add, sub)] == [True, False]
    assert [ox.compare({**feeds, "y": 2 * X}, each).close for each in (add, sub)] == [True, False]


def test_a_failed_run_is_not_put_down_to_names():
    failing = models.parse("g (float[n] x) => (float[1] y) <int64[1] i = {9}> { y = Gather(x, i) }")
    for reference in (failing, {"y": np.float32([1])}):
        comparison = ox.compare(reference, failing, X[0])
        assert not comparison.close
        assert not codes(comparison) & {"nothing-matched", "unmatched-outputs", "unmatched-arrays"}


def test_no_recorded_array_is_passed_over_in_silence():
    two = model("(float[1, 2] y, float[1, 2] z) { y = Neg(x) z = Abs(x) }")
    assert not ox.compare({"y": -X, "misspelt": 9 * X}, two, X).close
    partial = ox.compare({"y": -X}, two, X)
    assert (partial.close, "as far as it goes" in partial.verdict) == (True, True)
    named = ox.compare({"y": -X, "z": X, "k": 9 * X}, two, X, names={"k": "z"})
    assert (named.close, codes(named)) == (False, {"unmatched-arrays"})
    for recorded, expected in ((X, set()), (5 * X, {"different-feeds"})):
        assert codes(ox.compare({"x": recorded, "y": -X, "z": X}, two, X)) == expected
    with pytest.raises(ox.Error, match="key 0"):
        ox.compare({0: X}, two, X)


def test_outputs_with_no_number_in_them_are_pointed_out():
    root, log = (model(f"(float[?, 2] y) {{ y = {each}(x) }}") for each in ("Sqrt", "Log"))
    assert codes(ox.compare(root, log, -X)) == {"blank-outputs"}
    assert not codes(ox.compare(root, root, X * np.float32([1, -1])))


def test_no_tolerance_covers_nan_or_an_integer():
    assert not ox.compare({"y": X * np.nan}, model("(float[1, 2] y) { y = Neg(x) }"), X, atol=np.inf).close
    labels = model("(int64[1, 2] y) { y = Cast<to = 7>(x) }")
    assert not ox.compare({"y": X + 1}, labels, X, atol=np.float32(5)).close


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_the_figures_hold_at_any_scale(scale):
    a, b = np.random.default_rng(0).normal(size=(2, 20_000)) + 1
    same = models.parse("g (double[n] x) => (double[n] y) { y = Identity(x) }")
    (row,) = ox.compare({"y": a * scale}, same, b * scale).rows
    norm = np.linalg.norm
    assert (row.relative, row.cosine) == pytest.approx((norm(b - a) / norm(a), a @ b / norm(a) / norm(b)))


def test_a_trace_compared_with_itself_keeps_its_options():
    trace = ox.trace(model("(float[1, 2] y) { y = RandomUniformLike(x) }"), X, seed=5)
    assert ox.compare(trace, b_options={"threads": 1}).close


def test_results_pickle_and_copy():
    a, b = (model(f"(float[1, 2] y) {{ t = Relu(x) y = {each}(t) }}") for each in ("Neg", "Abs"))
    for result in (ox.compare(a, b, X), ox.diff(a, b), ox.check(a)):
        for again in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
            assert repr(again) == repr(result)
            assert "text/html" in again._repr_mimebundle_()
    assert b"Trace" not in pickle.dumps(ox.compare(a, b, X).rows)

"""Each cause that a trace names, on an input that has it and on one that has not."""

import numpy as np
import pytest

import onnx_explorer as ox
from tests.support import models

INF = np.inf


def traced(nodes, values=None, weights="", **given):
    """`given` has the feeds. Lists are float32, and all sizes are free."""
    feeds = {name: np.float32(data) if isinstance(data, list) else data for name, data in given.items()}
    inputs = ", ".join(
        f"{'float' if data.dtype == np.float32 else data.dtype}[{', '.join('?' * data.ndim)}] {name}"
        for name, data in feeds.items()
    )
    proto = models.parse(f"g ({inputs}) => (float[] y) <{weights}> {{ {nodes} }}", 18)
    proto.graph.output[0].ClearField("type")
    return ox.trace(proto, feeds, values=values)


def birth_of_y(nodes, **given):
    (finding,) = (each for each in traced(nodes, **given).nonfinite() if each.value == "y")
    return finding


NORMALISE = "y = BatchNormalization<epsilon = 0.0>(x, a, a, a, v)"
BIRTHS = [
    ("y = Div(x, z)", {"x": [0], "z": [0]}, "zero by zero"),
    ("y = Div(x, z)", {"x": [1], "z": [0]}, "It divides by zero"),
    ("y = Div(x, z)", {"x": [INF], "z": [INF]}, "inf / inf"),
    ("y = Div(x, z)", {"x": [1e30], "z": [1e-30]}, "quotient is too large"),
    ("y = Mul(x, z)", {"x": [0], "z": [INF]}, "0 × inf"),
    ("y = Mul(x, x)", {"x": [1e30]}, "result is too large"),
    ("y = Sub(x, x)", {"x": [INF]}, "inf − inf"),
    ("y = Add(x, z)", {"x": [INF], "z": [-INF]}, "inf − inf"),
    ("y = Mod<fmod = 1>(x, z)", {"x": [1], "z": [0]}, "no remainder"),
    ("y = Mod<fmod = 1>(x, z)", {"x": [INF], "z": [2]}, "'x' holds infinity"),
    ("y = Pow(x, z)", {"x": [-2], "z": [0.5]}, "fractional power"),
    ("y = Pow(x, z)", {"x": [0], "z": [-1]}, "negative power of zero"),
    ("y = Pow(x, z)", {"x": [10], "z": [99]}, "result is too large"),
    ("y = Sqrt(x)", {"x": [1, -1]}, "no square root"),
    ("y = Log(x)", {"x": [-1]}, "negative number has no logarithm"),
    ("y = Log(x)", {"x": [0]}, "The logarithm of zero"),
    ("y = Exp(x)", {"x": [999]}, "It overflows"),
    ("y = Acos(x)", {"x": [2]}, "between -1 and 1"),
    ("y = Asin(x)", {"x": [-2]}, "between -1 and 1"),
    ("y = Atanh(x)", {"x": [2]}, "between -1 and 1"),
    ("y = Atanh(x)", {"x": [1]}, "infinite at -1 and 1"),
    ("y = Acosh(x)", {"x": [0]}, "from 1 up"),
    ("y = Sin(x)", {"x": [INF]}, "'x' holds infinity"),
    ("y = Cast<to = 10>(x)", {"x": [1e6]}, "type that it is cast to"),
    ("y = ReduceLogSum(x)", {"x": [1, -3]}, "sum is negative"),
    ("y = ReduceLogSum(x)", {"x": [3, -3]}, "sum is zero"),
    ("y = Softmax(x)", {"x": [[0, 1], [-INF, -INF]]}, "all -inf"),
    ("y = Softmax(x)", {"x": [[0, 1], [INF, 0]]}, "holds inf has no softmax"),
    ("y = MatMul(x, z)", {"x": [[0, 1]], "z": [[INF], [1]]}, "'z' holds infinity"),
    (NORMALISE, {"x": [[[2], [2]]], "a": [1, 1], "v": [1, -4]}, "is negative in channel"),
    (NORMALISE, {"x": [[[2], [2]]], "a": [1, 1], "v": [1, 0]}, "plus epsilon is zero"),
    ("y = LayerNormalization<epsilon = 0.0>(x, x)", {"x": [2, 2]}, "input's variance is 0"),
    ("y = LRN<size = 1, bias = -9.0>(x)", {"x": [[[[1]]]]}, "do not show why"),
]


@pytest.mark.parametrize(("nodes", "feeds", "cause"), BIRTHS)
def test_a_birth_has_its_own_cause_and_no_other(nodes, feeds, cause):
    hint = birth_of_y(nodes, **feeds).hint
    assert {words for _, _, words in BIRTHS if words in hint} == {cause}


def test_float16s_range_is_blamed_only_for_an_overflow():
    assert "65504" in birth_of_y("y = Mul(x, x)", x=np.float16([300])).hint
    assert "65504" not in birth_of_y("y = Reciprocal(x)", x=np.float16([0])).hint


def test_a_feed_that_replaces_a_default_is_not_called_a_constant():
    (finding,) = traced("y = Neg(x)", weights="float[1] x = {1}", x=[np.nan]).nonfinite()
    assert "The feed for 'x'" in finding.message


def test_a_default_does_not_pass_for_its_feed_in_a_limited_trace():
    trace = traced("y = Add(x, w)", weights="float[1] w = {1}", values=["x", "y"], x=[1], w=[INF])
    assert [each.value for each in trace.nonfinite()] == ["w"]


def test_a_limited_trace_says_only_what_it_saw():
    nodes = "r = Sqrt(x)  t = Exp(r)  y = Neg(t)"
    (finding,) = traced(nodes, values=["t"], x=[-1]).nonfinite()
    assert "first traced node" in finding.message
    assert "overflow" not in finding.hint
    assert "reached no output" not in finding.message


def test_a_nan_that_sways_a_choice_is_not_called_harmless():
    (finding,) = traced("r = Sqrt(x)  [pick] y = ArgMax(r)", x=[-1, 4]).nonfinite()
    assert "'pick' makes a choice by it" in finding.message
    wines = ox.sample_feeds("wine")
    wines["proline"][0] = np.nan
    (finding,) = ox.trace(ox.sample("wine"), wines).nonfinite()
    assert "'TreeEnsembleClassifier' makes a choice by it" in finding.message
    (finding,) = traced("r = Sqrt(x)  n = IsNaN(r)  k = Where(n, x, r)  y = ArgMax(k)", x=[-1, 4]).nonfinite()
    assert "reached no output" in finding.message


def test_the_advice_on_float16_fits_what_is_too_large():
    (finding,) = traced("y = Sign(x)", x=[1e6]).float16_overflows()
    assert "this input" in finding.hint


TWO, TABLE = [1, 2], [[1, 2], [3, 4]]
FAILURES = [
    ("y = Reshape(x, s)", "int64[1] s = {3}", {"x": TWO}, "fixed at export"),
    ("y = Reshape(w, s)", "int64[1] s = {3}, float[2] w = {1, 2}", {"x": TWO}, "If that constant"),
    ("y = Reshape(x, s)", "int64[2] s = {-1, -1}", {"x": TWO}, "ox.check may say more"),
    ("y = Add(x, w)", "float[3] w = {1, 2, 3}", {"x": TWO}, "Feed the size"),
    ("m = ReduceSum<keepdims = 0>(x, a) y = Sub(x, m)", "int64[1] a = {1}", {"x": [TWO] * 3}, "keepdims=0"),
    ("y = Add(v, w)", "float[3] w = {1, 2, 3}, float[2] v = {1, 2}", {"x": TWO}, "where it arises"),
    ("y = Gather(x, i)", "", {"x": TWO, "i": np.int64([5])}, "are fed as 'i'"),
    ("y = Gather(x, i)", "int64[1] i = {5}", {"x": TWO}, "The indices are in"),
    ("k = Add(i, i)  y = Gather(x, k)", "", {"x": TWO, "i": np.int64([1])}, "come from Add"),
    ("y = Gather<axis = 2>(x, i)", "int64[1] i = {5}", {"x": TABLE}, "ox.check may say more"),
    ("y = Concat<axis = 0>(x, z)", "", {"x": TABLE, "z": [1, 2, 3]}, "ox.check may say more"),
]


@pytest.mark.parametrize(("nodes", "weights", "feeds", "advice"), FAILURES)
def test_a_failure_has_its_own_advice_and_no_other(nodes, weights, feeds, advice):
    hint = traced(nodes, weights=weights, **feeds).error.hint
    assert {words for *_, words in FAILURES if words in hint} == {advice}

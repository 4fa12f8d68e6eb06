"""A failed run says which sizes the model accepts. ONNX Runtime is the oracle."""

import random
import time

import numpy as np
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer.debug.accepted.rule_search import Line
from onnx_explorer.debug.accepted.size_judges import Judge
from onnx_explorer.debug.accepted.size_rule import SizeRule
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.shapes.size_probe import Verdict

HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>\n'
LOCAL = '<domain: "local", opset_import: ["" : 21]>'


def model_of(inputs, nodes, weights="", functions=""):
    return ox.parse(f"{HEADER} g ({inputs}) => (y) <{weights}> {{ {nodes} }} {functions}")


def ones(*shape):
    return np.ones(shape, np.float32)


def halved_and_doubled(levels, pool="kernel_shape = [2, 2]", join="Concat<axis = 1>", last="y"):
    down = [f"d{at + 1} = MaxPool<{pool}, strides = [2, 2]>(d{at})" for at in range(levels)]
    up = [
        f'r{at} = Resize(u{at + 1}, "", two) u{at} = {join}(d{at}, r{at})' for at in reversed(range(levels))
    ]
    start = "two = Constant<value = float[4] {1, 1, 2, 2}>() d0 = Identity(x)"
    return " ".join([start, *down, f"u{levels} = Identity(d{levels})", *up, f"{last} = Identity(u0)"])


def looking_up(value):
    """A row of a table of 600 for each of the value's elements."""
    return f"{TABLE} n = Size({value}) at = Range(zero, n, one) y = Gather(table, at)"


PICTURE = "float[batch, 1, height, width] x"
TABLE = "rows = Constant<value_ints = [600]>() table = ConstantOfShape(rows)"
COUNTING = "int64 zero = {0}, int64 one = {1}"
# Each has a model whose last size is at fault, the shape that is fed, its rule, and the same rule in Python.
CASES = {
    "u-net": (
        (PICTURE, halved_and_doubled(4)),
        (1, 1, 32, 75),
        "For this model, height and width must be multiples of 16.",
        lambda n: n % 16 == 0,
    ),
    "pyramid": (
        (PICTURE, halved_and_doubled(3, "kernel_shape = [3, 3], pads = [1, 1, 1, 1]", "Add")),
        (1, 1, 32, 75),
        "height and width must be multiples of 8, apart from 1.",
        lambda n: n % 8 == 0 or n == 1,
    ),
    "audio": (
        (
            "float[1, 1, samples] x",
            "d = Conv<strides = [8]>(x, w) u = ConvTranspose<strides = [8]>(d, w) y = Concat<axis = 1>(x, u)",
            "float[1, 1, 1] w = {1}",
        ),
        (1, 1, 100),
        "samples must be of the form 8k + 1.",
        lambda n: n % 8 == 1,
    ),
    "too short": (
        (
            "float[1, 1, samples] x",
            "y = Conv<strides = [5], dilations = [49]>(x, w)",
            "float[1, 1, 2] w = {1, 1}",
        ),
        (1, 1, 20),
        "samples must be at least 50.",
        lambda n: n >= 50,
    ),
    "positions": (
        ("float[seq] x", looking_up("x"), COUNTING),
        (650,),
        "For this model, seq must be at most 600.",
        lambda n: n <= 600,
    ),
    "positions from values": (
        ("float[seq] x", f"{TABLE} i = Cast<to = 7>(x) at = CumSum(i, zero) y = Gather(table, at)", COUNTING),
        (650,),
        "With values like yours, seq must be at most 599.",
        lambda n: n <= 599,
    ),
    "frames": (
        ("float[?] x", "y = Reshape(x, frames)", "int64[2] frames = {-1, 160}"),
        (500,),
        "x.shape[0] must be a multiple of 160.",
        lambda n: n % 160 == 0,
    ),
    "patches": (
        (
            "float[1, 1, height, width] x",
            "p = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x) y = Reshape(p, count)",
            "int64[1] count = {16}",
        ),
        (1, 1, 32, 50),
        "With height = 32, width must be from 32 to 39.",
        lambda n: 32 <= n <= 39,
    ),
    "function": (
        (
            PICTURE,
            "y = local.f(x)",
            "",
            f"{LOCAL} f (x) => (y) {{ {halved_and_doubled(2)} }}",
        ),
        (1, 1, 8, 9),
        "height and width must be multiples of 4.",
        lambda n: n % 4 == 0,
    ),
    "branch": (
        (
            PICTURE,
            f"""m = ReduceMax<keepdims = 0>(x) c = Cast<to = 9>(m) y = If(c) <
                then_branch = a () => (p) {{ {halved_and_doubled(2, last="p")} }},
                else_branch = b () => (q) {{ q = SpaceToDepth<blocksize = 3>(x) }}>""",
        ),
        (1, 1, 8, 9),
        "With values like yours, height and width must be multiples of 4.",
        lambda n: n % 4 == 0,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_rule_is_what_the_runtime_does(case):
    parts, shape, words, rule = CASES[case]
    model = model_of(*parts)
    assert words in ox.trace(model, ones(*shape)).error.message

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.to_proto().SerializeToString(), options)

    def runs(size):
        try:
            session.run(None, {"x": ones(*shape[:-1], size)})
        except Exception:  # noqa: BLE001  Its errors share no base.
            return False
        return True

    assert [size for size in range(1, 700) if runs(size) != rule(size)] == []


@pytest.mark.parametrize("call", [ox.run, ox.profile])
def test_whatever_runs_gives_the_nearest_sizes(call):
    with pytest.raises(ox.Error) as caught:
        call(model_of(PICTURE, halved_and_doubled(3)), ones(2, 1, 20, 33))
    assert "that run: height = 16 and width = 32, or height = 24 and width = 40." in caught.value.finding.hint


def test_sizes_that_are_too_large_to_try_are_not_said_to_run():
    model = model_of(
        PICTURE,
        "s = SpaceToDepth<blocksize = 4>(x) y = Expand(s, wide)",
        "int64[5] wide = {1000000, 1, 1, 1, 1}",
    )
    assert (
        "The nearest sizes that fit: width = 40, or width = 44."
        in ox.trace(model, ones(1, 1, 8, 41)).error.hint
    )


def test_a_limit_that_depends_on_another_size_says_so():
    nodes = f"p = SpaceToDepth<blocksize = 4>(x) {looking_up('p')}"
    model = model_of("float[1, 1, height, width] x", nodes, COUNTING)
    assert (
        "For this model, height and width must be multiples of 4."
        in ox.trace(model, ones(1, 1, 12, 13)).error.message
    )
    assert (
        "With width = 12, height must be a multiple of 4, and at most 48"
        in ox.trace(model, ones(1, 1, 52, 12)).error.message
    )


def test_a_mask_follows_the_length_that_it_is_tied_to():
    nodes = f"all = Concat<axis = 0>(cache, x) m = Mul(all, mask) {looking_up('m')}"
    model = model_of("float[seq] x, float[past] cache, float[total] mask", nodes, COUNTING)
    error = ox.trace(model, {"x": ones(200), "cache": ones(500), "mask": ones(700)}).error
    assert "With past = 500, seq must be at most 100." in error.message


def test_a_bad_index_is_not_blamed_on_the_length():
    model = model_of("int64[seq] x", f"{TABLE} y = Gather(table, x)")
    error = ox.trace(model, np.array([1, 2, 3, 4, 9999, 5])).error
    assert "must be" not in error.message
    assert "seq" not in error.hint


def test_a_model_that_fails_at_every_size_gets_no_rule():
    model = model_of("float[n, 3] x", "y = Add(x, w)", "float[2] w = {1, 2}")
    assert "n =" not in str(ox.trace(model, ones(4, 3)).error)


@pytest.mark.parametrize("seed", range(25, 40))
def test_the_search_recovers_a_random_rule(seed):
    chance = random.Random(seed)
    period = chance.choice([1, 1, 2, 7, 8, 14, 32, 64, 320, 1024])
    first, count = chance.randrange(period), chance.randint(1, max(1, period // 4))
    least = first + period * chance.randint(1, 9)
    most = chance.choice([None, least + period * chance.randint(3, 40)])
    truth = SizeRule(period, frozenset((first + at) % period for at in range(count)), least, most)
    judge = Judge(lambda sizes: Verdict(truth.accepts(sizes[0])), 1, lambda: 0)
    found = Line(judge, (least + 2 * period,), 0).rule(least - 1)
    assert all(found.accepts(size) == truth.accepts(size) for size in range(1, 60 * period))


def test_a_run_that_would_never_end_is_stopped():
    body = "b (int64 i, bool c, float[1] v) => (bool d, float[1] w) { d = Identity(c) w = Neg(v) }"
    model = model_of("float[1] x, bool go", f'y = Loop("", go, x) <body = {body}>')
    engine = Runtime(Package(model.to_proto().SerializeToString()), Options())
    with pytest.raises(TimeoutError):
        engine.run_within(0.05, {"x": ones(1), "go": np.array(True)})
    assert engine.run({"x": ones(1), "go": np.array(False)}) == [1]


@pytest.mark.parametrize("period", [3, 6, 8, 11, 32])
def test_the_search_may_start_at_the_smallest_size(period):
    for start in range(1, period + 1):
        truth = SizeRule(period, frozenset([start % period]), start, None)
        judge = Judge(lambda sizes, truth=truth: Verdict(truth.accepts(sizes[0])), 5, time.monotonic)
        assert Line(judge, (start,), 0).rule(start + 1) == truth

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import onnx_explorer as ox
from tests.support import models

FEEDS = {"x": np.full(64, 0.5, "f"), "c": True}


def drawing_everywhere(draw):
    """Around a branch, in it, in three passes of a loop, and in functions that are called twice."""
    constants = "half = Constant<value_float = 0.5>() on = Constant<value = bool {1}>()"
    return ox.parse(f"""<ir_version: 10, opset_import: ["": 18, "local": 1]>
        g (float[64] x, bool c) => (float[64] a, float[64] b, float[64] d, float[3, 64] e, float[2, 64] f, float[2, 64] h) {{
            {constants}
            a = {draw}
            b = If(c) <then_branch = p () => (float[64] u) {{ u = {draw} }},
                else_branch = q () => (float[64] v) {{ v = Abs(x) }}>
            d = {draw}
            n = Constant<value_int = 3>()
            e = Loop(n, c) <body = r (int64 i, bool go) => (bool more, float[64] w) {{ more = Identity(go) w = {draw} }}>
            f = local.Twice(x)
            h = local.Twice(x) }}
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Twice (x) => (y) {{
            s = local.Once(x) t = local.Once(x) both = Concat<axis = 0>(s, t)
            rows = Constant<value_ints = [2, 64]>() y = Reshape(both, rows) }}
        <domain: "local", opset_import: ["": 18]>
        Once (x) => (y) {{ {constants} y = {draw} }}""")


@pytest.mark.parametrize("engine", ["onnxruntime", "reference"])
@pytest.mark.parametrize(
    "draw", ["RandomUniformLike(x)", "RandomNormalLike(x)", "Dropout(x, half, on)", "Bernoulli(x)"]
)
def test_every_draw_differs_and_a_trace_draws_what_a_run_does(draw, engine):
    model, rows = drawing_everywhere(draw), []
    for seed in (0, 1):
        outputs = ox.run(model, FEEDS, seed=seed, engine=engine)
        traced = ox.trace(model, FEEDS, seed=seed, engine=engine).outputs
        for name, array in outputs.items():
            assert_array_equal(traced[name], array)
            rows += map(tuple, array.reshape(-1, 64))
    assert len(set(rows)) == len(rows) == 20


def test_a_seed_in_the_model_is_kept():
    model = models.parse("g () => (float[3] y) { y = RandomNormal<shape = [3], seed = 5.0>() }")
    assert_array_equal(ox.run(model, seed=1)["y"], ox.trace(model, seed=2)["y"])


def test_other_nodes_do_not_change_what_a_node_draws():
    short = models.parse("g (float[64] x) => (float[64] y) { y = RandomUniformLike(x) }")
    long = models.parse("g (float[64] x) => (float[64] y) { t = Neg(x) [draw] y = RandomUniformLike(t) }")
    assert_array_equal(ox.run(short)["y"], ox.run(long)["y"])

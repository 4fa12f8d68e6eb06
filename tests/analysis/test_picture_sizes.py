import numpy as np
import pytest

import onnx_explorer as ox
from tests.support.models import parse

WEIGHTS = {"w": np.ones((8, 2, 1, 1), np.float32)}


@pytest.mark.parametrize(
    ("shape", "first", "assumed"),
    [
        ("n, c, h, w", "Identity(x)", {"n": 1, "c": 2, "h": 224, "w": 224}),
        ("1, 2, 224, w", "Relu(x)", {"w": 224}),
        ("n, h, w, 2", "Transpose<perm=[0,3,1,2]>(x)", {"n": 1, "h": 224, "w": 224}),
        ("n, h, w, c", "Transpose<perm=[0,3,1,2]>(x)", {"n": 1, "c": 2, "h": 224, "w": 224}),
    ],
)
def test_a_picture_of_open_size_costs_as_a_usual_one(shape, first, assumed):
    text = f"g (float[{shape}] x) => (float[?,?,?,?] y) {{ p = {first} y = Conv(p, w) }}"
    summary = ox.summary(parse(text, weights=WEIGHTS))
    assert (summary.assumed, summary.macs) == (assumed, 224 * 224 * 16)
    assert "w = 224" in repr(summary)


def test_a_given_size_stands_and_a_cache_is_no_picture():
    text = """g (float[n,2,h,w] x, float[n,3,past,4] cache) => (float[?,?,?,?] y, float[?,?,?,?] z) {
        y = Conv(x, w) z = Relu(cache) }"""
    summary = ox.summary(parse(text, weights=WEIGHTS), {"h": 5})
    assert summary.assumed == {"n": 1, "w": 224, "past": 1}


def test_a_model_that_cannot_take_the_usual_size_says_so():
    text = "g (float[1,2,h,w] x) => (float[?,?] y) { c = Conv(x, w) f = Flatten(c) y = MatMul(f, m) }"
    summary = ox.summary(parse(text, weights=WEIGHTS | {"m": np.ones((32, 2), np.float32)}))
    assert "cannot run at these sizes" in repr(summary)

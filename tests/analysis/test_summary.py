import copy
import pickle

import numpy as np
import pytest

import onnx_explorer as ox
from tests.support import models


@pytest.mark.parametrize("name", ["minilm", "minilm_quantised"])
def test_minilm_matches_a_count_from_its_dimensions(real_model, name):
    batch, seq, width, inner = 2, 16, 384, 1536
    layer = batch * seq * (4 * width * width + 2 * width * inner + 2 * seq * width)
    summary = ox.summary(real_model(name), {"batch_size": batch, "sequence_length": seq})
    assert (summary.macs, summary.groups["encoder/layer.3"].macs, summary.uncounted) == (6 * layer, layer, {})
    learned = (30522 + 512 + 2 + 2) * width + 6 * (4 * width * width + 2 * width * inner + 9 * width + inner)
    assert summary.parameters == learned
    assert sum(cost.parameters for cost in summary.operators.values()) == summary.parameters


def test_open_dimensions_count_as_one_and_it_says_so():
    summary = ox.summary(ox.sample("digits"))
    assert summary.operators["Conv"] == (2, 72 + 8 + 1152 + 16, 4 * 1248, 64 * 72 + 16 * 1152)
    assert (summary.macs, summary.assumed) == (64 * 72 + 16 * 1152 + 640, {"batch": 1})
    assert "MACs are for batch = 1" in repr(summary)


def test_weights_in_constants_calls_and_loops_count():
    b = ox.Builder()
    dense = b.function(lambda x: x @ np.ones((4, 4), "f"))
    x = dense(b.input("x", "float32", [3, 4]))
    b.output(dense(b.op.Slice(x, [0], [1])), "once")
    b.output(b.op.Loop(5, None, x, body=lambda i, going, v: (going, dense(v))), "looped")
    summary = ox.summary(b.build())
    assert (summary.parameters, summary.macs) == (16, 16 * (3 + 1 + 5 * 3))


@pytest.mark.parametrize(
    ("inputs", "node", "macs"),
    [
        ("float[5, 3] a, float[5, 7] b", "Gemm<transA = 1>(a, b)", 105),
        ("float[1, 4, 5] a, float[6, 2, 3] b", "Conv<group = 2>(a, b)", 6 * 3 * 2 * 3),
        ("float[1, 4, 5] a, float[4, 6, 3] b", "ConvTranspose<strides = [2]>(a, b)", 20 * 18),
        ("float[2, 3, 5] a, float[2, 5, 7] b", 'Einsum<equation = "...ij,...jk->...ik">(a, b)', 210),
        (
            "float[9, 2, 3] a, float[1, 20, 3] b, float[1, 20, 5] c",
            "LSTM<hidden_size = 5>(a, b, c)",
            18 * (60 + 100),
        ),
    ],
)
def test_formulas(inputs, node, macs):
    assert ox.summary(models.parse(f"g ({inputs}) => (float[] y) {{ y = {node} }}")).macs == macs


def test_it_says_what_it_could_not_count():
    text = "g (float[2, 2] x) => (float[] y) { [mine] t = own.Op(x) \n [after] y = MatMul(t, x) }"
    summary = ox.summary(models.parse(text, imports=', "own": 1'))
    assert summary.uncounted == {"mine": "its operator is unknown", "after": "its shapes are unknown"}


def test_sizes_that_the_model_cannot_take_are_named():
    words = repr(ox.summary(ox.sample("digits"), {"image": [1, 1, 16, 16]}))
    assert "cannot run at these sizes. At node 'classify'" in words
    assert "image: float32[1, 1, 16, 16]" in words


def test_a_summary_can_be_pickled_and_copied():
    summary = ox.summary(ox.sample("transformer"), {"seq": 5})
    expected = repr(summary), summary.groups, summary.cost(summary.model.nodes)
    for other in (pickle.loads(pickle.dumps(summary)), copy.deepcopy(summary)):
        assert (repr(other), other.groups, other.cost(other.model.nodes)) == expected

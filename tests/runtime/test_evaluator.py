"""onnx's evaluator stands in only where its result is right."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import onnx_explorer as ox
from tests.support import models, oracles

TOO_NEW = models.newest_opset().opset_import[0].version
RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.normal(size=(2, 2, 5, 6)).astype("f")


def one_node(node, opset, x=IMAGE, outputs="y", **weights):
    declared = ", ".join(f"{'int64' if name == 'i' else 'float'}[] {name}" for name in outputs)
    text = f"g (float{list(x.shape)} x) => ({declared}) {{ [it] {', '.join(outputs)} = {node} }}"
    return models.parse(text, opset, weights=weights)


@pytest.mark.parametrize("opset", [18, TOO_NEW])
@pytest.mark.parametrize(
    ("node", "words"),
    [
        ('Conv<auto_pad = "same">(x, w)', "auto_pad = 'same'"),
        ('Conv<auto_pad = "VALID", pads = [1, 1, 1, 1]>(x, w)', "pads"),
        ('DepthToSpace<blocksize = 1, mode = "dcr">(x)', "mode = 'dcr'"),
        ("LRN<size = 0>(x)", "size = 0"),
        ("Mod<fmod = 2>(x, x)", "fmod = 2"),
        ("Relu<alpha = 0.5>(x)", "alpha"),
        ("And(x, x)", "float"),
    ],
)
def test_an_invalid_node_is_refused(node, words, opset):
    model = one_node(node, opset, w=np.ones((1, 2, 2, 2), "f"))
    with pytest.raises(ox.Error, match=words) as caught:
        ox.run(model, IMAGE)
    assert caught.value.finding.node == ox.trace(model, IMAGE).error.node == "it"


def test_a_value_that_is_defined_twice_is_refused():
    with pytest.raises(ox.Error, match="'t' is defined more than once"):
        ox.run(models.parse("g (float[2] x) => (float[2] y) { t = Neg(x) t = Abs(x) y = Relu(t) }"), [1, 2])


@pytest.mark.parametrize("engine", [None, "reference"])
@pytest.mark.parametrize(
    ("operator", "gates", "setting", "lengths", "words"),
    [
        ("LSTM", 4, ", clip = 0.5", "", "clip"),
        ("LSTM", 4, ", input_forget = 1", "", "input_forget"),
        ("GRU", 3, ', activations = ["Relu", "Relu"]', "", "activations"),
        ("RNN", 1, "", ", , n", "sequence_lens"),
    ],
)
def test_what_it_ignores_is_refused(operator, gates, setting, lengths, words, engine):
    x, w = np.ones((1, 1, 1), "f"), np.full((1, gates, 1), 2, "f")

    def model(layout, setting="", lengths=""):
        node = f"{operator}<hidden_size = 1, layout = {layout}{setting}>(x, w, w{lengths})"
        return one_node(node, 14, x, w=w, n=np.int32([1]))

    with pytest.raises(ox.Error, match=f"does not honour .*{words}"):
        ox.run(model(1, setting, lengths), x, engine=engine)
    assert_allclose(ox.run(model(1), x, engine=engine)["y"], oracles.run(model(0), {"x": x})["y"], 1e-5)


def test_broadcasting_along_an_axis_is_refused():
    x = np.zeros((2, 2), "f")
    with pytest.raises(ox.Error, match="axis = 0"):
        ox.run(one_node("Add<broadcast = 1, axis = 0>(x, w)", 6, x, w=np.float32([1, 2])), x)


def mended_cases():
    paddings = "pads = [0, 0, 1, 1]", "pads = [1, 0, 0, 1]", 'auto_pad = "SAME_UPPER"', "ceil_mode = 1"
    for padding, stride, order in itertools.product(paddings, (1, 2), (0, 1)):
        settings = f"kernel_shape = [2, 3], strides = [{stride}, {stride}], storage_order = {order}"
        yield f"MaxPool<{settings}, {padding}>(x)", 12, "yi"
    for operator, axis in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), ("", "<axis = -2>")):
        yield f"{operator}{axis}(x)", 11, "y"
    for opset in (7, 9, 15):
        yield "BatchNormalization(x, w, w, w, w)", opset, "y"


@pytest.mark.parametrize(("node", "opset", "outputs"), list(mended_cases()))
def test_mended_operators_agree_with_the_runtime(node, opset, outputs):
    model = one_node(node, opset, outputs=outputs, w=np.float32([0.5, 2]))
    found = ox.run(model, IMAGE, engine="reference")
    for name, expected in oracles.run(model, {"x": IMAGE}).items():
        assert_allclose(found[name], expected, atol=1e-5)


def test_a_limited_split_at_white_space_is_refused():
    model = models.parse(
        "g (string[1] x) => (string[] y, int64[] n) { y, n = StringSplit<maxsplit = 1>(x) }", 20
    )
    with pytest.raises(ox.Error, match="maxsplit"):
        ox.run(model, ["a b c "], engine="reference")

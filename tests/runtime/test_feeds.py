import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import onnx_explorer as ox
from onnx_explorer.runtime.generated_feeds import generated_feeds
from tests.support import models, oracles

X, B = np.float32([1, 2]), np.float32([10, 30])


def with_default(ir_version=10):
    proto = models.parse(
        "g (float[2] b, float[2] x) => (float[2] y) <float[2] b = {0, 0}> { y = Sub(x, b) }", 8
    )
    proto.ir_version = ir_version
    return proto


def as_dict(_folder):
    return {"x": X, "b": B}


def as_archive(folder):
    np.savez(folder / "feeds.npz", x=X, b=B)
    return folder / "feeds.npz"


def as_nameless_archive(folder):
    np.savez(folder / "feeds.npz", B, X)
    return folder / "feeds.npz"


def as_folder(folder, arrays=(B, X), names=(None, None)):
    for position, (array, name) in enumerate(zip(arrays, names, strict=False)):
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"input_{position}.pb")
    return folder


def as_named_folder(folder):
    return as_folder(folder, (X, B), ("x", "b"))


@pytest.mark.parametrize("given", [as_dict, as_archive, as_nameless_archive, as_folder, as_named_folder])
def test_a_feed_replaces_a_default_however_it_is_given(given, tmp_path):
    assert_array_equal(ox.run(with_default(), given(tmp_path))["y"], X - B)


@pytest.mark.parametrize("ir_version", [3, 10])
def test_a_feed_replaces_a_default_in_every_call(ir_version, tmp_path):
    model, feeds = ox.load(with_default(ir_version)), as_archive(tmp_path)
    assert_array_equal(ox.run(model, X)["y"], X)
    for engine in ("onnxruntime", "reference"):
        assert_array_equal(ox.run(model, feeds, engine=engine)["y"], X - B)
        trace = ox.trace(model, feeds, engine=engine)
        assert_array_equal([trace["y"], trace["b"]], [X - B, B])
    assert ox.profile(model, feeds, runs=1).operators.keys() == {"Sub"}
    assert ox.compare(model, {"y": X - B}, feeds).close
    assert ox.compare(model, feeds=feeds, b_options={"optimization": "all"}).close
    ignoring = models.parse("g (float[2] b, float[2] x) => (float[2] y) <float[2] b = {0, 0}> { y = Abs(x) }")
    assert not ox.compare(model, ignoring, feeds).close


def test_a_folder_may_leave_out_the_inputs_that_have_defaults(tmp_path):
    assert_array_equal(ox.run(with_default(), as_folder(tmp_path, [X]))["y"], X)


@pytest.mark.parametrize(
    ("arrays", "names", "words"),
    [([X, X, X], [None] * 3, "3 input files"), ([X, X], ["x", "x"], "Two files"), ([], [], "no input_0.pb")],
)
def test_a_folder_that_does_not_fit_is_refused(arrays, names, words, tmp_path):
    with pytest.raises(ox.Error, match=words):
        ox.run(with_default(), as_folder(tmp_path, arrays, names))


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("int64[9, 2] i, float[9, 2] u", "y = ScatterElements(x, i, u)"),
        ("int64[9, 2] i, float[9] u", "y = ScatterND(x, i, u)"),
        ("int64[9, 2] i", "y = GatherND(x, i)"),
        ("int32[9] i", "k = Cast<to = 7>(i)  t = Transpose(x)  y = Gather(t, k)"),
        ("int64[2] n", "y = Resize(x, , , n)"),
        ("float[2] s", 'y = Resize<mode = "linear">(x, , s)'),
        ("int64[3] n", "y = Reshape(x, n)"),
        ("int64[2] n", "y = Expand(x, n)"),
        ("int64[2] n", "y, z = Split(x, n)"),
        ("int64[1] k", "y, z = TopK(x, k)"),
        ("int64[1] a", "y = ReduceSum(x, a)"),
        ("int64[2] a", "y = Unsqueeze(x, a)"),
        ("int64[1] s, int64[1] e, int64[1] a, int64[1] k", "y = Slice(x, s, e, a, k)"),
        ("int64[9] i", "y = local.Pick(x, i)"),
    ],
)
def test_generated_feeds_are_valid_for_the_node_that_takes_them(inputs, nodes):
    function = '<domain: "local", opset_import: ["": 18]> Pick (a, at) => (b) { b = Gather(a, at) }'
    graph = f"g (float[n, 2] x, {inputs}) => (float y) {{ {nodes} }}"
    proto = models.parse(f"{graph}\n{function}", 18, ', "local": 1')
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    model = ox.load(proto)
    for seed in range(3):
        assert oracles.run(proto, generated_feeds(model, {"n": 3}, seed).feeds)["y"].size


def test_generated_sizes_give_the_declared_result():
    proto = models.parse(
        "g (float[1, 1, 4, 4] x, int64[4] n) => (float[1, 1, 6, 9] y) { y = Resize(x, , , n) }"
    )
    assert ox.run(proto)["y"].shape == (1, 1, 6, 9)


def test_shapes_is_suggested_only_where_it_would_help():
    with pytest.raises(ox.Error, match="shapes="):
        ox.run(models.parse("g (float[] x) => (float[] y) { y = Neg(x) }"))
    with pytest.raises(ox.Error, match="Pass feeds"):
        ox.run(models.parse("g (seq(float[]) x) => (seq(float[]) y) { y = Identity(x) }"))

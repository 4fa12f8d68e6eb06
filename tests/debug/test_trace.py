import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import hub, models, oracles
from tests.support.arrays import assert_same_bits


@pytest.mark.parametrize("name", ["minilm", "minilm_quantised", "piper"])
def test_a_trace_equals_a_capture_by_hand(real_model, name):
    feeds = hub.feeds(name, 7)
    proto = onnx.load(real_model(name))
    random = [node for node in proto.graph.node if node.op_type.startswith("Random")]
    for seed, node in enumerate(random):
        node.attribute.append(onnx.helper.make_attribute("seed", float(seed)))
    expected, trace = oracles.capture(proto, feeds), ox.trace(proto if random else real_model(name), feeds)
    assert set(trace) == {*expected, *feeds}
    for key, value in expected.items():
        assert_same_bits(trace[key], value)


def test_only_the_branch_that_was_taken():
    trace = ox.trace(models.outer_value_in_branch(), {"x": [-1, 2], "c": True})
    assert (trace["a"].tolist(), "b" in trace, trace.error) == ([0, -2], False, None)
    with pytest.raises(ox.Error, match="did not run"):
        trace["b"]


@pytest.mark.parametrize("engine", ["onnxruntime", "reference"])
def test_loops_are_lists_by_pass_also_through_a_function(engine):
    feeds = ox.sample_feeds("control_flow")
    trace, expected = (
        ox.trace(ox.sample("control_flow"), feeds, engine=engine),
        oracles.run(ox.sample("control_flow").to_proto(), feeds),
    )
    np.testing.assert_allclose(trace["blended"], expected["guesses"], rtol=1e-6)
    np.testing.assert_allclose(trace.outputs["y"], expected["y"], rtol=1e-6)
    assert (trace["iteration"], trace.engine) == (list(range(6)), engine)


def test_nested_loops_growing_shapes_and_several_calls():
    b = ox.Builder()
    double = b.function(lambda v: b.op.Add(v, v, outputs="doubled"))
    x = b.input("x", "float32", [1])

    def outer(i, going, v):
        grown = b.op.Loop(i, None, v, body=lambda j, on, w: (on, b.op.Concat(w, x, axis=0, outputs="longer")))
        is_odd = b.op.Cast(b.op.Mod(i, 2), to=bool)
        return going, b.op.If(
            is_odd, then_branch=lambda: b.op.Neg(grown, outputs="negated"), else_branch=lambda: grown
        )

    b.output(b.op.Loop(4, None, double(double(x)), body=outer), "y")
    trace = ox.trace(b.build(), [1])
    assert [each and [len(value) for value in each] for each in trace["longer"]] == [
        None,
        [2],
        [3, 4],
        [5, 6, 7],
    ]
    assert ([each is None for each in trace["negated"]], trace["doubled"]) == (
        [True, False, True, False],
        [2, 4],
    )
    assert_same_bits(trace["y"], oracles.run(b.build().to_proto(), {"x": np.float32([1])})["y"])


def test_it_can_be_limited_and_kept_on_disk_and_saved(tmp_path):
    model, feeds = ox.sample("transformer"), ox.sample_feeds("transformer")
    expected = oracles.capture(model.to_proto(), feeds)
    trace = ox.trace(model, feeds, values=["layers.0/attention", "logits"], memory=0)
    assert all(key == "logits" or key.startswith("/layers.0/attention/") for key in trace)
    assert not isinstance(trace.recorded.at(model.value("logits"), ()), np.ndarray)
    trace.save(tmp_path / "trace.npz")
    with np.load(tmp_path / "trace.npz") as saved:
        assert set(saved) == set(trace)
        for key in trace:
            assert_same_bits(saved[key], expected[key])
    with pytest.raises(ox.Error, match="Did you mean 'logits'"):
        ox.trace(model, values="logit")


def test_a_failure_keeps_what_came_before_and_names_the_source(tmp_path):
    trace = ox.trace(models.baked_dimension(), np.ones((5, 2, 2), "f"))
    assert (trace["t"].shape, trace.error.node, dict(trace.outputs)) == ((5, 2, 2), "reshape", {})
    assert all(
        words in trace.error.message
        for words in ("[5, 2, 2]", "[8, 4]", "The 8 comes from the constant 'baked'")
    )
    small = trace.reproduce(tmp_path / "bug")
    feeds = {
        t.name: onnx.numpy_helper.to_array(t)
        for t in map(onnx.load_tensor, (tmp_path / "bug").glob("*/*.pb"))
    }
    with pytest.raises(Exception, match="cannot be reshaped"):
        oracles.run(onnx.load(tmp_path / "bug" / "model.onnx"), feeds)
    assert ox.trace(small, tmp_path / "bug").error.node == "reshape"


@pytest.mark.parametrize("size", [5, 16])
def test_minilm_with_a_baked_length_names_the_constant(real_model, size):
    proto = onnx.load(real_model("minilm"))
    concat = next(
        node for node in proto.graph.node if node.name == "/encoder/layer.2/attention/self/Concat_1"
    )
    concat.input[1] = "baked_length"
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([8]), "baked_length"))
    error = ox.trace(proto, hub.feeds("minilm", size)).error
    assert (ox.load(proto).node(error.node).op_type, error.value) == ("Reshape", "baked_length")
    assert "(sequence_length)" in error.message


def test_a_text_too_long_for_minilm_is_traced_to_its_positions(real_model):
    message = ox.trace(real_model("minilm"), hub.feeds("minilm", 600)).error.message
    assert "The 512 comes from axis 1 of the weight 'embeddings.position_ids'" in message


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("Add(t, w)", "The 5 comes from axis 0 of input 'x' (n). The 3 comes from axis 1 of the weight 'w'"),
        ("MatMul(t, w)", "Rows of 5 elements cannot be multiplied with columns of 2"),
        ("Concat<axis = 0>(t, w)", "axis 1 is both 5 and 3"),
        ("Split<num_outputs = 9>(t)", "Split(input: float32[2, 5]) failed"),
        ("Add(t, nowhere)", "no input, weight or node defines"),
        ("NoSuchOp(t)", "NoSuchOp"),
        ("And(t, t)", "tensor(float)"),
    ],
)
def test_other_failures_are_put_down_to_their_node(node, words):
    proto = models.parse(
        f"g (float[n, 2] x) => (float[] y) {{ t = Transpose(x) \n [bad] y = {node} }}",
        18,
        weights={"w": np.ones((2, 3), "f")},
    )
    trace = ox.trace(proto, np.ones((5, 2), "f"))
    assert (trace.error.node, trace["t"].shape) == ("bad", (2, 5))
    assert words in trace.error.message


def test_a_failure_in_a_loop_says_which_pass():
    b = ox.Builder()
    x = b.input("x", "float32", [3])
    b.output(
        b.op.Loop(5, None, body=lambda i, going: (going, b.op.Gather(x, i, name="pick", outputs="item"))), "y"
    )
    trace = ox.trace(b.build(), [7, 8, 9])
    assert (trace.error.node, trace["item"]) == ("pick", [7, 8, 9])
    assert "in pass 3. Index 3" in trace.error.message


def test_a_crash_keeps_what_came_before():
    trace = ox.trace(models.kills_the_runtime(), [1, 2])
    assert (trace.error.code, trace.error.node, trace["t"].tolist()) == ("runtime-crash", "sum", [-1, -2])


def test_a_harmless_mask_comes_after_the_real_cause():
    model = models.parse("""g (float[2] x) => (float[2] y) <float[2] mask = {0, -inf}> {
        [hide] m = Add(x, mask) \n [weigh] p = Softmax(m) \n [root] r = Sqrt(x) \n y = Mul(p, r) }""")
    cause, mask = ox.trace(model, [4, -1]).nonfinite()
    assert (cause.node, cause.severity, mask.value, mask.severity) == ("root", "error", "mask", "info")
    assert "first at [1] from Sqrt(-1.0)" in cause.message
    assert [each.value for each in ox.trace(model, [np.nan, 1]).nonfinite()] == ["x", "mask"]


def test_nan_born_in_a_loop_is_found_in_its_pass():
    feeds = {"x": [0, 4], "steps": 3, "normalise": False}
    (cause,) = ox.trace(ox.sample("control_flow"), feeds).nonfinite()
    assert (cause.node, cause.severity, "in pass 0" in cause.message) == ("divide", "error", True)


def test_float16_overflow_is_named_although_the_output_is_right():
    text = "g (T[1] x) => (T[1] y) { [square] t = Mul(x, x) \n [back] y = Div(t, x) }"
    assert [
        each.node for each in ox.trace(models.parse(text.replace("T", "float16")), [300]).nonfinite()
    ] == ["square"]
    assert [
        each.node for each in ox.trace(models.parse(text.replace("T", "float")), [300]).float16_overflows()
    ] == ["square"]


def test_minilm_cast_naively_to_float16_is_traced_to_its_mask_constant(real_model):
    model = ox.load(models.naive_float16(onnx.load(real_model("minilm"))))
    cause = ox.trace(model, hub.feeds("minilm", 6)).nonfinite()[0]
    assert (model.value(cause.value).numpy(), cause.severity) == (-np.inf, "error")
    assert cause.value in [each.value for each in ox.trace(real_model("minilm")).float16_overflows()]


def test_a_reproduction_replaces_only_an_earlier_one(tmp_path):
    model, feeds = ox.sample("transformer"), ox.sample_feeds("transformer")
    trace = ox.trace(ox.save(model, tmp_path / "model.onnx"), feeds)
    with pytest.raises(ox.Error, match="not from an earlier reproduction"):
        trace.reproduce(tmp_path, "/head/MatMul")
    assert ox.diff(model, tmp_path / "model.onnx").same
    for node in ("/layers.0/attention/Add", "/head/MatMul"):
        trace.reproduce(tmp_path / "bug", node)
    assert [each.name for each in (tmp_path / "bug" / "test_data_set_0").iterdir()] == ["input_0.pb"]


def test_a_limited_trace_says_so():
    trace = ox.trace(ox.sample("digits"), ox.sample_feeds("digits"), values="conv1")
    assert [each.code for each in trace.findings] == ["values-left-out"]


def test_a_missing_value_is_put_down_to_its_real_cause(tmp_path):
    model, feeds = models.outer_value_in_branch(), {"x": [-1, 2], "c": True}
    with pytest.raises(ox.Error, match="did not run") as caught:
        ox.trace(model, feeds)["b"]
    assert "values=" not in str(caught.value)
    with pytest.raises(ox.Error, match=r"left out by values=\.$"):
        ox.trace(model, feeds, values="y")["a"]
    failing = "g (float[2] x) => (float[] y) <int64[1] s = {3}> { t = Reshape(x, s) [late] y = Neg(t) }"
    with pytest.raises(ox.Error, match="Choose a node that ran"):
        ox.trace(models.parse(failing), [1, 2]).reproduce(tmp_path, "late")


def test_a_limited_trace_does_not_give_a_default_for_a_feed():
    model = models.parse("g (float[1] x, float[1] b) => (float[1] y) <float[1] b = {0}> { y = Add(x, b) }")
    assert ox.trace(model, {"x": [1], "b": [2]}, values="y")["b"].tolist() == [2]


def test_sizes_that_are_fed_to_a_resize():
    model = models.parse("g (float[1, 1, 2, 2] x, int64[4] n) => (float[] y) { y = Resize(x, , , n) }", 18)
    assert ox.trace(model, {"x": np.ones((1, 1, 2, 2), "f"), "n": [1, 1, 4, 4]})["y"].shape == (1, 1, 4, 4)

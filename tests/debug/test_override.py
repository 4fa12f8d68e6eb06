import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import oracles

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
CHAIN = """g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> {
    [root] r = Sqrt(x)  k = Constant<value = float {1}>()  m = Mul(r, w)  y = Add(m, k) }"""
LOOP = """g (float[2] x) => (float[2] y) <int64 n = {3}> {
    y = Loop(n, , x) <body = b (int64 i, bool on, float[2] v) => (bool on, float[2] next) <float two = {2}> {
        twice = Mul(v, two)  next = Add(twice, x) }> }"""
CALLS = """g (float[2] x) => (float[2] y) { a = local.f(x)  y = local.f(a) }
    <domain: "local", opset_import: ["": 21]> f (v) => (out) { square = Mul(v, v)  out = Add(square, v) }"""
X = {"x": np.float32([1, 4])}


def parsed(text):
    return onnx.parser.parse_model(HEADER + text)


def codes(trace):
    return [finding.code for finding in trace.findings]


@pytest.mark.parametrize("engine", ["onnxruntime", "reference"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [("x", [7, 13]), ("r", [19, 49]), ("root", [19, 49]), ("w", [10, 33]), ("k", [11, 22]), ("y", [9, 16])],
)
def test_any_kind_of_value_is_replaced(name, expected, engine):
    trace = ox.trace(parsed(CHAIN), X, override={name: np.float32([9, 16])}, engine=engine)
    assert trace.outputs["y"].tolist() == expected
    assert trace[trace.findings[0].value].tolist() == [9, 16]
    assert len(list(trace)) == len(set(trace))


def test_the_rest_of_a_model_runs_as_if_it_were_cut_there():
    model, feeds = ox.sample("digits"), ox.sample_feeds("digits")
    name = model.find("Relu")[0].outputs[0].id
    new = np.random.default_rng(0).random(ox.trace(model, feeds)[name].shape, np.float32)
    rest = ox.extract(model, inputs=[name], outputs=[value.id for value in model.outputs])
    trace = ox.trace(model, feeds, override={name: new})
    for key, expected in oracles.run(rest.to_proto(), {name: new}).items():
        np.testing.assert_allclose(trace[key], expected, atol=1e-5)
    assert not ox.trace(model, feeds).findings


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ({"twice": 0}, [1, 4]),
        ({"twice": [5, 6]}, [6, 10]),
        ({"twice": {1: 0}}, [3, 12]),
        ({"twice": [None, np.float32([0, 0])]}, [3, 12]),
        ({"v": {2: [0, 1]}}, [1, 6]),
        ({"two": 1}, [4, 16]),
        ({"n": 1}, [3, 12]),
    ],
)
def test_in_a_loop_it_holds_for_every_pass_or_for_those_given(override, expected):
    trace = ox.trace(parsed(LOOP), X, override=override)
    assert (trace["y"].tolist(), codes(trace)) == (expected, ["overridden"])


def test_another_traces_calls_can_be_passed_on():
    model = ox.load(parsed(CALLS))
    name = model.find("Mul")[0].outputs[0].id
    other = ox.trace(model, {"x": [2, 3]})
    assert ox.trace(model, X, override={name: other[name]})["y"].tolist() == [1 + 4 + 36, 4 + 9 + 144]
    assert ox.trace(model, X, override={name: {1: 0}})["y"].tolist() == [2, 20]


def test_the_run_goes_on_past_a_failing_node_whose_result_is_given():
    model = parsed("g (float[N] x) => (float[M] y) <int64[1] s = {5}> { r = Reshape(x, s)  y = Neg(r) }")
    trace = ox.trace(model, X, override={"r": np.float32([1, 2, 3])})
    assert (trace.error, trace["y"].tolist()) == (None, [-1, -2, -3])
    assert "past a failure" in trace.findings[0].message


def test_a_size_that_an_override_spoils_is_put_down_to_it():
    model = parsed("g (float[N] x) => (float[M] y) { s = Shape(x)  y = Reshape(x, s) }")
    assert "The 7 comes from the override for 's'" in ox.trace(model, X, override={"s": [7]}).error.message


def test_a_packed_weight_that_is_overridden_with_itself_changes_nothing():
    random = np.random.default_rng(0)
    proto = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (float[4, 64] x) => (float[4, 8] y) {
            y = com.microsoft.MatMulNBits<K = 64, N = 8, bits = 4, block_size = 32, accuracy_level = 4>(x, w, s) }""")
    weights = {"w": random.integers(0, 256, (8, 2, 16), np.uint8), "s": random.random(16, np.float32)}
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in weights.items())
    model, feeds = ox.load(proto), {"x": random.random((4, 64), np.float32)}
    assert abs(ox.trace(model, feeds, override={"w": 0x88})["y"]).max() < 1e-3
    same = ox.trace(model, feeds, override={"w": weights["w"]})
    np.testing.assert_array_equal(same["y"], oracles.run(proto, feeds)["y"])


def test_a_sequence_is_replaced():
    model = parsed(
        "g (float[2] x) => (float[M] y) { s = SequenceConstruct(x) y = ConcatFromSequence<axis=0>(s) }"
    )
    assert ox.trace(model, X, override={"s": [X["x"], X["x"][:1]]})["y"].tolist() == [1, 4, 1]


def test_what_was_not_used_or_has_another_shape_is_said():
    assert codes(ox.trace(parsed(LOOP), X, override={"twice": {7: 0}})) == ["override-unused"]
    assert codes(ox.trace(parsed(LOOP), X, override={"twice": {0: 0, 7: 0}}))[1] == "override-unused"
    assert codes(ox.trace(parsed(CHAIN), X, override={"r": np.float32([1])}))[1] == "override-shape"
    assert "override-unused" in codes(ox.trace(parsed(CHAIN), X, values="r", override={"y": 0}))


def test_a_nan_is_cured_or_put_down_to_the_override():
    assert not ox.trace(parsed(CHAIN), {"x": [-1, 1]}, override={"r": 1}).nonfinite()
    (birth,) = ox.trace(parsed(CHAIN), X, override={"r": np.nan}).nonfinite()
    assert birth.message.startswith("The override for 'r' holds NaN")


def test_the_card_and_its_graph_mark_what_is_overridden():
    trace = ox.trace(parsed(CHAIN), X, override={"w": [2, 5]})
    assert "changes 1 of 2 elements" in trace._repr_mimebundle_()["text/html"]
    assert ox.draw(trace).svg.count("overridden") == 1  # on the Mul


def test_a_comparison_of_traces_keeps_their_overrides():
    plain, changed = ox.trace(parsed(CHAIN), X), ox.trace(parsed(CHAIN), X, override={"r": 7})
    comparison = ox.compare(plain, changed)
    assert not comparison.close
    assert [row.node for row in comparison.culprits] == ["root"]
    with pytest.raises(ox.Error, match="without optimisation"):
        ox.compare(plain, changed, optimization="all")
    with pytest.raises(ox.Error, match="cannot keep a trace's override"):
        comparison.harm()


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ({"r": np.zeros(2)}, r"astype\('float32'\)"),
        ({"rr": 0}, "no value"),
        ({"r": None}, "holds no value"),
        ({"r": {0: 1}}, "has no passes"),
        ({"r": 1, "root": 1}, "twice"),
        ({"r": len}, "cannot be read"),
        (["r"], "is a dict"),
    ],
)
def test_a_bad_override_is_explained(override, words):
    with pytest.raises(ox.Error, match=words):
        ox.trace(parsed(CHAIN), X, override=override)

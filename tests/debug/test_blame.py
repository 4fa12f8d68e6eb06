import numpy as np
import onnx
import pytest
from onnx import helper, parser

import onnx_explorer as ox

HEAD = '<ir_version: 10, opset_import: ["": 21, "local": 1, "ai.onnx.ml": 3]>'
X = {"x": np.array([1, 2, 3, 4], np.float32)}


def model(text, **blanks):
    for name, words in blanks.items():
        text = text.replace(name, str(words))
    return ox.load(parser.parse_model(HEAD + text))


def named(comparison):
    return [row.node for row in comparison.culprits]


def finding(comparison, code):
    return next((each for each in comparison.findings if each.code == code), None)


def test_unmatched_nodes_are_shown_as_a_region():
    fused = model("g (float[4] x) => (float[4] y) { [whole] t = Softsign(x) [last] y = Exp(t) }")
    spelt = model("""g (float[4] x) => (float[4] y) { [abs] a = Abs(x) [add] b = Add(a, a)
        [div] t = Div(x, b) [last] y = Exp(t) }""")
    comparison = ox.compare(fused, spelt, X)
    assert set(comparison.culprits[0].region) == {"abs", "add", "div"}
    assert "region of 3 nodes, abs to div" in repr(comparison)
    assert "Region of 3 nodes" in comparison._repr_mimebundle_()["text/html"]
    assert "whole, for 3 nodes of a" in repr(ox.compare(spelt, fused, X))


BRANCH = """g (float[4] x) => (float[4] y) { c = Constant<value = bool {1}>()
    [if] t = If(c) <then_branch = yes () => (float[4] p) { [before] n = Neg(x)
        [inner] m = LeakyRelu<alpha = FAULT>(n) [after] p = Exp(m) },
    else_branch = no () => (float[4] q) { q = Abs(x) }> [end] y = Sqrt(t) }"""
LOOP = """g (float[4] x) => (float[4] y) { count = Constant<value = int64 {3}>()
    [loop] t = Loop(count, , x) <body = body (int64 i, bool go, float[4] s) => (bool on, float[4] p) {
        on = Identity(go) [before] n = Neg(s) [inner] m = LeakyRelu<alpha = FAULT>(n) [after] p = Exp(m) }>
    [end] y = Sqrt(t) }"""
FUNCTION = """g (float[4] x) => (float[4] y) { [one] s = local.F<slope = 0.1>(x)
    [two] t = local.F<slope = FAULT>(s) [three] u = local.F<slope = 0.1>(t) [end] y = Sqrt(u) }
    <domain: "local", opset_import: ["": 21]> F <slope> (v) => (p) {
        [before] n = Neg(v) [inner] m = LeakyRelu<alpha: float = @slope>(n) [after] p = Exp(m) }"""


@pytest.mark.parametrize(("text", "place"), [(BRANCH, ""), (LOOP, "in pass"), (FUNCTION, "in call 'two'")])
def test_a_fault_in_a_body_or_function_names_the_inner_node(text, place):
    comparison = ox.compare(model(text, FAULT=0.1), model(text, FAULT=0.2), X)
    assert [comparison.model.node(each).name for each in named(comparison)] == ["inner"]
    assert comparison.culprits[0].added == pytest.approx(1)  # Twice the slope, on negative inputs.
    assert place in repr(comparison)


def test_a_loop_that_runs_more_often_is_blamed_itself():
    comparison = ox.compare(model(LOOP, FAULT=0.5), model(LOOP.replace("{3}", "{4}"), FAULT=0.5), X)
    assert named(comparison) == ["loop"]


NUDGED = """g (float[4] x) => (OUT y) <float k = {FACTOR}> { [scale] t = Mul(x, k) STEP }"""


@pytest.mark.parametrize(
    ("out", "step"),
    [
        ("int64[4]", "[step] y = Cast<to = 7>(t)"),
        ("float[4]", "[step] i = Cast<to = 6>(t) [back] y = Cast<to = 1>(i)"),
        ("float[4]", "[step] y = Floor(t)"),
        ("bool[4]", "[step] y = Less(t, x)"),
    ],
)
def test_a_step_that_amplifies_rounding_is_the_culprit(out, step):
    a, b = (model(NUDGED, OUT=out, STEP=step, FACTOR=factor) for factor in ("1.0", "0.9999999"))
    comparison = ox.compare(a, b, X)
    assert (named(comparison), finding(comparison, "difference-amplified").node) == (["step"], "step")


def test_a_step_after_a_real_fault_is_not_blamed():
    step = "[step] y = Cast<to = 7>(t)"
    a, b = (model(NUDGED, OUT="int64[4]", STEP=step, FACTOR=factor) for factor in ("1.0", "0.9"))
    assert named(ox.compare(a, b, X)) == ["scale"]


@pytest.mark.parametrize("out", ["float[4]", "int32[4]"])
def test_a_cast_that_only_one_model_makes_to_integers_is_the_culprit(out):
    last = "Cast<to = 1>" if out == "float[4]" else "Identity"
    text = "g (float[4] x) => (OUT y) { [root] t = Sqrt(x) [cast] i = Cast<to = TYPE>(t) [end] y = LAST(i) }"
    a = model(text, OUT="float[4]", TYPE=1, LAST=last)
    comparison = ox.compare(a, model(text, OUT=out, TYPE=6, LAST=last), X)
    assert named(comparison) == ["cast"]


@pytest.mark.parametrize(
    ("out", "nodes"),
    [
        ("float[4]", "t = Sqrt(x) [cast] i = Cast<to = 6>(t) u = Cast<to = 1>(i) y = Abs(u)"),
        ("int32[4]", "t = Sqrt(x) u = Abs(t) [cast] y = Cast<to = 6>(u)"),
    ],
)
def test_an_added_cast_to_integers_is_the_culprit(out, nodes):
    text = "g (float[4] x) => (OUT y) { NODES }"
    a, b = model(text, OUT="float[4]", NODES="t = Sqrt(x) y = Abs(t)"), model(text, OUT=out, NODES=nodes)
    # With squares, only the output's type differs.
    assert named(ox.compare(a, b, [1, 4, 9, 16] if out == "int32[4]" else X)) == ["cast"]


def test_large_integers_that_are_off_by_one_have_a_culprit():
    text = "g (int64[1] x) => (int64[1] y) <int64 k = {STEP}> { [add] y = Add(x, k) }"
    assert named(ox.compare(model(text, STEP=1), model(text, STEP=2), [10**9])) == ["add"]


def test_a_tree_whose_label_flips_is_named_with_its_threshold():
    def forest(factor):
        text = (
            "g (float[1, 2] x) => (int64[1] y, float[1, 2] p) <float k = {FACTOR}> { [scale] t = Mul(x, k) }"
        )
        proto = parser.parse_model(HEAD + text.replace("FACTOR", factor))
        nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [1, 0, 0], "values": [2.0, 0.0, 0.0]}
        nodes |= {
            "modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
            "truenodeids": [1, 0, 0],
            "falsenodeids": [2, 0, 0],
        }
        leaves = {"treeids": [0] * 4, "nodeids": [1, 1, 2, 2], "ids": [0, 1, 0, 1], "weights": [1.0, 0, 0, 1]}
        attributes = {f"nodes_{name}": each for name, each in nodes.items()}
        attributes |= {f"class_{name}": each for name, each in leaves.items()}
        attributes |= {"classlabels_int64s": [0, 1], "name": "trees", "domain": "ai.onnx.ml"}
        proto.graph.node.append(helper.make_node("TreeEnsembleClassifier", ["t"], ["y", "p"], **attributes))
        return proto

    comparison = ox.compare(forest("1.0"), forest("1.0000001"), [[5, 2]])
    assert set(named(comparison)) == {"trees"}
    assert "trees, in y, amplifies" in str(comparison)
    assert "trees, in p, amplifies" in str(comparison)
    message = finding(comparison, "difference-amplified").message
    assert "Feature 1 is 2.0 in a and 2.0000002 in b in row 0, and a split is at 2.0" in message


@pytest.mark.parametrize(("small", "is_lost"), [(1e-3, True), (1e-5, True), (1, False)])
def test_one_scale_wipes_out_a_small_channel(small, is_lost):
    def product(weight):
        proto = parser.parse_model(HEAD + "g (float[8, 6] x) => (float[8, 5] y) { [mm] y = MatMul(x, w) }")
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
        return proto

    random = np.random.default_rng(0)
    x, weight = random.normal(size=(8, 6)).astype("f"), random.normal(size=(6, 5)).astype("f")
    weight[:, 3] *= small
    scale = abs(weight).max() / 127
    rounded = np.rint(weight / scale) * scale
    comparison = ox.compare(product(weight), product(rounded), x)
    errors = np.linalg.norm(x @ rounded - x @ weight, axis=0) / np.linalg.norm(x @ weight, axis=0)
    row = comparison.culprits[0]
    assert (row.channel, row.channel_axis) == (errors.argmax(), 1)
    assert row.channel_error == pytest.approx(errors.max(), rel=1e-3)
    assert row.added < 0.02
    assert bool(finding(comparison, "channel-lost")) == is_lost


def test_a_shape_that_is_spelt_otherwise_is_no_culprit():
    text = """g (float[4] x) => (float[?, ?] y) <int64[1] k = {STEP}, int64[1] one = {1}> { n = Shape(x)
        [size] m = Add(n, k) s = Concat<axis = 0>(m, one) y = Reshape(x, s) }"""
    rows = ox.compare(model(text, STEP=0), model(text, STEP=-5), X).rows
    assert "s" not in [row.value for row in rows]


def test_equal_branches_in_another_order_are_no_culprits():
    first = "[Mul_1] v_1 = Mul(x, p) [Exp_3] v_3 = Exp(v_1)"
    second = "[Mul_2] v_2 = Mul(x, q) [Exp_4] v_4 = Exp(v_2)"
    text = "g (float[4] x) => (float[4] y) <float p = {1}, float q = {2}> { NODES }"
    a = model(text, NODES=f"{first} {second} [Sub_5] y = Sub(v_3, v_4)")
    b = model(text, NODES=f"{second} {first} [Neg_6] v_6 = Neg(v_4) [Add_7] y = Add(v_3, v_6)")
    assert named(ox.compare(a, b, X)) == []


def test_two_quantised_models_are_compared_after_the_rounding():
    text = """g (float[4] x) => (float[4] y) <float s = {0.01}, uint8 z = {0}> { [root] t = Sqrt(x)
        CODES = QuantizeLinear(t, s, z) REAL = DequantizeLinear(CODES, s, z) [end] y = Exp(REAL) }"""
    a, b = model(text, CODES="q", REAL="r"), model(text, CODES="other", REAL="real")
    assert all(row.relative == 0 for row in ox.compare(a, b, X).rows)


def test_a_node_that_has_become_two_is_no_culprit():
    text = "g (float[1, 4] x) => (int64[2] s) <int64[2] order = {1, 0}> { NODES s = Abs(n) }"
    a = model(text, NODES="t = Transpose(x) [shape] n = Shape(t)")
    b = model(text, NODES="[shape] m = Shape(x) n = Gather(m, order)")
    assert named(ox.compare(a, b, [[1, 2, 3, 4]])) == []

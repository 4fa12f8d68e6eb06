import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import hub, oracles

X = np.float32([[-2, -0.5, 0.25, 3], [1, 2, -4, 0.5]])


def parsed(text, opset=18, ir_version=10):
    return ox.parse(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]>\n{text}')


def chain(body, weights="", **options):
    return parsed(f"g (float[n, 4] x) => (float[n, 4] y) {weights} {{ {body} }}", **options)


def result(model, **feeds):
    """The first output, from a model that onnx's full check passes."""
    proto = model.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    return next(iter(oracles.run(proto, feeds or {"x": X}).values()))


def ran(model, feeds):
    return ox.run(model, feeds)[model.outputs[0].name]


def operators(model):
    return [node.op_type for node in model.walk()]


def codes(model):
    return [finding.code for finding in model.findings]


def layer_norm(b, x):
    s = b.settings
    return b.op.LayerNormalization(x, s["scale"], s["bias"], epsilon=s["epsilon"], axis=s["axis"])


NORM = """
    m = ReduceMean<axes=[{axis}]>(x) d = Sub(x, m) p = Mul(d, d) v = ReduceMean<axes=[{axis}]>(p)
    {root} q = Div(d, r) s = Mul(scale, q) y = Add(s, bias)
"""
NORM_WEIGHTS = "<float e = {0.001}, float[4] scale = {1, 2, 3, 4}, float[4] bias = {4, 3, 2, 1}>"
BRANCHES = """
    g (float[n, 4] x, bool c) => (float[n, 4] y) {
        a = Neg(x)
        y = If(c) <then_branch = t () => (float[n, 4] u) { u = Relu(a) },
                   else_branch = e () => (float[n, 4] v) { w = Relu(x) v = local.F(w) }>
    }
    <domain: "local", opset_import: ["": 18]>
    F (p) => (q) { k = Neg(p) q = Relu(k) }
"""


@pytest.mark.parametrize(
    "target",
    [
        lambda model: "Relu",
        lambda model: ox.match(model, "Relu")[0],
        lambda model: ox.match(ox.load(model.to_proto()), "Relu"),
        lambda model: model.nodes[1],
        lambda model: model.nodes[1].id,
        lambda model: iter(model.find("Relu") * 2),
    ],
)
def test_every_kind_of_target(target):
    model = chain("a = Neg(x) y = Relu(a)")
    edited = ox.edit.replace(model, target(model), lambda b, x: abs(x) + 1)
    np.testing.assert_array_equal(result(edited), abs(X) + 1)
    assert operators(model) == ["Neg", "Relu"]


def test_a_group_goes_with_its_weights():
    b = ox.Builder()
    x = b.input("x", "float32", ["n", 4])
    for name in ("first", "second"):
        with b.scope(name):
            x = b.op.Relu(x @ np.eye(4, dtype=np.float32) - 1)
    b.output(x, "y")
    edited = ox.edit.replace(b.build(), "second", lambda b, x: -x)
    np.testing.assert_array_equal(result(edited), -np.maximum(X - 1, 0))
    assert (len(edited.initializers), codes(edited)) == (2, ["dropped-weight"])
    assert edited.nodes[-1].name == "/second/Neg"


def test_a_layer_of_a_transformer_can_be_taken_out():
    model = ox.load(hub.download("minilm"))
    edited = ox.edit.replace(model, "encoder/layer.5", lambda b, x, *_: x)
    feeds = hub.feeds("minilm", 6)
    before = ox.extract(model, outputs=ox.extract(model, group="encoder/layer.4").outputs[0].name)
    np.testing.assert_allclose(ran(edited, feeds), ran(before, feeds), atol=1e-5)


def test_a_newer_operator_converts_the_model_and_says_so():
    model = chain(NORM.format(axis=-1, root="t = Add(v, e) r = Sqrt(t)"), NORM_WEIGHTS, opset=11)
    edited = ox.edit.replace(model, ox.match(model, "LayerNorm"), layer_norm)
    assert (operators(edited), edited.opsets[""]) == (["LayerNormalization"], 17)
    assert codes(edited) == ["opset-raised"]
    np.testing.assert_allclose(result(edited), result(model), rtol=1e-5)
    again = ox.edit.replace(edited, "LayerNorm", layer_norm)
    np.testing.assert_array_equal(result(again), result(edited))


def test_an_operator_of_onnx_runtime_does_not_stop_a_change_of_opset():
    model = chain("t = SimplifiedLayerNormalization(x, scale) y = Softmax(t)", NORM_WEIGHTS, opset=14)
    converted = ox.edit.convert_opset(model, 21)
    assert converted.opsets == {**model.opsets, "": 21}
    np.testing.assert_allclose(ran(converted, {"x": X}), ran(model, {"x": X}), rtol=1e-6)


def test_an_operator_of_onnx_runtime_can_be_made_standard():
    model = chain("y = SimplifiedLayerNormalization<epsilon=0.01>(x, scale)", NORM_WEIGHTS, opset=21)

    def make(b, x):
        return b.op.RMSNormalization(x, b.settings["scale"], epsilon=b.settings["epsilon"])

    edited = ox.edit.replace(model, "RMSNorm", make)
    expected = X / np.sqrt((X**2).mean(-1, keepdims=True) + 0.01) * [1, 2, 3, 4]
    np.testing.assert_allclose(result(edited), expected, rtol=1e-5)


def test_a_setting_that_would_be_wrong_is_refused():
    model = chain(NORM.format(axis=1, root="t = Add(v, e) r = Sqrt(t)"), NORM_WEIGHTS, opset=17)
    proto = model.to_proto()
    proto.graph.input[0].type.tensor_type.shape.dim.add(dim_value=4)
    with pytest.raises(ox.Error, match=r"No 'axis'.*last axes"):
        ox.edit.replace(proto, "LayerNorm", layer_norm)


def test_minilm_gets_the_operators_in_a_line_each():
    model = ox.load(hub.download("minilm"))
    edited = ox.edit.replace(model, "GELU", lambda b, x: b.op.Gelu(x, **b.settings))
    edited = ox.edit.replace(edited, "LayerNorm", layer_norm)
    assert [len(edited.find(each)) for each in ("Gelu", "LayerNormalization", "Erf")] == [6, 13, 0]
    feeds = hub.feeds("minilm", 7)
    np.testing.assert_allclose(ran(edited, feeds), ran(model, feeds), atol=1e-4)


def test_bodies_and_functions_with_new_weights_and_another_domain():
    large = np.linspace(0, 1, 1200, dtype=np.float32).reshape(300, 4)

    def make(b, x):
        return b.domain("com.microsoft").QuickGelu(x, alpha=0.0) + b.op.ReduceMin(large, keepdims=0) + 1

    edited = ox.edit.replace(parsed(BRANCHES), "Relu", make)
    np.testing.assert_allclose(result(edited, x=X, c=np.array(True)), -X / 2 + 1)
    np.testing.assert_allclose(result(edited, x=X, c=np.array(False)), -(X / 2 + 1) / 2 + 1)


def test_a_newer_operator_inside_a_function():
    model = parsed(BRANCHES)
    edited = ox.edit.replace(model, "Relu", lambda b, x: b.op.Gelu(x))
    assert operators(edited).count("Gelu") == 3
    assert result(edited, x=X, c=np.array(False)).shape == X.shape
    with pytest.raises(ox.Error, match=r"convert_opset\(model, 20\) first"):
        ox.edit.replace(model, model.functions[0].nodes[1], lambda b, x: b.op.Gelu(x))


def test_a_node_with_bodies_takes_with_it_what_only_they_needed():
    edited = ox.edit.replace(parsed(BRANCHES), "If", lambda b, c, a, x: b.op.Where(c, x, x * 2))
    assert (operators(edited), edited.functions) == (["Mul", "Where"], ())
    np.testing.assert_array_equal(result(edited, x=X, c=np.array(False)), X * 2)


LOOP = """
    g (float[n, 4] x) => (float[n, 4] y) <int64 three = {3}> {
        y = Loop(three, , x) <body = each (int64 i, bool c, float[n, 4] v) => (bool d, float[n, 4] w)
                              { d = Identity(c) w = Add(v, x) }>
    }
"""


def test_a_loop_body_is_edited_and_its_carried_type_is_held():
    model = parsed(LOOP)
    np.testing.assert_array_equal(result(ox.edit.replace(model, "Add", lambda b, v, x: v * x)), X**4)
    body = model.graphs[1]
    np.testing.assert_array_equal(result(ox.edit.insert(model, body.inputs[2], lambda b, v: v * 2)), X * 15)
    with pytest.raises(ox.Error, match=r"Loop.*could no longer run"):
        ox.edit.insert(model, body.outputs[1], lambda b, w: b.op.Cast(w, to="int32"))


def test_branches_must_still_agree():
    model = parsed(BRANCHES)
    with pytest.raises(ox.Error, match=r"If.*could no longer run"):
        ox.edit.insert(model, model.graphs[1].outputs[0], lambda b, u: b.op.Cast(u, to="int32"))


def test_a_functions_attribute_is_passed_on():
    model = parsed("""
        g (float[n, 4] x) => (float[n, 4] y) { a = local.F<k=0.5>(x) y = local.F<k=0.25>(a) }
        <domain: "local", opset_import: ["": 18]>
        F <k> (p) => (q) { q = Elu<alpha: float = @k>(p) }
    """)
    edited = ox.edit.replace(model, "Elu", lambda b, x: b.op.LeakyRelu(x, **b.match.nodes[0].attributes))
    np.testing.assert_array_equal(result(edited), np.maximum(X, X / 8))


def test_a_function_that_a_new_node_calls_stays():
    edited = ox.edit.replace(parsed(BRANCHES), "F", lambda b, x: b.domain("local").F(-x))
    np.testing.assert_array_equal(result(edited, x=X, c=np.array(False)), np.maximum(X, 0))


def test_a_value_of_a_sibling_branch_is_refused():
    model = parsed(BRANCHES)
    with pytest.raises(ox.Error, match="not visible here"):
        ox.edit.replace(model, "F", lambda b, x: x + model.graphs[1].outputs[0])


def test_weights_stay_on_disk_and_new_ones_are_saved(tmp_path):
    weight = np.arange(4000, dtype=np.float32).reshape(4, 1000)
    b = ox.Builder()
    b.output(b.input("x", "float32", ["n", 4]) @ weight, "y")
    model = ox.save(b.build(), tmp_path / "a.onnx", external_data=True)
    edited = ox.edit.replace(model, "MatMul", lambda b, x, w: b.op.Gemm(x, w, weight[0]))
    assert edited.skeleton.ByteSize() < 1000
    np.testing.assert_allclose(
        result(ox.save(edited, tmp_path / "b.onnx")), X @ weight + weight[0], rtol=1e-5
    )


def test_new_bodies_and_functions():
    def make(b, x):
        @b.function
        def twice(v):
            return v * 2

        return b.op.If(b.op.ReduceSum(x, keepdims=0) > 0, then_branch=lambda: twice(x), else_branch=lambda: x)

    edited = ox.edit.replace(chain("a = Relu(x) y = Relu(a)"), "Relu", make)
    np.testing.assert_array_equal(result(edited), X * 4)


def test_an_inner_value_that_is_used_elsewhere_is_refused_with_its_user():
    model = chain("a = Neg(x) r = Relu(a) [user] y = Add(r, a)")
    with pytest.raises(ox.Error, match="'a' would go, but is used by node 'user'"):
        ox.edit.replace(model, "Relu(Neg(x))", lambda b, x: x)
    edited = ox.edit.replace(model, "Relu(Neg(x))", lambda b, x: (x * 2, x))
    np.testing.assert_array_equal(result(edited), X * 3)


def test_an_inner_value_that_is_an_output_is_refused():
    model = parsed("g (float[n] x) => (float[n] a, float[n] y) { a = Neg(x) y = Relu(a) }")
    with pytest.raises(ox.Error, match="'a' would go, but is used by the outputs"):
        ox.edit.replace(model, "Relu(Neg(x))", lambda b, x: x)


def test_matches_may_share_what_prepares_a_weight():
    model = chain("w = Neg(k) a = Add(x, w) y = Add(a, w)", "<float k = {1}>")
    edited = ox.edit.replace(model, "Add(x, Neg(weight))", lambda b, x: x * b.weights[0] * 3)
    np.testing.assert_array_equal(result(edited), X * 9)


def test_of_overlapping_matches_the_first_is_replaced():
    edited = ox.edit.replace(chain("a = Neg(x) c = Neg(a) y = Neg(c)"), "Neg(Neg(x))", lambda b, x: x)
    assert (operators(edited), codes(edited)) == (["Neg"], ["overlapping-match"])
    np.testing.assert_array_equal(result(edited), -X)


def test_neighbours_that_both_vanish_keep_the_outputs_name():
    edited = ox.edit.replace(chain("a = Neg(x) y = Neg(a)"), "Neg", lambda b, x: x)
    assert edited.outputs[0].name == "y"
    np.testing.assert_array_equal(result(edited), X)


def test_none_leaves_a_match_alone():
    def make(b, x):
        return abs(x) if b.match.outputs[0].name == "a" else None

    np.testing.assert_array_equal(
        result(ox.edit.replace(chain("a = Neg(x) y = Neg(a)"), "Neg", make)), -abs(X)
    )


def test_a_nodes_function_may_take_its_weights_in_their_places():
    model = chain("y = Sub(k, x)", "<float k = {8}>")
    np.testing.assert_array_equal(
        result(ox.edit.replace(model, model.nodes[0], lambda b, k, x: k / x)), 8 / X
    )


def test_all_outputs_of_a_node_may_be_returned_though_one_is_unused():
    model = parsed("g (float[n, 4] x) => (float[n, 2] y) { a, y = Split<axis=1, num_outputs=2>(x) }")
    edited = ox.edit.replace(model, "Split", lambda b, x: b.op.Split(-x, axis=1, num_outputs=2))
    np.testing.assert_array_equal(result(edited), -X[:, 2:])


def test_a_custom_operator_keeps_the_types_after_it():
    edited = ox.edit.replace(chain("a = Neg(x) y = Relu(a)"), "Neg", lambda b, x: b.domain("mine").Op(x))
    assert (edited.opsets["mine"], edited.value("a").shape) == (1, ("n", 4))
    onnx.checker.check_model(edited.to_proto(), full_check=True)


def test_an_old_ir_version_lists_new_weights_as_inputs():
    model = parsed(
        "g (float[n, 4] x, float k) => (float[n, 4] y) <float k = {8}> { y = Sub(x, k) }",
        opset=8,
        ir_version=3,
    )
    edited = ox.edit.replace(model, "Sub", lambda b, x: x * 3)
    np.testing.assert_array_equal(result(edited), X * 3)


@pytest.mark.parametrize(
    ("target", "make", "words"),
    [
        ("Tanh", lambda b, x: x, "Nothing in the model matches 'Tanh'"),
        ("secnod", lambda b, x: x, "no node or group 'secnod'.*'second'"),
        ("a", lambda b, x: x, "is a value"),
        ([], lambda b, x: x, "empty"),
        (3, lambda b, x: x, "A target is"),
        ("Neg", "Relu", "make is a function"),
        ("Neg", lambda x: x, "must take the builder and 1 input: 'x'"),
        ("Neg", lambda b, x: None, "returned None every time"),
        ("Neg", lambda b, x: [-x][1:], "returned nothing"),
        ("Neg", lambda b, x: (x, x), "returned 2 values"),
        ("Neg", lambda b, x: b.op.Rleu(x), "Cannot replace node 'first'.*Relu"),
        ("Neg", lambda b, x: b.output(x), "Return the new value"),
        ("Neg", lambda b, x: b.settings, "one idiom"),
        ("Neg", lambda b, x: b.op.Abs(b.match.outputs[0]), "cycle"),
        ("Neg", lambda b, x: b.op.Cast(x, to="int32"), "Node 'second' could no longer run.*'a' was float32"),
        ("Neg", lambda b, x: b.op.Concat(x, x, axis=1), r"Node 'second'.*successor is float32\[n, 8\]"),
    ],
)
def test_a_mistake_is_named(target, make, words):
    with pytest.raises(ox.Error, match=words):
        ox.edit.replace(chain("[first] a = Neg(x) [second] y = Add(a, x)"), target, make)


def test_a_match_of_a_model_that_has_changed_there_is_refused():
    model = chain("[first] a = Neg(x) y = Relu(a)")
    matches = ox.match(model, "Relu(Neg(x))")
    with pytest.raises(ox.Error, match="found in another model"):
        ox.edit.replace(ox.edit.bypass_node(model, "first"), matches, lambda b, x: x)


# insert


def test_all_users_get_the_inserted_value_also_inside_bodies():
    edited = ox.edit.insert(parsed(BRANCHES), "x", lambda b, x: b.op.Clip(x, -1, 1))
    np.testing.assert_array_equal(result(edited, x=X, c=np.array(True)), np.clip(-X, 0, 1))


def test_inserting_at_the_outputs_of_a_body_and_a_function():
    model = parsed(BRANCHES)
    ends = [graph.outputs[0] for graph in model.graphs]
    edited = ox.edit.insert(model, ends, lambda b, x: x + 1)
    np.testing.assert_array_equal(result(edited, x=X, c=np.array(False)), np.full_like(X, 3))
    assert "Identity" not in operators(edited)


def test_an_output_keeps_its_name_and_the_diff_shows_its_new_type():
    model = chain("[last] y = Relu(x)")
    edited = ox.edit.insert(model, "y", lambda b, y: b.op.Cast(y, to="float16"))
    assert (edited.outputs[0].name, result(edited).dtype) == ("y", np.float16)
    changes = [change.message for change in ox.diff(model, edited).changes]
    assert changes == ["Cast", "float32[n, 4] → float16[n, 4]"]


def test_preprocessing_can_change_what_is_fed():
    def make(b, x):
        raw = b.input(x.name, "uint8", [4, "n"])
        return b.op.Transpose(b.op.Cast(raw, to="float32")) / b.input("range")

    edited = ox.edit.insert(chain("y = Neg(x)"), "x", make)
    assert [value.type for value in edited.inputs] == ["uint8[4, n]", "float32[]"]
    raw = np.arange(8, dtype=np.uint8).reshape(4, 2)
    np.testing.assert_array_equal(result(edited, x=raw, range=np.array(2, np.float32)), raw.T / -2)


def test_a_cast_mends_a_model_that_was_broken():
    model = parsed("g (float[n, 4] x, int64[4] k) => (float[n, 4] y) { y = Add(x, k) }")
    edited = ox.edit.insert(model, "k", lambda b, k: b.op.Cast(k, to="float32"))
    np.testing.assert_array_equal(result(edited, x=X, k=np.arange(4)), X + np.arange(4))


def test_a_cast_that_a_later_node_cannot_take_is_refused():
    with pytest.raises(ox.Error, match="Node 'sum' could no longer run"):
        ox.edit.insert(
            chain("a = Neg(x) c = Abs(a) [sum] y = Add(c, x)"), "a", lambda b, a: b.op.Cast(a, to=11)
        )


# The diff after an edit.


def test_a_diff_shows_the_edit_alone():
    model = parsed("""
        g (float[n, 4] x, float[m, 4] z, float[total] mask) => (float[?, rows] y, float[total, 4] all)
        <float[?, ?] a, float[unk1, 4] c, float[total, 4] both>
        { a = Neg(x) [gone] r = Relu(a) c = Abs(r) y = Neg(c) both = Concat<axis=0>(x, z) all = Neg(both) }
    """)
    changes = ox.diff(model, ox.edit.bypass_node(model, "gone")).changes
    assert [change.kind for change in changes] == ["removed"]


def test_a_stored_name_that_the_edit_makes_false_is_dropped():
    model = parsed("""
        g (float[2, 4] x) => (float[?, ?] y) <float[unk, ?] a, float[unk, ?] c>
        { a = Neg(x) [turn] t = Transpose<perm=[0, 1]>(a) c = Abs(t) y = Neg(c) }
    """)
    edited = ox.edit.set_attribute(model, "turn", "perm", [1, 0])
    assert "unk" not in edited.value("c").shape
    np.testing.assert_array_equal(result(edited), -abs(X.T))

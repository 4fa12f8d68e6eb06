"""A merged model must give what ONNX Runtime gives for the two models, one after the other."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_explorer as ox
from tests.support import models
from tests.support.models import parse
from tests.support.oracles import passes_full_check, run

X = np.float32([[1, -2, 3], [-4, 5, 0.5]])
NEGATE = parse("g (float[n, 3] x) => (float[n, 3] y) { [act] t = Neg(x) \n [last] y = Sin(t) }")


def results(model, **feeds):
    proto = ox.load(model).to_proto()
    assert passes_full_check(proto)
    return run(proto, feeds)


def chained(first, second, x=X):
    """Merge two models from `x` to `y`, and hold the result to both in a row."""
    merged = ox.edit.merge(first, second, {"y": "x"})
    found = results(merged, x=x)
    assert list(found) == ["y"]
    np.testing.assert_allclose(found["y"], results(second, x=results(first, x=x)["y"])["y"], rtol=1e-6)
    return merged


def ends(model):
    return {value.name: value.type for value in (*model.inputs, *model.outputs)}


def test_a_model_follows_itself_and_keeps_the_names_of_its_ends():
    merged = chained(NEGATE, NEGATE)
    assert ends(merged) == {"x": "float32[n, 3]", "y": "float32[n, 3]"}
    assert [node.op_type for node in merged.nodes] == ["Neg", "Sin"] * 2
    assert not merged.findings
    assert not ox.check(merged).findings
    chained(merged, merged)


def test_an_end_takes_its_name_from_an_inner_value_of_the_other_model():
    second = parse("g (float[n, 3] a, float[n, 3] y) => (float[n, 3] t) { x = Abs(a) \n t = Add(x, y) }")
    merged = ox.edit.merge(NEGATE, second, {"y": "a"})
    np.testing.assert_allclose(results(merged, x=X, y=X * 2)["t"], abs(np.sin(-X)) + X * 2, rtol=1e-6)


def test_inputs_of_one_name_stay_apart_unless_they_are_linked():
    model = parse("g (float[n, 3] x, float[3] m) => (float[n, 3] y) { y = Mul(x, m) }")
    apart = ox.edit.merge(model, model, {"y": "x"})
    assert [(each.code, each.value) for each in apart.findings] == [("renamed-end", "m_1")]
    np.testing.assert_array_equal(results(apart, x=X, m=X[0], m_1=X[1])["y"], X * X[0] * X[1])
    shared = ox.edit.merge(model, model, {"y": "x", "m": "m"})
    np.testing.assert_array_equal(results(shared, x=X, m=X[0])["y"], X * X[0] * X[0])


def test_with_no_links_the_models_stand_side_by_side():
    merged = ox.edit.merge(NEGATE, NEGATE, {})
    assert [value.shape for value in merged.inputs] == [("n", 3), ("n_1", 3)]
    found = results(merged, x=X, x_1=X[:1])
    assert (found["y"].shape, found["y_1"].shape) == ((2, 3), (1, 3))


@pytest.mark.parametrize(
    "links", [{"t": ["a", "b"]}, [("t", "a"), ["t", "b"]], {ox.load(NEGATE).value("t"): ("a", "b")}]
)
def test_an_inner_value_feeds_several_inputs(links):
    second = parse("g (float[k, 3] a, float[k, 3] b) => (float[k, 3] c) { c = Mul(a, b) }")
    found = results(ox.edit.merge(NEGATE, second, links), x=X)
    assert list(found) == ["y", "c"]
    np.testing.assert_array_equal(found["c"], X * X)


def test_a_link_reaches_into_bodies_and_names_there_do_not_clash():
    branching = models.outer_value_in_branch()
    first = parse("g (float[2] b) => (float[2] a) { a = Neg(b) }")
    for flag in np.array(True), np.array(False):
        found = results(ox.edit.merge(first, branching, {"a": "x"}), b=X[0, :2], c=flag)
        np.testing.assert_array_equal(found["y"], results(branching, x=-X[0, :2], c=flag)["y"])
        found = results(ox.edit.merge(branching, first, {"y": "b"}), x=X[0, :2], c=flag)
        np.testing.assert_array_equal(found["a"], -results(branching, x=X[0, :2], c=flag)["y"])


def test_a_linked_input_may_be_an_output_or_have_a_default():
    second = parse("g (float[1, 3] w) => (float[1, 3] w, float[1, 3] z) { z = Abs(w) }", weights={"w": X[:1]})
    found = results(ox.edit.merge(NEGATE, second, {"t": "w"}), x=X[1:])
    assert (found["w"].tolist(), found["z"].tolist()) == ((-X[1:]).tolist(), abs(X[1:]).tolist())


def test_a_dimension_is_shared_only_through_a_link():
    first = parse("g (float[batch, seq] x) => (float[batch, seq] y) { y = Neg(x) }")
    second = parse("""g (float[n, past] memory, float[n, seq] new) => (float[n, ?] all) {
        all = Concat<axis = 1>(memory, new) }""")
    merged = ox.edit.merge(first, second, {"y": "memory"})
    assert [value.shape for value in merged.inputs] == [("batch", "seq"), ("batch", "seq_1")]
    assert results(merged, x=X, new=X[:, :1])["all"].shape == (2, 4)


@pytest.mark.parametrize("size", ["n", "?"])
def test_a_fixed_size_of_the_second_model_fixes_the_first(size):
    first = parse(f"g (float[{size}, 3] x) => (float[{size}, 3] y) {{ y = Neg(x) }}")
    merged = chained(first, parse("g (float[2, 3] x) => (float[2, 3] y) { y = Abs(x) }"))
    assert merged.inputs[0].shape == (2, 3)
    assert [each.code for each in merged.findings] == ["linked-size"]


def test_a_fixed_size_that_no_input_decides_alone_is_reported():
    first = parse("g (float[n, 3] x) => (float[?, 3] y) { y = Concat<axis = 0>(x, x) }")
    merged = chained(first, parse("g (float[4, 3] x) => (float[4, 3] y) { y = Abs(x) }"))
    assert merged.inputs[0].shape == ("n", 3)
    assert "2*n" in merged.findings[0].message


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("g (int64[n, 3] x) => (int64[n, 3] y) { y = Abs(x) }", r"float32\[n, 3\].*int64\[n, 3\].*Cast"),
        ("g (float[n] x) => (float[n] y) { y = Abs(x) }", "ranks differ"),
        ("g (float[n, 4] x) => (float[n, 4] y) { y = Abs(x) }", "Axis 1 differs"),
        ("g (seq(float) x) => (int64 y) { y = SequenceLength(x) }", "sequence<float32"),
        ("g (float[a, b] x) => (float[a, 2] y) <float[2] w = {1, 2}> { [sum] y = Add(x, w) }", "node 'sum'"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(second, words):
    with pytest.raises(ox.Error, match=words):
        ox.edit.merge(NEGATE, parse(second), {"y": "x"})


def test_the_line_that_converts_a_type_runs():
    second = parse("g (double[n, 3] x) => (double[n, 3] y) { y = Abs(x) }")
    with pytest.raises(ox.Error) as refusal:
        ox.edit.merge(NEGATE, second, {"y": "x"})
    names = {"ox": ox, "first": NEGATE}
    exec(str(refusal.value).partition("To convert it: ")[2], names)
    assert chained(names["first"], second).outputs[0].dtype == np.float64


@pytest.mark.parametrize(
    ("links", "words"),
    [
        ({"z": "x"}, "first model has no output 'z'.*'y'"),
        ({"y": "t"}, "second model has no input 't'.*'x'"),
        ({"x": "y"}, "wrong way round"),
        ({"y": "x", "t": "x"}, "linked to both"),
        ("yx", "links maps"),
        ({"y": []}, "links maps"),
    ],
)
def test_a_wrong_link_is_explained(links, words):
    with pytest.raises(ox.Error, match=words):
        ox.edit.merge(NEGATE, NEGATE, links)


def test_each_model_keeps_the_meaning_of_its_opset():
    text = "g (float[n, 3, 2] x) => (float[n, 3, 2] y) { y = Softmax<axis = 1>(x) }"
    x = np.stack([X, X * 2], axis=-1)
    assert chained(parse(text, 11), parse(text, 18), x).opsets == {"": 18}
    assert chained(parse(text, 18), parse(text, 11), x).opsets == {"": 18}


def test_the_older_opset_is_taken_if_only_that_holds_both():
    old = parse("g (float[n, 3] x) => (float[n, 3] y) { d, mask = Dropout(x) \n y = Add(d, mask) }", 9)
    new = parse("g (float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }", 13)
    assert ox.edit.merge(old, new, {"y": "x"}).opsets == {"": 9}
    newer = parse("g (float[n, 3] x) => (float[n, 3] y) { [swish] y = HardSwish(x) }", 14)
    with pytest.raises(ox.Error, match=r"opsets 9 and 14.*Dropout.*'swish'"):
        ox.edit.merge(old, newer, {"y": "x"})


def test_a_merge_stays_in_an_opset_that_the_runtime_loads():
    newest = ox.load(NEGATE).to_proto()
    newest.opset_import[0].version = onnx.defs.onnx_opset_version()
    merged = ox.edit.merge(NEGATE, newest, {"y": "x"})
    np.testing.assert_allclose(results(merged, x=X)["y"], np.sin(np.sin(X)), rtol=1e-5)


def test_other_domains_are_settled_where_their_operators_are_known():
    def using(node, domain, version):
        return parse(
            f"g (float[n, 3] x) => (float[n, 3] y) {{ [own] y = {node} }}", 17, f', "{domain}": {version}'
        )

    scaler = "ai.onnx.ml.Scaler<scale = [2.0], offset = [1.0]>(x)"
    assert chained(using(scaler, "ai.onnx.ml", 1), using(scaler, "ai.onnx.ml", 3)).opsets["ai.onnx.ml"] == 3
    with pytest.raises(ox.Error, match=r"example at opsets 1 and 2.*'own'"):
        ox.edit.merge(*(using("example.Plugin(x)", "example", version) for version in (1, 2)), {"y": "x"})


def calling(operator, opset=18):
    return parse(
        f"""g (float[n, 3] x) => (float[n, 3] y) {{ y = local.Outer(x) }}
        <domain: "local", opset_import: ["": {opset}, "local": 1]> Outer (a) => (b) {{ b = local.Inner(a) }}
        <domain: "local", opset_import: ["": {opset}]> Inner (a) => (b) {{ b = {operator}(a) }}""",
        opset,
        ', "local": 1',
    )


def test_functions_are_shared_only_if_they_and_all_that_they_call_are_alike():
    assert len(chained(calling("Sin"), calling("Sin")).functions) == 2
    assert len(chained(calling("Sin"), calling("Sin", 17)).functions) == 2
    assert len(chained(calling("Sin"), calling("Cos")).functions) == 4
    chained(calling("Softmax", 11), calling("Softmax"))


def test_a_function_does_not_take_over_a_custom_operator():
    custom = parse("g (float[n, 3] x) => (float[n, 3] y) { [own] y = local.Inner(x) }", 18, ', "local": 1')
    for pair in (custom, calling("Sin")), (calling("Sin"), custom):
        merged = ox.edit.merge(*pair, {"y": "x"})
        assert [node.name for node in merged.walk() if node.domain and not node.callee] == ["own"]
        assert merged.outputs[0].type == "float32[n, 3]"


@pytest.mark.parametrize("external", [False, True])
def test_weights_stay_in_files_of_one_name(tmp_path, external):
    weights = np.random.default_rng(0).normal(size=(2, 1024)).astype(np.float32)
    parts = []
    for folder, weight in zip("ab", weights, strict=True):
        (tmp_path / folder).mkdir()
        proto = parse("g (float[1024] x) => (float[1024] y) { y = Add(x, w) }", weights={"w": weight})
        parts.append(ox.save(proto, tmp_path / folder / "model.onnx", external_data=external))
    merged = chained(*parts, x=weights[0])
    assert merged.skeleton.ByteSize() < 1000
    wanted = weights[0] * 2 + weights[1]
    np.testing.assert_array_equal(ox.run(merged, {"x": weights[0]})["y"], wanted)
    ox.save(merged, tmp_path / "b" / "model.onnx", external_data=external)
    np.testing.assert_array_equal(
        run(onnx.load(tmp_path / "b" / "model.onnx"), {"x": weights[0]})["y"], wanted
    )


def test_the_weights_of_an_old_file_do_not_become_inputs():
    old = parse("g (float[n, 3] x, float[3] w) => (float[n, 3] y) { y = Add(x, w) }", 8, weights={"w": X[0]})
    old.ir_version = 3
    for other in old, NEGATE:
        assert [info.name for info in chained(old, other).to_proto().graph.input] == ["x"]


def test_the_metadata_of_both_is_kept():
    first, second = ox.load(NEGATE).to_proto(), ox.load(NEGATE).to_proto()
    helper.set_model_props(first, {"licence": "MIT", "rate": "16000"})
    helper.set_model_props(second, {"licence": "MIT", "rate": "22050", "labels": "a,b"})
    wanted = {"licence": "MIT", "rate": "16000", "rate_1": "22050", "labels": "a,b"}
    assert chained(first, second).metadata == wanted


def test_modules_of_one_name_are_not_drawn_as_one():
    b = ox.Builder()
    value = b.input("x", "float32", ["n", 3])
    for module in "encoder", "head":
        with b.scope(module):
            value = b.op.Sin(b.op.Neg(b.op.Abs(value)))
    b.output(value, "y")
    model = b.build()
    twice = chained(model, model)
    assert len(twice.find(group="first/encoder")) == len(twice.find(group="second/head")) == 3
    assert len(chained(model, twice).find(group="second/first/head")) == 3
    assert not any(node.proto.metadata_props for node in chained(model, NEGATE).nodes)


def test_an_output_of_the_first_model_stays_as_declared():
    first = parse("""g (float[n, 3] x) => (float[total, 3] both, float[n, 3] y) {
        both = Concat<axis = 0>(x, x) \n y = Neg(x) }""")
    assert ox.edit.merge(first, NEGATE, {"y": "x"}).outputs[0].shape == ("total", 3)


def test_a_loosely_named_size_does_not_become_a_wrong_number():
    first = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }")
    second = parse("""g (float[n, 3] x) => (float[n, 3] y) <float[n, 3] t> {
        t = Concat<axis = 0>(x, x) \n y = Abs(t) }""")
    assert chained(first, second).outputs[0].shape == (4, 3)

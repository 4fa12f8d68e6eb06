import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_explorer as ox
from onnx_explorer import ort_info
from tests.support import hub, models, oracles

NODES = {
    "first": "a = Relu(x)",
    "mix": "b = MatMul(a, w)",
    "shift": "c = Add(b, bias)",
    "leak": "d = LeakyRelu<alpha = 0.1>(c)",
    "join": "e = Concat<axis = 1>(d, d)",
    "last": "y = Softmax(e)",
}


def build(change=None, output="float[n, 8] y", imports="", **nodes):
    lines = "\n".join(f"[{name}] {line}" for name, line in (NODES | nodes).items())
    weights = {"w": np.ones((3, 4), "f"), "bias": np.ones(4, "f")}
    proto = models.parse(f"g (float[n, 3] x) => ({output}) {{ {lines} }}", imports=imports, weights=weights)
    if change:
        change(proto)
    return proto


def weight(position, array):
    return lambda p: p.graph.initializer[position].CopyFrom(
        onnx.numpy_helper.from_array(array, p.graph.initializer[position].name)
    )


def branch(then, otherwise="float[n, 8] q) { q = Abs(e)"):
    bodies = f"then_branch = t () => ({then} }}, else_branch = f () => ({otherwise} }}"
    return f"k = Constant<value = bool {{1}}>() \n [choose] y = If(k) <{bodies}>"


FAULTS = {
    "out of order": (build(lambda p: p.graph.node.insert(0, p.graph.node.pop(1))), "node-order", "mix"),
    "cycle": (build(first="a = Add(x, b)"), "cycle", "first"),
    "undefined input": (build(shift="c = Add(bb, bias)"), "undefined-name", "shift"),
    "undefined output": (build(output="float[n, 8] z"), "undefined-name", None),
    "undefined in a body": (
        build(last=branch("float[n, 8] p) { [inner] p = Neg(nope)")),
        "undefined-name",
        "inner",
    ),
    "defined twice": (build(leak="c = Neg(c)", join="e = Concat<axis = 1>(c, c)"), "repeated-name", "leak"),
    "body shadows": (build(last=branch("float[n, 8] a) { [inner] a = Neg(e)")), "repeated-name", "inner"),
    "misspelt operator": (build(first="a = ReLU(x)"), "unknown-operator", "first"),
    "operator from a later opset": (build(first="a = Gelu(x)"), "operator-too-new", "first"),
    "withdrawn operator": (build(first="a = Upsample(x, x)"), "deprecated-operator", "first"),
    "domain not imported": (build(first="a = own.Op(x)"), "opset-missing", "first"),
    "runtime's operator in the default domain": (
        build(leak="d = SimplifiedLayerNormalization(c, bias)"),
        "runtime-operator",
        "leak",
    ),
    "too many inputs": (build(first="a = Relu(x, x)"), "input-count", "first"),
    "too few inputs": (build(shift="c = Add(b)", leak="d = Add(c, bias)"), "input-count", "shift"),
    "too many outputs": (build(first="a, a2 = Relu(x)"), "output-count", "first"),
    "required input omitted": (build(leak='d = Mul(c, "")'), "input-omitted", "leak"),
    "unknown attribute": (build(leak="d = LeakyRelu<alfa = 0.1>(c)"), "unknown-attribute", "leak"),
    "attribute of the wrong kind": (build(leak="d = LeakyRelu<alpha = 1>(c)"), "attribute-kind", "leak"),
    "missing attribute": (build(join="e = Concat(d, d)"), "missing-attribute", "join"),
    "repeated attribute": (build(join="e = Concat<axis = 1, axis = 1>(d, d)"), "repeated-attribute", "join"),
    "axis out of range": (build(join="e = Concat<axis = 5>(d, d)"), "shape-conflict", "join"),
    "matrix sizes": (build(weight(0, np.ones((5, 4), "f"))), "shape-conflict", "mix"),
    "no broadcast": (build(weight(1, np.ones(5, "f"))), "shape-conflict", "shift"),
    "mixed types": (build(weight(1, np.ones(4, "d"))), "type-conflict", "shift"),
    "unsupported type": (build(leak="d = Not(c)"), "type-conflict", "leak"),
    "branches disagree": (
        build(last=branch("int64[n, 8] p) { p = Cast<to = 7>(e)")),
        "type-conflict",
        "choose",
    ),
    "wrong output shape": (build(output="float[n, 9] y"), "stale-shape", "last"),
    "wrong output type": (build(output="int32[n, 8] y"), "stale-shape", "last"),
    "output without a rank": (build(output="float[] y"), "missing-type", "last"),
    "short weight": (
        build(lambda p: setattr(p.graph.initializer[0], "raw_data", bytes(44))),
        "tensor-data",
        "mix",
    ),
    "no IR version": (build(lambda p: p.ClearField("ir_version")), "ir-version", None),
    "IR version too new": (build(lambda p: setattr(p, "ir_version", 99)), "ir-version", None),
    "no opset": (build(lambda p: p.ClearField("opset_import")), "opset-missing", None),
    "unnamed graph": (build(lambda p: p.graph.ClearField("name")), "unnamed-graph", None),
}
WARNINGS = {
    "dead-node": (build(spare="z = Neg(x)"), "spare"),
    "unused-weight": (build(shift="c = Neg(b)"), None),
    "nonfinite-weight": (build(weight(1, np.float32([1, np.nan, np.inf, 0]))), "shift"),
    "negative-dimension": (models.minus_one_dimension(), None),
    "repeated-node-name": (models.repeated_node_name(), "n1#1"),
    "custom-operator": (build(leak="d = own.Op(c)", imports=', "own": 1'), "leak"),
}


def test_a_sound_model_has_no_findings():
    report = ox.check(build())
    assert (report.valid, report.loads, report.findings) == (True, True, ())


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_one_error_at_its_node(fault):
    proto, code, node = FAULTS[fault]
    report = ox.check(proto)
    errors = [each for each in report.findings if each.severity == "error"]
    assert [(each.code, each.node) for each in errors] == [(code, node)]
    assert errors[0].hint
    assert not report.valid
    assert not oracles.passes_full_check(proto)


@pytest.mark.parametrize("code", WARNINGS)
def test_warnings_leave_a_model_valid(code):
    proto, node = WARNINGS[code]
    report = ox.check(proto)
    assert [(each.severity, each.code, each.node) for each in report.findings if each.severity != "info"] == [
        ("warning", code, node)
    ]
    assert (report.valid, report.loads) == (True, code not in ("repeated-node-name", "custom-operator"))


def test_three_faults_give_three_findings():
    report = ox.check(
        build(first="a = Rellu(x)", leak="d = LeakyRelu<alfa = 0.1>(c)", last="y = Softmax(ee)")
    )
    assert {each.node: each.hint.split("?")[0] for each in report.findings} == {
        "first": "Did you mean 'Relu'",
        "leak": "Did you mean 'alpha'",
        "last": "Did you mean 'e'",
    }
    assert len(report.findings) == 3


@pytest.mark.slow
def test_no_false_error_on_onnxs_node_tests():
    for case in oracles.node_cases():
        if oracles.passes_full_check(case.model):
            report = ox.check(case.model)
            faults = [
                each for each in report.findings if each.severity == "error" or "does not notice" in each.hint
            ]
            assert report.valid, (case.name, report)
            assert not [each for each in faults if each.code != "runtime-crash"], (case.name, report)


@pytest.mark.parametrize("name", hub.MODELS)
def test_real_models_are_judged_as_onnx_judges_them(real_model, name):
    report = ox.check(real_model(name))
    assert (report.valid, report.loads) == (oracles.passes_full_check(onnx.load(real_model(name))), True), (
        report
    )


@pytest.mark.parametrize("make", [models.sparse_weight, models.domain_spelled_out])
def test_where_onnx_is_wrong_the_report_says_so(make):
    report = ox.check(make())
    assert not oracles.passes_full_check(make())
    assert (report.valid, report.loads, [each.code for each in report.findings]) == (
        True,
        True,
        ["checker-disagrees"],
    )


def test_external_data_that_is_missing_short_or_linked(tmp_path):
    assert ox.check(models.hub_cache(tmp_path)).findings == ()
    graph, data = models.with_external_weight()
    (tmp_path / "model.onnx").write_bytes(graph)
    for words in ("is missing", "cut short"):
        report = ox.check(tmp_path / "model.onnx")
        assert (report.valid, report.loads, len(report.findings)) == (False, False, 1)
        assert words in str(report.findings[0])
        (tmp_path / "model.onnx_data").write_bytes(data[:100])


def test_an_opset_that_the_runtime_lacks_names_both_versions():
    report = ox.check(models.newest_opset())
    if onnx.defs.onnx_opset_version() > ort_info.newest_opset():
        assert (report.valid, report.loads) == (True, False)
        assert f"opset {onnx.defs.onnx_opset_version()}, and ONNX Runtime" in repr(report)
        assert f"up to {ort_info.newest_opset()}" in repr(report)


def test_the_runtimes_own_operators_are_told_from_unknown_ones():
    own, unknown = (
        ox.check(build(leak=f"d = com.microsoft.{name}(c)", imports=', "com.microsoft": 1'))
        for name in ("FastGelu", "FastGeluu")
    )
    assert (own.loads, [each.code for each in own.findings]) == (True, ["runtime-operator"])
    assert (unknown.loads, "'FastGelu'" in unknown.findings[0].hint) == (False, True)


def test_a_model_that_kills_the_runtime_names_its_node():
    report = ox.check(models.kills_the_runtime())
    assert {each.node for each in report.findings} == {"sum"}
    assert ox.check(build()).loads


def test_a_function_that_calls_itself():
    call = helper.make_node("Again", ["x"], ["y"], "call", domain="local")
    function = helper.make_function("local", "Again", ["x"], ["y"], [call], [helper.make_opsetid("local", 1)])
    proto = models.assemble(
        [call],
        [models.value("x", [1])],
        [models.value("y", [1])],
        opsets=[("", 17), ("local", 1)],
        functions=[function],
    )
    assert [each.code for each in ox.check(proto).findings] == ["recursive-function"]


@pytest.mark.parametrize(
    ("inputs", "node", "words"),
    [
        ("float[1, 3, 8, 8] x, float[4, 1, 3, 3] w", "Conv(x, w)", "3 channels"),
        ("float[1, 3, 8, 8] x, float[4, 1, 3, 3] w", "ConvTranspose(x, w)", "3 channels"),
        ("float[1, 1, 8, 8] x, float[4, 1, 3, 3] w, float[3] b", "Conv(x, w, b)", "bias has 3"),
        ("float[1, 1, 2, 2] x, float[4, 1, 3, 3] w", "Conv(x, w)", "kernel is larger"),
        ("float[2, 8] x, float[8, 4] w, float[3] c", "Gemm(x, w, c)", "C does not"),
        ("float[2, 8] x, float[4] w", "LayerNormalization(x, w)", "Scale does not"),
        ("float[2, 3] x", "Gather(x, places)", "index 5"),
    ],
)
def test_sizes_that_fail_every_run_and_that_onnx_lets_through(inputs, node, words):
    shape = ", ".join("?" * (4 if "Conv" in node else 2))
    model = ox.parse(f"g ({inputs}) => (float[{shape}] y) <int64[2] places = {{0, 5}}> {{ [at] y = {node} }}")
    assert ox.trace(model, engine="onnxruntime").error.node == "at"
    (found,) = (each for each in ox.check(model).findings if each.code == "shape-conflict")
    assert (found.node, words in found.message) == ("at", True)


def test_a_file_that_changed_is_not_called_damaged(tmp_path):
    model = ox.save(ox.sample("digits"), tmp_path / "model.onnx")
    ox.save(ox.sample("transformer"), tmp_path / "model.onnx")
    with pytest.raises(ox.Error, match="since it was loaded"):
        ox.check(model)


def test_nodes_that_differ_only_in_a_tensor_attributes_name_are_judged_apart():
    report = ox.check(
        models.parse("""g (int64[1] n) => (float[?] a, float[?] b) {
            [right] a = ConstantOfShape<value = float[1] {1}>(n)
            [wrong] b = ConstantOfShape<valeu = float[1] {1}>(n) }""")
    )
    assert [(each.code, each.node) for each in report.findings] == [("unknown-attribute", "wrong")]

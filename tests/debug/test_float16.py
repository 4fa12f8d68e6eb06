"""float16 as a GPU computes it. NumPy's own float16 arithmetic is the oracle."""

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from tests.support import models

SQUARE = "[square] t = Mul(x, x) \n [back] y = Div(t, x)"
PLACES = {
    "main graph": f"g (float16[N] x) => (float16[N] y) {{ {SQUARE} }}",
    "between casts": "g (float[N] f) => (float[N] r) { x = Cast<to=10>(f) " + SQUARE + " r = Cast<to=1>(y) }",
    "branch": """g (float16[N] x) => (float16[N] r) <bool c = {1}> {
        r = If(c) <then_branch = a () => (float16[N] y) { t = Mul(x, x) y = Div(t, x) },
                   else_branch = b () => (float16[N] z) { z = Neg(x) }> }""",
    "loop": """g (float16[N] s) => (float16[N] r) <int64 n = {1}, bool c = {1}> {
        r = Loop(n, c, s) <body = a (int64 i, bool go, float16[N] x) => (bool on, float16[N] y) {
            on = Identity(go) t = Mul(x, x) y = Div(t, x) }> }""",
    "function": """g (float16[N] s) => (float16[N] r) { r = local.f(s) }
        <domain: "local", opset_import: ["": 17]> f (x) => (y) { t = Mul(x, x) y = Div(t, x) }""",
    "sequence": """g (float16[N] s) => (float16[N] y) <int64 i = {0}> {
        q = SequenceConstruct(s) x = SequenceAt(q, i) t = Mul(x, x) y = Div(t, x) }""",
    "after an untyped operator": """g (float16[N] s) => (float16[N] y) {
        x = com.microsoft.Gelu(s) t = Mul(x, x) y = Div(t, x) }""",
}
NORM = """{n}s = Pow({x}, two) {n}m = ReduceMean<axes=[-1]>({n}s) {n}e = Add({n}m, eps)
    {n}r = Sqrt({n}e) [{n}divide] {y} = Div({x}, {n}r)"""


def halved(proto):
    """With float16 inputs and outputs too."""
    copy = models.naive_float16(onnx.ModelProto.FromString(proto.SerializeToString()))
    for port in (*copy.graph.input, *copy.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return copy


def two_norms(epsilon=1e-3):
    """The second norm gets what the first one did, on a residual path."""
    body = NORM.format(n="a_", x="x", y="h") + " k = Add(x, h) " + NORM.format(n="b_", x="k", y="y")
    weights = {"two": np.float32(2), "eps": np.float32(epsilon)}
    return models.parse(f"g (float[4] x) => (float[4] y) {{ {body} }}", weights=weights)


def codes(findings):
    return [(each.code, each.value) for each in findings]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("optimization", ["none", "all"])
def test_an_overflow_shows_wherever_it_is(place, optimization):
    model = ox.load(models.parse(PLACES[place], imports=', "local": 1, "com.microsoft": 1'))
    options = {"optimization": optimization, "exact_float16": True, "engine": "onnxruntime"}
    for outputs in (ox.run(model, [300, 30], **options), ox.trace(model, [300, 30], **options).outputs):
        assert next(iter(outputs.values())).tolist() == [np.inf, 30]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_chain_rounds_as_numpy_does(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0.5, 2, 64).astype(np.float16)
    operators = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    expected, lines = x, ["v0 = Identity(x)"]
    for step, name in enumerate(random.choice(list(operators), 10)):
        expected = operators[name](expected, x)
        lines.append(f"v{step + 1} = {name}(v{step}, x)")
    model = models.parse(f"g (float16[64] x) => (float16[64] v10) {{ {' '.join(lines)} }}")
    np.testing.assert_array_equal(ox.run(model, x, exact_float16=True)["v10"], expected)


def test_a_model_without_float16_keeps_its_fusions():
    kernels = [ox.profile(two_norms(), runs=1, exact_float16=each).operators.keys() for each in (True, False)]
    assert kernels[0] == kernels[1]


def test_a_trace_and_a_comparison_say_when_the_option_would_change_them():
    model = models.parse(PLACES["between casts"])
    reference = models.parse(f"g (float[N] x) => (float[N] r) {{ {SQUARE} r = Identity(y) }}")
    for result in (ox.trace(model, [300]), ox.compare(reference, model, [300])):
        (note,) = (each for each in result.findings if each.code == "float16-not-exact")
        assert (note.severity, note.value) == ("warning", "r")
        assert "NaN or infinity" in note.message
        assert "exact_float16=True" in note.hint
    assert not ox.trace(model, [4]).findings
    assert not ox.trace(model, [300], exact_float16=True).findings


def test_a_profile_says_that_it_times_the_rounding():
    profile = ox.profile(models.parse(PLACES["main graph"]), [3], runs=1, exact_float16=True)
    assert codes(profile.findings) == [("rounding-timed", None)]


def test_an_ort_file_cannot_be_made_exact(tmp_path):
    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(models.parse(PLACES["main graph"]).SerializeToString(), settings)
    with pytest.raises(ox.Error, match=r"Use the \.onnx file"):
        ox.run(tmp_path / "m.ort", [300], exact_float16=True)


@pytest.mark.parametrize(
    "option", [{"exact_float16": "yes"}, {"disabled_optimizers": [3]}, {"disabled_optimizers": "A, B"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ox.Error, match=f"{next(iter(option))}=.* will not do"):
        ox.run(two_norms(), **option)


def test_a_disabled_pass_does_not_run():
    model = models.parse("g (float[2] x) => (float[2] y) <float c = {2}> { s = Sqrt(c) y = Add(x, s) }")
    assert "Sqrt" not in ox.profile(model, runs=1).operators
    assert "Sqrt" in ox.profile(model, runs=1, disabled_optimizers="ConstantFolding").operators


def test_overflows_are_grouped_by_where_they_begin():
    first, second = ox.trace(two_norms(), [900, 1, 2, 3]).float16_overflows()
    assert (first.value, second.value) == ("a_s", "b_s")
    assert "2 later values" in first.message


def test_an_epsilon_that_becomes_zero_is_reported_with_its_division():
    (finding,) = ox.trace(two_norms(1e-12), [0, 0, 0, 0]).float16_overflows()
    assert (finding.code, finding.value) == ("float16-underflow", "eps")
    assert "a_divide" in finding.message
    assert not ox.trace(two_norms(1e-6), [0, 0, 0, 0]).float16_overflows()
    birth = ox.trace(halved(two_norms(1e-12)), [0, 0, 0, 0], exact_float16=True).nonfinite()[0]
    assert "smaller epsilon" in birth.hint


def test_an_epsilon_that_each_layer_stores_again_is_one_finding():
    text = "g (float[1] x) => (float[1] y) <float e = {1e-12}, float f = {1e-12}> { t = Add(x, e) y = Add(t, f) }"
    (finding,) = ox.trace(models.parse(text), [1]).float16_overflows()
    assert "1 more constant" in finding.message


@pytest.mark.parametrize(("last", "found"), [("Log", [("float16-underflow", "t")]), ("Neg", [])])
def test_some_tiny_elements_matter_only_before_a_pole(last, found):
    model = models.parse(f"g (float[2] x) => (float[2] y) {{ t = Exp(x) y = {last}(t) }}")
    assert codes(ox.trace(model, [0, -30]).float16_overflows()) == found


def test_an_infinity_that_a_norm_divides_by_is_an_error_and_is_told_once():
    trace = ox.trace(halved(two_norms()), [900, 1, 2, 3], exact_float16=True)
    (finding,) = trace.nonfinite()
    assert not trace["y"].any()
    assert (finding.severity, finding.value) == ("error", "a_s")
    assert "'a_divide' divides by it" in finding.message
    assert "1 later node" in finding.message


def test_a_float16_model_is_told_of_the_overflows_that_happened_and_not_of_a_pole():
    trace = ox.trace(halved(two_norms()), [900, 1, 2, 3], exact_float16=True)
    assert codes(trace.float16_overflows()) == [("float16-overflow", "a_s")]
    pole = ox.trace(models.parse("g (float16[1] x) => (float16[1] y) { y = Log(x) }"), [0])
    assert pole.nonfinite()
    assert not pole.float16_overflows()


def test_without_the_option_a_card_begins_with_it_and_tells_a_repeated_overflow_once():
    trace = ox.trace(halved(two_norms()), [900, 1, 2, 3])
    (finding,) = trace.nonfinite()
    assert "1 later node" in finding.message
    card = trace._repr_mimebundle_()["text/html"]
    assert card.index("exact_float16=True") < card.index("1 later node")


def test_a_trace_says_when_keeping_values_has_changed_an_output():
    model = models.parse(
        "g (float16[1] x) => (float[1] y) { t = Add(x, x) wide = Cast<to = 1>(t) y = Sqrt(wide) }"
    )
    assert np.isfinite(ox.run(model, [60000])["y"]).all()
    trace = ox.trace(model, [60000])
    assert np.isinf(trace["y"]).all()
    assert codes(trace.findings) == [("float16-rounded-by-trace", "y")]
    assert not ox.trace(model, [2]).findings


def test_only_the_root_causes_are_infinite_culprits():
    comparison = ox.compare(two_norms(), halved(two_norms()), [900, 1, 2, 3], exact_float16=True)
    assert [row.value for row in comparison.culprits if row.added > 0.01] == ["a_s", "b_s"]
    overflows = [each.value for each in comparison.findings if each.code == "float16-overflow"]
    assert overflows == ["a_s", "b_s"]


@pytest.mark.parametrize(("converted", "found"), [(1e-12, [("float16-underflow", "eps")]), (1e-7, [])])
def test_a_comparison_reports_an_epsilon_only_if_it_was_lost(converted, found):
    comparison = ox.compare(two_norms(1e-12), halved(two_norms(converted)), [1, 2, 3, 4], exact_float16=True)
    assert [each for each in codes(comparison.findings) if each[0].startswith("float16")] == found

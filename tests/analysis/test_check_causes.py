"""`loads` is a plain session's verdict, and a hint appears only where it is true."""

import numpy as np
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer import ort_info
from tests.support import models


def said(proto, code):
    return " ".join(str(each) for each in ox.check(proto).findings if each.code == code)


def test_a_model_that_only_the_optimiser_refuses():
    proto = models.parse(
        """g (double[2] x) => (double[2] y) <double lo = {-1}, double hi = {1}> {
        t = Relu(x) [clip] u = Clip(t, lo, hi) y = Neg(u) }""",
        opset=14,
    )
    report = ox.check(proto)
    try:
        onnxruntime.InferenceSession(proto.SerializeToString(), ort_info.quiet_options())
    except Exception:  # noqa: BLE001
        (finding,) = report.findings
        assert (report.valid, report.loads, finding.code, finding.node) == (
            True,
            False,
            "optimiser-refuses",
            "clip",
        )
        assert 'optimization="none"' in finding.hint
    else:
        assert (report.loads, report.findings) == (True, ())


def test_a_missing_kernel_is_put_down_to_the_type_or_the_opset():
    by_type = models.parse("""g (float[1, 1, 3] x, double[1, 1, 3] d) => (float[1, 1, 1] y, double[1, 1, 1] z) {
        y = Conv(x, x) z = Conv(d, d) }""")
    (finding,) = ox.check(by_type).findings
    assert (finding.node, "float64" in finding.message, "opset" in str(finding)) == ("Conv#1", True, False)
    by_opset = said(
        models.parse("g (float[2] x) => (float[2] y) { y = Add(x, x) }", opset=6), "runtime-refuses"
    )
    assert "convert_opset(model, 7)" in by_opset
    assert "float" not in by_opset


def test_a_branch_that_declares_an_input_is_no_cycle():
    proto = models.parse("""g (float[2] x, bool c) => (float[2] y) { [choose] y = If(c) <
        then_branch = p (float[2] k) => (float[2] u) { u = Neg(k) },
        else_branch = q () => (float[2] v) { v = Abs(x) }> }""")
    (finding,) = ox.check(proto).findings
    assert (finding.code, finding.node, "'k'" in finding.message) == ("input-count", "choose", True)


def plain(nodes, output="float[2] y", **keywords):
    return models.parse(f"g (float[2] x) => ({output}) {{ {nodes} }}", **keywords)


def weighted(number, dtype):
    return plain("k = Cast<to = 1>(w) y = Add(x, k)", weights={"w": np.full(2, number, dtype)})


def call(overload, functions):
    proto = models.function_attribute()
    proto.graph.node[0].overload = overload
    del proto.functions[functions:]
    return proto


OWN = ', "own": 1'
# A code, words of its finding, a model for which they are true, and one for which they are not.
HINTS = [
    (
        "missing-type",
        "infer_shapes",
        plain("y = Neg(x)", "float[] y"),
        plain("y = own.Op(x)", "float[] y", imports=OWN),
    ),
    ("nonfinite-weight", "mask", weighted(np.inf, np.float32), weighted(np.nan, np.float32)),
    ("nonfinite-weight", "overflow", weighted(np.inf, np.float16), weighted(np.inf, np.float64)),
    ("custom-operator", "libraries=", call("", 0), call("other", 1)),
    ("node-order", "sort", plain("y = Neg(t) t = Abs(x)"), plain("y = Neg(t) t = Abs(u) u = Abs(t)")),
    (
        "undefined-name",
        "'hidden'",
        plain("hidden = Abs(x) y = Neg(hiden)"),
        plain("hidden = Abs(hiden) y = Neg(hidden)"),
    ),
    (
        "runtime-too-old",
        "convert_opset",
        plain("y = Neg(x)", opset=999),
        plain("y = Neg(x)", imports=', "ai.onnx.ml": 99'),
    ),
]


@pytest.mark.parametrize(("code", "words", "true", "false"), HINTS, ids=[each[1] for each in HINTS])
def test_a_hint_appears_only_where_it_is_true(code, words, true, false):
    assert words in said(true, code)
    other = said(false, code)
    assert other
    assert words not in other


def test_an_input_that_only_a_branch_returns_is_used():
    proto = models.parse("""g (float[2] x, bool c) => (float[2] y) { y = If(c) <
        then_branch = p () => (float[2] x) { }, else_branch = q () => (float[2] x) { }> }""")
    assert not said(proto, "unused-input")


@pytest.mark.parametrize("place", ["graph", "function", "function's opset"])
def test_loads_is_about_the_model_as_it_is_spelt(place):
    proto = models.function_attribute()
    function = proto.functions[0]
    holders = {
        "graph": proto.opset_import,
        "function": function.node,
        "function's opset": function.opset_import,
    }
    holders[place][0].domain = "ai.onnx"
    report = ox.check(proto)
    try:
        onnxruntime.InferenceSession(proto.SerializeToString(), ort_info.quiet_options())
    except Exception:  # noqa: BLE001
        assert not report.loads
        assert "spells" in said(proto, "runtime-refuses")
    else:
        assert report.loads


def test_a_full_temporary_folder_is_no_verdict(monkeypatch):
    def full(*_, **__):
        raise ox.Error("No room.")

    monkeypatch.setattr("onnx_explorer.analysis.check.runtime_loading.packaged", full)
    with pytest.raises(ox.Error, match="No room"):
        ox.check(plain("y = Neg(x)"))

"""`ox.check` says that a free dimension is pinned only where ONNX Runtime fails at every other size."""

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer import ort_info
from tests.support import models

CONSTANTS = """<int64[2] fixed = {1, 4}, int64[2] row = {1, -1}, int64[2] open = {-1, 4}, int64 one = {1},
    float[4, 1] w = {1, 2, 3, 4}, float[3, 1] column = {1, 2, 3}, float[1, 4] k = {1, 2, 3, 4}, int64 zero = {0}>"""
FUNCTION = '<domain: "own", opset_import: ["": 18]> Shaped (a, s) => (b) { b = Reshape(a, s) }'
BY_SIZE = """s = Shape(x) \n n = Gather(s, zero) \n c = Equal(n, one)
    y = If(c) <then_branch = t () => (p) { p = Reshape(x, fixed) }, else_branch = f () => (q) { q = Neg(x) }>"""
CASES = {
    "y = Reshape(x, fixed)": "1",
    "a = Reshape(x, row) \n y = MatMul(a, w)": "1",
    "y = Concat<axis = 1>(x, column)": "3",
    "y = Add(x, column)": "3 or 1",
    "y = own.Shaped(x, fixed)": "1",
    "y = Add(x, k)": None,
    "y = Reshape(x, open)": None,
    "y = Concat<axis = 0>(x, k)": None,
    BY_SIZE: None,
}


def pinned(model):
    return [each for each in ox.check(model).findings if each.code == "pinned-dimension"]


def working_sizes(proto):
    session = ort_info.onnxruntime().InferenceSession(proto.SerializeToString(), ort_info.quiet_options())
    for size in range(6, 0, -1):
        try:
            session.run(None, {"x": np.ones((size, 4), "f")})
        except Exception:  # noqa: BLE001  Its errors share no base.
            continue
        yield size


@pytest.mark.parametrize("nodes", CASES)
def test_it_names_the_sizes_that_run(nodes):
    text = f"g (float[batch, 4] x) => (float[?, ?] y) {CONSTANTS} {{ {nodes} }} {FUNCTION}"
    proto = models.parse(text, 18, imports=', "own": 1')
    working = list(working_sizes(proto))
    if CASES[nodes] is None:
        assert (pinned(proto), len(working)) == ([], 6)
        return
    (finding,) = pinned(proto)
    assert " or ".join(map(str, working)) == CASES[nodes]
    assert f"no size other than {CASES[nodes]} can work" in finding.message
    assert finding.severity == "warning"


def test_the_final_case_is_valid_and_pinned():
    report = ox.check(ox.sample("final_case"))
    assert report.valid
    assert [(each.code, each.node) for each in report.findings] == [("pinned-dimension", "/embed/Add")]


@pytest.mark.parametrize(("size", "severities"), [("features", ["info"]), ("?", [])])
def test_a_width_that_the_weights_fix_is_no_warning(size, severities):
    text = f"g (float[batch, {size}] x) => (float[batch, 1] y) {CONSTANTS} {{ y = MatMul(x, w) }}"
    assert [each.severity for each in pinned(models.parse(text, 18))] == severities

"""The line of code at the end of a hint runs, and mends the fault."""

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer import ort_info
from tests.support import models

X, N = np.float32([[1.5, 4], [9, 16]]), np.int64([[1, 0], [1, 1]])
HOSTILE = "'); raise SystemExit(\"\\\n"
CASES = {
    "y = Add(x, n)": X + N,
    "y = Mul(n, x)": X * N,
    "y = Sqrt(n)": np.sqrt(N),
    "y = Mul(x, two)": X * 2,
    "a = Add(x, n) \n c = Neg(n) \n y = Gather(a, c)": (X + N)[-N].reshape(2, 2, 2),
    "y = Concat<axis = 1>(x, n, n)": np.hstack([X, N, N]),
    "y = Where(n, x, x)": X,
    "y = Clip(x, , two)": np.minimum(X, 2),
    "y = Neg(n)": -N,
    "y = Relu<colour = 1>(x)": X,
}


def run_line(model):
    (line,) = [
        each.hint.partition(": model = ")[2] for each in ox.check(model).findings if "model = " in each.hint
    ]
    return eval(line, {"ox": ox, "model": model})


@pytest.mark.parametrize("nodes", CASES)
def test_an_offered_line_mends_the_model_whatever_its_names(nodes):
    expected = CASES[nodes]
    sizes = ", ".join(map(str, expected.shape))
    text = f"g (float[2, 2] x, int64[2, 2] n) => (float[{sizes}] y) <double two = {{2}}> {{ [it] {nodes} }}"
    model = ox.edit.rename(models.parse(text, 18), {name: name + HOSTILE for name in ("n", "y", "it")})
    mended = run_line(model).to_proto()
    onnx.checker.check_model(mended, full_check=True)
    session = ort_info.onnxruntime().InferenceSession(mended.SerializeToString(), ort_info.quiet_options())
    (found,) = session.run(["y" + HOSTILE], {"x": X, "n" + HOSTILE: N})
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, expected)


def test_a_pinned_dimension_can_be_freed():
    pinned, scans = ox.sample("final_case"), ox.sample_feeds("final_case")["image"][:3]
    one_by_one = np.vstack([ox.run(pinned, scan[None])["logits"] for scan in scans])
    np.testing.assert_allclose(ox.run(run_line(pinned), scans)["logits"], one_by_one, atol=1e-4)


def test_a_pinned_width_can_be_declared():
    model = models.parse(
        "g (float[n, k] x) => (float[n, 1] y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }", 18
    )
    assert run_line(model).inputs[0].shape == ("n", 2)


def test_onnx_s_newest_opset_can_be_made_to_load():
    if onnx.defs.onnx_opset_version() <= ort_info.newest_opset():
        pytest.skip("ONNX Runtime takes onnx's newest opset")
    graph = onnx.parser.parse_graph("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert ox.check(run_line(onnx.helper.make_model(graph))).loads

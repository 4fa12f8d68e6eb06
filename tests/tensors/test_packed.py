"""The real values of ONNX Runtime's packed weights, against what its operators compute with them."""

import numpy as np
import pytest
from ml_dtypes import int4, uint4
from onnx import helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer.patterns.quantisation import real_values
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.shapes.infer import Types
from tests.support import models, oracles

OPSETS = (("", 21), ("com.microsoft", 1))


def runtime_model(operator, inputs, weights, x, before=(), **attributes):
    node = helper.make_node(operator, inputs, ["y"], domain="com.microsoft", **attributes)
    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    given = models.value("x", x.shape, helper.np_dtype_to_tensor_dtype(x.dtype))
    return models.assemble([*before, node], [given], [models.value("y", None)], stored, OPSETS)


def weight_of(proto, name="w"):
    return ox.load(proto).values_by_id[name]


def random_bytes(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def random_scales(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def packed_matrix(rows=40, bits=4, zeros="none", is_flat=False, **changed):
    """A MatMulNBits, and the identity that makes it give its matrix."""
    columns, block = 5, 16
    blocks = -(-rows // block)
    weights = {"w": random_bytes(columns, blocks, block * bits // 8), "s": random_scales(columns, blocks)}
    if zeros == "packed":
        weights["z"] = random_bytes(columns, -(-blocks * bits // 8))
    elif zeros == "float":
        weights["z"] = random_scales(columns, blocks) * 7
    if is_flat:
        weights |= {name: array.ravel() for name, array in weights.items() if name != "w"}
    x = np.eye(rows, dtype=np.float32)
    attributes = {"K": rows, "N": columns, "bits": bits, "block_size": block} | changed
    return runtime_model("MatMulNBits", ["x", *weights], weights, x, **attributes), {"x": x}


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("rows", [32, 40])
@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, "none"), (4, "packed"), (4, "float"), (8, "none"), (8, "packed"), (2, "packed")]
)
def test_a_packed_matrix_is_the_one_that_the_runtime_multiplies_by(bits, zeros, rows, is_flat):
    proto, feeds = packed_matrix(rows, bits, zeros, is_flat)
    expected = oracles.run(proto, feeds)["y"]
    real = real_values(weight_of(proto))
    np.testing.assert_allclose(real.numpy(), expected, rtol=1e-5, atol=1e-5)
    part = real.read((range(29, 2, -3), range(1, 5, 2)))
    np.testing.assert_allclose(part, expected[29:2:-3, 1:5:2], rtol=1e-5, atol=1e-5)


def test_the_view_opens_on_the_real_matrix_and_offers_what_it_is_made_of():
    proto, feeds = packed_matrix(32, zeros="packed")
    readings = {each.label: each.tensor.numpy() for each in TensorSource.of_weight(weight_of(proto)).readings}
    assert list(readings) == ["Real values", "Codes", "Scales", "Zero points", "Bytes"]
    steps = readings["Codes"].astype(int) - readings["Zero points"].repeat(16, 0)
    expected = oracles.run(proto, feeds)["y"]
    np.testing.assert_allclose(steps * readings["Scales"].repeat(16, 0), expected, atol=1e-5)
    (face,) = (box.face for box in Diagram(ox.load(proto)).scene(Types()).boxes if box.item.node)
    assert (face.texts[0].words, [chip.words for chip in face.chips]) == ("MatMul · 4-bit", ["32×5"])


@pytest.mark.parametrize("changed", [{"K": 64}, {"N": 4}, {"block_size": 32}, {"weight_prepacked": 1}])
def test_bytes_that_do_not_fit_their_node_are_shown_as_bytes_with_the_reason(changed):
    (reading,) = TensorSource.of_weight(weight_of(packed_matrix(**changed)[0])).readings
    assert reading.tensor.shape == (5, 3, 8)
    assert "unknown" in reading.note or "only the bytes" in reading.note


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 4), (np.uint8, 8), (int4, 4), (uint4, 4)])
def test_a_packed_table_has_the_rows_that_the_runtime_looks_up(dtype, bits, has_zeros):
    per_element = 8 // bits if dtype is np.uint8 else 1
    weights = {"w": random_bytes(6, 48 // per_element).astype(dtype), "s": random_scales(6, 3)}
    if has_zeros:
        weights["z"] = random_bytes(6, -(-3 // per_element)).astype(dtype)
    x = np.arange(6)
    inputs = ["w", "x", *list(weights)[1:]]
    proto = runtime_model("GatherBlockQuantized", inputs, weights, x, bits=bits, block_size=16)
    np.testing.assert_allclose(real_values(weight_of(proto)).numpy(), oracles.run(proto, {"x": x})["y"])


def test_a_table_may_be_the_bytes_of_a_matrix_reshaped():
    weights = {"w": random_bytes(6, 2, 8), "s": random_scales(6, 2), "shape": np.int64([6, -1])}
    reshape = helper.make_node("Reshape", ["w", "shape"], ["table"])
    x = np.arange(6)
    proto = runtime_model("GatherBlockQuantized", ["table", "x", "s"], weights, x, [reshape], block_size=16)
    np.testing.assert_allclose(real_values(weight_of(proto)).numpy(), oracles.run(proto, {"x": x})["y"])


@pytest.mark.parametrize("scales", [(2,), (2, 8)])
def test_a_float_lstm_with_the_real_weights_gives_what_the_quantised_one_does(scales):
    weights = {
        "w": (random_bytes(2, 3, 8) // 2).astype(np.int8) - 64,
        "r": (random_bytes(2, 2, 8) // 2).astype(np.int8) - 64,
        "s": np.abs(random_scales(*scales)) / 50,
        "z": np.zeros(scales, np.int8),
    }
    x = random_scales(4, 1, 3)
    settings = {"hidden_size": 2, "direction": "bidirectional"}
    inputs = ["x", "w", "r", "", "", "", "", "", "s", "z", "s", "z"]
    proto = runtime_model("DynamicQuantizeLSTM", inputs, weights, x, **settings)
    real = [numpy_helper.from_array(real_values(weight_of(proto, n)).numpy().swapaxes(1, 2), n) for n in "wr"]
    lstm = helper.make_node("LSTM", ["x", "w", "r"], ["y"], **settings)
    plain = models.assemble([lstm], proto.graph.input, proto.graph.output, real)
    np.testing.assert_allclose(
        oracles.run(plain, {"x": x})["y"], oracles.run(proto, {"x": x})["y"], atol=0.01
    )


def test_a_float_attention_with_the_real_weight_gives_what_the_quantised_one_does():
    weights = {
        "w": (random_bytes(4, 12) // 2).astype(np.int8) - 64,
        "bias": random_scales(12),
        "x_scale": np.array(0.01, np.float32),
        "s": np.abs(random_scales(12)) / 100,
    }
    x = random_bytes(1, 3, 4)
    proto = runtime_model("QAttention", ["x", *weights], weights, x, num_heads=2)
    real = {"w": real_values(weight_of(proto)).numpy(), "bias": weights["bias"]}
    real_x = x * weights["x_scale"]
    plain = runtime_model("Attention", ["x", *real], real, real_x, num_heads=2)
    expected = oracles.run(proto, {"x": x})["y"]
    np.testing.assert_allclose(oracles.run(plain, {"x": real_x})["y"], expected, atol=1e-4)

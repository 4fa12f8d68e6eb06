import math
import statistics as exact_statistics

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnx_explorer as ox
from onnx_explorer.formats.convert import as_tensor
from onnx_explorer.patterns.quantisation import real_values
from onnx_explorer.render.tensor_view.tensor_data import TensorData
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import finish
from onnx_explorer.tensors.exact import exact
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane
from onnx_explorer.tensors.statistics import statistics
from onnx_explorer.tensors.tensor import whole
from tests.support import models
from tests.support.arrays import CODES, assert_same_bits, random_array, type_name


def summary(array):
    return finish(statistics(as_tensor(array)))


def test_statistics_over_many_blocks_equal_numpys():
    array = np.random.default_rng(0).normal(1000, 3, (900, 1000)).astype(np.float32)
    array.flat[[400_000, 500_001, 600_000, 700_000, 5]] = np.nan, np.nan, np.inf, -np.inf, 0
    found, finite = summary(array), array[np.isfinite(array)].astype(np.float64)
    assert (found.nans, found.positive_infinities, found.negative_infinities, found.zeros) == (2, 1, 1, 1)
    assert (found.minimum, found.maximum) == (finite.min(), finite.max())
    assert (found.mean, found.deviation) == pytest.approx((finite.mean(), finite.std()), rel=1e-12)
    assert found.histogram == np.histogram(finite, 64)[0].tolist()
    assert (found.places["nan"], found.places["minimum"], array.flat[found.places["maximum"]]) == (
        400_000,
        5,
        finite.max(),
    )


@pytest.mark.parametrize(
    "array",
    [
        np.int64([2**62, 2**62 + 2]),
        np.int64([-(2**63), 2**63 - 1]),
        np.float64([1.7e308, -1.7e308, 1e308]),
        np.float64([5e-324, 2e-323]),
    ],
)
def test_statistics_hold_at_the_ends_of_the_range(array):
    found = summary(array)
    assert (found.minimum, found.maximum) == (array.min(), array.max())
    assert found.deviation == pytest.approx(exact_statistics.pstdev(array.tolist()), rel=1e-9, abs=5e-324)
    assert sum(found.histogram) == array.size


def test_a_huge_sparse_tensor_is_summarised_from_its_entries():
    parts = map(numpy_helper.from_array, (np.float32([5, 7]), np.int64([0, 9])))
    found = summary(helper.make_sparse_tensor(*parts, [10**6] * 2))
    assert (found.zeros, found.minimum, found.places) == (10**12 - 2, 0, {"minimum": 1, "maximum": 9})
    assert (found.mean, found.deviation) == pytest.approx((12e-12, math.sqrt(74e-12)), rel=1e-6)


@pytest.mark.parametrize("code", CODES, ids=type_name)
def test_every_view_answers_for_every_type(code):
    data = TensorData(TensorSource.of(as_tensor(random_array(code, (3, 8, 9)))))
    cut = {"shown": [2, 1], "position": [1, 0, 0], "area": [0, 0, 9, 8]}
    assert np.shape(data.cells(**cut)) == (9, 8)
    if code != TensorProto.STRING:
        assert data.describe()["modes"] == ["Values", "Heatmap", "Tiles", "Image"]
        assert finish(data.statistics())["figures"]
        pictures = (
            finish(data.heatmap(**cut, pixels=[4, 4])),
            finish(data.tiles([1, 2], 0)),
            data.image([0, 0, 0]),
        )
        assert all(each["image"].startswith("data:image/png") for each in pictures)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("outlier", [np.nan, np.inf, -np.inf, 150.0, 0.0])
def test_one_outlier_survives_any_shrinking(outlier, transposed):
    array = np.random.default_rng(0).normal(100, 1, (1500, 700)).astype(np.float32)
    array[1234, 567] = outlier
    plane = Plane(as_tensor(array), *((1, 0) if transposed else (0, 1)), [0, 0])
    small = finish(pooled(plane, whole(plane.shape), (37, 37)))
    place = (1234 * 37 // 1500, 567 * 37 // 700)[:: -1 if transposed else 1]
    np.testing.assert_equal(small[place], outlier)
    assert np.count_nonzero(abs(small - 100) < 10) == small.size - 1


@pytest.mark.parametrize(
    ("element", "words"),
    [
        (np.int64(2**63 - 1), "9223372036854775807"),
        (np.float32(-0.0), "-0.0"),
        (np.float32(0.1), "0.1"),
        (np.float16(65504), "65504.0"),
        (ml_dtypes.bfloat16(0.1), "0.1"),
        (np.float16(0.1), "0.1"),
        (ml_dtypes.int4(-8), "-8"),
        (np.complex64(complex(np.nan, -0.0)), "NaN-0.0j"),
        ("a\n", r"'a\n'"),
        (b"\xff", r"b'\xff'"),
    ],
)
def test_elements_read_exactly(element, words):
    assert exact(element) == words


def test_a_float16_reads_back_and_is_as_short_as_numpys():
    halves = np.arange(0, 0x7C00, 13, dtype=np.uint16).view(np.float16)
    for half in halves:
        assert np.float16(exact(half)) == half
        assert len(exact(half)) <= len(repr(float(np.format_float_scientific(half))))


@pytest.mark.parametrize(
    ("element", "scale_shape", "attributes"),
    [
        (TensorProto.UINT8, (), {}),
        (TensorProto.INT8, (6,), {"axis": 0}),
        (TensorProto.INT8, (10,), {"axis": -1}),
        (TensorProto.INT4, (6, 3), {"axis": 1, "block_size": 4}),
        (TensorProto.UINT4, (2, 10), {"axis": 0, "block_size": 3}),
    ],
)
def test_real_values_equal_dequantize_linear(element, scale_shape, attributes):
    scale = np.asarray(np.random.default_rng(0).random(scale_shape), np.float32)
    arrays = {"w": random_array(element, (6, 10)), "s": scale, "z": random_array(element, scale_shape, 1)}
    node = helper.make_node("DequantizeLinear", list(arrays), ["y"], **attributes)
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    proto = models.assemble([node], [], [models.value("y", None)], weights, [("", 21)])
    real, expected = real_values(ox.load(proto).value("w")), ReferenceEvaluator(proto).run(None, {})[0]
    assert_same_bits(real.numpy(), expected)
    assert_same_bits(real.read((range(5, 0, -2), range(3, 9))), expected[5:0:-2, 3:9])


def test_quantised_minilm_reads_as_its_float_weights(real_model):
    original, quantised = (ox.load(real_model(name)) for name in ("minilm", "minilm_quantised"))
    weights = [each for each in quantised.initializers if each.name.endswith("_quantized")]
    assert len(weights) == 39
    for weight in weights:
        expected = original.value(weight.name.removesuffix("_quantized")).numpy()
        assert abs(real_values(weight).numpy() - expected).max() < abs(expected).max() / 60

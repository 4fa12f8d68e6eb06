"""A size that inference gives is the size that ONNX Runtime's run has."""

import random

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import sympy
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

import onnx_explorer as ox
from tests.support import models, random_nodes

REFUSALS = (ort_errors.Fail, ort_errors.InvalidArgument, ort_errors.InvalidGraph, ort_errors.RuntimeException)


def real_shapes(case, shapes):
    """By input shape, for those that it runs on. With named sizes, the runtime folds nothing."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = ort.InferenceSession(case.model(case.named_shape).SerializeToString(), options)
    except REFUSALS:
        return {}
    found = {}
    for shape in shapes:
        try:
            found[tuple(shape)] = [each.shape for each in session.run(None, case.feeds(shape))]
        except REFUSALS:
            continue
    return found


def assert_true(case, inferred, shape, real):
    symbols = {f"n{axis}": sympy.Integer(size) for axis, size in enumerate(shape)}
    for value, actual in zip(inferred.outputs, real, strict=True):
        if value.shape is None:
            continue
        for claimed, size in zip(value.shape, actual, strict=True):
            number = sympy.parse_expr(claimed, symbols) if isinstance(claimed, str) else claimed
            if isinstance(claimed, str) and number <= 0 and case.op_type.endswith("Pool"):
                continue  # The input is smaller than the window, which a formula does not cover.
            assert number in (None, size), (case, shape, value.shape, actual)


@pytest.mark.parametrize("kind", random_nodes.KINDS, ids=lambda kind: kind.__name__)
def test_fixed_sizes_are_the_runs_or_are_disputed(kind):
    rng, ran = random.Random(0), 0
    for case in (kind(rng) for _ in range(50)):
        for shape, real in real_shapes(case, [case.shape]).items():
            ran += 1
            inferred = ox.infer_shapes(case.model(case.shape))
            assert_true(case, inferred, shape, real)
            is_whole = [value.shape for value in inferred.outputs] == real
            assert [each.code for each in inferred.findings] == ([] if is_whole else ["disputed-shape"]), case
    assert ran >= 30


@pytest.mark.parametrize("kind", random_nodes.KINDS, ids=lambda kind: kind.__name__)
def test_formulas_hold_at_other_sizes(kind):
    rng, ran = random.Random(1), 0
    for case in (kind(rng) for _ in range(8)):
        inferred = ox.infer_shapes(case.model(case.named_shape))
        shapes = [case.shape, *(case.other_shape(rng) for _ in range(6))]
        for shape, real in real_shapes(case, shapes).items():
            ran += 1
            assert_true(case, inferred, shape, real)
    assert ran >= 8


@pytest.mark.parametrize(
    ("size", "constants", "node", "by_runtime", "by_onnx"),
    [
        (5, "", "MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)", 3, 4),
        (10, "<float[3] s = {1, 1, 0.7}>", 'Resize(x, "", s)', 7, 6),
        (
            5,
            "<int64[1] s = {2}, int64[1] e = {2147483647}, int64[1] k = {-1}>",
            "Slice(x, s, e, s, k)",
            3,
            0,
        ),
    ],
)
def test_a_dispute_names_both_sizes_and_stores_neither(size, constants, node, by_runtime, by_onnx):
    model = models.parse(f"g (float[1, 1, {size}] x) => (float[?, ?, ?] y) {constants} {{ y = {node} }}", 18)
    inferred = ox.infer_shapes(model)
    assert inferred.outputs[0].shape == (1, 1, None)
    (finding,) = inferred.findings
    assert f"[1, 1, {by_runtime}] in ONNX Runtime and [1, 1, {by_onnx}] by onnx" in finding.message
    onnx.checker.check_model(inferred.to_proto(), full_check=True)
    assert ox.run(inferred, np.zeros((1, 1, size), np.float32))["y"].shape == (1, 1, by_runtime)
    assert ox.check(model).valid
    assert ox.infer_shapes(model, {"x": (1, 1, "n")}).findings[0].code == "disputed-shape"


@pytest.mark.parametrize(
    "node",
    [
        "MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x)",
        "MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(x)",
        "AveragePool<kernel_shape = [3]>(x)",
        'Resize(x, "", half)',
    ],
)
def test_usual_nodes_keep_their_formula(node):
    text = f"g (float[1, 1, n] x) => (float[] y) <float[3] half = {{1, 1, 0.5}}> {{ y = {node} }}"
    inferred = ox.infer_shapes(models.parse(text, 18))
    assert isinstance(inferred.outputs[0].shape[2], str)
    assert not inferred.findings


def test_a_range_of_floats_has_the_runs_length_or_none():
    rng, disputed = random.Random(0), 0
    for _ in range(60):
        start, delta = rng.choice((0, 0.1, 0.3, 1, -1)), rng.choice((0.1, 0.2, 0.3, 0.7, 0.01))
        limit = round(start + delta * rng.randint(1, 30), 3)
        constants = f"float a = {{{start}}}, float b = {{{limit}}}, float d = {{{delta}}}"
        model = models.parse(f"g () => (y) <{constants}> {{ y = Range(a, b, d) }}", 18)
        (real,) = ort.InferenceSession(model.SerializeToString()).run(None, {})
        shape = ox.infer_shapes(model).outputs[0].shape
        assert shape in (real.shape, (None,)), constants
        disputed += shape == (None,)
    assert 0 < disputed < 10


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def contributed(op_type, shape, constants, outputs=1, element=onnx.TensorProto.FLOAT, **attributes):
    return random_nodes.Case(
        op_type, 21, shape, range(0), constants, attributes, outputs, "com.microsoft", element
    )


def grouped_attention(past):
    cache, lengths = ones(1, 1, past, 8), [np.int32([2]), np.array(3, np.int32)]
    constants = [ones(1, 1, 8), ones(1, 1, 8), cache, cache, *lengths]
    return contributed("GroupQueryAttention", [1, 1, 16], constants, 3, num_heads=2, kv_num_heads=1)


def packed_table(bits):
    constants = [ones(2, 3, dtype=np.int64), ones(5, 8 // bits)]
    uint8 = onnx.TensorProto.UINT8
    return contributed("GatherBlockQuantized", [5, 16], constants, 1, uint8, bits=bits, block_size=16)


def quantised(op_type, shape, weights=(), **attributes):
    scaling = [ones(), ones(dtype=np.uint8)]
    others = [part for each in weights for part in (ones(*each, dtype=np.uint8), *scaling)]
    return contributed(op_type, shape, [*scaling, *others, *scaling], 1, onnx.TensorProto.UINT8, **attributes)


@pytest.mark.parametrize(
    "case",
    [
        grouped_attention(past=2),
        grouped_attention(past=8),
        packed_table(bits=4),
        packed_table(bits=8),
        contributed("MultiHeadAttention", [2, 3, 4], [ones(2, 5, 4), ones(2, 5, 6)], 3, num_heads=2),
        contributed("TransposeMatMul", [3, 2], [ones(3, 4)], transA=1),
        quantised("QLinearAdd", [3, 1], [(2, 1, 4)]),
        quantised("QLinearMul", [3, 1], [(2, 1, 4)]),
        quantised("QLinearConv", [1, 5, 6, 2], [(4, 2, 3, 3)], channels_last=1),
        quantised("QLinearGlobalAveragePool", [1, 3, 4, 5], channels_last=0),
        quantised("QLinearGlobalAveragePool", [1, 3, 4, 5], channels_last=1),
    ],
    ids=lambda case: case.op_type,
)
def test_the_runtimes_own_operators_have_the_runs_shapes(case):
    (real,) = real_shapes(case, [case.shape]).values()
    assert [value.shape for value in ox.infer_shapes(case.model(case.shape)).outputs] == real


def test_a_fused_products_cost_follows_its_transposes():
    rng = random.Random(2)
    for case in (random_nodes.fused_product(rng) for _ in range(20)):
        model = case.model(case.shape)
        (product,) = ort.InferenceSession(model.SerializeToString()).run(
            None, {"x": np.ones(case.shape, "f")}
        )
        assert ox.summary(model).macs == product.sum()  # With ones on both sides, each term adds 1.


def test_a_broadcast_of_very_many_unrelated_sizes_has_no_formula():
    def summed(count):
        names = [f"x{at}" for at in range(count)]
        inputs = ", ".join(f"float[?, 4] {name}" for name in names)
        model = models.parse(f"g ({inputs}) => (float[] y) {{ y = Sum({', '.join(names)}) }}")
        return ox.infer_shapes(model).outputs[0].shape

    assert summed(3) == ("Max(x0_dim0, x1_dim0, x2_dim0)", 4)
    assert summed(12) == (None, 4)

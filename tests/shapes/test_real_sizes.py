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

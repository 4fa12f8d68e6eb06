"""Answers from onnx and ONNX Runtime, with none of our code in between."""

import functools
import warnings

import numpy as np
import onnx
import onnxruntime


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def passes_full_check(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def run(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, feeds), strict=True))


def capture(source, feeds):
    """Every value of the main graph, as people get them by hand."""
    proto = (
        onnx.ModelProto.FromString(source.SerializeToString())
        if isinstance(source, onnx.ModelProto)
        else onnx.load(source)
    )
    outputs = {each.name for each in proto.graph.output}
    proto.graph.output.extend(
        onnx.ValueInfoProto(name=name)
        for node in proto.graph.node
        for name in node.output
        if name and name not in outputs
    )
    return run(proto, feeds)


def is_expected(actual, expected, case):
    """By the tolerances of onnx's own test runner."""
    if isinstance(expected, onnx.TensorProto):
        expected = onnx.numpy_helper.to_array(expected)
    if expected is None or actual is None:
        return expected is actual
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(
            is_expected(*pair, case) for pair in zip(actual, expected, strict=True)
        )
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind in "OU":
        return actual.tolist() == expected.tolist()
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = [each if each.dtype.kind == "c" else each.astype(np.float64) for each in (actual, expected)]
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape) and np.allclose(
        *wide, rtol, case.atol, equal_nan=True
    )

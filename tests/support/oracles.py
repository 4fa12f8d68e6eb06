"""Answers from onnx and ONNX Runtime, with none of our code in between."""

import functools
import warnings

import onnx
import onnxruntime


@functools.cache
def node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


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

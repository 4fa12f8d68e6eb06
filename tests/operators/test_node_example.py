"""A model's node in the playground: it runs, it fits, and what it says of itself is true."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer.operators.node_example import fitting
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.operators.trial import MOST_CELLS, try_out
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.steps import finish

RANDOM = np.random.default_rng(0)
MICROSOFT = "com.microsoft"


def floats(*shape):
    return RANDOM.random(shape, np.float32)


def ints(*numbers):
    return np.array(numbers, np.int64)


def one_node(op_type, inputs, outputs=1, domain="", **attributes):
    """The first input is fed, and the others are weights."""
    names = ["" if each is None else f"i{at}" for at, each in enumerate(inputs)]
    results = [f"o{at}" for at in range(outputs)]
    fed = helper.make_tensor_value_info("i0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), None)
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "g",
        [fed],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(each, name) for name, each in zip(names, inputs, strict=True) if name][1:],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), {"i0": inputs[0]}


def cut_down(proto, feeds):
    trace = ox.trace(proto, feeds)
    operands = subject_of(trace).recorded_operands(trace.model.nodes[0])
    found = finish(fitting(operands))
    trial = try_out(operands.operator, found.example, with_sources=False)
    return found.example, trial, " ".join(found.notes)


def packed_product(first):
    weight = RANDOM.integers(0, 256, (24, 3, 16), np.uint8)
    zeros = RANDOM.integers(0, 256, 24 * 2, np.uint8)
    settings = {"K": 96, "N": 24, "bits": 4, "block_size": 32}
    return one_node("MatMulNBits", [first, weight, floats(24 * 3), zeros], 1, MICROSOFT, **settings)


CASES = {
    "depthwise": one_node("Conv", [floats(1, 48, 30, 30), floats(48, 1, 5, 5), floats(48)], group=48),
    "dilated": one_node("Conv", [floats(1, 16, 200), floats(8, 16, 7)], dilations=[5], strides=[2]),
    "transposed": one_node(
        "ConvTranspose", [floats(1, 16, 50), floats(16, 8, 16), floats(8)], strides=[8], pads=[4, 4]
    ),
    "pool": one_node("MaxPool", [floats(2, 8, 40, 40)], kernel_shape=[3, 3], strides=[2, 2]),
    "reshape across": one_node("Reshape", [floats(6, 35), ints(15, -1)]),
    "backward slice": one_node("Slice", [floats(30, 40), ints(-3), ints(-(2**62)), ints(1), ints(-2)]),
    "split": one_node("Split", [floats(5, 90), ints(60, 20, 10)], 3, axis=1),
    "reflection": one_node("Pad", [floats(9, 50), ints(0, 20, 0, 20)], mode="reflect"),
    "gather": one_node("Gather", [floats(500, 16), ints(499, -300, 7)]),
    "scatter": one_node("ScatterND", [floats(20, 30, 8), ints(19, 29, 4, 11).reshape(2, 2), floats(2, 8)]),
    "top": one_node("TopK", [floats(3, 200), ints(50)], 2),
    "resize": one_node("Resize", [floats(1, 3, 40, 40), None, None, ints(1, 3, 20, 80)]),
    "pixels": one_node("DepthToSpace", [floats(1, 36, 8, 8)], blocksize=3),
    "norm": one_node("GroupNormalization", [floats(1, 64, 9, 9), floats(64), floats(64)], num_groups=8),
    "lstm": one_node("LSTM", [floats(9, 1, 20), floats(1, 64, 20), floats(1, 64, 16)], 2, hidden_size=16),
    "heads": one_node(
        "MultiHeadAttention",
        [floats(1, 9, 96), floats(1, 7, 96), floats(1, 7, 96)],
        1,
        MICROSOFT,
        num_heads=6,
    ),
    "packed": packed_product(floats(1, 5, 96)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_cut_node_runs_and_fits(case):
    example, trial, notes = cut_down(*CASES[case])
    assert trial.outputs, trial.findings
    assert max(np.size(each) for each in (*example.inputs, *trial.outputs.values())) <= MOST_CELLS
    assert "Cut down" in notes
    for real in CASES[case][0].graph.node[0].attribute:
        assert example.attributes[real.name] == real or f"{real.name} (was " in notes


def test_packed_weights_keep_their_own_scales_and_zero_points():
    first = floats(2, 96)
    first[:, 32:] = 0  # So the first block alone makes the result.
    proto, feeds = packed_product(first)
    (whole,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feeds)
    small = cut_down(proto, feeds)[1].outputs["Y"]
    np.testing.assert_allclose(small, whole[:, : small.shape[1]], rtol=1e-4)


def test_a_reshape_still_splits_the_same_axis_and_keeps_its_zeros():
    example, trial, notes = cut_down(*one_node("Reshape", [floats(1, 9, 384), ints(0, 0, -1, 32)]))
    batch, tokens, heads, size = trial.outputs["reshaped"].shape
    assert example.inputs[0].shape == (batch, tokens, heads * size)
    assert (list(example.inputs[1]), heads > 1) == ([0, 0, -1, size], True)
    assert "shape (was [0, 0, -1, 32])" in notes


def test_a_dead_corner_is_passed_over():
    data = floats(40, 40)
    data[:10] = 0
    example, _, notes = cut_down(*one_node("Softmax", [data]))
    np.testing.assert_array_equal(example.inputs[0], data[18:22, 18:22])
    assert "50% along" in notes


def test_a_node_that_failed_fails_in_the_same_way():
    example, trial, _ = cut_down(*one_node("Reshape", [floats(30, 40), ints(7, -1)]))
    assert (example.inputs[0].shape, trial.outputs) == ((30, 40), None)


def test_a_large_constant_is_cut():
    stored = floats(50, 60)
    node = helper.make_node("Constant", [], ["y"], value=numpy_helper.from_array(stored))
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")])
    model = ox.load(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]))
    operands = Operands.made_up(model.nodes[0], None)
    outputs = try_out(operands.operator, finish(fitting(operands)).example).outputs
    np.testing.assert_array_equal(outputs["output"], stored[:4, :4])

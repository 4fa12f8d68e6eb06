"""ONNX Runtime's own operators: shapes against its runs, and costs against the same work in standard operators."""

import itertools

import numpy as np
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

import onnx_explorer as ox
from tests.support import oracles

BATCH, LENGTH, HEADS, WIDTH = 2, 3, 4, 16
HIDDEN = HEADS * WIDTH


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def codes(*shape):
    return ones(*shape, dtype=np.uint8)


SCALING = [ones(), codes()]
X = ones(BATCH, LENGTH, HIDDEN)


def one_node(op_type, inputs, outputs=1, **attributes):
    """The first input is fed and the others are stored. None leaves one out."""
    names = ["" if each is None else f"i{at}" for at, each in enumerate(inputs)]
    results = [f"o{at}" for at in range(outputs)]
    domain = "" if op_type in ("LayerNormalization", "SimplifiedLayerNormalization") else "com.microsoft"
    node = helper.make_node(op_type, names, results, domain=domain, **attributes)
    fed = helper.make_tensor_value_info(
        "i0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), inputs[0].shape
    )
    stored = [numpy_helper.from_array(each, name) for name, each in zip(names, inputs, strict=True) if name]
    graph = helper.make_graph(
        [node], op_type, [fed], [ValueInfoProto(name=each) for each in results], stored[1:]
    )
    opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), {"i0": inputs[0]}


def packed_product(bits, block, rows, zero_points=False):
    blocks = -(-rows // block)
    inputs = [ones(2, 3, rows), codes(5, blocks, block * bits // 8), ones(5, blocks)]
    if zero_points:
        inputs.append(codes(5, -(-blocks * bits // 8)))
    return one_node("MatMulNBits", inputs, K=rows, N=5, bits=bits, block_size=block)


def grouped(is_packed, cache_heads, room, total, outputs=3, **attributes):
    new = ones(1, LENGTH, cache_heads * WIDTH)
    inputs = [np.concatenate([X[:1], new, new], -1), None, None] if is_packed else [X[:1], new, new]
    past = None if room is None else ones(1, cache_heads, room, WIDTH)
    inputs += [past, past, np.int32([total - 1]), np.array(total, np.int32)]
    if attributes.get("do_rotary"):
        inputs += [ones(32, WIDTH // 2)] * 2
    return one_node(
        "GroupQueryAttention", inputs, outputs, num_heads=HEADS, kv_num_heads=cache_heads, **attributes
    )


def multi_head(keys, value_width, past=0, outputs=3):
    inputs = [X, ones(BATCH, keys, HIDDEN), ones(BATCH, keys, HEADS * value_width)]
    if past:
        inputs += [None, None, None, ones(BATCH, HEADS, past, WIDTH), ones(BATCH, HEADS, past, value_width)]
    model, feeds = one_node("MultiHeadAttention", inputs, outputs, num_heads=HEADS)
    model.graph.output[-1].type.tensor_type.elem_type = 1  # ONNX Runtime cannot infer that of the scores.
    return model, feeds


def projecting(past, is_quantised=False):
    cache = ones(2, BATCH, HEADS, past, WIDTH) if past else None
    data, weight, bias = ones(BATCH, LENGTH, 10), ones(10, 3 * HIDDEN), ones(3 * HIDDEN)
    if is_quantised:
        inputs = [
            data.astype(np.uint8),
            weight.astype(np.uint8),
            bias,
            ones(),
            ones(),
            None,
            None,
            None,
            cache,
        ]
        return one_node("QAttention", inputs, 2, num_heads=HEADS)
    return one_node("Attention", [data, weight, bias, None, cache], 2, num_heads=HEADS)


def products():
    for bits, block, rows in itertools.product((2, 4, 8), (16, 32), (64, 40)):
        yield packed_product(bits, block, rows, zero_points=rows == 40)
    yield one_node(
        "MatMulBnb4", [ones(2, 3, 32), codes(80), ones(10)], K=32, N=5, block_size=16, quant_type=1
    )


def attentions():
    for is_packed, heads, (room, total) in itertools.product(
        (0, 1), (1, 4), [(None, 3), (0, 3), (2, 5), (9, 5)]
    ):
        yield grouped(is_packed, heads, room, total)
    yield grouped(True, 2, 2, 5, do_rotary=1)
    yield grouped(False, 2, 2, 5, outputs=4, qk_output=1)
    yield grouped(False, 2, 4, 7, sliding_window_cache=1, local_window_size=4)
    yield from (
        multi_head(5, 16),
        multi_head(5, 8),
        multi_head(3, 16, past=4),
        multi_head(3, 16, 4, outputs=4),
    )
    split = ones(BATCH, HEADS, 7, WIDTH)
    yield one_node("MultiHeadAttention", [X, split, split], num_heads=HEADS)
    yield from itertools.starmap(projecting, itertools.product((0, 5), (False, True)))
    yield one_node("Attention", [X, ones(HIDDEN, 28), ones(28)], num_heads=2, qkv_hidden_sizes=[8, 8, 12])


def others():
    for axis in (-1, 1):
        yield one_node("LayerNormalization", [X, ones(*X.shape[axis:])], 3, axis=axis)
        yield one_node("SimplifiedLayerNormalization", [X, ones(*X.shape[axis:])], 2, axis=axis)
    for op_type, skip in itertools.product(
        ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), (X, X[0])
    ):
        yield one_node(op_type, [X, skip, ones(HIDDEN)], 4)
    for data in (X, ones(BATCH, HEADS, LENGTH, WIDTH)):
        yield one_node("RotaryEmbedding", [data, np.int64([0]), ones(8, WIDTH // 2), ones(8, WIDTH // 2)])
    yield one_node("BiasGelu", [X, ones(HIDDEN)])
    yield one_node("NhwcMaxPool", [codes(1, 6, 8, 3)], kernel_shape=[2, 2], strides=[2, 2])
    yield one_node("QLinearSigmoid", [codes(2, 3), *SCALING, *SCALING])
    yield one_node("QLinearLeakyRelu", [codes(2, 3), *SCALING, *SCALING])
    yield one_node("QLinearSoftmax", [codes(2, 3), *SCALING, *SCALING], opset=13)
    yield one_node("QLinearConcat", [*SCALING, codes(2, 3), *SCALING, codes(2, 4), *SCALING], axis=-1)
    branches = [codes(3, 1), *SCALING, codes(4), *SCALING]
    yield one_node("QLinearWhere", [ones(2, 1, 1, dtype=bool), *branches, *SCALING])


def operator_of(case):
    return case[0].graph.name


@pytest.mark.parametrize("case", [*products(), *attentions(), *others()], ids=operator_of)
def test_every_output_has_the_type_that_a_run_gives(case):
    model, feeds = case
    real = [(each.dtype, each.shape) for each in oracles.run(model, feeds).values()]
    assert [(value.dtype, value.shape) for value in ox.infer_shapes(model).outputs] == real


@pytest.mark.parametrize("case", list(products()), ids=operator_of)
def test_a_packed_weight_costs_what_its_matrix_does(case):
    model, feeds = case
    rows = feeds["i0"].shape[-1]
    found = ox.summary(model)
    assert (found.parameters, found.macs) == (rows * 5, oracles.run(model, feeds)["o0"].size * rows)


def spelt_out_macs(batch, keys, value_width=WIDTH):
    heads = f"{batch}, {HEADS}"
    inputs = (
        f"float[{heads}, {LENGTH}, {WIDTH}] q, float[{heads}, {WIDTH}, {keys}] k, "
        f"float[{heads}, {keys}, {value_width}] v"
    )
    text = f"g ({inputs}) => (float[] y) {{ s = MatMul(q, k)  y = MatMul(s, v) }}"
    return ox.summary(ox.parse(f'<ir_version: 10, opset_import: ["": 21]> {text}')).macs


def test_attention_costs_what_it_does_when_spelt_out():
    for is_packed, room in itertools.product((False, True), (2, 9)):
        assert ox.summary(grouped(is_packed, 2, room, 5)[0]).macs == spelt_out_macs(1, 5)
    assert ox.summary(multi_head(5, 8)[0]).macs == spelt_out_macs(BATCH, 5, 8)
    assert ox.summary(multi_head(3, 16, past=4)[0]).macs == spelt_out_macs(BATCH, 7)
    projection = BATCH * LENGTH * 10 * 3 * HIDDEN
    for past, is_quantised in itertools.product((0, 5), (False, True)):
        model, _ = projecting(past, is_quantised)
        assert ox.summary(model).macs == projection + spelt_out_macs(BATCH, LENGTH + past)


def test_tables_of_angles_are_not_parameters():
    model, _ = one_node("RotaryEmbedding", [X, np.int64([0]), ones(8, 8), ones(8, 8)])
    assert ox.summary(model).parameters == 0


@pytest.mark.parametrize("bits", [4, 8])
def test_a_packed_table_counts_its_numbers_through_a_reshape(bits):
    model, _ = one_node(
        "GatherBlockQuantized",
        [codes(5, 16), np.int64(range(5)), ones(5, 8 // bits)],
        bits=bits,
        block_size=16,
    )
    graph = model.graph
    del graph.input[:]
    graph.initializer.extend(
        [numpy_helper.from_array(codes(80), "flat"), numpy_helper.from_array(np.int64([5, 16]), "to")]
    )
    graph.node.insert(0, helper.make_node("Reshape", ["flat", "to"], ["i0"]))
    assert ox.summary(model).parameters == oracles.run(model, {})["o0"].size


def test_an_input_that_does_not_fit_a_packed_weight_is_a_conflict():
    model, _ = one_node("MatMulNBits", [ones(2, 48), codes(5, 2, 16), ones(5, 2)], K=64, N=5, block_size=32)
    (finding,) = ox.infer_shapes(model).findings
    assert finding.code == "shape-conflict"
    assert "48 wide" in finding.message


@pytest.mark.parametrize("columns", [-5, 2.5, "five", [5]])
def test_a_malformed_attribute_gives_no_size(columns):
    model, _ = one_node("MatMulNBits", [ones(2, 64), codes(5, 2, 16), ones(5, 2)], K=64, N=columns)
    assert ox.infer_shapes(model).outputs[0].shape == (2, None)

"""Restoring parts where they are not plain layers of the main graph."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnx_explorer as ox
from tests.mending.test_mend import ROUNDING, ROWS, error_of, in_four_bits, layers, quantised
from tests.support import models

WEIGHTS = {
    name: np.random.default_rng(at).normal(size=(32, 32)).astype(np.float32) for at, name in enumerate("vw")
}


def test_a_layer_inside_a_branch_is_restored_there(tmp_path):
    reference = models.parse(
        """g (float[4, 32] x) => (float[4, 32] y) <bool yes = {1}> {
            [outer] h = MatMul(x, v)
            [branch] y = If(yes) <
                then_branch = a () => (float[4, 32] p) { [inner] p = MatMul(h, w) },
                else_branch = b () => (float[4, 32] q) { [other] q = Neg(h) }>
        }""",
        weights=WEIGHTS,
    )
    small = quantised(reference, "dynamic", tmp_path, extra_options={"EnableSubgraph": True})
    assert len(ox.load(small).find("MatMulInteger")) == 2
    result = ox.mend(reference, small, ROWS[:2], ROUNDING)
    assert error_of(reference, result.model, ROWS) <= ROUNDING
    assert [node.graph.role for node in result.model.find("MatMul")] == ["", "then_branch"]


@pytest.mark.parametrize("spared", [[], ["again"]])
def test_a_shared_weight_is_stored_once(spared, tmp_path):
    reference = models.parse(
        "g (float[4, 32] x) => (float[4, 32] y) { [once] h = MatMul(x, w) \n [again] y = MatMul(h, w) }",
        weights={"w": WEIGHTS["w"]},
    )
    small = quantised(reference, "dynamic", tmp_path, nodes_to_exclude=spared)
    result = ox.mend(reference, small, ROWS[:2], ROUNDING)
    assert error_of(reference, result.model, ROWS) <= ROUNDING
    assert [weight.name for weight in result.model.initializers] == ["w"]


def test_weights_in_constant_nodes_and_a_raised_opset(tmp_path):
    reference = layers()
    small = in_four_bits(reference)
    small.opset_import[0].version = 21
    constants = [
        helper.make_node("Constant", [], [each.name], value=each) for each in reference.graph.initializer
    ]
    graph = reference.graph
    reference = models.assemble([*constants, *graph.node], graph.input, graph.output)
    onnx.save(reference, tmp_path / "reference.onnx")
    result = ox.mend(tmp_path / "reference.onnx", small, ROWS[:2], ROUNDING)
    assert error_of(reference, result.model, ROWS) <= ROUNDING


def test_a_gemm_that_the_quantiser_split_comes_back_with_its_bias_once(tmp_path):
    reference = models.parse(
        "g (float[4, 32] x) => (float[4, 32] y) { [dense] y = Gemm <transB = 1> (x, w, b) }",
        weights={"w": WEIGHTS["w"], "b": WEIGHTS["v"][0]},
    )
    result = ox.mend(reference, quantised(reference, "dynamic", tmp_path), ROWS[:2], ROUNDING)
    assert error_of(reference, result.model, ROWS) <= ROUNDING
    again = quantised(reference, "dynamic", tmp_path, nodes_to_exclude=result.exclude)
    assert error_of(reference, again, ROWS) <= ROUNDING


def test_four_bit_weights_in_a_float16_model():
    from onnxruntime.transformers.float16 import convert_float_to_float16

    reference = layers()
    small = convert_float_to_float16(in_four_bits(reference), keep_io_types=True)
    assert TensorProto.FLOAT16 in {each.data_type for each in small.graph.initializer}
    result = ox.mend(reference, small, ROWS[:2], 0.01)
    assert result.met
    assert error_of(reference, result.model, ROWS) <= 0.01


def test_an_operator_that_the_older_opset_writes_with_attributes(tmp_path):
    reference = layers(activation="Clip <min = 0.0, max = 6.0> (h{})")
    reference.opset_import[0].version = 9
    result = ox.mend(reference, quantised(reference, "QDQ", tmp_path), ROWS[:2], ROUNDING)
    assert result.model.opsets[""] >= 11
    assert error_of(reference, result.model, ROWS) <= ROUNDING

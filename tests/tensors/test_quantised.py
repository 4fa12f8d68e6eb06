import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnx_explorer as ox
from onnx_explorer.patterns.quantisation import real_values
from tests.support import models
from tests.support.arrays import assert_same_bits


def of_constants(op_type, arrays, element, opset, **attributes):
    node = helper.make_node(op_type, list(arrays), ["y"], **attributes)
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    output = helper.make_tensor_value_info("y", element, None)
    return models.assemble([node], [], [output], weights, [("", opset)])


@pytest.mark.parametrize("scale_type", [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16])
@pytest.mark.parametrize("asked", [0, TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_real_values_have_the_type_that_dequantize_linear_gives(scale_type, asked):
    scale = np.array(0.1, helper.tensor_dtype_to_np_dtype(scale_type))
    arrays = {"w": np.arange(-100, 100, dtype=np.int8), "s": scale}
    attributes = {"output_dtype": asked} if asked else {}
    proto = of_constants("DequantizeLinear", arrays, asked or scale_type, 23, **attributes)
    (expected,) = ReferenceEvaluator(proto).run(None, {})
    assert_same_bits(real_values(ox.load(proto).value("w")).numpy(), expected)


def test_each_matrix_of_a_stack_has_its_own_scales():
    rng = np.random.default_rng(0)
    one, zero = np.array(1, np.float32), np.array(0, np.int8)
    arrays = {"a": np.int8([np.eye(4)] * 2), "a_scale": one, "a_zero": zero}
    arrays["b"] = rng.integers(-9, 9, (2, 4, 3), np.int8)
    arrays["b_scale"] = np.float32(rng.integers(1, 6, (2, 1, 3)))
    arrays["b_zero"] = rng.integers(-3, 3, (2, 1, 3), np.int8)
    proto = of_constants("QLinearMatMul", {**arrays, "y_scale": one, "y_zero": zero}, TensorProto.INT8, 18)
    (expected,) = ort.InferenceSession(proto.SerializeToString()).run(None, {})
    real = real_values(ox.load(proto).value("b"))
    np.testing.assert_array_equal(real.numpy(), expected)
    np.testing.assert_array_equal(
        real.read((range(1, 2), range(1, 4), range(2, 0, -1))), expected[1:, 1:, 2:0:-1]
    )
    assert real.rule.endswith("axis 2 of each matrix")

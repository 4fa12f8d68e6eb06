"""ONNX Runtime's own operators on quantised numbers."""

import numpy as np

from onnx_explorer.operators.recipes.arithmetic_recipes import ARITHMETIC
from onnx_explorer.operators.recipes.recipe import (
    PULSE,
    Recipes,
    bools,
    counting,
    eye,
    floats,
    int8,
    int32,
    int64,
    ones,
    recipe,
    uint8,
    zeros,
)

# A scale with its zero point.
_UNITS = (floats(1), uint8(0))
_HALVES = (floats(0.5), uint8(0))
_AROUND_100 = (floats(1), uint8(100))

_BYTES = uint8([[2, 4], [6, 8]])
_IMAGE = uint8(counting(1, 1, 4, 4) * 2)
_SIGNED = uint8([90, 98, 100, 102, 110])
_WEIGHTS = uint8([[2, 0], [0, 20]])
# 0 to 15, two to a byte with the first in the low half.
_NIBBLES = uint8([low + 16 * (low + 1) for low in range(0, 16, 2)])
_NIBBLES_HIGH_FIRST = uint8([16 * high + high + 1 for high in range(0, 16, 2)])

QUANTISED: Recipes = {
    "QuantizeLinear": ARITHMETIC["QuantizeLinear"],
    "DequantizeLinear": ARITHMETIC["DequantizeLinear"],
    "MatMulNBits": [
        recipe(
            "(4 bits − 8) × scale",
            *(eye(16)[[0, 8, 15]], _NIBBLES.reshape(1, 1, 8), floats([10])),
            K=16,
            N=1,
            bits=4,
            block_size=16,
        )
    ],
    "MatMulBnb4": [
        recipe(
            "three codes of NF4",
            eye(16)[[0, 7, 15]],
            _NIBBLES_HIGH_FIRST,
            floats([10]),
            K=16,
            N=1,
            block_size=16,
            quant_type=1,
        )
    ],
    "GatherBlockQuantized": [
        recipe(
            "(4 bits − 8) × scale",
            *(uint8([_NIBBLES * 0, _NIBBLES]), int64([1]), floats([[1], [10]])),
            block_size=16,
            gather_axis=0,
            quantize_axis=1,
        )
    ],
    "DynamicQuantizeMatMul": [recipe("A × (B × 0.5)", floats([[1, 2], [3, 255]]), _WEIGHTS, *_HALVES)],
    "MatMulIntegerToFloat": [recipe("A × B × both scales", _BYTES, _WEIGHTS, floats(0.5), floats(0.5))],
    "MatMulInteger16": [
        recipe("the sums are int32", np.array([[300, 400]], np.int16), np.array([[300], [400]], np.int16))
    ],
    "QGemm": [recipe("A × B × both scales", _BYTES, *_HALVES, _WEIGHTS, *_HALVES)],
    "QLinearAdd": [recipe("A / 2 + B", _BYTES, *_HALVES, uint8([10, 100]), *_UNITS, *_UNITS)],
    "QLinearMul": [recipe("it stops at 255", _BYTES, *_HALVES, uint8([10, 100]), *_UNITS, *_UNITS)],
    "QLinearConcat": [recipe("brought to one scale", *_UNITS, _BYTES, *_HALVES, _BYTES, *_UNITS, axis=1)],
    "QLinearWhere": [
        recipe(
            "X / 2, or else Y",
            bools([[1, 0], [0, 1]]),
            _BYTES,
            *_HALVES,
            _BYTES * 10,
            *_UNITS,
            *_UNITS,
        )
    ],
    "QLinearConv": [recipe("sums of 2 × 2", _IMAGE, *_HALVES, uint8(ones(1, 1, 2, 2)), *_UNITS, *_UNITS)],
    "QLinearAveragePool": [
        recipe("one from each 2 × 2", _IMAGE, *_UNITS, *_UNITS, kernel_shape=[2, 2], strides=[2, 2])
    ],
    "QLinearGlobalAveragePool": [recipe("one for each channel", _IMAGE, *_UNITS, *_UNITS)],
    "QLinearLeakyRelu": [recipe("100 stands for 0", _SIGNED, *_AROUND_100, *_AROUND_100, alpha=0.5)],
    "QLinearSigmoid": [recipe("in hundredths", _SIGNED, *_AROUND_100, floats(0.01), uint8(0))],
    "QLinearSoftmax": [
        recipe(
            "in 256ths",
            uint8([[5, 5, 5, 5], [1, 2, 3, 4]]),
            *_UNITS,
            floats(1 / 256),
            uint8(0),
            axis=1,
            opset=13,
        )
    ],
    "NhwcMaxPool": [recipe("channels come last", uint8(counting(1, 2, 2, 2)), kernel_shape=[2, 2])],
    "DynamicQuantizeLSTM": [
        recipe(
            "it remembers step 1",
            *(PULSE, int8([[[0, 0, 0, 20]]]), int8(zeros(1, 1, 4)), floats([[20, 20, 20, 0, 0, 0, 0, 0]])),
            W_scale=ones(1),
            W_zero_point=int8([0]),
            R_scale=ones(1),
            R_zero_point=int8([0]),
            hidden_size=1,
            outputs=3,
        )
    ],
    "QAttention": [
        recipe(
            "each fetches its own",
            *(
                uint8(eye(2)[None]),
                uint8([[9, 0, 9, 0, 1, 2], [0, 9, 0, 9, 3, 4]]),
                zeros(6),
                floats(1),
                floats(1),
            ),
            num_heads=1,
        )
    ],
    "QEmbedLayerNormalization": [
        recipe(
            "embed and normalise",
            int32([[1, 0]]),
            word_embedding_quant=uint8([[1, 3], [30, 10]]),
            position_embedding_quant=uint8(ones(2, 2)),
            gamma_quant=uint8([1, 1]),
            beta_quant=uint8([0, 0]),
            word_embedding_scale=floats(1),
            position_embedding_scale=floats(1),
            gamma_scale=floats(1),
            beta_scale=floats(1),
            word_embedding_zero_point=uint8(0),
            position_embedding_zero_point=uint8(0),
            gamma_zero_point=uint8(0),
            beta_zero_point=uint8(0),
        )
    ],
    "QMoE": [
        recipe(
            "expert 1 gives × 10",
            *(counting(2, 2), floats([[9, 0], [0, 9]])),
            fc1_experts_weights=uint8([eye(2) + 128] * 2),
            fc1_scales=ones(2, 2),
            fc2_experts_weights=uint8([eye(2) + 128] * 2),
            fc2_scales=floats([[1, 1], [10, 10]]),
            k=1,
            expert_weight_bits=8,
            normalize_routing_weights=1,
            activation_type="relu",
        )
    ],
}

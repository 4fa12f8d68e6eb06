"""ONNX Runtime's own operators: fused layers, and forerunners of standard ones."""

from onnx_explorer.operators.recipes.arithmetic_recipes import ARITHMETIC
from onnx_explorer.operators.recipes.recipe import (
    AROUND_ZERO,
    LIKE_ROWS,
    PULSE,
    Recipes,
    counting,
    eye,
    floats,
    int32,
    int64,
    ones,
    recipe,
    strings,
    zeros,
)
from onnx_explorer.operators.recipes.shaping_recipes import SHAPING

_SUM_AND_DIFFERENCE = floats([[1, 1], [1, -1]])
_RMS_ROWS = floats([[1, 7], [100, 700]])  # Their root mean squares are 5 and 500.
_TRANSPOSED = [recipe("10 × A × Bᵀ", counting(2, 2), floats([[1, 0], [1, 1]]), transB=1, alpha=10)]

# These are in the default domain, though onnx does not define them.
UNPREFIXED: Recipes = {
    "SimplifiedLayerNormalization": [recipe("both rows end alike", _RMS_ROWS, ones(2), epsilon=0)],
}

FUSED: Recipes = {
    **dict.fromkeys(("Gelu", "FastGelu", "QuickGelu", "ScaledSiLU"), ARITHMETIC["Gelu"]),
    "BiasGelu": [recipe("Gelu(A + B)", AROUND_ZERO[None] - 1, ones(7))],
    "FusedMatMul": _TRANSPOSED,
    "TransposeMatMul": _TRANSPOSED,
    "FusedGemm": [
        recipe("Gemm, then Relu", floats([[1, 2], [4, 3]]), _SUM_AND_DIFFERENCE, activation="Relu")
    ],
    "FusedConv": [
        recipe("Conv, then Relu", floats([[[[0, 0, 9, 9, 0]] * 2]]), floats([[[[-1, 1]]]]), activation="Relu")
    ],
    "SkipLayerNormalization": [
        recipe("add, then normalise", LIKE_ROWS[None], ones(1, 2, 4), ones(4), zeros(4), epsilon=0)
    ],
    "SkipSimplifiedLayerNormalization": [
        recipe("add, then normalise", _RMS_ROWS[None] - 1, ones(1, 2, 2), ones(2), epsilon=0)
    ],
    "BranchwiseRMSNorm": [recipe("branches end alike", _RMS_ROWS[None])],
    "GatedRMSNorm": [recipe("a gate of 0 shuts", _RMS_ROWS, ones(2), floats([[10, 10], [0, 0]]))],
    "GatedAdd": [recipe("X + Y × gate", counting(2, 2), ones(2, 2) * 100, floats([[0], [1]]))],
    "HyperConnectionPreMix": [recipe("a weighted sum", counting(1, 2, 3), floats([[1, 10]]))],
    "HyperConnectionPostMix": [
        recipe("a share per stream", counting(1, 2, 3), ones(1, 3) * 100, floats([[0, 1]]))
    ],
    "ConvTransposeWithDynamicPads": [
        recipe(
            "Pads trims the left",
            floats([[[[1, 10]]]]),
            counting(1, 1, 2, 2),
            int64([0, 1, 0, 0]),
            strides=[2, 2],
        )
    ],
    "MaxpoolWithMask": [
        recipe(
            "the 6 is masked", counting(1, 1, 2, 3), int32([[[[1, 1, 1], [1, 1, 0]]]]), kernel_shape=[2, 2]
        )
    ],
    "CDist": [
        recipe(
            "every pair's distance", floats([[0, 0], [3, 4]]), floats([[0, 0], [6, 8]]), metric="euclidean"
        )
    ],
    "Inverse": [recipe("a matrix's inverse", floats([[2, 0], [0, 4]]))],
    "CropAndResize": [
        recipe(
            "the top left quarter",
            counting(1, 1, 3, 3),
            floats([[0, 0, 0.5, 0.5]]),
            int32([0]),
            int32([2, 2]),
        )
    ],
    "GridSample": [
        recipe("corner and centre", counting(1, 1, 3, 3), floats([[[[-1, -1], [0, 0]]]]), align_corners=1)
    ],
    "DynamicTimeWarping": [recipe("the cheapest path", floats([[0, 0, 9], [9, 9, 0]]))],
    "ExpandDims": [recipe("vector to column", counting(3), int32(1))],
    "GatherND": SHAPING["GatherND"],
    "Pad": SHAPING["Pad"],
    "Range": SHAPING["Range"],
    "Trilu": SHAPING["Trilu"],
    "Unique": [recipe("each value once", floats([30, 10, 30, 20, 10, 30]))],
    "UnfoldTensor": [recipe("windows of 3", counting(5), size=3, step=1)],
    "SampleOp": SHAPING["Identity"],
    "MurmurHash3": [recipe("equals hash alike", int32([1, 2, 1]))],
    "Tokenizer": [
        recipe(
            "split at dashes",
            strings(["a-small-cat", "dogs"]),
            mark=0,
            mincharnum=1,
            pad_value="#",
            separators=["-"],
        )
    ],
    "WordConvEmbedding": [
        recipe(
            "two short words",
            int32([[1, 2, 0], [2, 2, 1]]),
            ones(1, 1, 2, 1),
            zeros(1),
            counting(3, 1) / 10,
        )
    ],
    "AttnLSTM": [
        recipe(
            "with two memories",
            PULSE,
            ones(1, 4, 2),
            zeros(1, 4, 1),
            QW=ones(1, 1, 1),
            MW=ones(1, 1, 1),
            V=ones(1, 1),
            M=counting(1, 2, 1),
            hidden_size=1,
        )
    ],
    "MoEGroupRouter": [
        recipe(
            "the best 2 of 4",
            floats([[0, 3, 1, 2]]),
            zeros(4),
            top_k=2,
            n_group=1,
            topk_group=1,
            group_topk=2,
        )
    ],
    "MoE": [
        recipe(
            "expert 1 gives × 10",
            *(counting(2, 2), floats([[9, 0], [0, 9]]), floats([eye(2), eye(2)])),
            fc2_experts_weights=floats([eye(2), eye(2) * 10]),
            k=1,
            normalize_routing_weights=1,
            activation_type="relu",
        )
    ],
}

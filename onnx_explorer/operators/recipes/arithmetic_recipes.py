"""Operators that compute element by element, reduce, or multiply matrices."""

import numpy as np

from onnx_explorer.operators.recipes.recipe import (
    AROUND_ZERO,
    Recipes,
    bools,
    counting,
    floats,
    int8,
    int64,
    recipe,
    uint8,
)

_MATRIX = counting(3, 4)
_SCORES = floats([[1, 9, 3, 5], [8, 2, 6, 4]])
_LOGITS = floats([[0, 0, 0, 0], [1, 2, 3, 4], [11, 12, 13, 14]])
_SMALL_BYTES = uint8([[11, 12], [13, 14]])

_BROADCAST = [recipe("a column with a row", counting(3, 1), counting(4) * 10)]
_COMPARISON = [recipe("a column with a row", int64([[1], [2], [3]]), int64([1, 2, 3]))]
_FLOAT_COMPARISON = [recipe("a column with a row", counting(3, 1), counting(3))]
_TRUTH_TABLE = [recipe("its truth table", bools([0, 0, 1, 1]), bools([0, 1, 0, 1]))]
_ACTIVATION = [recipe("on both sides of 0", AROUND_ZERO)]
_ROUNDING = [recipe("halves and negatives", floats([-1.5, -0.2, 0.5, 1.5, 2.5, 2.7]))]
_ANGLES = [recipe("quarter turns", floats([0, 0.5, 1, 1.5, 2]) * np.float32(np.pi))]
_REDUCTION = [
    recipe("one for each row", _MATRIX, axes=int64([1])),
    recipe("one for each column", _MATRIX, axes=int64([0]), keepdims=0),
]
_ACTIVATIONS = (
    *("Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "HardSwish", "ThresholdedRelu"),
    *("Sigmoid", "HardSigmoid", "Tanh", "Erf", "Softplus", "Softsign", "Abs", "Neg", "Sign", "Exp"),
    *("Atan", "Sinh", "Cosh", "Asinh"),
)
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")

ARITHMETIC: Recipes = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _BROADCAST),
    **dict.fromkeys(("Less", "LessOrEqual", "Greater", "GreaterOrEqual"), _FLOAT_COMPARISON),
    **dict.fromkeys(("And", "Or", "Xor"), _TRUTH_TABLE),
    **dict.fromkeys(_ACTIVATIONS, _ACTIVATION),
    **dict.fromkeys(("Floor", "Ceil", "Round"), _ROUNDING),
    **dict.fromkeys(("Sin", "Cos"), _ANGLES),
    **dict.fromkeys((f"Reduce{each}" for each in _REDUCTIONS), _REDUCTION),
    "Equal": _COMPARISON,
    "Not": [recipe("its truth table", bools([0, 1]))],
    "IsNaN": [recipe("infinity is no NaN", floats([0, np.nan, np.inf]))],
    "Pow": [recipe("squares and cubes", counting(4), floats([[2], [3]]))],
    "Sqrt": [recipe("a negative gives NaN", floats([-1, 0, 1, 4, 9, 100]))],
    "Log": [recipe("0 gives -inf", floats([-1, 0, 1, np.e, 100]))],
    "Reciprocal": [recipe("0 gives infinity", floats([-2, 0, 0.5, 1, 4]))],
    "Mod": [recipe("the divisor's sign", int64([-4, -1, 0, 4, 5]), int64([3]))],
    "Max": [recipe("the larger of each", floats([1, 5, 3]), floats([4, 2, 6]))],
    "Min": [recipe("the smaller of each", floats([1, 5, 3]), floats([4, 2, 6]))],
    "Sum": [recipe("any number of inputs", counting(3), counting(3) * 10, counting(3) * 100)],
    "Clip": [recipe("between 0 and 6", floats([-3, 0, 2, 5, 6, 9]), min=floats(0), max=floats(6))],
    "PRelu": [recipe("a slope for each row", floats([[-10, 10], [-10, 10]]), floats([[0.5], [2]]))],
    "CumSum": [recipe("running totals", counting(2, 4), int64(1))],
    "ArgMax": [recipe("place of the largest", _SCORES, axis=1)],
    "ArgMin": [recipe("place of the least", _SCORES, axis=1)],
    "TopK": [recipe("each row's top 2", _SCORES, K=int64([2]), outputs=2)],
    "Softmax": [
        recipe("each row adds up to 1", _LOGITS, axis=1),
        recipe("a mask of -inf", floats([[0, -np.inf, -np.inf], [0, 0, -np.inf], [0, 0, 0]]), axis=1),
    ],
    "LogSoftmax": [recipe("offsets cancel", _LOGITS, axis=1)],
    "Hardmax": [recipe("a 1 at the largest", _SCORES, axis=1)],
    "MatMul": [
        recipe("rows times columns", counting(2, 3), _MATRIX),
        recipe("one B for a batch", counting(2, 2, 2), floats([[0, 1], [1, 0]])),
    ],
    "Gemm": [
        recipe("a linear layer", counting(2, 3), floats([[1, 0, 0], [1, 1, 1]]), floats([100, 200]), transB=1)
    ],
    "Einsum": [
        recipe("j is summed over", counting(2, 2), floats([[1, 10, 0], [1, 0, 10]]), equation="ij,jk->ik"),
        recipe("every pair's product", counting(3), floats([1, 10, 100]), equation="i,j->ij"),
        recipe("the diagonal", counting(3, 3), equation="ii->i"),
    ],
    "QuantizeLinear": [recipe("x / 0.5, rounded", floats([-100, -1, 0, 0.3, 1, 100]), floats(0.5), int8(0))],
    "DequantizeLinear": [recipe("(x − 10) × 0.5", uint8([0, 10, 11, 12, 255]), floats(0.5), uint8(10))],
    "DynamicQuantizeLinear": [recipe("spread over 0 to 255", floats([-10, 0, 1, 50, 117.5]), outputs=3)],
    "MatMulInteger": [recipe("(A − 10) × B", _SMALL_BYTES, uint8([[1, 0], [0, 100]]), uint8(10), uint8(0))],
}

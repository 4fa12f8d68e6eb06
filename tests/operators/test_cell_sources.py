"""The lit cells, against rules that are written here in NumPy."""

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import try_out


def sources(name, *inputs, outputs=1, **attributes):
    """For each cell of the first output, a set of (input, cell)."""
    operator = ox.op(name)
    protos = {key: make_attribute(key, value, operator.schema) for key, value in attributes.items()}
    trial = try_out(operator, Example("test", list(inputs), protos, outputs))
    assert trial.outputs, trial.findings
    if trial.sources is None:
        return None
    first = next(iter(trial.outputs.values()))
    return [set(trial.sources[0].get(cell, ())) for cell in range(first.size)]


def cells(position, *shape):
    """An array that holds, in each cell, the set of that cell alone. NumPy moves and unites these."""
    return np.array([frozenset({(position, cell)}) for cell in range(int(np.prod(shape)))]).reshape(shape)


def united(array, axis):
    return np.bitwise_or.reduce(array, axis, keepdims=True)


def everywhere(array, axis):
    return np.broadcast_to(united(array, axis), array.shape)


def zeros(*shape, dtype="float32"):
    """Data that hides every dependence that chance can."""
    return np.zeros(shape, dtype)


def ints(values):
    return np.array(values, np.int64)


def floats(values):
    return np.array(values, np.float32)


def written(array, where, updates):
    array = array.copy()
    array[where] = updates
    return array


def windows(array, size, step):
    view = np.lib.stride_tricks.sliding_window_view(array, (size, size))[::step, ::step]
    return united(united(view, -1), -2)


X, A = zeros(3, 4), cells(0, 3, 4)
NOTHING = frozenset()
PRODUCT = united(cells(0, 2, 3), 1) | united(cells(1, 3, 4), 0)
PICKS, MASK = ints([[2, 0], [-1, 1]]), np.array([True, False, False, True])
ALONG = ints([[3, 0], [1, 2], [0, 1]])
ROWS = np.arange(3)[:, None]
# The operator, its inputs, its attributes, and the sources of its output.
CASES = [
    *((name, [X], {}, A) for name in ("Relu", "Sigmoid", "Floor", "Sign", "Erf", "IsNaN", "IsInf", "Sqrt")),
    *((name, [X, zeros(4)], {}, A | cells(1, 4)) for name in ("Add", "Mul", "Pow", "Max", "Less")),
    ("Equal", [floats([1, 2]), floats([3, 4])], {}, cells(0, 2) | cells(1, 2)),
    ("Equal", [np.array(["a", "b"], object), np.array(["c"], object)], {}, cells(0, 2) | cells(1, 1)),
    *((name, [MASK, ~MASK], {}, cells(0, 4) | cells(1, 4)) for name in ("And", "Or", "Xor")),
    ("Div", [ints([0, 0]), ints([5])], {}, cells(0, 2) | cells(1, 1)),
    ("Cast", [ints([1, 2])], {"to": "float32"}, cells(0, 2)),
    ("Cast", [floats([1, 2])], {"to": "bool"}, cells(0, 2)),
    ("Transpose", [X], {}, A.T),
    ("Reshape", [X, ints([2, -1])], {}, A),
    ("Tile", [X, ints([2, 1])], {}, np.tile(A, (2, 1))),
    ("Expand", [X, ints([2, 1, 1])], {}, np.stack([A, A])),
    ("Slice", [X, ints([3]), ints([0]), ints([1]), ints([-2])], {}, A[:, 3:0:-2]),
    ("Pad", [X, ints([1, 0, 0, 2])], {"mode": "reflect"}, np.pad(A, ((1, 0), (0, 2)), "reflect")),
    ("Concat", [X, zeros(3, 1)], {"axis": 1}, np.hstack([A, cells(1, 3, 1)])),
    ("Trilu", [X], {}, np.where(np.triu(X + 1), A, NOTHING)),
    ("Resize", [X, None, floats([1, 2])], {}, np.repeat(A, 2, 1)),
    ("Where", [MASK, zeros(4), zeros(4)], {}, cells(0, 4) | np.where(MASK, cells(1, 4), cells(2, 4))),
    ("Gather", [X, PICKS], {}, A[PICKS] | cells(1, 2, 2, 1)),
    ("Gather", [zeros(3, dtype="int64"), PICKS], {}, cells(0, 3)[PICKS] | cells(1, 2, 2)),
    ("GatherElements", [X, ALONG], {"axis": 1}, A[ROWS, ALONG] | cells(1, 3, 2)),
    ("GatherND", [X, PICKS], {}, A[tuple(PICKS.T)] | united(cells(1, 2, 2), 1)[:, 0]),
    (
        "ScatterND",
        [X, ints([[2], [1]]), zeros(2, 4)],
        {},
        written(A, [2, 1], cells(1, 2, 1) | cells(2, 2, 4)),
    ),
    (
        "ScatterND",
        [X, PICKS, zeros(2)],
        {"reduction": "add"},
        written(A, tuple(PICKS.T), A[tuple(PICKS.T)] | united(cells(1, 2, 2), 1)[:, 0] | cells(2, 2)),
    ),
    (
        "ScatterElements",
        [X, ALONG, zeros(3, 2)],
        {"axis": 1},
        written(A, (ROWS, ALONG), cells(1, 3, 2) | cells(2, 3, 2)),
    ),
    (
        "OneHot",
        [ints([2, 0]), ints(4), floats([0, 1])],
        {},
        cells(0, 2, 1) | cells(2, 2)[np.eye(4, dtype=int)[[2, 0]]],
    ),
    *((name, [X, ints([1])], {}, united(A, 1)) for name in ("ReduceSum", "ReduceProd", "ReduceMax")),
    ("ArgMax", [X], {"axis": 0}, united(A, 0)),
    ("CumSum", [X, ints(1)], {}, np.bitwise_or.accumulate(A, 1)),
    ("Softmax", [X], {"axis": 0}, everywhere(A, 0)),
    ("LayerNormalization", [X, zeros(4)], {}, everywhere(A, 1) | cells(1, 4)),
    ("MatMul", [zeros(2, 3), zeros(3, 4)], {}, PRODUCT),
    ("MatMulInteger", [zeros(2, 3, dtype="uint8"), zeros(3, 4, dtype="uint8")], {}, PRODUCT),
    ("Einsum", [zeros(2, 3), zeros(3, 4)], {"equation": "ij,jk->ki"}, PRODUCT.T),
    ("Gemm", [zeros(2, 3), zeros(3, 4), zeros(4)], {}, PRODUCT | cells(2, 4)),
    ("DequantizeLinear", [zeros(3, 4, dtype="int8"), zeros(4)], {}, A | cells(1, 4)),
    (
        "Conv",
        [zeros(1, 1, 3, 4), zeros(1, 1, 2, 2)],
        {},
        windows(A, 2, 1) | united(cells(1, 4), 0),
    ),
    ("MaxPool", [zeros(1, 1, 3, 4)], {"kernel_shape": [2, 2], "strides": [2, 2]}, windows(A, 2, 2)),
    (
        "GridSample",
        [zeros(1, 1, 3, 4), floats([[[[-1, -1], [1, -1]]]])],
        {"mode": "nearest", "align_corners": 1},
        A[0, [0, 3]] | united(cells(1, 2, 2), 1)[:, 0],
    ),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), CASES, ids=[case[0] for case in CASES])
def test_the_lit_cells_are_those_of_the_operators_rule(name, inputs, attributes, expected):
    assert sources(name, *inputs, **attributes) == list(expected.flat)


@pytest.mark.parametrize("mask", [floats([[0, -np.inf], [0, 0]]), np.array([[True, False], [True, True]])])
def test_attention_lights_no_value_that_its_mask_hides(mask):
    first, second = sources("Attention", *(zeros(1, 1, 2, 1) for _ in "QKV"), mask)
    assert {cell for position, cell in first if position == 2} == {0}
    assert {cell for position, cell in second if position == 2} == {0, 1}


@pytest.mark.parametrize("name", ["Unique", "NonZero", "RandomUniformLike"])
def test_nothing_is_lit_where_a_probe_cannot_tell(name):
    assert sources(name, floats([1, 0, 1, 2])) is None

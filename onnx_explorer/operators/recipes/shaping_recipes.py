"""Operators that move, pick or make elements without computing with them."""

import numpy as np

from onnx_explorer.operators.recipes.recipe import (
    Recipes,
    bools,
    counting,
    floats,
    int64,
    ones,
    recipe,
    zeros,
)

_MATRIX = counting(3, 4)
_IMAGE = counting(1, 1, 2, 2) * 10
_TWICE = floats([1, 1, 2, 2])
_NO_REGION = floats([])  # Opset 11 requires the input, if only an empty one.
_SCATTER = [recipe("one in each column", zeros(3, 3), int64([[2, 0, 1]]), floats([[7, 8, 9]]), axis=0)]

SHAPING: Recipes = {
    "Transpose": [
        recipe("rows to columns", counting(2, 3), perm=[1, 0]),
        recipe("channels go last", counting(1, 3, 2, 2), perm=[0, 2, 3, 1]),
    ],
    "Reshape": [
        recipe("-1 takes the rest", counting(2, 6), shape=int64([3, -1])),
        recipe("0 keeps a size", counting(2, 6), shape=int64([0, 2, 3])),
    ],
    "Flatten": [recipe("a row per sample", counting(2, 2, 3), axis=1)],
    "Squeeze": [recipe("axis 1 goes", counting(3, 1), axes=int64([1]))],
    "Unsqueeze": [recipe("vector to column", counting(3), axes=int64([1]))],
    "Identity": [recipe("nothing changes", counting(2, 3))],
    "Shape": [recipe("2 rows and 3 columns", zeros(2, 3))],
    "Size": [recipe("2 × 3 elements", zeros(2, 3))],
    "Slice": [
        recipe("rows 1 and 2", counting(4, 5), starts=int64([1, 0]), ends=int64([3, 5]), axes=int64([0, 1])),
        recipe(
            "backwards", counting(5), starts=int64([-1]), ends=int64([-6]), axes=int64([0]), steps=int64([-1])
        ),
    ],
    "Split": [recipe("1 column, then 3", _MATRIX, split=int64([1, 3]), axis=1, outputs=2)],
    "Concat": [recipe("side by side", counting(2, 2), counting(2, 3) * 10, axis=1)],
    "Expand": [recipe("a column repeats", counting(3, 1), int64([3, 4]))],
    "Tile": [recipe("2 down and 3 across", counting(2, 2), repeats=int64([2, 3]))],
    "Pad": [
        recipe("the edge repeats", counting(2, 3), pads=int64([1, 1, 0, 2]), mode="edge"),
        recipe("a border of zeros", counting(2, 3), pads=int64([1, 1, 1, 1])),
    ],
    "Trilu": [recipe("a causal mask", ones(4, 4), upper=0)],
    "Gather": [
        recipe("rows 2 and 0", _MATRIX, int64([2, 0]), axis=0),
        recipe("a row for each token", counting(4, 2), int64([[3, 0, 0], [1, 2, 3]]), axis=0),
    ],
    "GatherElements": [recipe("one from each row", _MATRIX, int64([[3], [0], [1]]), axis=1)],
    "GatherND": [recipe("at [0, 3] and [2, 1]", _MATRIX, int64([[0, 3], [2, 1]]))],
    "Scatter": _SCATTER,
    "ScatterElements": _SCATTER,
    "ScatterND": [recipe("at [0, 3] and [2, 1]", zeros(3, 4), int64([[0, 3], [2, 1]]), floats([7, 9]))],
    "Where": [
        recipe("X if true, or else Y", bools([[1, 0, 1], [0, 0, 1]]), counting(2, 3), -counting(2, 3)),
    ],
    "NonZero": [recipe("rows, then columns", floats([[0, 7, 0], [8, 0, 9]]))],
    "Unique": [recipe("each value once", floats([30, 10, 30, 20, 10, 30]), outputs=4)],
    "OneHot": [recipe("a 1 at each index", int64([2, 0, 3]), int64(4), floats([0, 1]))],
    "Resize": [
        recipe("each pixel to 2 × 2", _IMAGE, scales=_TWICE, mode="nearest"),
        recipe("each pixel to 2 × 2", _IMAGE, roi=_NO_REGION, scales=_TWICE, mode="nearest"),
        recipe(
            "values in between",
            _IMAGE,
            sizes=int64([1, 1, 3, 3]),
            mode="linear",
            coordinate_transformation_mode="align_corners",
        ),
    ],
    "Upsample": [recipe("each pixel to 2 × 2", _IMAGE, scales=_TWICE, mode="nearest")],
    "DepthToSpace": [recipe("channels interleave", counting(1, 4, 1, 2), blocksize=2)],
    "SpaceToDepth": [recipe("2 × 2 to channels", counting(1, 1, 2, 4), blocksize=2)],
    "Constant": [
        recipe("stored numbers", value_floats=[1, 2, 3]),
        recipe("a stored matrix", value=counting(2, 3)),
    ],
    "ConstantOfShape": [recipe("2 × 3 sevens", int64([2, 3]), value=floats([7]))],
    "Range": [recipe("up to the limit", int64(2), int64(10), int64(2))],
    "Cast": [recipe("fractions are cut", floats([-1.7, -0.2, 0.9, 2.5]), to=np.int64)],
    "CastLike": [recipe("to the other's type", floats([-1.7, -0.2, 0.9, 2.5]), int64([0]))],
    "RandomNormal": [recipe("2 × 3 draws", shape=[2, 3])],
    "RandomUniform": [recipe("2 × 3 draws", shape=[2, 3])],
    "RandomNormalLike": [recipe("only its shape counts", zeros(2, 3))],
    "RandomUniformLike": [recipe("only its shape counts", zeros(2, 3))],
    "Multinomial": [recipe("class 2 is likeliest", floats([[0, 0, 2]]), sample_size=10, seed=1)],
}

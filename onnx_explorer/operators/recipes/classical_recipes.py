"""The operators of `ai.onnx.ml`, which scikit-learn's models are exported to."""

import numpy as np

from onnx_explorer.operators.recipes.recipe import Recipe, Recipes, counting, floats, int64, recipe, strings

_POINTS = floats([[1, 0], [0, 1], [3, 2]])
_ANIMALS = strings(["dog", "cat", "emu"])
# One question: is feature 0 at most 2?
_STUMP: dict[str, object] = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [2, 0, 0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
_REGRESSOR = _STUMP | {
    "n_targets": 1,
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [10, 20],
}
_CLASSIFIER = _STUMP | {
    "classlabels_strings": ["small", "large", "neither"],
    "class_treeids": [0, 0],
    "class_nodeids": [1, 2],
    "class_ids": [0, 1],
    "class_weights": [1, 1],
}

CLASSICAL: Recipes = {
    "Scaler": [
        recipe("(X − offset) × scale", floats([[1, 100], [3, 300]]), offset=[2, 200], scale=[1, 0.01])
    ],
    "Normalizer": [recipe("rows of length 1", floats([[3, 4], [0, 50]]), norm="L2")],
    "Binarizer": [recipe("above 2 becomes 1", counting(1, 4), threshold=2)],
    "Imputer": [
        recipe(
            "NaN is filled in",
            floats([[1, np.nan], [np.nan, 4]]),
            imputed_value_floats=[10, 20],
            replaced_value_float=np.nan,
        )
    ],
    "OneHotEncoder": [recipe("unknown gives zeros", _ANIMALS, cats_strings=["cat", "dog"])],
    "CategoryMapper": [recipe("unknown gives -1", _ANIMALS, cats_strings=["cat", "dog"], cats_int64s=[1, 2])],
    "FeatureVectorizer": [
        recipe("side by side", counting(2, 2), counting(2, 1) * 10, inputdimensions=[2, 1])
    ],
    "DictVectorizer": [
        recipe("a column per word", {"dog": 2.0, "cat": 1.0}, string_vocabulary=["cat", "emu", "dog"])
    ],
    "CastMap": [recipe("in order of the keys", {2: 20.0, 1: 10.0})],
    "ZipMap": [recipe("scores get names", floats([[0.25, 0.75]]), classlabels_strings=["cat", "dog"])],
    "ArrayFeatureExtractor": [recipe("columns 2 and 0", counting(2, 3), int64([2, 0]))],
    "LinearRegressor": [recipe("10a + b + 100", _POINTS, coefficients=[10, 1], intercepts=[100])],
    "LinearClassifier": [
        recipe(
            "the larger one wins",
            _POINTS,
            coefficients=[1, 0, 0, 1],
            intercepts=[0, 0],
            classlabels_strings=["first", "second"],
        )
    ],
    "SVMRegressor": [
        recipe("10a + b + 100", _POINTS, coefficients=[10, 1], rho=[100], kernel_params=[0, 0, 1])
    ],
    "SVMClassifier": [
        recipe(
            "the larger one wins",
            _POINTS,
            coefficients=[1, 0, 0, 1, 0, 0],
            rho=[0],
            kernel_params=[0, 0, 1],
            classlabels_strings=["first", "second", "neither"],
        )
    ],
    "TreeEnsembleRegressor": [Recipe("is feature 0 ≤ 2?", [_POINTS], _REGRESSOR, 1)],
    "TreeEnsembleClassifier": [Recipe("is feature 0 ≤ 2?", [_POINTS], _CLASSIFIER, 2)],
}

"""The recipes of every domain."""

from onnx_explorer.operators.recipes.arithmetic_recipes import ARITHMETIC
from onnx_explorer.operators.recipes.classical_recipes import CLASSICAL
from onnx_explorer.operators.recipes.container_recipes import CONTAINERS
from onnx_explorer.operators.recipes.layer_recipes import LAYERS
from onnx_explorer.operators.recipes.recipe import Recipes
from onnx_explorer.operators.recipes.runtime_language_recipes import LANGUAGE
from onnx_explorer.operators.recipes.runtime_quantised_recipes import QUANTISED
from onnx_explorer.operators.recipes.runtime_recipes import FUSED, UNPREFIXED
from onnx_explorer.operators.recipes.shaping_recipes import SHAPING

RECIPES_BY_DOMAIN: dict[str, Recipes] = {
    "": SHAPING | ARITHMETIC | LAYERS | CONTAINERS | UNPREFIXED,
    "com.microsoft": FUSED | QUANTISED | LANGUAGE,
    "ai.onnx.ml": CLASSICAL,
}

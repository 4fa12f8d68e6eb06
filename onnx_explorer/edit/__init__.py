"""Functions from a model to a new model. None changes its argument or reads more weights than it must."""

from onnx_explorer.edit.fixing.safe_repairs import fix
from onnx_explorer.edit.function_edits import expand_operator, inline_functions
from onnx_explorer.edit.merging.model_merge import merge
from onnx_explorer.edit.node_edits import bypass_node, remove_node, set_attribute, sort
from onnx_explorer.edit.opset_conversion import convert_opset
from onnx_explorer.edit.pruning import prune
from onnx_explorer.edit.splicing.inserting import insert
from onnx_explorer.edit.splicing.replacing import replace
from onnx_explorer.edit.value_edits import rename, replace_weight, set_input_shapes

__all__ = [
    "bypass_node",
    "convert_opset",
    "expand_operator",
    "fix",
    "inline_functions",
    "insert",
    "merge",
    "prune",
    "remove_node",
    "rename",
    "replace",
    "replace_weight",
    "set_attribute",
    "set_input_shapes",
    "sort",
]


def __dir__() -> list[str]:
    return __all__

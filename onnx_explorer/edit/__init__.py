"""Functions from a model to a new model. None changes its argument or reads more weights than it must."""

from onnx_explorer.edit.nodes import bypass_node, prune, remove_node, set_attribute, sort
from onnx_explorer.edit.rewrite import convert_opset, expand_operator, inline_functions
from onnx_explorer.edit.values import rename, replace_weight, set_input_shapes

__all__ = [
    "bypass_node",
    "convert_opset",
    "expand_operator",
    "inline_functions",
    "prune",
    "remove_node",
    "rename",
    "replace_weight",
    "set_attribute",
    "set_input_shapes",
    "sort",
]

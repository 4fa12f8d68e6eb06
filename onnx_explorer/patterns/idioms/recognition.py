"""Find the idioms of a graph."""

from onnx_explorer.model.graph import Graph
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.idioms.idiom import IDIOM_NAMES, Idiom

__all__ = ["IDIOM_NAMES", "Idiom", "idioms_in"]

_OPERATORS = {
    "LayerNormalization": "LayerNorm",
    "RMSNormalization": "RMSNorm",
    "Gelu": "GELU",
    "HardSwish": "HardSwish",
    "RotaryEmbedding": "RotaryEmbedding",
    "Attention": "Attention",
}


def idioms_in(graph: Graph) -> list[Idiom]:
    """Those of this graph alone, without its bodies, in running order."""
    found = []
    for node in running_order(graph):
        if node.op_type in _OPERATORS:
            inputs = tuple(value for value in node.needs if not value.is_constant)
            found.append(Idiom(_OPERATORS[node.op_type], (node,), inputs, tuple(node.makes)))
    return found

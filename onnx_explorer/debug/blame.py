"""Which of several nodes to name, where an error or a time belongs to all of them."""

import re
from collections.abc import Sequence

from onnx_explorer.model.graph import Node

REQUANTISING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_HEAVY = re.compile("Conv|MatMul|Gemm|LSTM|GRU|Attention|Einsum|Gather")


def main_node(nodes: Sequence[Node]) -> Node:
    """The one that a reader would call the region by. Of equals, the last."""
    return max(reversed(nodes), key=_importance)


def is_heavy(node: Node) -> bool:
    """Whether it is of a kind that works with large weights."""
    return bool(_HEAVY.search(node.op_type))


def _importance(node: Node) -> int:
    if node.op_type == "Gather":
        return 2
    if is_heavy(node):
        return 3
    return 0 if node.op_type in REQUANTISING else 1

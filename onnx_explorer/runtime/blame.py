"""From ONNX Runtime's words to a node."""

import re

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model

# The ways in which onnx and ONNX Runtime name a node.
_PHRASES = (
    r"Name:'(.+?)' Status",
    r"with name '(.+?)'",
    r"node name \((.+?)\)",
    r"[Nn]ode ?\((.+?)\)",
    r"node name: (.+?)\)",
    r"Name: (.+?) OpType",
    r"Node:(\S+) Output",
    r'In Node, \("(.*?)",',
)
_NAMED = re.compile("|".join(_PHRASES))


def node_named_in(model: Model, message: str) -> Node | None:
    """The innermost, where it names a node and the one around it."""
    for match in reversed(list(_NAMED.finditer(message))):
        name = next(filter(None, match.groups()), None)
        if name and (node := next((each for each in model.walk() if each.name == name), None)):
            return node
    return None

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


def names_in(message: str) -> list[str]:
    """The outermost first, where it names a node in the body of another."""
    return [name for match in _NAMED.finditer(message) for name in match.groups() if name]


def node_named_in(model: Model, message: str) -> Node | None:
    nodes = (node for name in reversed(names_in(message)) for node in model.walk() if node.name == name)
    return next(nodes, None)

"""From ONNX Runtime's words to a node."""

import re

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model

_NAMED = re.compile(
    r"""Name:'(.+?)' Status|with name '(.+?)'|node name \((.+?)\)|[Nn]ode ?\((.+?)\)|node name: (.+?)\)|Name: (.+?) OpType|Node:(\S+) Output|In Node, \("(.*?)","""
)


def node_named_in(model: Model, message: str) -> Node | None:
    """The innermost, where it names a node and the one around it."""
    for match in reversed(list(_NAMED.finditer(message))):
        name = next(filter(None, match.groups()), None)
        if name and (node := next((each for each in model.walk() if each.name == name), None)):
            return node
    return None

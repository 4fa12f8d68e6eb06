"""Reading the error messages of ONNX Runtime and onnx."""

import re

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model

# The ways in which they name a node.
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
_STATUS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ")
_SOURCE_POSITION = re.compile(
    r"\S+\.(?:cc|h|cpp):\d+ (?:[\w:<>,&* ]+\(.*?\)(?: const)?(?: \[with .*?\])?|\w+) "
)
_OPSET_LECTURE = re.compile(
    r"ONNX Runtime only \*guarantees\*.*Opset (\d+) is .* domain (\S+) is till opset (\d+)"
)
_LONGEST_REASON = 1500


def reason_of(error: Exception) -> str:
    """ONNX Runtime's message without the status code, source position and C++ signature."""
    words = _STATUS.sub("", str(error).strip())
    words = _SOURCE_POSITION.sub("", words)
    words = _OPSET_LECTURE.sub(r"The model has opset \1 of \2, and it takes up to \3", words)
    return " ".join(words.split())[:_LONGEST_REASON]


def names_in(message: str) -> list[str]:
    """The nodes that a message names, the outermost first where one is in the body of another."""
    return [name for match in _NAMED.finditer(message) for name in match.groups() if name]


def node_named_in(model: Model, message: str) -> Node | None:
    """The innermost that the model has."""
    for name in reversed(names_in(message)):
        for node in model.walk():
            if node.name == name:
                return node
    return None

"""`b.op` and `b.domain(...)`."""

from collections.abc import Callable
from typing import Any, TypeAlias

from onnx_explorer.model.schemas import operator_names

# Makes a node. It gives a `Var`, or a tuple of them if the node has several outputs.
Operator: TypeAlias = Callable[..., Any]


class Operators:
    """One domain's operators as attributes: `Relu(x)` makes a node."""

    def __init__(self, domain: str, find: Callable[[str, str], Operator]) -> None:
        self._domain = domain
        self._find = find

    def __getattr__(self, op_type: str) -> Operator:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        return self._find(self._domain, op_type)

    def __dir__(self) -> list[str]:
        return operator_names().get(self._domain, [])

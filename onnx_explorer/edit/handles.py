"""What a `Builder` hands out: values, and namespaces of operators."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from onnx import GraphProto

from onnx_explorer.errors import Error
from onnx_explorer.model.schemas import operator_names
from onnx_explorer.model.types import Shape
from onnx_explorer.shapes.explain import public
from onnx_explorer.shapes.known import Known
from onnx_explorer.tensors.dtypes import DType, dtype_of


@dataclass(eq=False)
class Block:
    """A graph that is being built: the main one, a body or a function."""

    outer: "Block | None"
    is_function: bool = False
    graph: GraphProto = field(default_factory=GraphProto)
    captured: "dict[Var, None]" = field(default_factory=dict)


class Var:
    """A value in a model that is being built. `+ - * / @` and unary `-` make the matching nodes."""

    __array_ufunc__ = None  # So that `array + var` is ours to handle.

    def __init__(self, builder: Any, block: Block, name: str, known: Known) -> None:
        self.name = name
        self._builder, self._block, self._known = builder, block, known

    @property
    def dtype(self) -> DType | None:
        return dtype_of(self._known.element)

    @property
    def shape(self) -> Shape | None:
        return public(self._known, self._builder._names).shape

    def __repr__(self) -> str:
        return (
            f"<Var {self.name!r}: {public(self._known, self._builder._names).value_type() or 'unknown type'}>"
        )

    def __bool__(self) -> bool:
        raise Error(
            f"{self.name!r} has no value until the model runs, so Python cannot branch on it. Use b.op.If."
        )

    def __neg__(self) -> Any:
        return self._builder.op.Neg(self)

    def __add__(self, other: Any) -> Any:
        return self._builder.op.Add(self, other)

    def __radd__(self, other: Any) -> Any:
        return self._builder.op.Add(other, self)

    def __sub__(self, other: Any) -> Any:
        return self._builder.op.Sub(self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._builder.op.Sub(other, self)

    def __mul__(self, other: Any) -> Any:
        return self._builder.op.Mul(self, other)

    def __rmul__(self, other: Any) -> Any:
        return self._builder.op.Mul(other, self)

    def __truediv__(self, other: Any) -> Any:
        return self._builder.op.Div(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._builder.op.Div(other, self)

    def __matmul__(self, other: Any) -> Any:
        return self._builder.op.MatMul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._builder.op.MatMul(other, self)


class Operators:
    """One domain's operators as attributes: `Relu(x)` makes a node."""

    def __init__(self, domain: str, maker: Callable[[str, str], Callable[..., Any]]) -> None:
        self._domain, self._maker = domain, maker

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        return self._maker(self._domain, op_type)

    def __dir__(self) -> list[str]:
        return operator_names().get(self._domain, [])

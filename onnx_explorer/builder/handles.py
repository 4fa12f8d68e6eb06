"""What a `Builder` hands out: values, and namespaces of operators."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import GraphProto

from onnx_explorer.errors import Error
from onnx_explorer.model.schemas import operator_names
from onnx_explorer.model.value_types import Shape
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


def _node(op_type: str) -> Callable[..., Any]:
    return lambda value, *other: getattr(value._builder.op, op_type)(value, *other)


def _both_ways(op_type: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _node(op_type), lambda value, other: getattr(value._builder.op, op_type)(other, value)


def _refusal(syntax: str, instead: str) -> Callable[..., Any]:
    def refuse(*_: object) -> None:
        raise Error(f"No one ONNX operator does what Python's {syntax} does. Use b.op.{instead}.")

    return refuse


class Var:
    """A value in a model that is being built. Arithmetic, comparisons and `& | ~` make the matching nodes."""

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

    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _node("Neg"), _node("Abs"), _node("Not")
    __add__, __radd__ = _both_ways("Add")
    __sub__, __rsub__ = _both_ways("Sub")
    __mul__, __rmul__ = _both_ways("Mul")
    __truediv__, __rtruediv__ = _both_ways("Div")
    __matmul__, __rmatmul__ = _both_ways("MatMul")
    __pow__ = _node("Pow")
    __and__, __rand__ = _both_ways("And")
    __or__, __ror__ = _both_ways("Or")
    __lt__, __le__ = _node("Less"), _node("LessOrEqual")
    __gt__, __ge__ = _node("Greater"), _node("GreaterOrEqual")
    __floordiv__ = __rfloordiv__ = _refusal("//", "Div, and b.op.Floor for floats")
    __mod__ = __rmod__ = _refusal("%", "Mod")
    __getitem__ = _refusal("indexing", "Gather or b.op.Slice")

    def __rpow__(self, base: Any) -> Any:
        # Pow gives its base's type, so the 2 of `2 ** x` would make the result whole numbers.
        return self._builder.op.Pow(np.array(base, self.dtype) if type(base) is int else base, self)

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None else self._builder.op.Equal(self, other)

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if other is None else ~(self == other)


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

"""`Var`: a value in a model that is being built, and the graph that it is in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn, Protocol

import numpy as np
from onnx import GraphProto

from onnx_explorer.builder.operator_namespace import Operators
from onnx_explorer.display import Public
from onnx_explorer.errors import Error
from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes.explain import public
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.tensors.dtypes import DType, dtype_of


class Owner(Protocol):
    """What a `Var` needs of the model that it is in."""

    op: Operators
    size_names: Names


@dataclass(eq=False)
class OpenGraph:
    """A graph that is being built: the main one, a body or a function."""

    owner: Owner
    outer: OpenGraph | None = None
    is_function: bool = False
    proto: GraphProto = field(default_factory=GraphProto)
    captured: dict[Var, None] = field(default_factory=dict)  # the outer values that are used here or deeper

    def enclosing(self) -> Iterator[OpenGraph]:
        """This graph, then each one around it."""
        graph: OpenGraph | None = self
        while graph:
            yield graph
            graph = graph.outer


def _apply(value: Var, op_type: str, *inputs: object) -> Var:
    result: Var = getattr(value.graph.owner.op, op_type)(*inputs)
    return result


def _unary(op_type: str) -> Callable[[Var], Var]:
    return lambda value: _apply(value, op_type, value)


def _binary(op_type: str) -> Callable[[Var, object], Var]:
    return lambda value, other: _apply(value, op_type, value, other)


def _both_ways(op_type: str) -> tuple[Callable[[Var, object], Var], Callable[[Var, object], Var]]:
    """The method for a `Var` on the left, and the one for a `Var` on the right."""
    return _binary(op_type), lambda value, other: _apply(value, op_type, other, value)


def _refusal(syntax: str, instead: str) -> Callable[[Var, object], NoReturn]:
    def refuse(_value: Var, _other: object) -> NoReturn:
        raise Error(f"No one ONNX operator does what Python's {syntax} does. Use b.op.{instead}.")

    return refuse


class Var(Public):
    """A value in a model that is being built. Arithmetic, comparisons and `& | ~` make the matching nodes."""

    INTERFACE = ("name", "dtype", "shape")

    __array_ufunc__ = None  # So that `array + var` is ours to handle.

    def __init__(self, graph: OpenGraph, name: str, known: Known) -> None:
        self.name = name
        self.graph = graph
        self.known = known  # with inference's own symbols for sizes

    @property
    def dtype(self) -> DType | None:
        return dtype_of(self.known.element)

    @property
    def shape(self) -> Shape | None:
        """Sizes, names, and None for an unknown size. None as a whole if the rank is unknown."""
        return self.stated.shape

    @property
    def stated(self) -> Known:
        """Its type as the model would state it, with the user's names for sizes."""
        return public(self.known, self.graph.owner.size_names)

    def __repr__(self) -> str:
        return f"<Var {self.name!r}: {self.stated.value_type() or 'unknown type'}>"

    def __bool__(self) -> bool:
        raise Error(
            f"{self.name!r} has no value until the model runs, so Python cannot branch on it. Use b.op.If."
        )

    # As `==` makes a node, look for a Var in a set or a dict, never in a list.
    __hash__ = object.__hash__

    __neg__ = _unary("Neg")
    __abs__ = _unary("Abs")
    __invert__ = _unary("Not")
    __add__, __radd__ = _both_ways("Add")
    __sub__, __rsub__ = _both_ways("Sub")
    __mul__, __rmul__ = _both_ways("Mul")
    __truediv__, __rtruediv__ = _both_ways("Div")
    __matmul__, __rmatmul__ = _both_ways("MatMul")
    __and__, __rand__ = _both_ways("And")
    __or__, __ror__ = _both_ways("Or")
    __pow__ = _binary("Pow")
    __lt__ = _binary("Less")
    __le__ = _binary("LessOrEqual")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterOrEqual")
    __floordiv__ = __rfloordiv__ = _refusal("//", "Div, and b.op.Floor for floats")
    __mod__ = __rmod__ = _refusal("%", "Mod")
    __getitem__ = _refusal("indexing", "Gather or b.op.Slice")

    def __rpow__(self, base: object) -> Var:
        if type(base) is int:  # Pow gives its base's type, so the 2 of `2 ** x` would give whole numbers.
            base = np.array(base, self.dtype)
        return _apply(self, "Pow", base, self)

    def __eq__(self, other: object) -> Var:  # type: ignore[override]
        if other is None:
            return NotImplemented
        return _apply(self, "Equal", self, other)

    def __ne__(self, other: object) -> Var:  # type: ignore[override]
        if other is None:
            return NotImplemented
        return ~(self == other)

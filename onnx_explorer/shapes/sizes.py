"""Arithmetic on sizes that may be symbolic.

A size is a number, or the text of a SymPy expression over `s0, s1, …` (the inputs' dimensions, which
are at least 1) and `u0, u1, …` (sizes that depend on data). A model's own names never reach SymPy,
whose parser evaluates its argument. SymPy is imported only for arithmetic that is not plain.
"""

import ast
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, TypeAlias

from onnx_explorer.shapes import plain_sizes

if TYPE_CHECKING:
    from sympy import Expr

Size: TypeAlias = int | str
Number: TypeAlias = int | float | str  # an element of a small tensor, which may be an expression too

SYMBOL = re.compile(r"\b[su]\d+\b")
_OURS = re.compile(r"(?:[su]\d+|\d+|floor|ceiling|Max|Min|Mod|[-+*/(), ])+")
_UNKNOWN = re.compile(r"\bu\d")
_LONGEST = 160  # Past this an expression helps nobody, and SymPy crawls.
_MOST_BROADCAST_SYMBOLS = 8  # SymPy's Max compares each term with every other.
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def depends_on_data(size: Number) -> bool:
    return isinstance(size, str) and bool(_UNKNOWN.search(size))


def unless_negative(size: Size | None) -> Size | None:
    """A negative number is no size, so it gives None."""
    if isinstance(size, int) and size < 0:
        return None
    return size


@functools.lru_cache(maxsize=16_384)
def expression(size: Number) -> "Expr":
    """A size as SymPy's object."""
    import sympy

    if not isinstance(size, str):
        return sympy.Rational(size)
    symbols = {name: _symbol(name) for name in SYMBOL.findall(size)}
    return symbols.get(size) or sympy.parse_expr(size, symbols)


def _symbol(name: str) -> "Expr":
    import sympy

    if depends_on_data(name):
        return sympy.Symbol(name, integer=True, nonnegative=True)
    return sympy.Symbol(name, integer=True, positive=True)


def _written(found: "Expr") -> Size | None:
    """SymPy's object as a size. None for a fraction, and for what is too long or strange to keep."""
    found = _simplified(found)
    if found.is_Integer:
        return int(found)
    words = str(found)
    if found.free_symbols and _is_in_our_form(words):
        return words
    return None


@functools.lru_cache(maxsize=16_384)
def _simplified(found: "Expr") -> "Expr":
    from onnx_explorer.shapes.rounding import simplified

    return simplified(found)


def _is_in_our_form(words: str) -> bool:
    return len(words) <= _LONGEST and bool(_OURS.fullmatch(words))


def adopted(words: str) -> Size | None:
    """Another engine's expression in our form, or None if it has symbols of its own."""
    if not _is_in_our_form(words):
        return None
    return _written(expression(words))


@functools.lru_cache(maxsize=16_384)
def calculate(operation: str, *operands: Number) -> Size | None:
    """`operation` is one of + - * /, or the name of a SymPy function."""
    match operands:
        case (int() | str() as a, int() | str() as b):
            plain = plain_sizes.calculate(operation, a, b)
            if plain is not None and _is_in_our_form(str(plain)):
                return plain
    return calculate_with_sympy(operation, *operands)


def calculate_with_sympy(operation: str, *operands: Number) -> Size | None:
    import sympy

    if any(map(_is_rounded, operands)):
        return None  # Rounding would decide the result.
    terms = list(map(expression, operands))
    if operation in _OPERATORS:
        return _written(sympy.expand(_OPERATORS[operation](*terms)))
    if operation == "/":
        return _written(sympy.cancel(terms[0] / terms[1]))
    if operation in ("Max", "Min"):
        sign = _sign(sympy.expand(terms[0] - terms[1]))
        if sign is not None:
            larger, smaller = terms if sign > 0 else reversed(terms)
            return _written(larger if operation == "Max" else smaller)
    return _written(getattr(sympy, operation)(*terms))


def _is_rounded(number: Number) -> bool:
    """Whether it is a float such as 0.1, which unlike 0.5 is not exactly what its writer meant."""
    return isinstance(number, float) and not (number * 1024).is_integer()


def _sign(found: "Expr") -> int | None:
    """1 if it is never negative, -1 if it is never positive."""
    import sympy

    # Written in terms of (size - 1), SymPy can see that 2*size - 2 is never negative.
    positive = [symbol for symbol in found.free_symbols if symbol.is_positive]
    shifted = found.xreplace({symbol: sympy.Dummy(integer=True, nonnegative=True) + 1 for symbol in positive})
    if shifted.has(sympy.floor, sympy.ceiling):
        shifted = _simplified(shifted)
    if shifted.is_nonnegative:
        return 1
    if shifted.is_nonpositive:
        return -1
    return None


@functools.lru_cache(maxsize=16_384)
def at_least(a: Number, b: Number) -> bool:
    """Whether a >= b for all sizes. False also where that cannot be shown."""
    if isinstance(a, str) or isinstance(b, str):
        plain = plain_sizes.at_least(a, b)
        if plain is not None:
            return plain
        return a == b or _sign(expression(a) - expression(b)) == 1
    return a >= b


def _arithmetic(
    operation: str, plain: Callable[[int, int], int]
) -> Callable[[Size | None, Size | None], Size | None]:
    def apply(a: Size | None, b: Size | None) -> Size | None:
        if a is None or b is None:
            return None
        if isinstance(a, int) and isinstance(b, int):
            return plain(a, b)
        return calculate(operation, a, b)

    return apply


add = _arithmetic("+", int.__add__)
subtract = _arithmetic("-", int.__sub__)
multiply = _arithmetic("*", int.__mul__)
maximum = _arithmetic("Max", max)
minimum = _arithmetic("Min", min)


def floor_divide(a: Size | None, b: Size | None) -> Size | None:
    if a is None or b in (None, 0):
        return None
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    ratio = calculate("/", a, b)
    if not isinstance(ratio, str) or "/" not in ratio:
        return ratio
    return calculate("floor", ratio)


def exact_quotient(a: Size | None, b: Size | None) -> Size | None:
    """None unless b plainly divides a."""
    if a is None or b is None:
        return None
    return plain_sizes.calculate("/", a, b)


def broadcast(a: Size | None, b: Size | None) -> Size | None:
    """Two sizes that broadcast are equal unless one is 1, so the result is the larger."""
    if a in (1, b) or (isinstance(b, int) and b != 1):
        return b
    if b == 1 or isinstance(a, int):
        return a
    if a is None or b is None or depends_on_data(a) or depends_on_data(b):
        return None  # One may be 0, and then the result is not the larger.
    if len(set(SYMBOL.findall(f"{a} {b}"))) > _MOST_BROADCAST_SYMBOLS:
        return None
    return maximum(a, b)


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    """A size with each symbol at its value. Raises ArithmeticError where that is not a whole number."""
    if isinstance(size, int):
        return size
    if size in values:
        return values[size]
    result = _evaluate(_parsed(size), values)
    if result != int(result):
        raise ArithmeticError
    return int(result)


_FUNCTIONS: dict[str, Callable[..., int | Fraction]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": Fraction,
    "FloorDiv": operator.floordiv,
    "Pow": lambda base, power: Fraction(base) ** power,
    "Mod": operator.mod,
    "floor": math.floor,
    "ceiling": math.ceil,
    "Max": max,
    "Min": min,
}


@functools.lru_cache(maxsize=16_384)
def _parsed(size: str) -> ast.expr:
    return ast.parse(size, mode="eval").body


def _evaluate(tree: ast.expr, values: Mapping[str, int]) -> int | Fraction:
    """Many times quicker than SymPy's own substitution."""
    match tree:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, values)
        case ast.BinOp(left, operation, right):
            return _FUNCTIONS[type(operation).__name__](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*[_evaluate(each, values) for each in arguments])
    raise ArithmeticError


class Names:
    """The symbols of one inference, and the model's names that they stand for."""

    def __init__(self) -> None:
        self._symbols: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._unknowns = 0

    def symbol(self, name: str) -> str:
        """The symbol for a named dimension. It is made on first use."""
        if name not in self._symbols:
            symbol = f"s{len(self._symbols)}"
            self._symbols[name] = symbol
            self._names[symbol] = name
        return self._symbols[name]

    def has(self, name: str) -> bool:
        return name in self._symbols

    def unknown(self) -> str:
        """A new symbol, for a size that depends on data."""
        self._unknowns += 1
        return f"u{self._unknowns}"

    def public(self, size: Size | None) -> Size | None:
        """A size in the model's own names. None if it depends on data."""
        if not isinstance(size, str):
            return size
        if depends_on_data(size):
            return None
        return self._names.get(size) or SYMBOL.sub(self._operand, size)

    def _operand(self, match: re.Match[str]) -> str:
        name = self._names[match[0]]
        return name if name.isidentifier() else f"({name})"

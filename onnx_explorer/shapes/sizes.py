"""Arithmetic on sizes that may be symbolic.

A size is a number, or the text of a SymPy expression over `s0, s1, …` (the inputs' dimensions, which
are at least 1) and `u0, u1, …` (sizes that depend on data). A model's own names never reach SymPy,
whose parser evaluates its argument. SymPy is imported only when there is arithmetic to do.
"""

import functools
import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

Size: TypeAlias = int | str
Number: TypeAlias = int | float | str

SYMBOL = re.compile(r"\b[su]\d+\b")
_OURS = re.compile(r"(?:[su]\d+|\d+|floor|ceiling|Max|Min|Mod|[-+*/(), ])+")
_UNKNOWN = re.compile(r"\bu\d")
_LONGEST = 160  # Past this an expression helps nobody, and SymPy crawls.


def depends_on_data(size: Number) -> bool:
    return isinstance(size, str) and bool(_UNKNOWN.search(size))


@functools.lru_cache(maxsize=16_384)
def expression(size: Number) -> Any:
    import sympy

    if not isinstance(size, str):
        return sympy.Rational(size)
    symbols = {
        name: sympy.Symbol(name, integer=True, **{"positive" if name[0] == "s" else "nonnegative": True})
        for name in SYMBOL.findall(size)
    }
    return symbols.get(size) or sympy.parse_expr(size, symbols)


def written(found: Any) -> Size | None:
    if found.is_Integer:
        return int(found)
    words = str(found)
    return words if found.free_symbols and len(words) <= _LONGEST and _OURS.fullmatch(words) else None


def adopted(words: str) -> Size | None:
    """Another engine's expression in our form, or None if it has symbols of its own."""
    return written(expression(words)) if len(words) <= _LONGEST and _OURS.fullmatch(words) else None


@functools.lru_cache(maxsize=16_384)
def calculate(operation: str, *operands: Number) -> Size | None:
    """`operation` is one of + - * /, or the name of a SymPy function."""
    import sympy

    if any(
        isinstance(each, float) and not (math.isfinite(each) and (each * 1024).is_integer())
        for each in operands
    ):
        return None  # Rounding would decide the result.
    terms = list(map(expression, operands))
    if operation in "+-*/":
        a, b = terms
        result = {"+": lambda: a + b, "-": lambda: a - b, "*": lambda: a * b, "/": lambda: a / b}[operation]()
        return written(sympy.expand(result) if operation != "/" else sympy.cancel(result))
    if operation in ("Max", "Min"):
        gap = sympy.expand(terms[0] - terms[1])
        if (sign := _sign(gap)) is not None:
            return written(terms[(sign >= 0) != (operation == "Max")])
    return written(getattr(sympy, operation)(*terms))


def _sign(found: Any) -> int | None:
    """1 if it is never negative, -1 if it is never positive."""
    # Written in terms of (size - 1), SymPy can see that 2*size - 2 is never negative.
    import sympy

    shifted = found.xreplace(
        {s: sympy.Dummy(integer=True, nonnegative=True) + 1 for s in found.free_symbols if s.is_positive}
    )
    return 1 if shifted.is_nonnegative else -1 if shifted.is_nonpositive else None


@functools.lru_cache(maxsize=16_384)
def at_least(a: Number, b: Number) -> bool:
    """Whether a >= b for all sizes. False also where that cannot be shown."""
    if a == b or not (isinstance(a, str) or isinstance(b, str)):
        return a == b or a > b  # type: ignore[operator]
    return _sign(expression(a) - expression(b)) == 1


def _arithmetic(
    operation: str, plain: Callable[[int, int], int]
) -> Callable[[Size | None, Size | None], Size | None]:
    def apply(a: Size | None, b: Size | None) -> Size | None:
        if a is None or b is None:
            return None
        return plain(a, b) if isinstance(a, int) and isinstance(b, int) else calculate(operation, a, b)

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
    return None if ratio is None else calculate("floor", ratio)


def broadcast(a: Size | None, b: Size | None) -> Size | None:
    """Two sizes that broadcast are equal unless one is 1, so the result is the larger."""
    if a in (1, b) or (isinstance(b, int) and b != 1):
        return b
    if b == 1 or isinstance(a, int):
        return a
    return None if a is None or b is None or depends_on_data(a) or depends_on_data(b) else maximum(a, b)


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    """Raises ArithmeticError where it is not a whole number."""
    result = size if isinstance(size, int) else values.get(size) or _evaluate(expression(size), values)
    if result != int(result):
        raise ArithmeticError
    return int(result)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *terms: math.prod(terms),
    "Pow": lambda base, power: Fraction(base) ** power,
    "Mod": lambda a, b: a % b,
    "floor": math.floor,
    "ceiling": math.ceil,
    "Max": max,
    "Min": min,
}


def _evaluate(found: Any, values: Mapping[str, int]) -> Any:
    """Many times quicker than SymPy's own substitution."""
    if found.is_Symbol:
        return values[found.name]
    if found.is_Rational:
        return Fraction(found.p, found.q)
    return _FUNCTIONS[type(found).__name__](*(_evaluate(each, values) for each in found.args))


class Names:
    """The symbols of one inference, and the model's names that they stand for."""

    def __init__(self) -> None:
        self._symbols: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._unknowns = 0

    def symbol(self, name: str) -> str:
        if name not in self._symbols:
            self._symbols[name] = symbol = f"s{len(self._symbols)}"
            self._names[symbol] = name
        return self._symbols[name]

    def has(self, name: str) -> bool:
        return name in self._symbols

    def unknown(self) -> str:
        self._unknowns += 1
        return f"u{self._unknowns}"

    def public(self, size: Size | None) -> Size | None:
        if not isinstance(size, str):
            return size
        if depends_on_data(size):
            return None
        return self._names.get(size) or SYMBOL.sub(self._operand, size)

    def _operand(self, match: re.Match[str]) -> str:
        name = self._names[match[0]]
        return name if name.isidentifier() else f"({name})"

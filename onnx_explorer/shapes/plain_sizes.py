"""The arithmetic on sizes that is plain enough to do without SymPy, which is slow to import.

That is products such as `12*s0*s1`, and the larger or smaller of two single terms. Most models need no more.
Each answer is written as SymPy writes it. None means that SymPy must be asked.
"""

import re
from typing import NamedTuple

_FACTOR = r"(?:[su]\d+|\d+)"
_PRODUCT = re.compile(rf"{_FACTOR}(?:\*{_FACTOR})*")
_EXTREME = re.compile(rf"(Max|Min)\(({_FACTOR}), ({_FACTOR})\)")


class _Product(NamedTuple):
    """A number that is not negative, times symbols that all differ."""

    number: int
    symbols: frozenset[str]

    def written(self) -> int | str:
        if not (self.number and self.symbols):
            return self.number
        factors = sorted(self.symbols)
        if self.number != 1:
            factors.insert(0, str(self.number))
        return "*".join(factors)


def _product(size: object) -> _Product | None:
    if not _PRODUCT.fullmatch(str(size)):
        return None
    factors = str(size).split("*")
    number = int(factors.pop(0)) if factors[0].isdigit() else 1
    return _Product(number, frozenset(factors))


def _extreme(size: object) -> tuple[str, list[str]]:
    """The function and the terms of a Max or Min. Both are empty for any other size."""
    found = _EXTREME.fullmatch(str(size))
    if found is None:
        return "", []
    return found[1], [found[2], found[3]]


def surely_at_least(a: object, b: object) -> bool:
    """Whether a >= b for all sizes. False says nothing."""
    left, right = _product(a), _product(b)
    if left and right:
        has_only_more_factors = right.symbols <= left.symbols and left.number >= right.number
        may_vanish = any(symbol.startswith("u") for symbol in left.symbols - right.symbols)
        return right.number == 0 or (has_only_more_factors and not may_vanish)
    function, terms = _extreme(b)
    if terms:
        needed = any if function == "Min" else all
        return needed(surely_at_least(a, term) for term in terms)
    function, terms = _extreme(a)
    if terms:
        needed = any if function == "Max" else all
        return needed(surely_at_least(term, b) for term in terms)
    return False


def at_least(a: object, b: object) -> bool | None:
    if surely_at_least(a, b):
        return True
    if isinstance(b, int) and b < 0 and surely_at_least(a, 0):
        return True
    is_symbol_and_number = isinstance(a, int) != isinstance(b, int) and _is_single(a) and _is_single(b)
    if is_symbol_and_number or (isinstance(a, int) and a < 0 and surely_at_least(b, 0)):
        return False
    return None


def _is_single(size: object) -> bool:
    return bool(re.fullmatch(_FACTOR, str(size)))


def calculate(operation: str, a: int | str, b: int | str) -> int | str | None:
    """`operation` is one of + - * /, Max or Min."""
    if operation in ("Max", "Min"):
        return _larger_or_smaller(operation, a, b)
    if operation in ("+", "-") and b == 0 and _extreme(a)[0]:
        return a
    left, right = _product(a), _product(b)
    if left is None or right is None:
        return None
    result = _of_products(operation, left, right)
    return result.written() if result else None


def _of_products(operation: str, a: _Product, b: _Product) -> _Product | None:
    match operation:
        case "+" | "-" if b.number == 0:
            return a
        case "+" if a.number == 0:
            return b
        case "+" if a.symbols == b.symbols:
            return _Product(a.number + b.number, a.symbols)
        case "-" if a.symbols == b.symbols and a.number >= b.number:
            return _Product(a.number - b.number, a.symbols)
        case "*" if a.symbols.isdisjoint(b.symbols):
            return _Product(a.number * b.number, a.symbols | b.symbols)
        case "/" if b.number and a.number % b.number == 0 and b.symbols <= a.symbols:
            return _Product(a.number // b.number, a.symbols - b.symbols)
    return None


def _larger_or_smaller(operation: str, a: int | str, b: int | str) -> int | str | None:
    for larger, smaller in ((a, b), (b, a)):
        if surely_at_least(larger, smaller):
            return larger if operation == "Max" else smaller
    if _is_single(a) and _is_single(b):
        first, second = sorted([str(a), str(b)])
        return f"{operation}({first}, {second})"
    return None

"""Sizes as arithmetic on a model's own dimension names, such as `past + seq`. They are parsed, never run."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from onnx_explorer.shapes import sizes

_FUNCTIONS = ("floor", "ceiling", "Max", "Min", "Mod")
_WORD = re.compile(r"\b[^\W\d]\w*")
_ARITHMETIC = re.compile(r"[\w +\-*/(),]{1,300}")
_SMALL_POWER = re.compile(r"(?<=\w)\*\*[23]\b(?! *\*\*)")


class Formula(NamedTuple):
    """`size` is written in the symbols of `sizes.py`, and `names` has the dimension that each stands for."""

    size: sizes.Size
    names: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_dimension(cls, name: str) -> "Formula":
        return cls("s0", (("s0", name),))

    @classmethod
    def of_size(cls, size: sizes.Size, dimensions: list[str]) -> "Formula":
        """From an inference, whose symbols are numbered in the order of the inputs' `dimensions`."""
        symbols = dict.fromkeys(sizes.SYMBOL.findall(str(size)))
        return cls(size, tuple((symbol, dimensions[int(symbol[1:])]) for symbol in symbols))

    @property
    def dimensions(self) -> list[str]:
        return [name for _, name in self.names]

    @property
    def is_dimension(self) -> bool:
        return len(self.names) == 1 and self.size == self.names[0][0]

    def at(self, chosen: Mapping[str, int]) -> int | None:
        """None where a dimension has no size yet, or the result is no whole number."""
        try:
            return sizes.evaluate(self.size, {symbol: chosen[name] for symbol, name in self.names})
        except (ArithmeticError, KeyError, TypeError):
            return None

    def __str__(self) -> str:
        names = dict(self.names)
        return sizes.SYMBOL.sub(lambda match: names[match[0]], str(self.size))


def parsed_formula(written: str | int, dimensions: Collection[str] = ()) -> Formula | None:
    """What a size's name says, if it is a number, one of `dimensions`, or arithmetic on plain words."""
    if isinstance(written, int):
        return Formula(written)
    if written in dimensions:
        return Formula.of_dimension(written)
    if not _ARITHMETIC.fullmatch(written) or "**" in _SMALL_POWER.sub("", written):
        return None
    symbols: dict[str, str] = {}

    def as_symbol(word: re.Match[str]) -> str:
        return word[0] if word[0] in _FUNCTIONS else symbols.setdefault(word[0], f"s{len(symbols)}")

    size = _WORD.sub(as_symbol, written).strip()
    try:
        ast.parse(size, mode="eval")
    except SyntaxError:
        return None
    return Formula(size, tuple((symbol, name) for name, symbol in symbols.items()))

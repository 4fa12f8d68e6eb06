"""The pattern language, such as `Mul(v, Tanh(v))`. A pattern is parsed, never evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from onnx_explorer.errors import Error
from onnx_explorer.wording import shorten

_MOST_CHARACTERS = 2000
_MOST_TERMS = 100  # It bounds the depth of the matcher's recursion too.
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"[^\W\d]\w*(?:\.\w+)*"
_TOKEN = re.compile(rf"\.\.\.|{_NUMBER}|{_NAME}|\S")
EXAMPLES = 'Write an idiom such as "LayerNorm", or operators such as "Mul(v, Tanh(v))".'


class Wildcard(Enum):
    ANY = "_"
    WEIGHT = "weight"


@dataclass(frozen=True)
class Variable:
    """One value, the same wherever the name is written."""

    name: str


@dataclass(frozen=True)
class Call:
    """An operator or idiom. With `takes_more`, it may have any inputs after `arguments`."""

    name: str
    arguments: tuple["Term", ...] = ()
    takes_more: bool = True

    def calls(self) -> Iterator["Call"]:
        """Itself, and those inside it."""
        yield self
        for argument in self.arguments:
            if isinstance(argument, Call):
                yield from argument.calls()


Term: TypeAlias = Call | Variable | Wildcard | float


def parse_pattern(pattern: object) -> Call:
    if not isinstance(pattern, str):
        raise Error(f"A pattern is text, not {shorten(repr(pattern), 60)}. {EXAMPLES}")
    if len(pattern) > _MOST_CHARACTERS:
        raise Error(f"A pattern holds up to {_MOST_CHARACTERS:,} characters. Match a part of it.")
    parser = _Parser(pattern)
    term = parser.term()
    parser.expect("", "the end")
    if isinstance(term, Variable):  # A value alone is no pattern, so this names a function or is misspelt.
        return Call(term.name)
    if not isinstance(term, Call):
        raise Error(f"The pattern {pattern!r} names no operator. {EXAMPLES}")
    return term


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._tokens = [(found[0], found.start()) for found in _TOKEN.finditer(pattern)]
        self._tokens.append(("", len(pattern)))
        self._position = 0
        self._terms = 0

    def term(self) -> Term:
        self._terms += 1
        if self._terms > _MOST_TERMS:
            raise Error(f"A pattern holds up to {_MOST_TERMS} operators and values. Match a part of it.")
        word = self._tokens[self._position][0]
        if re.fullmatch(_NUMBER, word):
            self._position += 1
            return float(word)
        if not re.fullmatch(_NAME, word):
            raise self._unexpected("a name")
        self._position += 1
        if self._take("("):
            return self._call(word)
        if word in ("_", "weight"):
            return Wildcard(word)
        if word[0].isupper() or "." in word:
            return Call(word)
        return Variable(word)

    def _call(self, name: str) -> Call:
        arguments: list[Term] = []
        while not self._take(")"):
            if arguments:
                self.expect(",", '"," or ")"')
            if self._take("..."):
                self.expect(")", '")"')
                return Call(name, tuple(arguments), takes_more=True)
            arguments.append(self.term())
        return Call(name, tuple(arguments), takes_more=False)

    def _take(self, word: str) -> bool:
        is_next = self._tokens[self._position][0] == word
        if is_next:
            self._position += 1
        return is_next

    def expect(self, word: str, description: str) -> None:
        if not self._take(word):
            raise self._unexpected(description)

    def _unexpected(self, expected: str) -> Error:
        word, start = self._tokens[self._position]
        found = f"has {word!r} at character {start + 1}" if word else "ends"
        return Error(
            f"The pattern {shorten(self._pattern, 80)!r} {found}, where {expected} should come. {EXAMPLES}"
        )

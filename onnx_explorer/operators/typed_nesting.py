"""The items in a typed list, and the shape that its brackets give them."""

import itertools
import re
from typing import NamedTuple

from onnx_explorer.errors import Error

MOST_AXES = 8
_QUOTED = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_NUMBER_TOKENS = re.compile(r"[()\[\]{}]|[^\s,;()\[\]{}]+")
_STRING_TOKENS = re.compile(rf"[\[\]]|{_QUOTED}|[^\s,\[\]][^,\[\]]*")
# As NumPy and PyTorch print an array, or as one is written for them.
_CALL = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*)\)", re.DOTALL)
_DTYPE_ARGUMENT = re.compile(r",\s*dtype\s*=[^,\]]*$")


class Nesting(NamedTuple):
    items: list[str]
    shape: tuple[int, ...] | None  # None where there are no brackets or rows to give one


def nested_numbers(typed: str, subject: str) -> Nesting:
    """Semicolons end rows, as in `1 2; 3 4`."""
    typed = _without_call(typed)
    rows = [_NUMBER_TOKENS.findall(row) for row in typed.split(";") if row.strip()]
    has_rows = len(rows) > 1 and any(len(row) > 1 for row in rows)
    if has_rows and not re.search(r"[(\[{]", typed.lstrip("[")):
        typed = "".join(f"[{row}]" for row in typed.strip("[]; ").split(";"))
    tokens = _NUMBER_TOKENS.findall(typed.translate(str.maketrans("(){}", "[][]")))
    return _nesting(tokens, subject)


def nested_strings(typed: str, subject: str) -> Nesting:
    """The items keep their quotes."""
    return _nesting([token.strip() for token in _STRING_TOKENS.findall(_without_call(typed))], subject)


def _without_call(typed: str) -> str:
    call = _CALL.fullmatch(typed.strip())
    if call is None:
        return typed.strip()
    return _DTYPE_ARGUMENT.sub("", call[1])


def _nesting(tokens: list[str], subject: str) -> Nesting:
    items = [token for token in tokens if token not in ("[", "]")]
    if len(items) == len(tokens):
        return Nesting(items, None)
    # For the text and each open bracket: the shapes of what it holds so far.
    open_lists: list[list[tuple[int, ...]]] = [[]]
    for token in tokens:
        if token == "[":
            open_lists.append([])
        elif token != "]":
            open_lists[-1].append(())
        elif len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(_stacked(closed, subject))
        else:
            raise Error(f"{subject}: a bracket is closed that was never opened. Remove it.")
        if len(open_lists) > MOST_AXES + 1:
            raise Error(f"{subject}: the brackets are more than {MOST_AXES} deep. Use fewer axes.")
    outermost, *unclosed = open_lists
    if unclosed:
        raise Error(f"{subject}: a bracket is left open. Close it.")
    if len(outermost) == 1:
        return Nesting(items, outermost[0])
    return Nesting(items, _stacked(outermost, subject))


def _stacked(shapes: list[tuple[int, ...]], subject: str) -> tuple[int, ...]:
    if not shapes:
        return (0,)
    for one, other in itertools.pairwise(shapes):
        if one != other:
            raise Error(
                f"{subject}: the rows have different shapes, {list(one)} and {list(other)}. Make them alike."
            )
    return (len(shapes), *shapes[0])


def bracketed(items: list[str], shape: tuple[int, ...]) -> str:
    """Items as nested lists of this shape, which has no size of 0."""
    for size in reversed(shape):
        items = [f"[{', '.join(items[start : start + size])}]" for start in range(0, len(items), size)]
    return items[0]

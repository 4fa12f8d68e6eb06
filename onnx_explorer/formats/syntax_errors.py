"""Turns a message of onnx's text parser into the line, a caret, and what to write instead."""

import re
from typing import NamedTuple

from onnx_explorer.errors import Error
from onnx_explorer.wording import shorten

_POSITION = re.compile(r"line: (\d+) column: (\d+)\)\]\nError context: .*\n((?s:.*))")
_NOT_ASCII = {
    "\u00a0": "a no-break space",
    "“": "a curly quote",
    "”": "a curly quote",
    "−": "a typographic minus",
}
_SHOWN_BEFORE, _SHOWN_AFTER = 60, 40  # characters of the line, around the caret
_FORM = "A model is written name (float[2] x) => (float[2] y) { y = Relu(x) }."


class _Habit(NamedTuple):
    """Something that works in Python. It is known by how the line ends before the caret, and goes on after it."""

    before: str
    after: str
    advice: str


_IN_CALL = r"=\s*[\w.]+\s*(<[^<>]*>)?\s*\([^()]*"
_IN_ATTRIBUTES = r"<[^>]*"
_HABITS = (
    _Habit(r"\b(float32|float64)\s*", r"[\[\w]", "Here float32 is written float, and float64 double."),
    _Habit(r"\)\s*", "->", "The arrow is =>."),
    _Habit("", "//", "A comment starts with #."),
    _Habit("", "'", "Text goes in double quotes."),
    _Habit(r"\)\s*", "[;,]\\s*(\\w+\\s*=|}|$)", "Nothing but white space goes between nodes."),
    _Habit(r"\breturn\s+", "", "There is no return. Give the last value the name of the graph's output."),
    _Habit(
        r"=\s*\w*\s*", r"[-+*/@]\s*[a-zA-Z\d]", "Arithmetic is written with operators, as in y = Add(a, b)."
    ),
    _Habit(
        _IN_CALL + r"\w\s*", r"\(", "Calls do not nest. Give the inner result a name on a line of its own."
    ),
    _Habit(_IN_CALL + r"\w\s*", "=", "Attributes go in angle brackets, as in y = Softmax<axis = 1>(x)."),
    _Habit(
        _IN_CALL,
        r"[-\[\d]",
        "An input is a name. Make the number a value first, as in two = Constant<value_float = 2.0>().",
    ),
    _Habit(_IN_ATTRIBUTES + r"=\s*", r"\(", "A list goes in square brackets."),
    _Habit(r"\]\s*\w+\s*=\s*\[[-\d.\s]*", "", "A tensor's values go in braces, as in float[2] w = {1, 2}."),
    _Habit(r"\w\s*<([^>]*,)?\s*\w+\s*:\s*", r'[-\d\["]', "An attribute is written name = value."),
)


def syntax_error(message: str, words: str, name: str) -> Error:
    """The parser's message, with a pointer to the place in the text."""
    match = _POSITION.search(message)
    if match is None:
        return Error(f"Cannot parse {name}: {message}")
    line_number, byte_number, reason = int(match[1]), int(match[2]), shorten(match[3].strip(), 300)
    if "recursion depth" in reason:
        return Error(f"Line {line_number} of {name} nests graphs or types too deeply. Flatten it.")
    lines = words.split("\n")
    row = min(line_number, len(lines)) - 1
    column = len(lines[row].encode()[: byte_number - 1].decode(errors="ignore"))

    has_ended = not lines[row][column:].strip() and not any(map(_code_of, lines[row + 1 :]))
    is_left_open = reason.startswith("Expected character )") and not lines[row][:column].strip()
    is_inside_quotes = has_ended and "string literal" in reason
    if is_inside_quotes:
        row = words.count("\n", 0, words.rfind('"'))
        column = lines[row].rfind('"')
    elif has_ended or is_left_open:
        row, column = _end_of_what_came_before(lines, row, column)
    line = lines[row]
    start = max(0, column - _SHOWN_BEFORE)
    before, after = line[start:column], line[column : column + _SHOWN_AFTER]

    advice = ""
    if is_inside_quotes:
        reason = "This quote is never closed."
    elif has_ended and words.count("{") > words.count("}"):
        reason = "The text ends before the graph does. Close it with }."
    else:
        advice = _advice(words, line, before, after)
    if reason == "Internal error":  # It is the parser's word for a value that it cannot read.
        reason = "Expected a value."
    pointer = re.sub(r"[^\t]", " ", before) + "^"
    heading = f"Cannot parse {name} at line {row + 1}, column {column + 1}: {reason}"
    return Error(f"{heading}\n    {before}{after}\n    {pointer}\n{advice}".rstrip())


def _code_of(line: str) -> str:
    """The line without white space at its end. A comment's line has none."""
    return "" if line.lstrip().startswith("#") else line.rstrip()


def _end_of_what_came_before(lines: list[str], row: int, column: int) -> tuple[int, int]:
    """The parser stops at the next thing that it reads, which may be lines after the place where one is missing."""
    if _code_of(lines[row][:column]):
        return row, column
    for earlier in reversed(range(row)):
        if _code_of(lines[earlier]):
            return earlier, len(_code_of(lines[earlier]))
    return row, column


def _advice(words: str, line: str, before: str, after: str) -> str:
    for sign, what in _NOT_ASCII.items():
        if sign in line:
            return f"The line has {what}: retype it."
    for habit in _HABITS:
        if re.search(f"(?:{habit.before})$", before) and re.match(habit.after, after):
            return habit.advice
    if "=>" not in words or (after.startswith("(") and not before.strip()):
        return _FORM
    return ""

"""How wide text is, near enough, in the Helvetica-like fonts that every picture uses."""

import functools
import unicodedata

FONT = '"Helvetica Neue", Helvetica, Arial, "Liberation Sans", "DejaVu Sans", sans-serif'

# Each style's size in pixels, and whether it is bold.
STYLES = {
    "title": (12.0, True),
    "note": (10.5, False),
    "chip": (10.0, False),
    "label": (9.5, False),
    "badge": (9.5, True),
}

# The characters that are far from the usual width, by their width in ems.
_EMS = {
    0.25: "ijl'|",
    0.29: " !,./:;I[\\]ft·",
    0.34: '()-r"{}',
    0.5: "Jcksvxyz",
    0.59: "+<=>×÷−≈~",
    0.85: "mM%w",
    1.0: "W@…→↺",
}
_WIDTHS = {character: em for em, characters in _EMS.items() for character in characters}
_LONGEST_TEXT = 200  # characters; more fit no box


def _em(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii():
        return 0.7 if character.isupper() else 0.56
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return 1.05 if is_wide else 0.7


@functools.lru_cache(maxsize=8192)
def width(words: str, style: str) -> float:
    size, is_bold = STYLES[style]
    margin = 1.09 if is_bold else 1.02
    return sum(map(_em, words)) * size * margin


def printable(words: str) -> str:
    """The text with its control characters as escapes: they are invisible, and XML forbids most of them."""
    if words.isprintable():
        return words
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in words)


def fit(words: str, style: str, room: float, keep_end: bool = False) -> str:
    """The text, cut short with an ellipsis if it is wider than `room`."""
    words = printable(words[-_LONGEST_TEXT:] if keep_end else words[:_LONGEST_TEXT])
    if width(words, style) <= room:
        return words

    def is_too_wide(rest: str) -> bool:
        return bool(rest) and width(rest, style) + width("…", style) > room

    if keep_end:
        while is_too_wide(words):
            words = words[1:]
        return f"…{words}"
    while is_too_wide(words):
        words = words[:-1]
    return f"{words}…"

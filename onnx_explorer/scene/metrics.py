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
    "badge": (9.0, True),
}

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


def _em(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii():
        return 0.7 if character.isupper() else 0.56
    return 1.05 if unicodedata.east_asian_width(character) in "WF" else 0.7


@functools.lru_cache(maxsize=8192)
def width(words: str, style: str) -> float:
    size, bold = STYLES[style]
    return sum(map(_em, words)) * size * (1.09 if bold else 1.02)


def printable(words: str) -> str:
    """Control characters as escapes: they are invisible, and XML forbids most of them."""
    return words if words.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)


def fit(words: str, style: str, room: float, keep_end: bool = False) -> str:
    """The text, cut short with an ellipsis if it is wider than `room`."""
    words = printable(words[-200:] if keep_end else words[:200])
    if width(words, style) <= room:
        return words
    while words and width(words, style) + width("…", style) > room:
        words = words[1:] if keep_end else words[:-1]
    return f"…{words}" if keep_end else f"{words}…"

"""Numbers, names and suggestions as a person reads them."""

import difflib
import itertools
import math
from collections.abc import Iterable, Sequence

# difflib is quadratic in the length of a name and linear in their number.
_MOST_CANDIDATES = 20_000
_MOST_COMPARED_CHARACTERS = 200
_NEARLY_AS_GOOD = 0.08  # how far below the best score a suggestion may be


def text(field: str | bytes) -> str:
    """A protobuf string field, which arrives as bytes when it is not valid UTF-8."""
    return field if isinstance(field, str) else field.decode("utf-8", "backslashreplace")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _scaled(amount: float, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if amount < 999.5:
            return f"{amount:.3g}{unit}"
        amount /= 1000
    return f"{amount:.3g}{units[-1]}"


def short_count(count: float) -> str:
    """22,565,376 as 22.6M."""
    return _scaled(count, ("", "K", "M", "B", "T"))


def byte_size(count: float) -> str:
    return _scaled(count, (" bytes", " kB", " MB", " GB", " TB"))


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e6, (" µs", " ms", " s"))


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return ""
    if math.isinf(share):
        return "inf"
    if 0 < share < 1e-5:
        return f"{share:.0e}"
    return f"{share:.0%}" if share >= 0.1 else f"{share * 100:.2g}%"


def shorten(words: str, length: int) -> str:
    if len(words) <= length:
        return words
    return words[: length - 1] + "…"


def listing(items: Iterable[str], most: int = 8) -> str:
    """The first few items, and how many are left out."""
    items = list(items)
    words = ", ".join(items[:most])
    if len(items) > most:
        words += f" and {len(items) - most:,} more"
    return words


def all_of(items: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def first_lines(items: Sequence[object], most: int = 30) -> list[str]:
    """A line for each of the first items, and one that says how many are left out."""
    lines = [str(item) for item in items[:most]]
    if len(items) > most:
        lines.append(f"and {len(items) - most:,} more")
    return lines


def text_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns of plain text. The first is aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        return "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])

    return "\n".join(map(line, (head, *rows)))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known names, led by a space; empty if none is near."""
    by_lowercase = {each.lower(): each for each in itertools.islice(known, _MOST_CANDIDATES)}
    wanted = name.lower()[:_MOST_COMPARED_CHARACTERS]
    near = difflib.get_close_matches(wanted, by_lowercase, n=3, cutoff=0.65)
    if not near:
        return ""
    scores = {each: difflib.SequenceMatcher(None, each, wanted).ratio() for each in near}
    best = [by_lowercase[each] for each in near if scores[each] > scores[near[0]] - _NEARLY_AS_GOOD]
    return f" Did you mean {' or '.join(map(repr, best))}?"

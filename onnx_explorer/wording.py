"""Numbers, names and suggestions as a person reads them."""

import difflib
import itertools
from collections.abc import Iterable, Sequence

# difflib is quadratic in the length of a name and linear in their number.
_MOST_CANDIDATES = 20_000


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


def shorten(words: str, length: int) -> str:
    return words if len(words) <= length else words[: length - 1] + "…"


def listing(items: Iterable[str], most: int = 8) -> str:
    """The first few items, and how many are left out."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def text_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    first, *widths = (max(map(len, column)) for column in zip(head, *rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in (head, *rows)
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known names, led by a space; empty if none is near."""
    by_lowercase = {each.lower(): each for each in itertools.islice(known, _MOST_CANDIDATES)}
    near = difflib.get_close_matches(name.lower()[:200], by_lowercase, n=3, cutoff=0.65)
    scores = [difflib.SequenceMatcher(None, each, name.lower()[:200]).ratio() for each in near]
    near = [each for each, score in zip(near, scores, strict=True) if score > scores[0] - 0.08]
    return f" Did you mean {' or '.join(repr(by_lowercase[each]) for each in near)}?" if near else ""

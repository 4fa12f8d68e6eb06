"""The names inside a dimension that is an expression, such as `2*batch + 1`. It is read as text, never evaluated."""

import re
from collections.abc import Mapping

# Words that only a dot, a hyphen or a space joins are one name, as in "batch size". A function's name is none.
_NAME = r"(?<![\w.])(?>[^\W\d]\w*(?:\.\w+|[- ][^\W\d]\w*)*)(?!\()"


def operands(size: str) -> list[str]:
    return re.findall(_NAME, size)


def renamed_size(size: str, names: Mapping[str, str]) -> str:
    """With all names changed at once. In an expression, one that is no identifier stands in brackets."""
    if size in names:
        return names[size]
    by_operand = {_as_operand(old): new for old, new in names.items()} | dict(names)
    bracketed = [rf"(?<!\w)\({re.escape(old)}\)" for old in names if not old.isidentifier()]

    def replacement(match: re.Match[str]) -> str:
        new = by_operand.get(match[0])
        return match[0] if new is None else _as_operand(new)

    return re.sub("|".join([*bracketed, _NAME]), replacement, size)


def _as_operand(name: str) -> str:
    return name if name.isidentifier() else f"({name})"

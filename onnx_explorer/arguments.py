"""Arguments that a user may give in more than one form."""

from collections.abc import Iterable
from typing import Any


def one_or_several(given: Any) -> tuple[Any, ...]:
    """Text counts as one."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)

"""What a rule is made of."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

Rule = Callable[[object], None]
T = TypeVar("T")


class Wrong(Exception):
    """A rule refuses an answer. The message speaks to the mistake, and is empty if the mistake is not known."""


class Exercise(NamedTuple):
    """A named rule. `hint` says how to go about the exercise, and is shown with every wrong answer."""

    name: str
    rule: Rule
    hint: str


def exercise(name: str, *, hint: str) -> Callable[[Rule], Exercise]:
    """Make an exercise of a function that returns for a right answer, and raises `Wrong` for any other."""
    return lambda rule: Exercise(name, rule, hint)


def expect(found: T, right: T, mistakes: Mapping[T, str], otherwise: str = "") -> None:
    """Refuse all but `right`. `mistakes` maps likely wrong answers to what to say about them."""
    if found != right:
        raise Wrong(mistakes.get(found, otherwise))


def expect_number(found: float, right: float, mistakes: Mapping[float, str], within: float) -> None:
    """Like `expect`, for a number that may have been rounded by up to `within`."""
    if abs(found - right) <= within:
        return
    near = (words for mistaken, words in mistakes.items() if abs(found - mistaken) <= within)
    raise Wrong(next(near, ""))

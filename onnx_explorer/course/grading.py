"""Finds an exercise's rule, and words its verdict."""

import importlib
import pkgutil
import textwrap
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from onnx_explorer.course import lessons
from onnx_explorer.course.exercise import Exercise, Wrong
from onnx_explorer.course.plain_faults import why_it_failed
from onnx_explorer.debug.run import FailedError
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.wording import suggestion

if TYPE_CHECKING:
    from IPython.lib.pretty import RepresentationPrinter

_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Verdict:
    """True for a right answer."""

    is_right: bool
    words: str

    def __bool__(self) -> bool:
        return self.is_right

    def __repr__(self) -> str:
        return self.words

    def _repr_pretty_(self, printer: "RepresentationPrinter", _cycle: bool) -> None:
        """JupyterLab would break a long line in the middle of a word."""
        printer.text("\n".join(textwrap.fill(line, _WIDTH) for line in self.words.splitlines()))


@cache
def all_exercises() -> list[Exercise]:
    """The exercises of every module in `lessons`."""
    found: list[Exercise] = []
    for entry in pkgutil.iter_modules(lessons.__path__):
        module = importlib.import_module(f"{lessons.__name__}.{entry.name}")
        found += [each for each in vars(module).values() if isinstance(each, Exercise)]
    return found


def grade(exercise: str, answer: object) -> Verdict:
    """Say whether the answer is right, with a hint if it is not. `...` is no answer yet."""
    by_name = {each.name: each for each in all_exercises()}
    if not isinstance(exercise, str) or exercise not in by_name:
        raise NotFoundError(f"There is no exercise {exercise!r}.{suggestion(str(exercise), by_name)}")
    if answer is ...:
        return Verdict(False, "Not answered yet. Put your answer in place of the three dots.")
    if answer is None:
        return Verdict(
            False,
            "Not answered yet: the answer is None, as from a call that gives nothing back.",
        )
    _, rule, hint = by_name[exercise]
    try:
        rule(answer)
    except FailedError as failure:
        return _refusal(why_it_failed(failure.finding, ()), hint)
    except (Wrong, Error) as mistake:
        return _refusal(str(mistake), hint)
    return Verdict(True, "✓ Right.")


def _refusal(mistake: str, hint: str) -> Verdict:
    opening = f"✗ Not yet. {mistake}".rstrip()
    return Verdict(False, f"{opening}\nHint: {hint}")

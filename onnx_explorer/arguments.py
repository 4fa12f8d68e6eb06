"""Reading the arguments of public calls."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeGuard, TypeVar

from onnx_explorer.errors import Error
from onnx_explorer.wording import shorten, suggestion

P = ParamSpec("P")
T = TypeVar("T")


def one_or_several(given: Any) -> tuple[Any, ...]:
    """Text counts as one."""
    is_scalar_array = getattr(given, "ndim", None) == 0
    if isinstance(given, str) or is_scalar_array or not isinstance(given, Iterable):
        return (given,)
    return tuple(given)


def is_whole_number(given: object) -> TypeGuard[int]:
    """NumPy's count, and True and False do not."""
    return isinstance(given, numbers.Integral) and not isinstance(given, bool)


def checked_text(given: object, subject: str) -> str:
    """Text that a model can hold. `subject` begins the error."""
    if not isinstance(given, str):
        raise Error(f"{subject} must be text, not {shorten(repr(given), 60)}.")
    try:
        given.encode()
    except UnicodeEncodeError:
        raise Error(f"{subject} cannot be written as UTF-8: {shorten(repr(given), 60)}. Change it.") from None
    return given


def refusing_unknown_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a misspelt keyword an `Error` that suggests the right one, in place of Python's `TypeError`."""
    parameters = inspect.signature(function).parameters
    options = [name for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        for name in keywords:
            if name not in parameters:
                raise unknown_option(name, options)
        return function(*arguments, **keywords)

    return checked


def unknown_option(name: str, options: Sequence[str]) -> Error:
    return Error(
        f"There is no option {name!r}.{suggestion(str(name), options)} Options: {', '.join(options)}."
    )

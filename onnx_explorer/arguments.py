"""Reading the arguments of public calls."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

from onnx_explorer.errors import Error
from onnx_explorer.wording import suggestion

P = ParamSpec("P")
T = TypeVar("T")


def one_or_several(given: Any) -> tuple[Any, ...]:
    """Text counts as one."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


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

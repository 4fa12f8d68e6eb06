"""Long work as a generator, so that a widget can show progress and answer other requests meanwhile."""

import contextlib
from collections.abc import Generator
from concurrent.futures import Future, wait
from typing import Any, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")

# Yields the share that is done, or the future that it is waiting for, and returns the result.
Steps: TypeAlias = Generator[float | Future[Any], None, T]

_WAIT_SECONDS = 0.05  # An endless wait cannot be interrupted on Windows.


def advance(steps: Steps[T], patience: float = _WAIT_SECONDS) -> float | None:
    """One step: the share that is done, or None while it is still waiting."""
    # NaN and overflow are what people come to look at, so NumPy must not warn of them.
    with np.errstate(all="ignore"):
        state = next(steps)
        while isinstance(state, Future):
            if not wait([state], patience).done:
                return None
            state = next(steps)
    return state


def finish(steps: Steps[T]) -> T:
    with contextlib.closing(steps):  # On Ctrl-C, this stops the work.
        while True:
            try:
                advance(steps)
            except StopIteration as end:
                result: T = end.value
                return result


def scaled(steps: Steps[T], start: float, end: float) -> Steps[T]:
    """The same steps as a stretch of longer work, which goes from the share `start` to the share `end`."""
    with contextlib.closing(steps):
        while True:
            try:
                state = next(steps)
            except StopIteration as last:
                result: T = last.value
                return result
            yield state if isinstance(state, Future) else start + state * (end - start)

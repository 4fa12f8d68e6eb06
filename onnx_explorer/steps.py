"""Long work as a generator, so that a widget can show progress and answer other requests meanwhile."""

import time
from collections.abc import Generator
from concurrent.futures import Future
from typing import TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")

# Yields the share that is done, or None while it only waits, and returns the result.
Steps: TypeAlias = Generator[float | None, None, T]


def advance(steps: Steps[T]) -> float | None:
    """One step. NaN and overflow are what people come to look at, so NumPy must not warn of them."""
    with np.errstate(all="ignore"):
        return next(steps)


def finish(steps: Steps[T]) -> T:
    while True:
        try:
            if advance(steps) is None:
                time.sleep(0.005)
        except StopIteration as end:
            result: T = end.value
            return result


def awaiting(future: Future[T]) -> Steps[T]:
    while not future.done():
        yield None
    return future.result()

"""A progress bar for work that turns out to be long."""

import contextlib
import time
from typing import Any, TypeVar

from onnx_explorer.steps import Steps, advance

T = TypeVar("T")

_QUIET_SECONDS = 3.0


def with_progress(steps: Steps[T], label: str) -> T:
    """Like `finish`. The bar appears after a few seconds, in a notebook or terminal, and goes when the work ends."""
    start = time.monotonic()
    bar: Any = None
    with contextlib.closing(steps), contextlib.ExitStack() as stack:
        while True:
            try:
                share = advance(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            if bar is None and time.monotonic() - start > _QUIET_SECONDS:
                from tqdm.auto import tqdm

                bar = stack.enter_context(
                    tqdm(
                        desc=label,
                        total=100,
                        leave=False,
                        disable=None,
                        miniters=0,
                        bar_format="{desc}: {bar} {elapsed}",
                    )
                )
            if bar is not None:
                bar.update(0 if share is None else round(share * 100) - bar.n)

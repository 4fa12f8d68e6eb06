"""A progress bar for work that turns out to be long."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from onnx_explorer.steps import Steps, advance

T = TypeVar("T")

_QUIET_SECONDS = 3.0


def with_progress(steps: Steps[T], label: str) -> T:
    """Like `finish`. The bar appears after a few seconds, in a notebook or terminal, and goes when the work ends."""
    start = time.monotonic()
    show = None
    with contextlib.closing(steps), contextlib.ExitStack() as stack:
        while True:
            try:
                share = advance(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            if show is None and time.monotonic() - start > _QUIET_SECONDS:
                show = stack.enter_context(_bar(label))
            if show is not None:
                show(share)


@contextlib.contextmanager
def _bar(label: str) -> Iterator[Callable[[float | None], None]]:
    """Gives a function that shows the share that is done. With None, only the clock moves."""
    from tqdm.auto import tqdm

    layout = "{desc}: {bar} {elapsed}"
    with tqdm(desc=label, total=100, leave=False, disable=None, miniters=0, bar_format=layout) as bar:

        def show(share: float | None) -> None:
            bar.update(0 if share is None else round(share * 100) - bar.n)

        yield show

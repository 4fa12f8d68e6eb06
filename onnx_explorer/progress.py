"""A progress bar for work that turns out to be long."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

from markupsafe import Markup

from onnx_explorer.display import NOTHING
from onnx_explorer.steps import Steps, advance

T = TypeVar("T")

# Shows the share that is done. With None, only the clock moves.
ShowShare: TypeAlias = Callable[[float | None], None]

_QUIET_SECONDS = 3.0
_SECONDS_BETWEEN_UPDATES = 0.2
_CELL_BAR = Markup('<label>{}: <progress max="100" value="{}"></progress> {:.0f} s</label>')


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
                show = stack.enter_context(_bar(label, start))
            if show is not None:
                show(share)


def _bar(label: str, start: float) -> contextlib.AbstractContextManager[ShowShare]:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _bar_in_cell(label, start)
    return _bar_in_terminal(label)


@contextlib.contextmanager
def _bar_in_cell(label: str, start: float) -> Iterator[ShowShare]:
    """tqdm's bar is a widget there, which a saved notebook shows as "model not found" even if it was closed."""
    from IPython.display import DisplayHandle

    output = DisplayHandle()
    output.display(NOTHING, raw=True)
    percent, updated = 0, start

    def show(share: float | None) -> None:
        nonlocal percent, updated
        if share is not None:
            percent = round(share * 100)
        now = time.monotonic()
        if now - updated >= _SECONDS_BETWEEN_UPDATES:
            updated = now
            bar = str(_CELL_BAR.format(label, percent, now - start))
            output.update({"text/plain": f"{label}: {percent}%", "text/html": bar}, raw=True)

    try:
        yield show
    finally:
        output.update(NOTHING, raw=True)


@contextlib.contextmanager
def _bar_in_terminal(label: str) -> Iterator[ShowShare]:
    from tqdm import tqdm

    layout = "{desc}: {bar} {elapsed}"
    with tqdm(desc=label, total=100, leave=False, disable=None, miniters=0, bar_format=layout) as bar:

        def show(share: float | None) -> None:
            bar.update(0 if share is None else round(share * 100) - bar.n)

        yield show

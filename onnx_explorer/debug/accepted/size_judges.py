"""The two ways to ask whether sizes work: by inference, and by a run. This runs in the worker."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from onnx_explorer.debug.accepted.free_sizes import FreeSizes, Sizes, feeds_at
from onnx_explorer.runtime.engines import Engine, Runtime
from onnx_explorer.runtime.failures import RunError
from onnx_explorer.shapes.runtime_limits import Gap
from onnx_explorer.shapes.size_probe import SizeProbe, Verdict

_MOST_GROWTH = 4  # A run may get this many times the elements that were fed,
_FEW_ELEMENTS = 4096  # or this many.


class Judge:
    """Remembers its verdicts. It has none for sizes that it cannot try, and raises TimeoutError once its time is up."""

    def __init__(
        self, ask: Callable[[Sizes], Verdict | None], seconds: float, clock: Callable[[], float]
    ) -> None:
        self.verdicts: dict[Sizes, Verdict | None] = {}
        self._ask = ask
        self._clock = clock
        self._deadline = clock() + seconds

    def __call__(self, sizes: Sizes) -> Verdict | None:
        if self._clock() > self._deadline:
            raise TimeoutError
        if sizes not in self.verdicts:
            self.verdicts[sizes] = self._ask(sizes)
        return self.verdicts[sizes]

    def fits(self, sizes: Sizes) -> bool:
        verdict = self(sizes)
        return verdict is not None and verdict.fits

    def allow(self, seconds: float) -> None:
        """Start a new allowance of time."""
        self._deadline = self._clock() + seconds

    @property
    def count(self) -> int:
        return sum(verdict is not None for verdict in self.verdicts.values())


def by_inference(probe: SizeProbe, free: FreeSizes, seconds: float) -> Judge:
    def ask(sizes: Sizes) -> Verdict | None:
        shapes = free.shapes(sizes)
        return None if shapes is None else probe.verdict(shapes)

    # By the processor's time, so that a busy machine gives the same answer.
    return Judge(ask, seconds, time.thread_time)


def by_running(
    engine: Engine,
    feeds: Mapping[str, Any],
    free: FreeSizes,
    seconds: float,
    is_affordable: Callable[[Sizes], bool],
    gaps: tuple[Gap, ...] = (),
) -> Judge:
    """`gaps` are those of the run that failed."""

    def ask(sizes: Sizes) -> Verdict | None:
        resized = feeds_at(feeds, free, sizes) if is_affordable(sizes) else None
        if resized is None:
            return None
        try:
            if isinstance(engine, Runtime):
                engine.run_within(seconds, resized)
            else:
                engine.run(resized)
        except RunError:
            return Verdict(False, gaps=gaps if sizes == free.fed else ())
        return Verdict(True)

    return Judge(ask, seconds, time.monotonic)


def is_near_what_was_fed(free: FreeSizes, sizes: Sizes) -> bool:
    """Where inference is blind, nothing else says how much memory a run would take."""

    def elements(each: Sizes) -> int:
        return math.prod(max(size, 1) for size in each)

    return elements(sizes) <= max(_FEW_ELEMENTS, _MOST_GROWTH * elements(free.fed))

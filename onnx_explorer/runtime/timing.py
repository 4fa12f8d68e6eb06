"""Time each kernel with ONNX Runtime's profiler. This runs in the worker."""

import bisect
import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from onnx_explorer.formats.load import load
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.sessions import session_options

_KERNEL = "_kernel_time"
_ENOUGH_SECONDS = 10.0
_FEWEST_RUNS = 3


class Kernel(NamedTuple):
    """A node of the optimised graph. Its values are None if it is in a body, or that graph is unknown."""

    name: str
    op_type: str
    seconds: float
    inputs: tuple[str, ...] | None = None
    outputs: tuple[str, ...] = ()


class Timing(NamedTuple):
    kernels: list[Kernel]
    seconds: float  # of a whole run with the profiler off
    runs: int
    has_graph: bool


def timed(
    package: Package, options: Options, feeds: Mapping[str, Any], folder: Path, warmup: int, runs: int
) -> Timing:
    settings = session_options(package, options)
    settings.enable_profiling, settings.profile_file_prefix = True, str(folder / "profile")
    optimised = folder / "optimised.onnx"
    # Providers that compile their nodes cannot save them.
    if not package.is_ort and options.providers == Options().providers:
        settings.optimized_model_filepath = str(optimised)
        settings.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "optimised.data"
        )
    runtime = Runtime(package, options, settings)

    def repeat(count: int) -> list[float]:
        times: list[float] = []
        while len(times) < count and (len(times) < _FEWEST_RUNS or sum(times) < _ENOUGH_SECONDS / 2):
            start = time.perf_counter()
            runtime.run(feeds)
            times.append(time.perf_counter() - start)
        return times

    skipped = len(repeat(warmup))
    repeat(runs)
    events = json.loads(
        Path(runtime.session.end_profiling()).read_text(encoding="utf-8", errors="replace"), strict=False
    )
    whole = statistics.median(repeat(runs))
    # Past a million events the profiler drops the rest, so only runs that it saw end are counted.
    ends = sorted(event["ts"] + event["dur"] for event in events if event["name"] == "model_run")
    totals: dict[tuple[str, str], list[float]] = {}
    for event in (each for each in events if each["name"].endswith(_KERNEL)):
        times = totals.setdefault(
            (event["name"].removesuffix(_KERNEL), event["args"]["op_name"]), [0.0] * (len(ends) + 1)
        )
        times[bisect.bisect_left(ends, event["ts"])] += event["dur"] / 1e6
    counted = slice(min(skipped, max(0, len(ends) - 1)), max(1, len(ends)))
    nodes = {node.name: node for node in load(optimised).nodes} if optimised.exists() else {}

    def kernel(name: str, op_type: str, times: list[float]) -> Kernel:
        found = Kernel(name, op_type, statistics.median(times[counted]))
        if node := nodes.get(name):
            inputs, outputs = (
                tuple(value.name for value in side if value) for side in (node.needs, node.outputs)
            )
            return found._replace(inputs=inputs, outputs=outputs)
        return found

    return Timing(
        [kernel(*key, times) for key, times in totals.items()],
        whole,
        counted.stop - counted.start,
        bool(nodes),
    )

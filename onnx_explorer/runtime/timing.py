"""Time each kernel with ONNX Runtime's profiler. This runs in the worker."""

import bisect
import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from onnx_explorer.formats.load import load
from onnx_explorer.model.graph import Node
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.sessions import save_optimised_to, session_options

_KERNEL = "_kernel_time"
_ENOUGH_SECONDS = 5.0  # for one series of runs
_FEWEST_RUNS = 3


class Kernel(NamedTuple):
    """A node of the optimised graph. Its `inputs` are None if it is in a body, or that graph is unknown."""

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
    settings.enable_profiling = True
    settings.profile_file_prefix = str(folder / "profile")
    optimised = folder / "optimised.onnx"
    if options.is_plain_cpu and not package.is_ort:  # Providers that compile their nodes cannot save them.
        save_optimised_to(optimised, settings)
    runtime = Runtime(package, options, settings)

    warmed = len(_repeat(runtime, feeds, warmup))
    _repeat(runtime, feeds, runs)
    report = Path(runtime.session.end_profiling()).read_text(encoding="utf-8", errors="replace")
    whole = statistics.median(_repeat(runtime, feeds, runs))

    times, counted = _kernel_times(json.loads(report, strict=False), warmed)
    nodes = {node.name: node for node in load(optimised).nodes} if optimised.exists() else {}
    kernels = [_kernel(name, op_type, seconds, nodes.get(name)) for (name, op_type), seconds in times.items()]
    return Timing(kernels, whole, counted, bool(nodes))


def _repeat(runtime: Runtime, feeds: Mapping[str, Any], count: int) -> list[float]:
    """The time of each run. A slow model gets fewer."""
    times: list[float] = []
    while len(times) < count and (len(times) < _FEWEST_RUNS or sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        runtime.run(feeds)
        times.append(time.perf_counter() - start)
    return times


def _kernel_times(events: list[dict[str, Any]], warmed: int) -> tuple[dict[tuple[str, str], float], int]:
    """The median seconds in a run, by name and operator, and how many runs that is of."""
    # Past a million events the profiler drops the rest, so only runs that it saw end are counted.
    ends = sorted(event["ts"] + event["dur"] for event in events if event["name"] == "model_run")
    by_run: dict[tuple[str, str], list[float]] = {}
    for event in events:
        if event["name"].endswith(_KERNEL):
            key = event["name"].removesuffix(_KERNEL), event["args"]["op_name"]
            times = by_run.setdefault(key, [0.0] * (len(ends) + 1))
            times[bisect.bisect_left(ends, event["ts"])] += event["dur"] / 1e6
    last = max(1, len(ends))
    first = min(warmed, last - 1)
    return {key: statistics.median(times[first:last]) for key, times in by_run.items()}, last - first


def _kernel(name: str, op_type: str, seconds: float, node: Node | None) -> Kernel:
    if node is None:
        return Kernel(name, op_type, seconds)
    inputs = tuple(value.name for value in node.needs)
    return Kernel(name, op_type, seconds, inputs, tuple(value.name for value in node.makes))

"""Time each kernel with ONNX Runtime's profiler. This runs in the worker."""

import contextlib
import json
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import load
from onnx_explorer.model.graph import Node
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.failures import RefusedError
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.sessions import save_optimised_to, session_options

EVENT_LIMIT = 1_000_000  # The profiler silently drops all that come after.
_KERNEL = "_kernel_time"
_ENOUGH_SECONDS = 5.0  # for one series of runs
_FEWEST_RUNS = 3


class Kernel(NamedTuple):
    """A node of the optimised model. Its values are known only in the main graph, and only if that was saved."""

    name: str
    op_type: str
    is_in_a_body: bool
    seconds: float = 0.0
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    is_nameless: bool = False  # Then `name` is the profiler's invention.


class Timing(NamedTuple):
    """`kernels` is None if the profiler did not see one run to its end."""

    kernels: list[Kernel] | None
    seconds: float  # of a whole run with the profiler off
    runs: int
    events: int  # that the profiler recorded


class _Event(NamedTuple):
    """Its times are in microseconds. Only a kernel has an operator."""

    name: str
    op_type: str
    start: int
    duration: int


def timed(
    package: Package, options: Options, feeds: Mapping[str, Any], folder: Path, warmup: int, runs: int
) -> Timing:
    runtime, nodes = _profiled_runtime(package, options, folder)
    warmed = len(_repeat(runtime, feeds, warmup))
    _repeat(runtime, feeds, runs)
    events = _read_events(Path(runtime.session.end_profiling()), folder)
    whole = _repeat(runtime, feeds, runs)

    finished = list(_finished_runs(events))
    counted = finished[warmed:] or finished[-1:]
    if not counted:
        return Timing(None, statistics.median(whole), len(whole), len(events))
    kernels = _with_values(_medians(counted), nodes)
    return Timing(kernels, statistics.median(whole), len(counted), len(events))


def _profiled_runtime(package: Package, options: Options, folder: Path) -> tuple[Runtime, list[Node]]:
    """Also the nodes that it really runs, if it can save them."""

    def settings() -> Any:
        made = session_options(package, options)
        made.enable_profiling = True
        made.profile_file_prefix = str(folder / "profile")
        return made

    if options.is_plain_cpu and not package.is_ort:  # Providers that compile their nodes cannot save them.
        optimised, saving = folder / "optimised.onnx", settings()
        save_optimised_to(optimised, saving)
        # It also refuses a sound model when there is no room for the copy.
        with contextlib.suppress(RefusedError):
            return Runtime(package, options, saving), list(load(optimised).nodes)
    return Runtime(package, options, settings()), []


def _repeat(runtime: Runtime, feeds: Mapping[str, Any], count: int) -> list[float]:
    """The time of each run. A slow model gets fewer."""
    times: list[float] = []
    while len(times) < count and (len(times) < _FEWEST_RUNS or sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        runtime.run(feeds)
        times.append(time.perf_counter() - start)
    return times


def _read_events(report: Path, folder: Path) -> list[_Event]:
    """In the order in which they ended."""
    try:
        written = report.read_text(encoding="utf-8", errors="replace")
        events: list[_Event] = json.loads(written, strict=False, object_hook=_shrunk)
    except (OSError, json.JSONDecodeError):
        raise Error(
            f"ONNX Runtime left no readable profile in {folder}. If that disk is full, make room or set TMPDIR."
        ) from None
    return events


def _shrunk(entry: dict[str, Any]) -> object:
    """An event without its details, since a million whole ones take gigabytes."""
    if "ts" not in entry:
        return entry
    op_type = entry["args"]["op_name"] if entry["name"].endswith(_KERNEL) else ""
    return _Event(entry["name"].removesuffix(_KERNEL), op_type, entry["ts"], entry["dur"])


def _finished_runs(events: list[_Event]) -> Iterator[dict[Kernel, float]]:
    """The seconds of each kernel, for each run whose end the profiler recorded."""
    outer: list[_Event] = []
    seconds: dict[Kernel, float] = defaultdict(float)
    for event in events:
        if event.op_type:
            # What began after this kernel and ended before it ran in one of its bodies.
            while outer and outer[-1].start > event.start:
                inner = outer.pop()
                seconds[Kernel(inner.name, inner.op_type, is_in_a_body=True)] += inner.duration / 1e6
            outer.append(event)
        elif event.name == "model_run":
            for each in outer:
                seconds[Kernel(each.name, each.op_type, is_in_a_body=False)] += each.duration / 1e6
            yield seconds
            outer, seconds = [], defaultdict(float)


def _medians(runs: list[dict[Kernel, float]]) -> list[Kernel]:
    kernels = dict.fromkeys(kernel for run in runs for kernel in run)
    return [each._replace(seconds=statistics.median(run.get(each, 0) for run in runs)) for each in kernels]


def _with_values(kernels: list[Kernel], nodes: list[Node]) -> list[Kernel]:
    """The nodes that an operator was expanded into have no names, but are saved in the order in which they run."""
    named = {node.name: node for node in nodes}
    nameless: dict[str, deque[Node]] = defaultdict(deque)
    for each in nodes:
        if not each.name:
            nameless[each.op_type].append(each)

    def with_values(kernel: Kernel) -> Kernel:
        node = named.get(kernel.name)
        if node is None and nameless[kernel.op_type]:
            node = nameless[kernel.op_type].popleft()
        if node is None:
            return kernel
        inputs, outputs = (tuple(value.name for value in values) for values in (node.needs, node.makes))
        return kernel._replace(inputs=inputs, outputs=outputs, is_nameless=not node.name)

    return [kernel if kernel.is_in_a_body else with_values(kernel) for kernel in kernels]

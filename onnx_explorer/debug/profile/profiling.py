"""`ox.profile`: where a run's time goes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.run import FailedError, diagnosed
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values
from onnx_explorer.patterns.groups import groups_of
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.timing import Kernel, Timing, timed
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps
from onnx_explorer.wording import duration, plural, text_table

_LABEL = re.compile(r"ox(\d+)x")
_MOST_EVENTS = 300_000


class Fusion(NamedTuple):
    """One kernel that ONNX Runtime runs in place of `nodes`. Its time is put down to `node`."""

    op_type: str
    node: str
    nodes: tuple[str, ...]
    seconds: float


@dataclass(frozen=True, repr=False)
class Profile(Shown):
    """Times are medians in seconds. `seconds` is a whole run with the profiler off; the kernels add up to about that.

    `nodes` is by id, and the time of an If, Loop or call includes what is inside it. `operators` is by the
    kernels that really ran. `unattributed` is by the name of a kernel that no node could be found for.
    """

    model: Model
    seconds: float
    runs: int
    nodes: Mapping[str, float]
    operators: Mapping[str, float]
    fused: tuple[Fusion, ...]
    unattributed: Mapping[str, float]
    findings: tuple[Finding, ...]

    @cached_property
    def groups(self) -> Mapping[str, float]:
        """By path, such as `encoder/layer.0`. A group includes those inside it."""
        return {
            path: sum(self.nodes.get(node.id, 0) for node in nodes)
            for path, nodes in groups_of(self.model).items()
        }

    @property
    def total(self) -> float:
        return sum(self.operators.values()) or 1e-9

    @property
    def headline(self) -> str:
        return (
            f"{duration(self.seconds)} a run, the median of {self.runs}. "
            f"Its kernels take {duration(self.total)} under the profiler."
        )

    def __repr__(self) -> str:
        rows = [
            (name, duration(seconds), f"{seconds / self.total:.0%}")
            for name, seconds in list(self.operators.items())[:12]
        ]
        notes = f"{plural(len(self.fused), 'fused kernel')}, {len(self.unattributed):,} unattributed."
        return "\n".join(
            [
                f"{self.model.title}: {self.headline}",
                *map(str, self.findings),
                notes,
                text_table(("operator", "time", "share"), rows),
            ]
        )


def profile(
    model: ModelSource,
    feeds: Any = None,
    *,
    runs: int = 20,
    warmup: int = 3,
    shapes: Shapes | None = None,
    **options: Any,
) -> Profile:
    """Time a model's nodes in ONNX Runtime. A slow model gets fewer `runs`. The rest is as for `ox.run`."""
    if not (isinstance(runs, int) and isinstance(warmup, int) and runs >= 1 and warmup >= 0):
        raise Error(
            f"runs={runs!r} and warmup={warmup!r} will not do. Give whole numbers, with at least one run."
        )
    if options.get("engine") == "reference":
        raise Error("Only ONNX Runtime can be profiled. Leave engine= out.")
    setup = RunRequest.of(load(model), feeds, shapes, Options(engine="onnxruntime").updated(options))
    return with_progress(_profiling(setup, runs, warmup), "Profiling")


def _profiling(setup: RunRequest, runs: int, warmup: int) -> Steps[Profile]:
    model, folder, draft = setup.model, Folder(), Draft(setup.model)
    nodes = list(model.walk())
    # Labels that survive in the names that the optimiser derives, and that need no escaping in its JSON.
    for number, node in enumerate(nodes):
        draft.node(node).name = f"ox{number}x"
    package = packaged(model, folder, None if model.source.ort else draft.proto)
    runs = max(1, min(runs, _MOST_EVENTS // (len(nodes) + 1)))
    try:
        timing = yield from worker.steps(
            timed, package, setup.options, setup.feeds, folder.path, min(warmup, runs), runs
        )
    except (CrashError, RefusedError, RunError) as error:
        raise FailedError((yield from diagnosed(setup, error))) from None
    finally:
        folder.remove()
    return _attributed(setup, nodes, timing)


class _Attribution:
    """Which of a model's nodes each kernel stands for."""

    def __init__(self, model: Model, nodes: list[Node], kernels: list[Kernel]) -> None:
        self._nodes, self._main = nodes, model.graph
        self._by_name = {node.name: node for node in nodes} if model.source.ort else None
        self._surviving = {name for kernel in kernels for name in (*(kernel.inputs or ()), *kernel.outputs)}
        self._constants = fixed_values(self._main)
        self._ends = {node for kernel in kernels for node in self._last_nodes(kernel)}

    def named(self, kernel: Kernel) -> Node | None:
        if self._by_name is not None:
            return self._by_name.get(kernel.name)
        match = _LABEL.search(kernel.name)
        return self._nodes[int(match[1])] if match and int(match[1]) < len(self._nodes) else None

    def _last_nodes(self, kernel: Kernel) -> list[Node]:
        if kernel.op_type.startswith("Reorder"):  # It only changes the layout for the kernels around it.
            return []
        # The layout optimiser renames values, and names each kernel after the value that it made.
        names = (*kernel.outputs, re.sub(r"(_(bn|mul))?_nchwc$", "", kernel.name))
        makers = [
            node
            for name in names
            if (value := self._main.values_by_name.get(name)) and (node := value.producer)
        ]
        own = self.named(kernel)
        while own and own.graph is not self._main:  # A function's nodes run inlined.
            calls = getattr(own.graph, "calls", [])
            own = calls[0] if len(calls) == 1 and calls[0].graph is not own.graph else None
        return makers or list(filter(None, [own]))

    def region(self, kernel: Kernel) -> list[Node]:
        """From what it makes back to what another kernel makes."""
        found, pending = set(), self._last_nodes(kernel)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                hidden = (v for v in node.needs if v.name not in self._surviving and v not in self._constants)
                pending += [v.producer for v in hidden if v.producer and v.producer not in self._ends]
        return sorted(found, key=lambda node: node.position)


def _attributed(setup: RunRequest, nodes: list[Node], timing: Timing) -> Profile:
    main, attribution = setup.model.graph, _Attribution(setup.model, nodes, timing.kernels)
    times, operators, lost = (defaultdict[str, float](float) for _ in range(3))
    fused = []
    for kernel in timing.kernels:
        own = attribution.named(kernel)
        is_inner = own is not None and own.graph is not main
        if own and is_inner:
            times[own.id] += kernel.seconds
        if kernel.inputs is None if timing.has_graph else is_inner:
            continue  # It is in a body, and so in the time of its If or Loop.
        operators[kernel.op_type] += kernel.seconds
        if region := attribution.region(kernel):
            times[(lead := main_node(region)).id] += kernel.seconds
            if not lead.callee and (len(region) > 1 or lead.op_type != kernel.op_type):
                fused.append(
                    Fusion(kernel.op_type, lead.id, tuple(node.id for node in region), kernel.seconds)
                )
        elif not is_inner:
            lost[kernel.name] += kernel.seconds
    by_node, by_operator, unattributed = (
        dict(sorted(each.items(), key=lambda row: -row[1])) for each in (times, operators, lost)
    )
    fused.sort(key=lambda each: -each.seconds)
    return Profile(
        setup.model,
        timing.seconds,
        timing.runs,
        by_node,
        by_operator,
        tuple(fused),
        unattributed,
        setup.notes,
    )

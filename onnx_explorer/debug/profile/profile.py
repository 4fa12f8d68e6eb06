"""The result of `ox.profile`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.display import Shown
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.groups import groups_of
from onnx_explorer.wording import duration, plural, text_table

_MOST_LISTED = 12


class Fusion(NamedTuple):
    """One kernel that ONNX Runtime runs in place of `nodes`. Its time is put down to `node`."""

    op_type: str
    node: str
    nodes: tuple[str, ...]
    seconds: float


@dataclass(frozen=True, repr=False)
class Profile(Shown):
    """Times are medians in seconds. `seconds` is a whole run with the profiler off. Small kernels add up to more.

    `nodes` is by id, and the time of an If, Loop or call includes what is inside it. `operators` is by the
    kernels that really ran. `unattributed` is by the name of a kernel that no node could be found for.
    """

    INTERFACE = (
        "model",
        "seconds",
        "runs",
        "findings",
        "fused",
        "nodes",
        "groups",
        "operators",
        "unattributed",
    )

    model: Model
    seconds: float
    runs: int
    nodes: Mapping[str, float]
    operators: Mapping[str, float]
    fused: tuple[Fusion, ...]
    unattributed: Mapping[str, float]
    findings: tuple[Finding, ...]
    run_types: RunTypes

    @cached_property
    def groups(self) -> Mapping[str, float]:
        """By id, and by the path of each module that is no group. A group includes those inside it."""
        return {
            path: sum(self.nodes.get(node.id, 0) for node in nodes)
            for path, nodes in groups_of(self.model).items()
        }

    @property
    def total(self) -> float:
        """The time of all kernels. It is never 0, so that a share of it can be taken."""
        return sum(self.operators.values()) or 1e-9

    @property
    def headline(self) -> str:
        whole = f"{duration(self.seconds)} a run, the median of {self.runs}."
        if not self.operators:
            return f"{whole} No kernel was timed."
        return f"{whole} Its kernels take {duration(self.total)} under the profiler."

    def __repr__(self) -> str:
        slowest = list(self.operators.items())[:_MOST_LISTED]
        rows = [(name, duration(seconds), f"{seconds / self.total:.0%}") for name, seconds in slowest]
        lines = [f"{self.model.title}: {self.headline}", *map(str, self.findings)]
        if not rows:
            return "\n".join(lines)
        lines.append(f"{plural(len(self.fused), 'fused kernel')}, {len(self.unattributed):,} unattributed.")
        lines.append(text_table(("operator", "time", "share"), rows))
        return "\n".join(lines)

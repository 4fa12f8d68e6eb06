"""The result of `ox.mend`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from onnx_explorer.display import Public, Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model
from onnx_explorer.wording import byte_size, percent, plural, text_table

_MOST_LISTED = 12


@dataclass(frozen=True)
class Restored(Public):
    """One part that is back at the reference's precision. `name` is an id in the reference.

    `kind` is "weight", "activation" or "float16". `bytes` is what it adds, `harm` what it alone did to the
    outputs, and `nodes` are ids in the mended model.
    """

    INTERFACE = ("name", "kind", "bytes", "harm", "nodes")

    name: str
    kind: str
    bytes: int
    harm: float
    nodes: tuple[str, ...]


class Point(NamedTuple):
    """A model that was run: the bytes of its weights, its error, and how many parts it had restored."""

    size: int
    error: float
    parts: int


@dataclass(frozen=True, repr=False)
class Mended(Shown):
    """`before` and `after` are the metric's mean over the data, for the given model and for `model`.

    `reason` says why the target is not `met`. `exclude` names the reference's nodes to leave out when
    quantising again. `tried` has the `size`, `error` and number of restored `parts` of every model that was run.
    """

    INTERFACE = ("model", "restored", "before", "after", "met", "reason", "exclude", "tried", "findings")

    model: Model
    restored: tuple[Restored, ...]
    target: float
    reason: str
    exclude: list[str]
    findings: tuple[Finding, ...]
    tried: tuple[Point, ...]  # The given model comes first.
    chosen: Point
    reference_size: int
    part_count: int
    sample_count: int
    title: str
    metric_name: str  # empty for the default, which is a share
    exclusion_keywords: tuple[str, ...]  # of the tools that made such parts

    def __bool__(self) -> bool:
        raise Error("The result of ox.mend is neither true nor false. Test its .met.")

    @property
    def before(self) -> float:
        return self.tried[0].error

    @property
    def after(self) -> float:
        return self.chosen.error

    @property
    def met(self) -> bool:
        return self.after <= self.target

    def figure(self, error: float) -> str:
        return error_words(error, is_share=not self.metric_name)

    @property
    def verdict(self) -> str:
        target = self.figure(self.target)
        opening = f"The target of {target} is {'met' if self.met else 'not met'}."
        subject = f"The mean of {self.metric_name}" if self.metric_name else "The error"
        if not self.restored:
            return f"{opening} {subject} is {self.figure(self.before)}, and nothing was restored."
        return (
            f"{opening} {subject} went from {self.figure(self.before)} to {self.figure(self.after)}, "
            f"with {len(self.restored):,} of {plural(self.part_count, 'part')} restored."
        )

    @property
    def price(self) -> str:
        """What the repair costs in bytes."""
        first, last = self.tried[0].size, self.chosen.size
        saved = self.reference_size - first
        if last <= first:
            return (
                f"The weights take {byte_size(last)}, and the reference's {byte_size(self.reference_size)}."
            )
        words = f"The weights grow from {byte_size(first)} to {byte_size(last)}"
        if saved <= 0:
            return f"{words}."
        return f"{words}, which gives back {percent((last - first) / saved)} of the bytes saved."

    def __repr__(self) -> str:
        lines = [f"{self.title}. {self.verdict}", self.price, self.reason, *map(str, self.findings)]
        rows = [
            (each.name, each.kind, "".join(each.nodes[:1]), self.figure(each.harm), byte_size(each.bytes))
            for each in self.restored[:_MOST_LISTED]
        ]
        if rows:
            lines.append(text_table(("restored", "kind", "at", "harm", "adds"), rows))
        if len(self.restored) > _MOST_LISTED:
            lines.append(f"and {len(self.restored) - _MOST_LISTED:,} more in .restored")
        return "\n".join(filter(None, lines))


def error_words(error: float, is_share: bool) -> str:
    """With three digits, so that an error just under the target does not read as equal to it."""
    if math.isnan(error):
        return "unknown"
    if math.isinf(error):
        return "infinity" if error > 0 else "−infinity"
    if not is_share or 0 < error < 1e-5:
        return f"{error:.3g}"
    return f"{error:,.0%}" if error >= 1 else f"{error * 100:.3g}%"

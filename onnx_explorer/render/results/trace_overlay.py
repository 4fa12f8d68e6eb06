"""A trace on the graph: how large each box's values got, and where the run went wrong."""

import math
from collections.abc import Sequence

from onnx_explorer.debug.trace.ranges import FLOAT16_LIMIT, Range, worst
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import GREY, HEAT, RED, Mark, Overlay, all_nodes, own_nodes

_NONFINITE = "#c026d3"
_FAILED = Mark(RED, "failed")
_OVERRIDDEN = Mark("#0f766e", "overridden")
_NOT_RUN = Mark(GREY, "not run")
# By the limit that a magnitude is below.
_MAGNITUDES = {
    10: Mark(HEAT[0], "below 10"),
    1000: Mark(HEAT[1], "below 1,000"),
    FLOAT16_LIMIT: Mark(HEAT[2], "fits float16"),
    math.inf: Mark(HEAT[3], "too large for float16"),
}


class Magnitudes:
    """The range of each value of a trace, over all its passes."""

    def __init__(self, trace: Trace, births: Sequence[Finding], failed: Node | None) -> None:
        """`births` say where NaN and infinity are born, and `failed` is the node that ended the run."""
        self._ranges = {value: worst(places) for value, places in trace.ranges.items()}
        self._recorded = trace.recorded.places
        self._born = {finding.value for finding in births if finding.severity != "info"}
        self._failed = failed
        self._overridden = trace.recorded.overridden

    def ranked(self) -> list[tuple[Value, Range]]:
        """The recorded values that hold floats, the largest first."""
        measured = [(value, found) for value, found in self._ranges.items() if self._is_measured(value)]
        return sorted(measured, key=lambda pair: -pair[1].largest)

    def overlay(self) -> Overlay:
        legend = list(_MAGNITUDES.values())
        if any(found.nans or found.infinities for found in self._ranges.values()):
            legend.append(Mark(_NONFINITE, "NaN or inf"))
        if self._failed:
            legend += [_FAILED, _NOT_RUN]
        if self._overridden:
            legend.append(_OVERRIDDEN)
        return Overlay("Largest magnitude", self._mark, legend)

    def _mark(self, item: Item) -> Mark | None:
        mark = self._mark_outcome(item)
        if not self._holds_an_override(item):
            return mark
        if mark and mark.colour in (RED, _NONFINITE):
            return Mark(mark.colour, f"{_OVERRIDDEN.words}, {mark.words}")
        return _OVERRIDDEN

    def _holds_an_override(self, item: Item) -> bool:
        if not self._overridden:
            return False
        if item.values:
            return any(value in self._overridden for value in item.values)
        for node in all_nodes(item):
            # A weight has no box, and nor has a body's input while the body is closed.
            boxless = (value for value in node.needs if value.is_constant or _is_body_input(value))
            if any(value in self._overridden for value in (*node.makes, *boxless)):
                return True
        return False

    def _mark_outcome(self, item: Item) -> Mark | None:
        if item.values:
            return self._mark_nonfinite(item, list(item.values)) or self._mark_magnitude(list(item.values))
        nodes = list(all_nodes(item))
        if self._failed in nodes:
            return _FAILED
        made = [value for node in nodes for value in node.makes]
        if mark := self._mark_nonfinite(item, made):
            return mark
        if not nodes or self._has_run(item):
            return self._mark_magnitude(made)
        if self._failed or nodes[0].graph.owner:
            return _NOT_RUN
        return None  # It may have run, and only not have been kept.

    def _has_run(self, item: Item) -> bool:
        return any(value in self._recorded for unit in item.units for value in unit.gives)

    def _mark_nonfinite(self, item: Item, made: list[Value]) -> Mark | None:
        ranges = [self._ranges[value] for value in made if value in self._ranges]
        has_nans = any(found.nans for found in ranges)
        word = "NaN" if has_nans else "inf"
        if self._is_birthplace(item, made):
            return Mark(RED, f"{word} starts")
        if has_nans or any(found.infinities for found in ranges):
            return Mark(_NONFINITE, word)
        return None

    def _is_birthplace(self, item: Item, made: list[Value]) -> bool:
        """Whether NaN or infinity first appears in what a box makes, or in one of its weights."""
        if any(value.id in self._born for value in made):
            return True
        inputs = (value for node in own_nodes(item) for value in node.inputs if value)
        return any(value.id in self._born and value.is_constant for value in inputs)

    def _mark_magnitude(self, values: list[Value]) -> Mark | None:
        magnitudes = [self._ranges[value].largest for value in values if self._is_measured(value)]
        if not magnitudes:
            return None
        largest = max(magnitudes)
        colour = next(mark.colour for limit, mark in _MAGNITUDES.items() if largest < limit)
        return Mark(colour, f"{largest:.3g}")

    def _is_measured(self, value: Value) -> bool:
        return value in self._recorded and self._ranges[value].size > 0


def _is_body_input(value: Value) -> bool:
    return value.origin == "input" and not value.graph.is_main

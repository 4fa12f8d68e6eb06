"""Where the reference's values do not fit the float16 of the model that it is compared with."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.pairing import Pairs
from onnx_explorer.debug.trace import float16_risks
from onnx_explorer.debug.trace.float16_risks import Cause, by_cause, distinct_causes
from onnx_explorer.debug.trace.ranges import scanned
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.element_types import has_float16
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import listing, plural

_MOST_DESCRIBED = 3
_ROUNDING = 0.01  # A node that adds no more than this did not suffer from its input.


def blame_float16_causes(
    rows: dict[Value, Row], pairs: Pairs, left: Trace, right: Trace
) -> Steps[list[Finding]]:
    """A finding for each root cause. The rows that only inherit an overflow lose their `added`.

    A node cannot be given a reference's value that float16 does not hold, so its own error is unknown.
    """
    if not has_float16(right.model):
        return []
    ranges = yield from scanned(left.recorded)
    halved = _halved(pairs, right.recorded)
    large = _lost(float16_risks.too_large(ranges), halved, lambda array: np.isinf(array).any())
    small = _lost(float16_risks.too_small(left.recorded, ranges), halved, lambda array: not array.all())
    _unblame(rows, {ours for ours, theirs in pairs.items() if theirs in large}, right)
    overflows = _described(
        distinct_causes(list(large)), halved, lambda each: float16_risks.overflow_finding(each, ranges)
    )
    underflows = _described(
        distinct_causes(list(small)),
        halved,
        lambda each: float16_risks.underflow_finding(each, left.recorded),
    )
    return [*overflows, *underflows]


def _halved(pairs: Pairs, recorded: Recorded) -> dict[Value, Value]:
    """From the reference's values and constants to the float16 ones that stand for them."""
    candidates = list(pairs.items())
    for ours, theirs in pairs.items():
        node, twin = ours.producer, theirs.producer
        if node and twin and node.op_type == twin.op_type:
            inputs = zip(node.needs, twin.needs, strict=False)
            candidates += [pair for pair in inputs if all(each.is_constant for each in pair)]
    return {theirs: ours for ours, theirs in candidates if _is_float16(ours, recorded)}


def _is_float16(value: Value, recorded: Recorded) -> bool:
    return any(each.dtype == np.float16 for each in tensors_in(list(recorded.passes(value).values())))


def _lost(
    values: list[Value], halved: dict[Value, Value], is_ruined: Callable[[Array], object]
) -> dict[Value, None]:
    """Those that are float16 in the model. A constant that the converter clipped is safe, with what follows."""
    safe: set[Value] = set()
    for value, followers, _ in by_cause(values):
        if value.is_constant and not (value in halved and is_ruined(halved[value].numpy())):
            safe.update((value, *followers))
    return {value: None for value in values if value in halved and value not in safe}


def _unblame(rows: dict[Value, Row], overflowing: set[Value], right: Trace) -> None:
    for value, row in rows.items():
        region = [right.model.node(each) for each in row.region]
        taken = (each for node in region for each in node.needs if each.producer not in region)
        is_spoilt = any(each in overflowing and each.producer for each in taken)
        if is_spoilt and row.added is not None and not row.added <= _ROUNDING:
            rows[value] = dataclasses.replace(row, added=None)


def _described(
    causes: list[Cause], halved: dict[Value, Value], describe: Callable[[Cause], Finding]
) -> Iterator[Finding]:
    """The first few in full. All are placed in the model, whose ids a comparison uses."""
    for position, cause in enumerate(causes[: _MOST_DESCRIBED + 1]):
        finding, value = describe(cause), halved[cause.value]
        message = f"In a: {finding.message}"
        rest = [repr(each.value.id) for each in causes[position:]]
        if position == _MOST_DESCRIBED and len(rest) > 1:
            message = (
                f"float16's range is also left at {plural(len(rest), 'other place')}: {listing(rest, 3)}."
            )
            finding = dataclasses.replace(finding, hint="ox.mend finds which of them need float32.")
        yield dataclasses.replace(finding, message=message).at(value.producer, value)

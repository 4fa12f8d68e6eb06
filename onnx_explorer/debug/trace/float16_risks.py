"""What float16 could not hold of a run's values, by root cause.

A value that is out of range only because its input already was is counted with the one where that began.
"""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from onnx_explorer.debug.trace.nonfinite import float16_births
from onnx_explorer.debug.trace.ranges import FLOAT16_LIMIT, Ranges, worst
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in, where
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import next_values, reachable
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.tensor import blocks, whole
from onnx_explorer.wording import plural

_VANISHES = 2**-25  # Up to here, rounding to float16 gives 0.
_SMALLEST = "float16's smallest number is 6e-08"
_POLES = {"Div": 1, "Reciprocal": 0, "Log": 0}  # the input that must not be 0
_KEEP_ZERO = ("Sqrt", "Cast", "Identity", "Expand", "Reshape", "Unsqueeze")


class Cause(NamedTuple):
    """A value that leaves float16's range, and the later ones that are out of range through it."""

    value: Value
    followers: list[Value]
    twins: tuple[Value, ...] = ()  # the same number, stored again for another layer


def float16_risks(recorded: Recorded, ranges: Ranges) -> list[Finding]:
    """Overflows that have happened, those that would, and then underflows."""
    happened = float16_births(recorded, ranges)
    return [
        *(dataclasses.replace(each, severity="warning", code="float16-overflow") for each in happened),
        *(overflow_finding(cause, ranges) for cause in distinct_causes(too_large(ranges))),
        *(underflow_finding(cause, recorded) for cause in distinct_causes(too_small(recorded, ranges))),
    ]


def too_large(ranges: Ranges) -> list[Value]:
    return [value for value, places in ranges.items() if worst(places).largest >= FLOAT16_LIMIT]


def too_small(recorded: Recorded, ranges: Ranges) -> list[Value]:
    """The values that would be all zeros, and the divisors that would get a zero."""
    found = []
    for value, places in ranges.items():
        largest = worst(places).largest
        if 0 < largest <= _VANISHES:
            if not _is_negligible(value, worst(places).size):
                found.append(value)
        elif largest and _pole_after(value) and _smallest(recorded, value) <= _VANISHES:
            found.append(value)
    return found


def _is_negligible(value: Value, size: int) -> bool:
    """Training leaves some biases at almost 0, and nothing is lost with them."""
    adding = ("Add", "Sub", "Conv", "Gemm", "BatchNormalization", "LayerNormalization")
    return size > 1 and value.is_constant and all(node.op_type in adding for node in value.consumers)


def by_cause(values: list[Value]) -> list[Cause]:
    """`values` are in the order of the run. Each follower goes with the earliest cause that leads to it."""
    chosen = set(values)
    taken: set[Value] = set()

    def step(value: Value) -> Iterator[Value]:
        return (later for later in next_values(value) if later in chosen and later not in taken)

    causes = []
    for value in values:
        if value not in taken:
            reached = reachable([value], step)
            taken.update(reached)
            causes.append(Cause(value, reached[1:]))
    return causes


def distinct_causes(values: list[Value]) -> list[Cause]:
    """As `by_cause`, with equal constants as one."""
    groups: dict[Hashable, list[Cause]] = {}
    for cause in by_cause(values):
        key = cause.value.numpy().item() if _is_one_number(cause.value) else cause.value
        groups.setdefault(key, []).append(cause)
    return [
        Cause(
            group[0].value,
            [value for cause in group for value in cause.followers],
            tuple(cause.value for cause in group[1:]),
        )
        for group in groups.values()
    ]


def _is_one_number(value: Value) -> bool:
    return value.is_constant and value.tensor().size == 1


def _twins(cause: Cause) -> str:
    return f" The same goes for {plural(len(cause.twins), 'more constant')}." if cause.twins else ""


def overflow_finding(cause: Cause, ranges: Ranges) -> Finding:
    value = cause.value
    place, found = max(ranges[value].items(), key=lambda pair: pair[1].largest)
    message = (
        f"{value.id!r} reaches a magnitude of {found.largest:.6g}{where(place)}, and float16 ends at 65504."
    )
    message += _twins(cause)
    if cause.followers:
        top = max(worst(ranges[each]).largest for each in cause.followers)
        message += f" {_through_it(cause)} too large as well, up to {top:.3g}."
    if value.is_constant:
        hint = "Clip it before converting."
    elif value.producer:
        nodes = "this node and those after it" if cause.followers else "this node"
        hint = f"Keep {nodes} in float32, or scale its input."
    else:
        hint = "Keep this input in float32, or scale what it is given."
    return Finding("warning", "float16-overflow", message, hint).at(value.producer, value)


def underflow_finding(cause: Cause, recorded: Recorded) -> Finding:
    value = cause.value
    smallest = _smallest(recorded, value)
    if _is_one_number(value):
        message = f"The constant {value.id!r} is {smallest:.3g}, which becomes 0: {_SMALLEST}."
        hint = "If it is an epsilon, raise it to 1e-4 or so. Or keep the nodes that use it in float32."
    else:
        message = f"{value.id!r} has magnitudes down to {smallest:.3g}, which become 0: {_SMALLEST}."
        hint = "Keep it and the nodes that use it in float32, or scale it up."
    message += _twins(cause)
    if cause.followers:
        message += f" {_through_it(cause)} too small as well."
    pole = next(filter(None, map(_pole_after, (value, *cause.followers))), None)
    if pole:
        message += f" {pole.op_type} {pole.id!r} would get a 0."
    return Finding("warning", "float16-underflow", message, hint).at(value.producer, value)


def _through_it(cause: Cause) -> str:
    count = len(cause.followers)
    return f"Through it, {plural(count, 'later value')} {'is' if count == 1 else 'are'}"


def _pole_after(value: Value) -> Node | None:
    """A node that gives infinity or NaN where this value is 0."""
    for each in reachable([value], _made_by(lambda node: node.op_type in _KEEP_ZERO)):
        for node in each.consumers:
            if node.op_type in _POLES and node.input_at(_POLES[node.op_type]) is each:
                return node
    return None


def _made_by(is_followed: Callable[[Node], bool]) -> Callable[[Value], Iterable[Value]]:
    return lambda value: [made for node in filter(is_followed, value.consumers) for made in node.makes]


def _smallest(recorded: Recorded, value: Value) -> float:
    """The least magnitude above 0, in any pass."""
    smallest = np.inf
    for tensor in tensors_in(list(recorded.passes(value).values())):
        if category(tensor.dtype) in ("float", "complex"):
            for window in blocks(whole(tensor.shape)):
                block = np.abs(as_real(tensor.read(window)))
                smallest = min(smallest, float(block.min(initial=np.inf, where=block > 0)))
    return smallest

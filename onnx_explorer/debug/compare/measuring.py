"""Measure a traced model against reference values, and find the error that each region adds."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.compare.comparison import MASKED, Row
from onnx_explorer.debug.compare.pairing import is_cut, region_of
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.tracing import Trace, tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.quantisation import quantisation_of
from onnx_explorer.runtime.records import Spilled, loaded
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.difference import Difference, difference
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

_MASKING = ("Add", "Cast", "Clip", "Expand", "Max", "Reshape", "Slice", "Unsqueeze", "Where")


class Tolerance(NamedTuple):
    rtol: float
    atol: float


class Counterpart(NamedTuple):
    """The other side's name for a value, what it stored, and that as real numbers: a tensor for each pass or item."""

    name: str
    stored: Any
    tensors: list[Tensor]


def real_tensors(recorded: Recorded, value: Value) -> list[Tensor]:
    places = recorded.places.get(value) or ({(): value.tensor()} if value.is_constant else {})
    found = []
    for place, stored in places.items():
        tensors = list(tensors_in(stored))
        narrow = (
            len(tensors) == 1
            and tensors[0].dtype.itemsize <= 2
            and tensors[0].dtype.name not in ("float16", "bfloat16", "bool")
        )
        how = quantisation_of(value) if narrow else None
        if how and (scale := recorded.tensor(how.scale, place)):
            try:
                tensors = [
                    Dequantised(tensors[0], scale, recorded.tensor(how.zero, place), how.axis, how.block)
                ]
            except Error:
                tensors = []
        found += tensors
    return found


def counterpart(recorded: Recorded, value: Value) -> Counterpart:
    tensors = real_tensors(recorded, value)
    is_plain = len(tensors) == 1 and not isinstance(tensors[0], Dequantised)
    return Counterpart(value.id, recorded.places.get(value, {}).get(()) if is_plain else None, tensors)


def _ends_in_softmax(value: Value | None, steps: int = 6) -> bool:
    users = [each for each in value.consumers if each.op_type != "Shape"] if value and steps else []
    return bool(users) and all(
        user.op_type == "Softmax"
        or (user.op_type in _MASKING and _ends_in_softmax(user.outputs[0], steps - 1))
        for user in users
    )


def measured(
    value: Value, a: list[Tensor], b: list[Tensor], tolerance: Tolerance
) -> tuple[Difference, str, int]:
    """Of the pair that differs most, with a note if they cannot be laid over each other, and its position."""
    if [each.shape for each in a] != [each.shape for each in b]:
        shapes = (list(side[0].shape) if len(side) == 1 else f"{len(side)} tensors" for side in (a, b))
        return (
            Difference(1, 1, math.inf, math.inf, math.nan),
            "The shapes differ: {} and {}.".format(*shapes),
            0,
        )
    floor = MASKED if _ends_in_softmax(value) else None
    found = [difference(x, y, *tolerance, floor) for x, y in zip(a, b, strict=True)] or [
        Difference(0, 0, 0, 0, 1)
    ]
    at = max(
        range(len(found)), key=lambda position: (bool(found[position].outside), found[position].relative)
    )
    return found[at], "", at


def row_of(
    value: Value, name: str, sides: tuple[list[Tensor], list[Tensor]], tolerance: Tolerance, keep: object
) -> Row:
    """`keep` owns the files that the tensors are in."""
    found, note, at = measured(value, *sides, tolerance)

    def pair() -> tuple[Tensor, Tensor] | None:
        return (sides[0][at], sides[1][at]) if all(sides) and keep else None

    node = value.producer.id if value.producer else None
    return Row(
        node,
        value.id,
        name,
        not found.outside,
        found.absolute,
        found.relative,
        found.cosine,
        found.sqnr,
        note=note,
        is_masked=bool(found.masked),
        sides=pair,
    )


def _substitute(recorded: Recorded, value: Value, other: Counterpart) -> Any:
    """The other side's value in the form that this model's nodes take, or None if it has none."""
    own = recorded.tensor(value) if () in recorded.places.get(value, ()) else None
    if own is None or len(other.tensors) != 1 or len(own.shape) != len(other.tensors[0].shape):
        return None
    if (
        isinstance(other.stored, np.ndarray | Spilled)
        and other.stored.dtype == own.dtype
        and not isinstance(real_tensors(recorded, value)[0], Dequantised)
    ):
        return other.stored
    given = other.tensors[0].numpy()
    if isinstance(real_tensors(recorded, value)[0], Dequantised):
        how = quantisation_of(value)
        scale, zero = (recorded.tensor(each) for each in (how.scale, how.zero)) if how else (None, None)
        if scale is None or scale.size != 1 or category(own.dtype) != "int":
            return None
        limits = ml_dtypes.iinfo(own.dtype)  # type: ignore[no-untyped-call]
        given = (
            np.rint(given / scale.numpy().reshape(())) + (as_real(zero.numpy()).reshape(()) if zero else 0)
        ).clip(limits.min, limits.max)
    elif category(given.dtype) != category(own.dtype):
        return None
    return np.asarray(given).astype(own.dtype)


def with_added_errors(
    trace: Trace,
    others: Mapping[Value, Counterpart],
    rows: dict[Value, Row],
    order: Callable[[Any, Any], tuple[Any, Any]],
    tolerance: Tolerance,
    setup: RunRequest | None = None,
) -> Steps[tuple[dict[Value, Row], list[Finding]]]:
    """Run the model once more, with every node given the other side's values in place of its own."""
    recorded, main = trace.recorded, trace.model.graph
    trusted = [
        v
        for v, row in rows.items()
        if v.graph is main and is_cut(v) and (not row.note or row.reference == v.id)
    ]
    substitutes = {
        value: given
        for value in trusted
        if (given := _substitute(recorded, value, others[value])) is not None
    }
    is_identical = all(row.relative == 0 for row in rows.values())
    wanted = frozenset(
        each.id
        for value in trusted
        for each in (value, *filter(None, (quantisation_of(value) or ())[:2]))
        if each.producer
    )
    again = (
        trace
        if is_identical or not trusted
        else (
            yield from tracing(
                setup or trace.setup,
                wanted,
                memory=0,
                substitutes={v.id: each for v, each in substitutes.items()},
            )
        )
    )
    for value in (each for each in trusted if each in again.recorded.places):
        sides = order(others[value].tensors, real_tensors(again.recorded, value))
        added = 0.0 if is_identical else measured(value, *sides, tolerance)[0].relative
        region = region_of(value, substitutes)
        rows[value] = dataclasses.replace(
            rows[value],
            node=main_node(region).id if region else rows[value].node,
            added=added,
            region=tuple(node.id for node in region),
        )
    if again.error and not trace.error:
        message = "Given the reference's values, the model failed here, so later nodes are not ranked."
        return rows, [
            Finding(
                "warning",
                "ranking-incomplete",
                message,
                "Values before it may be matched wrongly.",
                again.error.node,
            )
        ]
    return rows, []


def top_level(recorded: Recorded, value: Value) -> Any:
    return loaded(recorded.at(value, ()))

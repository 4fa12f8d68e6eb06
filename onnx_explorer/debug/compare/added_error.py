"""The error that each region of a model adds by itself, when it is given the other side's values."""

import dataclasses
import math
from collections.abc import Mapping

import ml_dtypes
import numpy as np

from onnx_explorer.debug.compare.blamed_regions import likeliest, place_text, suspects
from onnx_explorer.debug.compare.channels import lost_channels, worst_channel
from onnx_explorer.debug.compare.comparison import NOISE, Row
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.pairing import is_cut, region_of
from onnx_explorer.debug.compare.thresholds import mark_amplifiers
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import fixed_values, running_order, walk
from onnx_explorer.patterns.quantisation import quantisation_of
from onnx_explorer.runtime.stepping.records import ByPlace, Place, Spilled
from onnx_explorer.runtime.stepping.stepper import MOST_PASSES
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, DType, as_real, category
from onnx_explorer.tensors.quantised import Dequantised


def add_own_errors(
    rows: dict[Value, Row],
    trace: Trace,
    others: Mapping[Value, Counterpart],
    ruler: Ruler,
    request: RunRequest,
) -> Steps[list[Finding]]:
    """Fill in `added` and `region`, by running `request` with every node given the other side's values."""
    trusted = [value for value, row in rows.items() if _can_end_a_region(value, row, trace.recorded)]
    substitutes = {}
    for value in trusted:
        substitute = _substitutes(trace.recorded, value, others[value])
        if substitute is not None:
            substitutes[value] = substitute

    is_identical = all(row.relative == 0 for row in rows.values())
    again = trace
    if trusted and not is_identical:
        by_id = {value.id: each for value, each in substitutes.items()}
        again = yield from tracing(request, _with_scales(trusted), memory=0, substitutes=by_id)

    fixed = {value for graph in trace.model.graphs for value in fixed_values(graph)}
    order = {node: position for position, node in enumerate(walk(trace.model.graphs, running_order))}
    for done, value in enumerate(trusted):
        yield (1 + done / len(trusted)) / 2
        if value not in again.recorded.places:
            continue
        region = region_of(value, substitutes)
        counted = sorted(suspects(region, fixed), key=order.__getitem__)
        row = dataclasses.replace(
            rows[value],
            node=likeliest(region, counted, trace.recorded).id if region else rows[value].node,
            added=0.0,
            region=tuple(each.id for each in region),
            suspects=tuple(each.id for each in counted),
        )
        if not is_identical:
            row = _with_own_error(row, value, region, again.recorded, others[value], ruler)
        rows[value] = row

    findings = [*mark_amplifiers(rows, trace.model), *lost_channels(rows.values())]
    if again.error and not trace.error:
        message = "Given the reference's values, the model failed here, so later nodes are not ranked."
        findings.append(
            Finding("warning", "ranking-incomplete", f"{message} {again.error.message}", "", again.error.node)
        )
    return findings


def _with_own_error(
    row: Row, value: Value, region: list[Node], again: Recorded, other: Counterpart, ruler: Ruler
) -> Row:
    own = Counterpart.of(again, value)
    measured = ruler.measure(value, other, own)
    if measured.note and not value.graph.is_main and not row.note:
        return dataclasses.replace(row, added=None)  # It ran in other passes this time.
    found = measured.difference
    places = sorted(again.places[value])
    row = dataclasses.replace(
        row, added=found.relative, is_miscount=bool(found.outside) and own.categories == {"int"}
    )
    if len(places) == len(own.tensors) and row.blame:
        row = dataclasses.replace(row, place=place_text(value, places[measured.position]))
    if measured.pair and not measured.note and not found.masked and NOISE < found.relative < math.inf:
        channel = worst_channel(*measured.pair, region)
        if channel:
            return dataclasses.replace(
                row,
                channel=channel.position,
                channel_axis=channel.axis,
                channel_error=channel.error,
                loses_channel=channel.is_lost,
            )
    return row


def _can_end_a_region(value: Value, row: Row, recorded: Recorded) -> bool:
    """Two values of different shapes are taken for the same thing only if they have the same name."""
    if not value.graph.is_main:
        return is_cut(value) and not row.note and len(recorded.passes(value)) < MOST_PASSES
    return is_cut(value) and (not row.note or row.reference == value.id)


def _with_scales(values: list[Value]) -> frozenset[str]:
    """The ids of the values, and of the computed scales and zero points by which they are read."""
    needed: list[Value | None] = list(values)
    for how in filter(None, map(quantisation_of, values)):
        needed += [how.scale, how.zero]
    return frozenset(value.id for value in needed if value and value.producer)


def _substitutes(recorded: Recorded, value: Value, other: Counterpart) -> Array | Spilled | ByPlace | None:
    """The other side's value in the form that this model's nodes take, or None if it has none."""
    places = sorted(recorded.places.get(value, ()))
    is_quantised = any(isinstance(each, Dequantised) for each in recorded.real_tensors(value))
    if places == [()]:
        return _substitute(recorded, value, (), other, is_quantised)
    if not places or len(places) != len(other.tensors):
        return None
    by_place = ByPlace()
    for place, tensor in zip(places, other.tensors, strict=True):
        one = other._replace(stored=_stored_at(other.stored, place), tensors=[tensor])
        by_place[place] = _substitute(recorded, value, place, one, is_quantised)
    return None if any(each is None for each in by_place.values()) else by_place


def _stored_at(stored: object, place: Place) -> object:
    for number in place:
        stored = stored[number] if isinstance(stored, list) and number < len(stored) else None
    return stored


def _substitute(
    recorded: Recorded, value: Value, place: Place, other: Counterpart, is_quantised: bool
) -> Array | Spilled | None:
    own = recorded.tensor(value, place)
    if own is None or len(other.tensors) != 1 or len(own.shape) != len(other.tensors[0].shape):
        return None
    if is_quantised:
        return _quantised(other.tensors[0].numpy(), recorded, value, place, own.dtype)
    if isinstance(other.stored, np.ndarray | Spilled) and other.stored.dtype == own.dtype:
        return other.stored
    if category(other.tensors[0].dtype) != category(own.dtype):
        return None
    return other.tensors[0].numpy().astype(own.dtype)


def _quantised(real: Array, recorded: Recorded, value: Value, place: Place, dtype: DType) -> Array | None:
    """Real numbers as the codes of a value that has one scale."""
    how = quantisation_of(value)
    assert how
    scale, zero = recorded.tensor(how.scale, place), recorded.tensor(how.zero, place)
    if scale is None or scale.size != 1 or category(dtype) != "int":
        return None
    codes = np.rint(real / scale.numpy().reshape(()))
    if zero:
        codes = codes + as_real(zero.numpy()).reshape(())
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    return np.asarray(codes.clip(limits.min, limits.max)).astype(dtype)

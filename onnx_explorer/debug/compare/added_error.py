"""The error that each region of a model adds by itself, when it is given the other side's values."""

import dataclasses
from collections.abc import Mapping

import ml_dtypes
import numpy as np

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.pairing import is_cut, region_of
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.quantisation import quantisation_of
from onnx_explorer.runtime.stepping.records import Spilled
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
    trusted = [value for value, row in rows.items() if _can_end_a_region(value, row)]
    substitutes = {}
    for value in trusted:
        substitute = _substitute(trace.recorded, value, others[value])
        if substitute is not None:
            substitutes[value] = substitute

    is_identical = all(row.relative == 0 for row in rows.values())
    again = trace
    if trusted and not is_identical:
        by_id = {value.id: each for value, each in substitutes.items()}
        again = yield from tracing(request, _with_scales(trusted), memory=0, substitutes=by_id)

    for value in trusted:
        if value not in again.recorded.places:
            continue
        added = 0.0
        if not is_identical:
            own = Counterpart.of(again.recorded, value)
            added = ruler.measure(value, others[value], own).difference.relative
        region = region_of(value, substitutes)
        node = main_node(region).id if region else rows[value].node
        rows[value] = dataclasses.replace(
            rows[value], node=node, added=added, region=tuple(each.id for each in region)
        )

    if again.error and not trace.error:
        message = "Given the reference's values, the model failed here, so later nodes are not ranked."
        return [
            Finding("warning", "ranking-incomplete", f"{message} {again.error.message}", "", again.error.node)
        ]
    return []


def _can_end_a_region(value: Value, row: Row) -> bool:
    """Two values of different shapes are taken for the same thing only if they have the same name."""
    return value.graph.is_main and is_cut(value) and (not row.note or row.reference == value.id)


def _with_scales(values: list[Value]) -> frozenset[str]:
    """The ids of the values, and of the computed scales and zero points by which they are read."""
    needed: list[Value | None] = list(values)
    for how in filter(None, map(quantisation_of, values)):
        needed += [how.scale, how.zero]
    return frozenset(value.id for value in needed if value and value.producer)


def _substitute(recorded: Recorded, value: Value, other: Counterpart) -> Array | Spilled | None:
    """The other side's value in the form that this model's nodes take, or None if it has none."""
    own = recorded.tensor(value) if value in recorded.places else None
    if own is None or len(other.tensors) != 1 or len(own.shape) != len(other.tensors[0].shape):
        return None
    if any(isinstance(each, Dequantised) for each in recorded.real_tensors(value)):
        return _quantised(other.tensors[0].numpy(), recorded, value, own.dtype)
    if isinstance(other.stored, np.ndarray | Spilled) and other.stored.dtype == own.dtype:
        return other.stored
    if category(other.tensors[0].dtype) != category(own.dtype):
        return None
    return other.tensors[0].numpy().astype(own.dtype)


def _quantised(real: Array, recorded: Recorded, value: Value, dtype: DType) -> Array | None:
    """Real numbers as the codes of a value that has one scale."""
    how = quantisation_of(value)
    assert how
    scale, zero = recorded.tensor(how.scale), recorded.tensor(how.zero)
    if scale is None or scale.size != 1 or category(dtype) != "int":
        return None
    codes = np.rint(real / scale.numpy().reshape(()))
    if zero:
        codes = codes + as_real(zero.numpy()).reshape(())
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    return np.asarray(codes.clip(limits.min, limits.max)).astype(dtype)

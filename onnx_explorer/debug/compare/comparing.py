"""`ox.compare`."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.debug.compare.comparison import Comparison, Row, comparison_of
from onnx_explorer.debug.compare.measuring import (
    Tolerance,
    counterpart,
    real_tensors,
    row_of,
    with_added_errors,
)
from onnx_explorer.debug.compare.optimiser_faults import narrowed
from onnx_explorer.debug.compare.pairing import paired_values, region_of
from onnx_explorer.debug.compare.recorded_arrays import against_arrays
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.tracing import UNOPTIMISED, Trace, tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import load
from onnx_explorer.formats.tensor_files import read_arrays
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.feeds import checked_feeds
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.dtypes import category
from onnx_explorer.wording import listing, plural


def compare(
    a: Any,
    b: Any = None,
    feeds: Any = None,
    *,
    a_options: Mapping[str, Any] | None = None,
    b_options: Mapping[str, Any] | None = None,
    names: Mapping[str, str] | None = None,
    rtol: float = 1e-3,
    atol: float = 1e-4,
    shapes: Shapes | None = None,
    **options: Any,
) -> Comparison:
    """Compare `b` with the reference `a`, value by value, and rank nodes by the error that they add.

    Each is a model, a trace, or arrays recorded elsewhere (a dict or `.npz` file, whose keys `names` can map to ids).
    The options of `ox.run` apply to both; `a_options` and `b_options`, such as `{"optimization": "all"}`, to one.
    With `b` left out, the model is compared with itself under those options. A value is close where
    |b − a| ≤ atol + rtol·|a|.
    """
    if b is None and not (a_options or b_options):
        raise Error(
            'Give a second model, or options for one side, such as b_options={"optimization": "all"}.'
        )
    if not all(isinstance(each, int | float) and each >= 0 for each in (rtol, atol)):
        raise Error(f"rtol={rtol!r} and atol={atol!r} will not do. Give numbers from 0 up.")
    for name, given in (("a_options", a_options), ("b_options", b_options), ("names", names)):
        if not isinstance(given, Mapping | None):
            example = '{"key": "id"}' if name == "names" else '{"optimization": "all"}'
            raise Error(f"{name} is a dict, such as {example}.")
    sides = [_side(a), _side(a if b is None else b)]
    traces = [each for each in (a, b) if isinstance(each, Trace) and feeds is None and shapes is None]
    feeds = traces[0].feeds if traces else feeds
    settings = [
        (each.setup.options if isinstance(each, Trace) else UNOPTIMISED).updated({**options, **(own or {})})
        for each, own in ((a, a_options), (b, b_options))
    ]
    tolerance = Tolerance(rtol, atol)
    match sides:
        case [Model() as first, Model() as second]:
            if names:
                raise Error("names= is for recorded arrays. To match two models' values, use ox.edit.rename.")
            reference = RunRequest.of(first, feeds, shapes, settings[0])
            second = second.twin() if second is first else second
            other = RunRequest(second, settings[1], _feeds_for(reference, second))
            work = _two_models(reference, other, tolerance, traces[1].feeds if traces[1:] else other.feeds)
        case [Model() as model, Mapping() as arrays] | [Mapping() as arrays, Model() as model]:
            is_reference = sides[0] is arrays
            work = against_arrays(
                model, arrays, feeds, settings[is_reference], names or {}, is_reference, tolerance
            )
        case _:
            raise Error("Both sides are arrays. At least one must be a model.")
    return with_progress(work, "Comparing")


def _side(given: Any) -> Model | Mapping[str, Any]:
    if isinstance(given, Trace):
        return given.model
    if isinstance(given, str | os.PathLike) and PurePath(given).suffix.lower() == ".npz":
        return read_arrays(given)
    return given if isinstance(given, Mapping) else load(given)


def _feeds_for(reference: RunRequest, model: Model) -> dict[str, Any]:
    """The reference's feeds under the other model's names, and in its float types."""
    theirs = {value.name: value for value in model.inputs}
    if theirs.keys() - reference.feeds.keys():
        pairs = Matching(reference.model, model).values
        theirs = {ours.name: pairs[ours] for ours in reference.model.inputs if ours in pairs}
    if missing := [repr(value.name) for value in model.inputs if value not in theirs.values()]:
        raise Error(
            f"The reference has no input for {listing(missing)}, so the two cannot get the same feeds. Use ox.edit.rename."
        )

    def converted(data: Any, value: Value) -> Any:
        is_same_kind = (
            hasattr(data, "dtype")
            and value.dtype is not None
            and category(data.dtype) == category(value.dtype)
        )
        return data.astype(value.dtype, copy=False) if is_same_kind else data

    return checked_feeds(
        model, {value.name: converted(reference.feeds[name], value) for name, value in theirs.items()}
    )


def _unoptimised(setup: RunRequest) -> RunRequest:
    return dataclasses.replace(setup, options=dataclasses.replace(setup.options, optimization="none"))


def _is_optimised(options: Options) -> bool:
    return options.optimization != "none" and options.engine != "reference"


def _labelled(side: str, findings: tuple[Finding, ...], keep_places: bool) -> list[Finding]:
    def one(finding: Finding) -> Finding:
        at = "" if keep_places or not finding.node else f", at {finding.node!r}"
        moved = finding if keep_places else dataclasses.replace(finding, node=None, value=None)
        return (
            moved
            if finding.code == "generated-feeds"
            else dataclasses.replace(moved, message=f"In {side}{at}: {finding.message}")
        )

    return list(map(one, findings))


def _two_models(
    a: RunRequest, b: RunRequest, tolerance: Tolerance, own_feeds: Mapping[str, Any]
) -> Steps[Comparison]:
    """`b` has the reference's feeds. As a trace, it also has `own_feeds`."""
    on_shared_feeds, b = _unoptimised(b), dataclasses.replace(b, feeds=own_feeds)
    # On disk, the values need not be copied here to be compared, nor back to be given to the other model.
    left = yield from tracing(_unoptimised(a), memory=0)
    right = yield from tracing(_unoptimised(b), memory=0)
    findings = [
        *_labelled("a", left.findings, keep_places=False),
        *_labelled("b", right.findings, keep_places=True),
    ]
    if unequal := [
        repr(name) for name, data in own_feeds.items() if _differ(data, on_shared_feeds.feeds.get(name))
    ]:
        message = f"The two traces were fed different values for {listing(unequal)}."
        hint = "That counts in the error so far, and not in what a node adds."
        findings.append(Finding("warning", "different-feeds", message, hint))
    pairs = paired_values(a.model, b.model)
    recorded = {*right.recorded.places, *(value for value in b.model.outputs if value.constant)}
    others = {
        theirs: counterpart(left.recorded, ours)
        for theirs, ours in pairs.items()
        if theirs in recorded and theirs.producer and (ours in left.recorded.places or ours.constant)
    }
    rows = {}
    for done, (value, other) in enumerate(others.items()):
        own = real_tensors(right.recorded, value)
        row = row_of(value, other.name, (other.tensors, own), tolerance, (left, right))
        # Values that are paired only by their place, and are of different kinds, are not the same thing.
        is_unlike = row.note or {category(each.dtype) for each in own} != {
            category(each.dtype) for each in other.tensors
        }
        if not is_unlike or value in b.model.outputs or (other.name == value.id and row.note):
            rows[value] = row
        yield done / len(others)
    rows, notes = yield from with_added_errors(
        right, others, rows, lambda theirs, own: (theirs, own), tolerance, on_shared_feeds
    )
    findings += [*notes, *_missing_nodes(pairs, rows)]
    ends = [value for value in b.model.outputs if value in rows]
    if ends and not (left.error or right.error) and any(_is_optimised(each.options) for each in (a, b)):
        findings += yield from _optimised((a, left), (b, right), pairs, rows, tolerance)
    if unmatched := [
        v.name for v in a.model.outputs if v.producer and v not in {pairs.get(each) for each in rows}
    ]:
        findings.append(
            Finding(
                "warning",
                "unmatched-outputs",
                f"Nothing in b was compared with {listing(map(repr, unmatched))}.",
                "Give matching values the same names.",
            )
        )
    is_whole = not unmatched and not any(each.severity == "error" for each in findings)
    title = (
        f"{b.model.title} against {a.model.title}"
        if a.model.skeleton is not b.model.skeleton
        else f"{a.model.title}, {_differing(b.options, a.options)}"
    )
    return comparison_of(
        b.model, is_whole and all(rows[value].close for value in ends or rows), rows, findings, title
    )


def _differ(a: Any, b: Any) -> bool:
    if a is b or isinstance(a, Mapping):
        return a is not b and a != b
    left, right = list(tensors_in(a)), list(tensors_in(b))
    return [each.shape for each in left] != [each.shape for each in right] or any(
        difference(*pair).changed for pair in zip(left, right, strict=True)
    )


def _missing_nodes(pairs: Mapping[Value, Value], rows: Mapping[Value, Row]) -> Iterator[Finding]:
    """A node that `b` lacks cannot be ranked, so its error falls on the one after it."""
    value = max(rows, key=lambda each: rows[each].added or 0, default=None)
    if value is None or rows[value].close or len(rows[value].region) != 1 or not value.producer:
        return
    ours = pairs[value]
    if not ours.producer or ours.producer.op_type != value.producer.op_type:
        return
    cuts = dict.fromkeys([*map(pairs.__getitem__, rows), *fixed_values(ours.graph)])
    if lacking := [repr(node.id) for node in region_of(ours, cuts) if node is not ours.producer]:
        message = f"In a, this node comes after {listing(lacking, 3)}, which nothing in b matches."
        yield Finding("warning", "missing-nodes", message, "ox.diff lists the changes.", rows[value].node)


def _differing(b: Options, a: Options) -> str:
    names = [
        field.name for field in dataclasses.fields(a) if getattr(a, field.name) != getattr(b, field.name)
    ]
    return (
        ", ".join(
            f"{name} {getattr(b, name) or 'default'} against {getattr(a, name) or 'default'}"
            for name in names
        )
        or "against itself"
    )


def _optimised(
    a: tuple[RunRequest, Trace],
    b: tuple[RunRequest, Trace],
    pairs: Mapping[Value, Value],
    rows: dict[Value, Row],
    tolerance: Tolerance,
) -> Steps[list[Finding]]:
    """Replace the outputs' rows with those of whole, optimised runs, and narrow down any difference."""
    try:
        left, right = (yield from running(a[0])), (yield from running(b[0]))
    except FailedError as error:
        return [error.finding]
    is_worse = False
    for value in (each for each in b[0].model.outputs if each in rows and pairs[each].name in left):
        sides = list(tensors_in(left[pairs[value].name])), list(tensors_in(right[value.name]))
        row = row_of(value, pairs[value].id, sides, tolerance, True)
        is_worse |= rows[value].close and not row.close
        rows[value] = dataclasses.replace(
            row, node=rows[value].node, added=rows[value].added, region=rows[value].region
        )
    findings = [
        Finding(
            "info",
            "optimised-outputs",
            "Only the outputs are from optimised runs: exposing other values would stop fusion.",
            "",
        )
    ]
    setup, plain = b if _is_optimised(b[0].options) else a
    if is_worse and (culprit := (yield from narrowed(plain, setup, tolerance))):
        message = (
            f"The optimiser changes the result of {plural(len(culprit.region), 'node')}: "
            f"{listing(map(repr, culprit.region), 5)}."
        )
        is_shown = setup.model.skeleton is b[0].model.skeleton
        findings.append(
            Finding(
                "warning",
                "optimiser-fault",
                message,
                "Use a lower optimization level.",
                culprit.node if is_shown else None,
            )
        )
        if is_shown:
            rows[b[0].model.value(culprit.value)] = culprit
    return findings

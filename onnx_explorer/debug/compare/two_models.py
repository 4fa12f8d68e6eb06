"""Compare two models, or one under two sets of options."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.debug.compare.added_error import add_own_errors
from onnx_explorer.debug.compare.comparison import Comparison, Row, comparison_of
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.optimiser_faults import TracedSide, measure_optimised_outputs
from onnx_explorer.debug.compare.pairing import Pairs, paired_values, region_of
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values
from onnx_explorer.runtime.feeds import checked_feeds
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.dtypes import category
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing


def shared_feeds(reference: RunRequest, model: Model) -> dict[str, Any]:
    """The reference's feeds under the other model's names, and in its float types."""
    inputs = {value.name: value for value in model.inputs}
    if inputs.keys() - reference.feeds.keys():
        pairs = Matching(reference.model, model).values
        inputs = {ours.name: pairs[ours] for ours in reference.model.inputs if ours in pairs}
    missing = [repr(value.name) for value in model.inputs if value not in inputs.values()]
    if missing:
        raise Error(
            f"The reference has no input for {listing(missing)}, so the two cannot get the same feeds. Use ox.edit.rename."
        )
    return checked_feeds(
        model, {value.name: _for(value, reference.feeds[name]) for name, value in inputs.items()}
    )


def _for(value: Value, data: object) -> object:
    if (
        isinstance(data, np.ndarray)
        and value.dtype is not None
        and category(data.dtype) == category(value.dtype)
    ):
        return data.astype(value.dtype, copy=False)
    return data


def two_models(a: RunRequest, b: RunRequest, own_feeds: Mapping[str, Any], ruler: Ruler) -> Steps[Comparison]:
    """`b` has the reference's feeds. If it was given as a trace, it also has `own_feeds`."""
    on_own_feeds = dataclasses.replace(b, feeds=own_feeds)
    # On disk, the values need not be copied here to be compared, nor back to be given to the other model.
    left = yield from tracing(a.unoptimised(), memory=0)
    right = yield from tracing(on_own_feeds.unoptimised(), memory=0)
    findings = [
        *map(_in_a, left.findings),
        *map(_in_b, right.findings),
        *_different_feeds(own_feeds, b.feeds),
    ]

    pairs = paired_values(a.model, b.model)
    others = _counterparts(pairs, left, right)
    rows = yield from _rows(others, left, right, ruler)
    findings += yield from add_own_errors(rows, right, others, ruler, b.unoptimised())
    findings += _missing_nodes(pairs, rows)

    outputs = [value for value in b.model.outputs if value in rows]
    have_run = not (left.error or right.error)
    if outputs and have_run and (a.options.is_optimised or b.options.is_optimised):
        sides = TracedSide(a, left), TracedSide(on_own_feeds, right)
        findings += yield from measure_optimised_outputs(rows, *sides, pairs, ruler)

    compared = {pairs.get(value) for value in rows}
    unmatched = [repr(value.name) for value in a.model.outputs if value.producer and value not in compared]
    if unmatched:
        message = f"Nothing in b was compared with {listing(unmatched)}."
        findings.append(
            Finding("warning", "unmatched-outputs", message, "Give matching values the same names.")
        )
    is_whole = not unmatched and not any(each.severity == "error" for each in findings)
    is_close = is_whole and all(rows[value].close for value in outputs or rows)
    return comparison_of(b.model, is_close, rows.values(), findings, _title(a, b))


def _in_a(finding: Finding) -> Finding:
    """Its ids are the reference's, and a comparison's are the other model's."""
    if finding.code == "generated-feeds":
        return finding
    side = f"In a, at {finding.node!r}" if finding.node else "In a"
    return dataclasses.replace(finding, message=f"{side}: {finding.message}", node=None, value=None)


def _in_b(finding: Finding) -> Finding:
    return dataclasses.replace(finding, message=f"In b: {finding.message}")


def _different_feeds(own: Mapping[str, Any], shared: Mapping[str, Any]) -> Iterator[Finding]:
    unequal = [repr(name) for name, data in own.items() if _differ(data, shared.get(name))]
    if unequal:
        message = f"The two traces were fed different values for {listing(unequal)}."
        hint = "That counts in the error so far, and not in what a node adds."
        yield Finding("warning", "different-feeds", message, hint)


def _differ(a: object, b: object) -> bool:
    if a is b:
        return False
    if isinstance(a, Mapping):
        return a != b
    left, right = list(tensors_in(a)), list(tensors_in(b))
    if [each.shape for each in left] != [each.shape for each in right]:
        return True
    return any(difference(*pair).changed for pair in zip(left, right, strict=True))


def _counterparts(pairs: Pairs, left: Trace, right: Trace) -> dict[Value, Counterpart]:
    """For each value that `b` computed, and that `a` has too."""
    known = {*right.recorded.places, *(value for value in right.model.outputs if value.is_constant)}
    return {
        theirs: Counterpart.of(left.recorded, ours)
        for theirs, ours in pairs.items()
        if theirs in known and theirs.producer and (ours in left.recorded.places or ours.is_constant)
    }


def _rows(
    others: Mapping[Value, Counterpart], left: Trace, right: Trace, ruler: Ruler
) -> Steps[dict[Value, Row]]:
    rows = {}
    for done, (value, other) in enumerate(others.items()):
        own = right.recorded.real_tensors(value)
        row = ruler.row(value, other, own, owner=(left, right))
        # Values that are paired only by their place, and are of different kinds, are not the same thing.
        is_alike = other.name == value.id if row.note else _categories(own) == _categories(other.tensors)
        if is_alike or value in right.model.outputs:
            rows[value] = row
        yield done / len(others)
    return rows


def _categories(tensors: list[Tensor]) -> set[str]:
    return {category(each.dtype) for each in tensors}


def _missing_nodes(pairs: Pairs, rows: Mapping[Value, Row]) -> Iterator[Finding]:
    """A node that `b` lacks cannot be ranked, so its error falls on the one after it."""
    worst = max(rows, key=lambda each: rows[each].added or 0, default=None)
    if worst is None or rows[worst].close or len(rows[worst].region) != 1:
        return
    ours = pairs[worst]
    if not (worst.producer and ours.producer and ours.producer.op_type == worst.producer.op_type):
        return
    cuts = {pairs[value] for value in rows} | fixed_values(ours.graph)
    lacking = [repr(node.id) for node in region_of(ours, cuts) if node is not ours.producer]
    if lacking:
        message = f"In a, this node comes after {listing(lacking, 3)}, which nothing in b matches."
        yield Finding("warning", "missing-nodes", message, "ox.diff lists the changes.", rows[worst].node)


def _title(a: RunRequest, b: RunRequest) -> str:
    if a.model.skeleton is not b.model.skeleton:
        return f"{b.model.title} against {a.model.title}"
    ours, theirs = dataclasses.asdict(a.options), dataclasses.asdict(b.options)
    differences = [
        f"{name} {theirs[name] or 'default'} against {ours[name] or 'default'}"
        for name in ours
        if ours[name] != theirs[name]
    ]
    return f"{a.model.title}, {', '.join(differences) or 'against itself'}"

"""Compare two models, or one under two sets of options."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from onnx_explorer.debug.compare.added_error import add_own_errors
from onnx_explorer.debug.compare.as_asked import unmet_options
from onnx_explorer.debug.compare.blamed_regions import suspects
from onnx_explorer.debug.compare.comparison import Comparison, Row, Runs, comparison_of
from onnx_explorer.debug.compare.float16_faults import blame_float16_causes
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.optimiser_faults import TracedSide, measure_optimised_outputs
from onnx_explorer.debug.compare.pairing import Pairs, is_cut, paired_values, region_of
from onnx_explorer.debug.compare.unequal_feeds import different_feeds
from onnx_explorer.debug.data_sets import DataSet
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, distinct_titles
from onnx_explorer.model.traversal import fixed_values
from onnx_explorer.steps import Steps, scaled
from onnx_explorer.wording import listing


def two_models(a: RunRequest, b: RunRequest, own_feeds: Mapping[str, Any], ruler: Ruler) -> Steps[Comparison]:
    """`b` has the reference's feeds. If it was given as a trace, it also has `own_feeds`."""
    on_own_feeds = dataclasses.replace(b, feeds=own_feeds)
    # On disk, the values need not be copied here to be compared, nor back to be given to the other model.
    left = yield from tracing(a.unoptimised(), memory=0)
    right = yield from tracing(on_own_feeds.unoptimised(), memory=0)
    findings = [
        *map(_in_a, left.findings),
        *map(_in_b, right.findings),
        *different_feeds(own_feeds, b.feeds),
    ]

    pairs = paired_values(a.model, b.model)
    others = _counterparts(pairs, left, right)
    rows = yield from scaled(_rows(others, pairs, left, right, ruler), 0, 0.5)
    findings += yield from add_own_errors(rows, right, others, ruler, b.unoptimised())
    findings += yield from blame_float16_causes(rows, pairs, left, right)
    findings += _missing_nodes(pairs, rows)
    _count_reference_nodes(a.model, pairs, rows)

    is_one_model = a.model.skeleton is b.model.skeleton
    findings += unmet_options("a", a.options, left, b.options if is_one_model else None)
    findings += unmet_options("b", b.options, right, a.options if is_one_model else None)
    if rows and not has_errors(findings) and (a.options.is_optimised or b.options.is_optimised):
        sides = TracedSide(a, left), TracedSide(on_own_feeds, right)
        findings += yield from measure_optimised_outputs(rows, *sides, pairs, ruler)

    unmatched = list(_unmatched_outputs(a.model, b.model, pairs, rows))
    if not (left.error or right.error):  # A failed run lacks outputs for a reason of its own.
        findings += unmatched
        findings += _output_types(pairs, rows, left, right)
    is_close = not unmatched and all(rows[value].close for value in b.model.outputs or rows)
    comparison = comparison_of(right, is_close, rows.values(), findings, _title(a, b))
    return dataclasses.replace(comparison, runs=Runs(a, b, DataSet(a.model, 1, lambda _: a.feeds)))


def _unmatched_outputs(a: Model, b: Model, pairs: Pairs, rows: Mapping[Value, Row]) -> Iterator[Finding]:
    """`b` must give all that `a` gives. What it gives besides may stand for any value of `a`."""
    hint = "Give matching outputs the same names, or cut both to the same outputs with ox.extract."
    given = {pairs.get(value) for value in b.outputs if value in rows}
    lost = [repr(value.name) for value in a.outputs if value not in given]
    if lost:
        yield Finding(
            "warning", "unmatched-outputs", f"No output of b was compared with {listing(lost)}.", hint
        )
    extra = [repr(value.name) for value in b.outputs if value not in rows]
    if extra:
        yield Finding(
            "warning", "unmatched-outputs", f"Nothing in a was compared with {listing(extra)}.", hint
        )


def _output_types(pairs: Pairs, rows: Mapping[Value, Row], left: Trace, right: Trace) -> Iterator[Finding]:
    for value in right.model.outputs:
        if value not in rows or rows[value].note or pairs[value] not in left.model.outputs:
            continue
        before = Counterpart.of_output(left.recorded, pairs[value]).type_names
        after = Counterpart.of_output(right.recorded, value).type_names
        if before != after:
            message = (
                f"Output {value.name!r} is {before} in a and {after} in b. Only its values were compared."
            )
            yield Finding("info", "output-types-differ", message, value=value.id)


def _in_a(finding: Finding) -> Finding:
    """Its ids are the reference's, and a comparison's are the other model's."""
    if finding.code == "generated-feeds":
        return finding
    side = f"In a, at {finding.node!r}" if finding.node else "In a"
    return dataclasses.replace(finding, message=f"{side}: {finding.message}", node=None, value=None)


def _in_b(finding: Finding) -> Finding:
    return dataclasses.replace(finding, message=f"In b: {finding.message}")


def _counterparts(pairs: Pairs, left: Trace, right: Trace) -> dict[Value, Counterpart]:
    """For each value that `b` computed or gives as an output, and that `a` has too."""
    outputs = set(right.model.outputs)
    known = {value for value in right.recorded.places if value.producer or value in outputs}
    known |= {value for value in outputs if value.is_constant}
    return {
        theirs: Counterpart.of(left.recorded, ours)
        for theirs, ours in pairs.items()
        if theirs in known and left.recorded.passes(ours)
    }


def _rows(
    others: Mapping[Value, Counterpart], pairs: Pairs, left: Trace, right: Trace, ruler: Ruler
) -> Steps[dict[Value, Row]]:
    rows = {}
    outputs = {*left.model.outputs, *right.model.outputs}
    for done, (value, other) in enumerate(others.items()):
        yield done / len(others)
        if value in outputs and pairs[value] in outputs:
            given = (
                Counterpart.of_output(left.recorded, pairs[value]),
                Counterpart.of_output(right.recorded, value),
            )
            rows[value] = ruler.output_row(value, *given, owner=(left, right))
            continue
        own = Counterpart.of(right.recorded, value)
        row = ruler.row(value, other, own, owner=(left, right))
        # Values that are paired only by their place, and are of different kinds, are not the same thing.
        is_alike = other.name == value.id if row.note else own.categories == other.categories
        if is_alike or value in outputs:
            rows[value] = row
    rows = {value: row for value, row in rows.items() if value in outputs or not _is_a_step(value, rows)}
    return {value: row for value, row in rows.items() if not _spells_a_shape_otherwise(value, rows)}


def _is_a_step(value: Value, rows: Mapping[Value, Row]) -> bool:
    """Whether it only leads to the value that its reference really is, as when one node has become two."""
    row = rows[value]
    if row.close or row.reference == value.id:
        return False
    following = (rows[each] for node in value.consumers for each in node.makes if each in rows)
    return any(each.close and each.reference == row.reference for each in following)


def _spells_a_shape_otherwise(value: Value, rows: Mapping[Value, Row]) -> bool:
    """An optimiser writes a Reshape's sizes as 0 or -1. That is no difference if the shapes come out the same."""
    if rows[value].close or not value.consumers or value in value.graph.outputs:
        return False
    for node in value.consumers:
        result = rows.get(node.first_output) if node.first_output else None
        if node.op_type != "Reshape" or node.input_at(0) is value or result is None or result.note:
            return False
    return True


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


def _count_reference_nodes(a: Model, pairs: Pairs, rows: dict[Value, Row]) -> None:
    """One fused node of `b` may stand for a whole region of `a`."""
    fixed = {value for graph in a.graphs for value in fixed_values(graph)}
    cuts = {pairs[value] for value in rows if is_cut(value)} | fixed
    for value, row in rows.items():
        if row.blame:
            region = suspects(region_of(pairs[value], cuts), fixed)
            # A quantiser folds an activation into the node before it, which is still that one node.
            count = sum(node.op_type not in ("Relu", "Clip") for node in region)
            rows[value] = dataclasses.replace(row, stands_for=count)


def _title(a: RunRequest, b: RunRequest) -> str:
    if a.model.skeleton is not b.model.skeleton:
        return " against ".join(distinct_titles(b.model, a.model))
    ours, theirs = dataclasses.asdict(a.options), dataclasses.asdict(b.options)
    differences = [
        f"{name} {theirs[name] or 'default'} against {ours[name] or 'default'}"
        for name in ours
        if ours[name] != theirs[name]
    ]
    return f"{a.model.title}, {', '.join(differences) or 'against itself'}"

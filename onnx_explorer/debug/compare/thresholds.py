"""Nodes that are right on the reference's inputs, and turn a difference within the tolerance into a large one."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from onnx_explorer.debug.compare.comparison import NOISE, Row
from onnx_explorer.findings import Finding
from onnx_explorer.model.ensembles import is_ensemble, numbers_in
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.dtypes import as_real, category, dtype_of
from onnx_explorer.wording import plural

_ROUNDING = ("Floor", "Ceil", "Round", "Mod", "QuantizeLinear", "DynamicQuantizeLinear")
_CHOOSING = ("ArgMax", "ArgMin", "TopK", "Hardmax", "NonMaxSuppression", "LinearClassifier", "SVMClassifier")
_TESTING = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Sign", "NonZero", "Binarizer")
_LEAST_GAIN = 1000  # by which a smooth node must multiply rounding noise to be named
_MOST_FINDINGS = 3


def mark_amplifiers(rows: dict[Value, Row], model: Model) -> list[Finding]:
    """Set `is_amplifier` and `node` in their rows, and explain the worst few."""
    found: dict[Node, tuple[Row, Row]] = {}  # with the row that comes out, and the one that goes in
    for value, row in rows.items():
        if row.close or row.added is None or row.added > NOISE:
            continue
        region = [model.node(each) for each in row.region]
        inputs = _input_rows(region, rows)
        source = max(inputs, key=lambda each: each.relative, default=None)
        if source is None or not source.relative or not all(each.close for each in inputs):
            continue
        node = next(filter(_has_a_step, region), None)
        if node is None and source.relative <= NOISE and row.relative > _LEAST_GAIN * NOISE:
            node = model.node(row.node or "")
        if node and not _is_explained_inside(node, found):
            rows[value] = dataclasses.replace(row, node=node.id, is_amplifier=True)
            if node not in found or row.relative > found[node][0].relative:
                found[node] = row, source
    worst_first = sorted(found, key=lambda node: -found[node][0].relative)
    return [_finding(node, *found[node]) for node in worst_first[:_MOST_FINDINGS]]


def _input_rows(region: list[Node], rows: Mapping[Value, Row]) -> list[Row]:
    inside = set(region)
    taken = (value for node in region for value in node.needs if value.producer not in inside)
    return [rows[value] for value in taken if value in rows]


def _is_explained_inside(node: Node, found: Mapping[Node, object]) -> bool:
    return any(graph in node.inner_graphs for each in found for graph in each.graph.enclosing())


def _has_a_step(node: Node) -> bool:
    return node.op_type in (*_ROUNDING, *_CHOOSING, *_TESTING) or is_ensemble(node) or _cuts_off(node)


def _cuts_off(node: Node) -> bool:
    """Whether it is a Cast to an integer type or to bool."""
    target = node.written_attributes().get("to") if node.op_type == "Cast" else None
    dtype = dtype_of(target.i) if target else None
    return dtype is not None and category(dtype) in ("int", "bool")


def _finding(node: Node, row: Row, source: Row) -> Finding:
    message = (
        f"{source.value!r} differs by only {source.absolute:.2g}, and this {node.op_type} turns that into "
        f"{_size(row)} in {row.value!r}."
    )
    if is_ensemble(node):
        message += f" {_crossed_split(node, source) or 'A feature crosses the threshold of a split.'}"
        hint = "Compute the features in the same way and precision as in training."
    elif _cuts_off(node):
        message += " It cuts the fraction off, so 2.9999998 becomes 2."
        hint = "If the values are meant to be whole, put a Round before it."
    elif node.op_type in _CHOOSING:
        message += " Two candidates are all but tied."
        hint = "Either choice may be right. Compare the scores instead."
    elif _has_a_step(node):
        message += " A value lies right at a threshold."
        hint = "Leave a margin at the threshold, or compute its input in the same way in both models."
    else:
        hint = "Look for a difference of nearly equal numbers, or a division by nearly 0."
    return Finding("warning", "difference-amplified", message, hint, node.id, row.value)


def _size(row: Row) -> str:
    return f"a difference of {row.absolute:.3g}" if np.isfinite(row.absolute) else "another result"


def _crossed_split(node: Node, source: Row) -> str:
    """A sentence about a threshold that lies between the two sides' values of a feature, if one is found."""
    features = node.input_at(0)
    if source.sides is None or features is None or features.id != source.value:
        return ""
    sides = source.sides.reference, source.sides.compared
    a, b = (np.atleast_2d(as_real(each.numpy())) for each in sides)
    thresholds = numbers_in(node, "nodes_splits" if node.op_type == "TreeEnsemble" else "nodes_values")
    tested = np.array(node.ints_attribute("nodes_featureids"))
    if a.ndim != 2 or len(tested) != len(thresholds):
        return ""
    modes = node.written_attributes().get("nodes_modes")
    if modes and len(modes.strings) == len(tested):
        tested[[mode == b"LEAF" for mode in modes.strings]] = -1
    for feature in np.flatnonzero((a != b).any(axis=0)):
        splits = np.unique(thresholds[tested == feature])
        low, high = np.minimum(a[:, feature], b[:, feature]), np.maximum(a[:, feature], b[:, feature])
        first, end = np.searchsorted(splits, low, "left"), np.searchsorted(splits, high, "right")
        crossing = np.flatnonzero((end > first) & (low < high))
        if crossing.size:
            at = crossing[0]
            return (
                f"Feature {feature} is {a[at, feature]!s} in a and {b[at, feature]!s} in b in row {at}, and a split "
                f"is at {splits[first[at]]!s}. That is so in {plural(crossing.size, 'row')}."
            )
    return ""

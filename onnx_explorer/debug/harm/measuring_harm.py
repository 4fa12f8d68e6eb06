"""From a comparison's two models and samples to its harm."""

import dataclasses
import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from onnx_explorer.debug.compare.shared_feeds import shared_feeds
from onnx_explorer.debug.data_sets import DataSet, Sample
from onnx_explorer.debug.harm.finding_parts import at_opset_of, find_parts
from onnx_explorer.debug.harm.harm import Harm, HarmRow
from onnx_explorer.debug.harm.parts import Found, Part
from onnx_explorer.debug.harm.ranking import harms, outputs_of, rise
from onnx_explorer.debug.harm.switchboard import Switchboard
from onnx_explorer.debug.output_metrics import Metric, relative_error
from onnx_explorer.debug.run import running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.module_paths import with_modules
from onnx_explorer.patterns.scopes import scopes
from onnx_explorer.steps import Steps
from onnx_explorer.wording import listing, percent, plural

_NOISE = 1e-4
# Roundings fall differently under other kernels, which moves the error by some tenths of itself.
_MOST_RATIO = 2


def measuring_harm(
    a: RunRequest, b: RunRequest, data: DataSet, metric: Metric, most: int, title: str, run_types: RunTypes
) -> Steps[Harm]:
    samples = _Spread(data, most)
    findings = [*(note for note in a.notes if note.code == "generated-feeds"), *_sampled(samples, data)]
    a, b = _as_deployed(a), _as_deployed(b)
    total = 0.0
    for sample in samples:
        exact, outputs = yield from _both_outputs(a, b, sample)
        total += rise(metric, exact, outputs, sample) / len(samples)

    reference = at_opset_of(a.model, b.model)
    found = find_parts(reference, b.model)
    figures: list[float] = []
    if found.parts:
        board = Switchboard(reference, found.parts, b.options)
        figures = yield from harms(board, samples, metric)
        working = [part for part, harm in zip(found.parts, figures, strict=True) if not math.isnan(harm)]
        findings += yield from _checked_against_model(board, working, a, b, samples[0])
    measured = dict(zip(found.parts, figures, strict=True))
    failed = [part.nodes[0] for part, harm in measured.items() if math.isnan(harm)]
    findings += _left_out([*found.unmatched, *failed])
    findings += _nothing_found(found, a.model, b.model)
    rows = [_row(part, harm) for part, harm in measured.items() if not math.isnan(harm)]
    rows.sort(key=lambda row: -row.harm)
    findings_in_modules = with_modules(findings, b.model)
    is_relative = metric is relative_error
    return Harm(b.model, tuple(rows), total, findings_in_modules, title, len(samples), is_relative, run_types)


class _Spread(Sequence[Sample]):
    """Samples from all over a data set, which may be sorted by class. They are read when they are needed."""

    def __init__(self, data: DataSet, most: object) -> None:
        if isinstance(most, bool) or not isinstance(most, numbers.Integral) or int(most) < 1:
            raise Error(f"samples={most!r} will not do. Give the most samples to use, from 1 up.")
        count = min(int(most), len(data))
        self._data = data
        self._positions = [number * len(data) // count for number in range(count)]

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        return self._data[self._positions[index]]

    def __iter__(self) -> Iterator[Sample]:
        return (self._data[position] for position in self._positions)


def _as_deployed(request: RunRequest) -> RunRequest:
    options = request.options.updated(optimization="all", exact_float16=True)
    return dataclasses.replace(request, options=options)


def _both_outputs(
    a: RunRequest, b: RunRequest, sample: Sample
) -> Steps[tuple[dict[str, Any], dict[str, Any]]]:
    try:
        a = dataclasses.replace(a, feeds=sample.feeds)
        exact = yield from running(a)
        outputs = yield from running(dataclasses.replace(b, feeds=shared_feeds(a, b.model)))
    except Error as error:
        raise sample.error(error) from None
    return dict(exact), dict(outputs)


def _row(part: Part, harm: float) -> HarmRow:
    nodes = tuple(node.id for node in part.nodes)
    return HarmRow(part.name, part.kind, harm, part.bytes, nodes[0], nodes, _module_of(part))


def _module_of(part: Part) -> str:
    """For a name such as `onnx::MatMul_799`. It is the reference's, since a quantiser's own nodes have none."""
    if not part.reference_nodes:
        return ""
    node = part.reference_nodes[0]
    scope = scopes([node])[node]
    return "" if all(step in part.name for step in scope) else "/".join(scope)


def _checked_against_model(
    board: Switchboard, parts: list[Part], a: RunRequest, b: RunRequest, sample: Sample
) -> Steps[list[Finding]]:
    """With every part turned on, the reference should be as far off as the model is."""
    exact, outputs = yield from _both_outputs(a, b, sample)
    real = relative_error(exact, outputs)
    together = relative_error(exact, (yield from outputs_of(board, sample, parts)))
    figures = f"On {sample.name} the outputs are {percent(real)} off, and all parts together make {percent(together)}."
    if real > _MOST_RATIO * together + _NOISE:
        hint = "The rest has another cause, such as a changed node or the optimiser. See the comparison's culprits."
        if (yield from _is_explained_unoptimised(a, b, sample, together)):
            hint = (
                "The rest comes with optimisation, which fuses parts into kernels that may round or saturate. "
                "ox.compare(model, a_options={'optimization': 'none'}, b_options={'optimization': 'all'}) shows where."
            )
    elif together > _MOST_RATIO * real + _NOISE:
        hint = "The model makes up for its rounding, or was not made from this reference. The harms are too high."
    else:
        return []
    return [Finding("warning", "harm-unexplained", figures, hint)]


def _is_explained_unoptimised(a: RunRequest, b: RunRequest, sample: Sample, together: float) -> Steps[bool]:
    plain = dataclasses.replace(b, options=b.options.updated(optimization="none"))
    try:
        exact, outputs = yield from _both_outputs(a, plain, sample)
    except Error:  # Some models only run optimised.
        return False
    return relative_error(exact, outputs) <= _MOST_RATIO * together + _NOISE


def _sampled(samples: _Spread, data: DataSet) -> Iterator[Finding]:
    if len(samples) < len(data):
        message = f"Harm was measured on {len(samples):,} of the {len(data):,} samples, evenly spaced."
        yield Finding("info", "harm-sampled", message, f"harm(samples={len(data)}) takes them all.")


def _left_out(nodes: list[Node]) -> Iterator[Finding]:
    if nodes:
        message = (
            f"The harm of {plural(len(nodes), 'node')} with less precision is unknown, since they could not be "
            f"fitted into the reference: {listing((repr(node.id) for node in nodes), 3)}."
        )
        hint = "Compare with the very file that the quantiser was given, after any preprocessing."
        if not all(node.graph.outermost.is_main for node in nodes):
            hint = (
                "A part inside a function cannot be tried alone. Use ox.edit.inline_functions on both models."
            )
        yield Finding("warning", "harm-incomplete", message, hint, nodes[0].id)


def _nothing_found(found: Found, reference: Model, model: Model) -> Iterator[Finding]:
    if found.parts or found.unmatched:
        return
    hint = "The comparison's culprits rank other changes."
    if find_parts(model, reference).parts:
        hint = "It is the other way round. Put the model of full precision first in ox.compare."
    message = "No weight or activation has less precision than in the reference, so there is nothing to rank."
    yield Finding("warning", "no-parts", message, hint)

"""`ox.mend`."""

import math
import numbers
from collections.abc import Collection, Iterator, Mapping, Sequence

from onnx_explorer.arguments import refusing_unknown_keywords
from onnx_explorer.debug.data_sets import DataSet, Sample, reading_data
from onnx_explorer.debug.harm.finding_parts import at_opset_of, find_parts
from onnx_explorer.debug.harm.parts import Found, Part
from onnx_explorer.debug.harm.ranking import harms
from onnx_explorer.debug.harm.switchboard import Switchboard
from onnx_explorer.debug.output_metrics import Metric, checked_metric, relative_error
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.mending.exclusions import exclusion_findings, exclusion_keywords, names_to_exclude
from onnx_explorer.mending.mended import Mended, Point, Restored, error_words
from onnx_explorer.mending.part_search import Search, best_first, cost_of, costs_of, likely_trials
from onnx_explorer.mending.remaining_error import cause_of_rest
from onnx_explorer.mending.trials import Trial, Trials, Yardstick, weight_bytes
from onnx_explorer.model.model import Model
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.options import Libraries, Optimizers, Options, Providers
from onnx_explorer.steps import Steps, scaled
from onnx_explorer.wording import listing, plural

_MOST_SAMPLES_FOR_HARM = 8
_FEW_SAMPLES = 8
# Where the target is out of reach, the last of the error is not worth every byte that was saved.
_SHARE_OF_GAIN, _SHARE_OF_REST = 0.02, 0.1
# How far the progress bar is when each stage ends.
_MEASURED, _RANKED = 0.1, 0.55


@refusing_unknown_keywords
def mend(
    reference: ModelSource,
    model: ModelSource,
    data: object,
    target: float,
    metric: Metric | None = None,
    *,
    providers: Providers | None = None,
    threads: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
) -> Mended:
    """Restore parts of a quantised or float16 `model` from its `reference`, until the error is at most `target`.

    `data` is an iterable of feeds, or a folder of `.npz` files or `test_data_set` folders. The error is the mean
    over it of `metric(reference_outputs, outputs)`, by default ‖b − a‖ / ‖a‖, so `target=0.02` asks for 2%.
    It is measured on real models, with default optimisation and `exact_float16=True`. Test the result's `met`.
    """
    options = Options().updated(
        providers=providers,
        threads=threads,
        libraries=libraries,
        disabled_optimizers=disabled_optimizers,
        exact_float16=True,
    )
    metric = checked_metric(metric)
    target = _checked_target(target, metric)
    return with_progress(_mending(load(reference), load(model), data, target, metric, options), "Mending")


def _checked_target(target: object, metric: Metric) -> float:
    if isinstance(target, bool) or not isinstance(target, numbers.Real) or not math.isfinite(target):
        raise Error(f"target={target!r} will not do. Give the largest error to accept, such as 0.02 for 2%.")
    if metric is relative_error and float(target) < 0:
        raise Error(f"target={target!r} cannot be met, since an error is never negative. 0.02 asks for 2%.")
    return float(target)


def _mending(
    reference: Model, model: Model, data: object, target: float, metric: Metric, options: Options
) -> Steps[Mended]:
    donor = at_opset_of(reference, model)
    found = find_parts(donor, model)
    _check_can_restore(reference, model, found)
    data_set = yield from reading_data(reference, data)
    mender = _Mender(donor, model, found, Yardstick(reference, data_set, metric, options), target)
    return (yield from mender.mending())


def _check_can_restore(reference: Model, model: Model, found: Found) -> None:
    fused = sorted({part.nodes[0].op_type for part in found.parts if part.form == "qoperator"})
    if fused:
        raise Error(
            f"The model is quantised in QOperator form ({listing(fused, 3)}), whose layers hand integers to "
            "each other and cannot be restored one by one. Quantise with quant_format=QuantFormat.QDQ, "
            "which ONNX Runtime runs on the same kernels, and mend that."
        )
    if not found.parts and find_parts(model, reference).parts:
        raise Error(
            "The reference has less precision than the model, so they seem to be swapped. "
            "Pass the original first: ox.mend(original, quantised, data, target)."
        )


class _Mender:
    """One call of `ox.mend`. `donor` is the reference at the model's opset, which gives the parts."""

    def __init__(self, donor: Model, model: Model, found: Found, yardstick: Yardstick, target: float) -> None:
        self._donor = donor
        self._model = model
        self._found = found
        self._yardstick = yardstick
        self._target = target
        self._trials = Trials(donor, model, found.parts, yardstick)
        self._costs = costs_of(found.parts)
        self._harms: Mapping[Part, float] = {}
        self._is_default_metric = yardstick.metric is relative_error

    def mending(self) -> Steps[Mended]:
        third = _MEASURED / 3
        floor = yield from scaled(self._yardstick.calibrating(), 0, third)
        given = yield from scaled(self._trials.trying([]), third, 2 * third)
        if given.error <= self._target:
            return self._result(given, "")
        whole = yield from scaled(self._trials.trying(self._found.parts), 2 * third, _MEASURED)
        goal = self._target if whole.error <= self._target else _nearest_goal(floor, given, whole)
        if whole.error <= goal < given.error:
            orders = yield from scaled(self._ranking(), _MEASURED, _RANKED)
            yield from self._searching(orders, goal)
        chosen = self._cheapest(self._target) or self._cheapest(goal) or given
        if chosen.error <= self._target:
            return self._result(chosen, "")
        reason = yield from scaled(self._explaining(floor, whole, chosen), 1, 1)
        return self._result(chosen, reason)

    def _ranking(self) -> Steps[list[list[Part]]]:
        """A metric such as the share of wrong labels may not move for one part, so the default gives an order too."""
        yardstick, parts = self._yardstick, self._found.parts
        board = Switchboard(self._donor, parts, options=yardstick.options)
        samples = _spread_over(yardstick.data)
        share = 1 if self._is_default_metric else 0.5
        errors = yield from scaled(harms(board, samples, relative_error), 0, share)
        self._harms = dict(zip(parts, errors, strict=True))
        by_error = best_first(self._harms, self._costs)
        if self._is_default_metric:
            return [by_error]
        scores = yield from scaled(harms(board, samples, yardstick.metric), share, 1)
        self._harms = dict(zip(parts, scores, strict=True))
        return [by_error, best_first({part: self._harms[part] for part in by_error}, self._costs)]

    def _searching(self, orders: list[list[Part]], goal: float) -> Steps[None]:
        step = (1 - _RANKED) / likely_trials(len(self._found.parts), len(orders))
        earlier = len(self._trials.done)

        def trying(parts: Collection[Part]) -> Steps[Trial]:
            start = _RANKED + step * (len(self._trials.done) - earlier)
            return scaled(self._trials.trying(parts), min(start, 1), min(start + step, 1))

        yield from Search(trying, self._costs, goal).choosing(orders)

    def _cheapest(self, most_error: float) -> Trial | None:
        enough = [trial for trial in self._trials.done.values() if trial.error <= most_error]
        return min(enough, key=lambda trial: cost_of(trial.parts, self._costs), default=None)

    def _explaining(self, floor: float, whole: Trial, chosen: Trial) -> Steps[str]:
        if floor > self._target:
            return (
                f"The reference scores {self._words(floor)} against itself, which is over the target. "
                "Raise the target, and see that the metric is lower for better outputs."
            )
        rest = whole.error
        if not self._is_default_metric:  # Only a relative error tells whether it is rounding.
            model = self._trials.model_with(whole.parts)
            rest = yield from self._yardstick.measuring(
                model, "The model with parts restored", relative_error
            )
        cause = cause_of_rest(self._donor, self._model, self._found, rest)
        if not self._found.parts:
            return f"No part of the model was found to have less precision than the reference. {cause}"
        reason = f"With every part restored, the error is still {self._words(whole.error)}. {cause}"
        if chosen.parts and chosen is not whole:
            reason += " This model is the smallest found that comes near that."
        return reason

    def _words(self, error: float) -> str:
        return error_words(error, self._is_default_metric)

    def _result(self, chosen: Trial, reason: str) -> Mended:
        yardstick = self._yardstick
        model = self._trials.model_with(chosen.parts)
        parts = [part for part in self._found.parts if part in chosen.parts]
        restored = [
            Restored(part.name, part.kind, part.bytes, self._harms[part], _node_ids(part, model))
            for part in parts
        ]
        return Mended(
            model=model,
            restored=tuple(sorted(restored, key=_most_harmful_first)),
            target=self._target,
            reason=reason,
            exclude=names_to_exclude(self._donor, parts),
            findings=(*self._findings(parts), *exclusion_findings(parts), *yardstick.notes),
            tried=tuple(_point(trial) for trial in self._trials.done.values() if not trial.failure),
            chosen=_point(chosen),
            reference_size=weight_bytes(yardstick.reference),
            part_count=len(self._found.parts),
            sample_count=len(yardstick.data),
            title=self._model.title,
            metric_name="" if self._is_default_metric else _name_of(yardstick.metric),
            exclusion_keywords=exclusion_keywords(parts),
        )

    def _findings(self, restored: Sequence[Part]) -> Iterator[Finding]:
        unmatched = [repr(node.id) for node in self._found.unmatched]
        if unmatched:
            message = f"Nothing in the reference matches {listing(unmatched, 3)}, which cannot be restored."
            hint = "Pass the very model that was quantised, after any preprocessing, as the reference."
            yield Finding("warning", "cannot-restore", message, hint)
        failures = [trial.failure for trial in self._trials.done.values() if trial.failure]
        if failures:
            message = (
                f"The search passed over {plural(len(failures), 'model')} that did not run. {failures[0]}"
            )
            yield Finding("info", "choice-skipped", message, "The model that you get did run.")
        count = len(self._yardstick.data)
        if restored and count < _FEW_SAMPLES:
            message = f"The parts were chosen on only {plural(count, 'sample')}, and may not suit others."
            yield Finding("info", "few-samples", message, "Check on other data with ox.compare(data=).")


def _nearest_goal(floor: float, given: Trial, whole: Trial) -> float:
    """An error close to the least there can be, beside both what can be gained and what must remain."""
    gain = given.error - whole.error
    if not gain > 0:
        return given.error
    rest = abs(whole.error)
    if math.isfinite(floor):
        rest = abs(whole.error - floor)
    return whole.error + min(_SHARE_OF_GAIN * gain, _SHARE_OF_REST * rest)


def _spread_over(data: DataSet) -> list[Sample]:
    count = min(len(data), _MOST_SAMPLES_FOR_HARM)
    return [data[at * len(data) // count] for at in range(count)]


def _most_harmful_first(part: Restored) -> float:
    return math.inf if math.isnan(part.harm) else -part.harm


def _point(trial: Trial) -> Point:
    return Point(trial.size, trial.error, len(trial.parts))


def _name_of(metric: Metric) -> str:
    name = getattr(metric, "__name__", "")
    return name if name.isidentifier() else "your metric"


def _node_ids(part: Part, mended: Model) -> tuple[str, ...]:
    """Where a part is in the mended model, whose restored values and nodes have the reference's names."""
    if part.kind != "activation":
        named = [node.id for node in part.reference_nodes if node.name and node.id in mended.nodes_by_id]
        if named:
            return tuple(named)
    ids = []
    for end, wanted in part.ends.items():
        value = mended.values_by_id.get(wanted.id) or mended.values_by_id.get(end.id)
        if value and value.producer and not value.is_constant:
            ids.append(value.producer.id)
        elif value:
            ids += [node.id for node in value.consumers]
    return tuple(dict.fromkeys(ids))

"""Compare two models' outputs on every sample, and then the worst sample node by node."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnx_explorer.debug.compare.comparison import Comparison, Runs
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.pairing import paired_values
from onnx_explorer.debug.compare.shared_feeds import shared_feeds
from onnx_explorer.debug.compare.spread import Agreement, Spread
from onnx_explorer.debug.compare.top_class import Choice, choice_among
from onnx_explorer.debug.compare.two_models import two_models
from onnx_explorer.debug.data_sets import DataSet, Sample, reading_data
from onnx_explorer.debug.output_metrics import relative_error
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps, scaled
from onnx_explorer.wording import listing, plural

_COST_OF_THE_WORST = 20  # Comparing node by node takes about as long as this many samples.


def many_samples(
    a: Model, a_options: Options, b: Model, b_options: Options, data: object, ruler: Ruler
) -> Steps[Comparison]:
    def requests(sample: Sample) -> tuple[RunRequest, RunRequest]:
        try:
            reference = RunRequest.of(a, sample.feeds, None, a_options)
            return reference, RunRequest(b, b_options, shared_feeds(reference, b))
        except Error as error:
            raise sample.error(error) from None

    samples = yield from reading_data(a, data)
    tally = _tally_for(a, b, ruler)
    whole = len(samples) + _COST_OF_THE_WORST
    for sample in samples:
        yield sample.position / whole
        reference, other = requests(sample)
        try:
            outputs = yield from running(reference)
        except FailedError as error:
            message = f"In {sample.name}: the reference does not run. {error.finding.message}"
            raise FailedError(dataclasses.replace(error.finding, message=message)) from None
        yield from tally.adding(sample, outputs, other)
        if tally.failure:
            break

    reference, other = requests(samples[tally.spread(samples).worst])
    worst = yield from scaled(two_models(reference, other, other.feeds, ruler), len(samples) / whole, 1)
    return dataclasses.replace(tally.joined(worst, samples), runs=Runs(reference, other, samples))


def _tally_for(a: Model, b: Model, ruler: Ruler) -> "Tally":
    pairs = paired_values(a, b)
    outputs = {pairs[theirs]: theirs for theirs in b.outputs if pairs.get(theirs) in a.outputs}
    if not outputs:
        raise Error(
            "data= compares the outputs, and no output of b matches one of a. "
            "Give them the same names with ox.edit.rename, or cut both to the same outputs with ox.extract."
        )
    unpaired = [each.name for each in b.outputs if each in pairs and pairs[each] not in a.outputs]
    return Tally(outputs, ruler, unpaired)


class Tally:
    """A few numbers for each sample, and none of its arrays."""

    def __init__(self, outputs: Mapping[Value, Value], ruler: Ruler, unpaired: Sequence[str] = ()) -> None:
        """`outputs` go from the reference's to `b`'s. The `unpaired` ones of `b` stand for inner values."""
        self._outputs = outputs
        self._unpaired = unpaired
        self.failure: Finding | None = None
        self._ruler = ruler
        self._errors: list[float] = []
        self._is_close: list[bool] = []
        self._is_same_class: list[bool] = []
        self._blank: list[int] = []
        self._choice: Choice | None = None
        self._same = self._choices = 0

    def adding(self, sample: Sample, left: Mapping[str, Any], b: RunRequest) -> Steps[None]:
        """`left` has the reference's outputs. After a `failure`, add no more."""
        try:
            right = yield from running(b)
        except FailedError as error:
            self.failure = error.finding
            self._errors.append(math.inf)
            self._is_close.append(False)
            if self._choice:
                self._is_same_class.append(False)
            return
        ours = {value.name: left[value.name] for value in self._outputs}
        theirs = {value.name: right[other.name] for value, other in self._outputs.items()}
        self._measure(sample, ours, theirs)
        if sample.position == 0:
            self._choice = choice_among(list(self._outputs), ours)
        if self._choice:
            agreeing = self._choice.agreeing(ours[self._choice.output], theirs[self._choice.output])
            self._same += int(agreeing.sum())
            self._choices += agreeing.size
            self._is_same_class.append(bool(agreeing.all()))

    def _measure(self, sample: Sample, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
        rows = []
        for value, other in self._outputs.items():
            reference = Counterpart.as_stored(value.id, ours[value.name])
            own = Counterpart.as_stored(other.id, theirs[value.name])
            rows.append(self._ruler.output_row(other, reference, own, owner=None))
        self._errors.append(relative_error(ours, theirs))
        self._is_close.append(all(row.close for row in rows))
        if all(row.is_blank for row in rows):
            self._blank.append(sample.position)

    def spread(self, samples: DataSet) -> Spread:
        agreement = None
        if self._choice and self._choices:
            agreement = Agreement(self._choice.output, self._same, self._choices)
        by_sample = tuple(self._errors), tuple(self._is_close), tuple(self._is_same_class)
        spread = Spread(*by_sample, tuple(samples.files), agreement, worst=len(self._errors) - 1)
        return spread if self.failure else dataclasses.replace(spread, worst=spread.worst_first[0])

    def joined(self, worst: Comparison, samples: DataSet) -> Comparison:
        """The comparison of the worst sample, with what all of them showed."""
        findings = (*self._findings(samples), *worst.findings)
        close = worst.close and all(self._is_close) and not self._unpaired and not has_errors(findings)
        return dataclasses.replace(worst, close=close, findings=findings, spread=self.spread(samples))

    def _findings(self, samples: DataSet) -> Iterator[Finding]:
        name = self.spread(samples).name
        if self.failure:
            message = f"b does not run on {name(len(self._errors) - 1)}, though a does."
            if len(samples) > len(self._errors):
                message += f" That leaves {plural(len(samples) - len(self._errors), 'sample')} not compared."
            yield Finding("error", "sample-failed", message, self.failure.hint, self.failure.node)
        if self._blank:
            message = (
                f"On both sides, the outputs are empty or all NaN for {listing(map(name, self._blank), 3)}."
            )
            yield Finding("warning", "blank-outputs", message, "Look for NaN in that data, or leave it out.")
        if self._unpaired:
            message = f"Only the worst sample was compared in {listing(map(repr, self._unpaired))}."
            yield Finding("warning", "unmatched-outputs", message, "Make it an output of a too.")

"""Real models with some parts restored, measured as they will be deployed."""

import math
import pickle
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnx_explorer.debug.compare.shared_feeds import shared_feeds
from onnx_explorer.debug.data_sets import DataSet, Sample
from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.debug.output_metrics import Metric, score
from onnx_explorer.debug.run import FailedError, running
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.mending.restoring import Companions, restored_model
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import stored_bytes
from onnx_explorer.runtime.options import Options
from onnx_explorer.scratch import Folder, writing
from onnx_explorer.steps import Steps


class NotRunError(Error):
    """A model failed on a sample."""


@dataclass(frozen=True)
class Trial:
    """One model that was built and run. `size` is the bytes of its weights, and `error` the metric's mean."""

    parts: frozenset[Part]
    size: int
    error: float
    failure: str = ""  # why it did not run


def weight_bytes(model: Model) -> int:
    return sum(map(stored_bytes, model.values_by_id.values()))


class Yardstick:
    """Scores models against the reference, whose outputs wait on disk so that it runs only once."""

    def __init__(self, reference: Model, data: DataSet, metric: Metric, options: Options) -> None:
        self.reference = reference
        self.data = data
        self.metric = metric
        self.options = options
        self.notes: dict[Finding, None] = {}  # what the runs noticed
        self._folder = Folder()

    def calibrating(self) -> Steps[float]:
        """Run the reference. Returns what it scores against itself."""
        scores = []
        for sample in self.data:
            outputs = yield from self._outputs(self._request(sample), sample, "The reference")
            with writing(), (self._folder.path / str(sample.position)).open("wb") as file:
                pickle.dump(outputs, file, pickle.HIGHEST_PROTOCOL)
            scores.append(score(self.metric, self._expected(sample), outputs, sample))
            yield len(scores) / len(self.data)
        return _mean(scores)

    def measuring(self, model: Model, title: str, metric: Metric | None = None) -> Steps[float]:
        scores = []
        for sample in self.data:
            request = RunRequest(model, self.options, shared_feeds(self._request(sample), model))
            outputs = yield from self._outputs(request, sample, title)
            scores.append(score(metric or self.metric, self._expected(sample), outputs, sample))
            yield len(scores) / len(self.data)
        return _mean(scores)

    def _request(self, sample: Sample) -> RunRequest:
        return RunRequest(self.reference, self.options, sample.feeds)

    def _outputs(self, request: RunRequest, sample: Sample, title: str) -> Steps[dict[str, Any]]:
        try:
            outputs = yield from running(request)
        except FailedError as error:
            raise NotRunError(str(sample.error(f"{title} does not run. {error}"))) from error
        self.notes.update(dict.fromkeys(outputs.findings))
        return dict(outputs)

    def _expected(self, sample: Sample) -> Mapping[str, Any]:
        with (self._folder.path / str(sample.position)).open("rb") as file:
            outputs: dict[str, Any] = pickle.load(file)
        return outputs


def _mean(scores: Sequence[float]) -> float:
    mean = sum(scores) / len(scores)
    return math.inf if math.isnan(mean) else mean


class Trials:
    """Every choice of parts that has been tried. None is run twice. `donor` is the model that has the parts."""

    def __init__(self, donor: Model, model: Model, parts: Sequence[Part], yardstick: Yardstick) -> None:
        self.done: dict[frozenset[Part], Trial] = {}
        self._donor = donor
        self._model = model
        self._parts = parts
        self._yardstick = yardstick
        self._companions = Companions(parts)

    def model_with(self, parts: Collection[Part]) -> Model:
        in_order = [part for part in self._parts if part in parts]
        return restored_model(self._donor, self._model, in_order)

    def trying(self, chosen: Collection[Part]) -> Steps[Trial]:
        parts = self._companions.added_to(chosen)
        if parts not in self.done:
            model = self.model_with(parts)
            title = "The model with parts restored" if parts else "The model"
            try:
                error = yield from self._yardstick.measuring(model, title)
                self.done[parts] = Trial(parts, weight_bytes(model), error)
            except NotRunError as failure:
                if len(parts) in (0, len(self._parts)):  # The search lies between these two.
                    raise
                self.done[parts] = Trial(parts, weight_bytes(model), math.inf, str(failure))
        return self.done[parts]

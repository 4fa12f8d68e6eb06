"""Measure what each part alone does to the outputs."""

import copy
import math
import uuid
from collections.abc import Collection, Mapping
from typing import Any

from onnx_explorer.debug.data_sets import Sample
from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.debug.harm.switchboard import Switchboard
from onnx_explorer.debug.output_metrics import Metric, relative_error, score
from onnx_explorer.errors import Error
from onnx_explorer.isolation import CrashError
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.steps import Steps


class NotAloneError(Error):
    """The reference does not run with a part of the model in it."""


def harms(board: Switchboard, samples: Collection[Sample], metric: Metric) -> Steps[list[float]]:
    """For each of the board's parts, the mean over the samples. NaN for one that does not run alone."""
    totals = {part: 0.0 if board.has_switch(part) else math.nan for part in board.parts}
    done = 0
    series = uuid.uuid4().int
    for batch in board.batches():
        for position, sample in enumerate(samples):
            key = series, position
            exact = yield from outputs_of(board, sample, (), batch, key)
            for part in batch:
                yield done / (len(totals) * len(samples))
                done += 1
                if math.isnan(totals[part]):
                    continue
                try:
                    outputs = yield from outputs_of(board, sample, [part], batch, key)
                except NotAloneError:
                    totals[part] = math.nan
                else:
                    totals[part] += rise(metric, exact, outputs, sample)
    return [total / len(samples) for total in totals.values()]


def outputs_of(
    board: Switchboard,
    sample: Sample,
    lowered: Collection[Part],
    batch: Collection[Part] = (),
    key: tuple[int, int] | None = None,
) -> Steps[dict[str, Any]]:
    try:
        return (yield from board.running(sample.feeds, lowered, batch, key))
    except (CrashError, RefusedError, RunError) as error:
        raise NotAloneError(
            f"In {sample.name}, the reference does not run with the model's parts in it: {str(error).rstrip('.')}. "
            "Check that ox.run runs the reference, and that the model was made from this very file."
        ) from None


def rise(metric: Metric, exact: Mapping[str, Any], outputs: Mapping[str, Any], sample: Sample) -> float:
    """By how much the metric is above what the reference itself scores, which need not be 0."""
    if metric is relative_error:
        return score(metric, exact, outputs, sample)
    # The user's metric gets copies, since it may change them.
    floor = score(metric, copy.deepcopy(exact), copy.deepcopy(exact), sample)
    if floor == -math.inf:  # such as minus a signal-to-noise ratio
        floor = 0.0
    if floor == math.inf:
        raise sample.error(
            "metric gives NaN or infinity for the reference itself. Make it give a number there."
        )
    return score(metric, copy.deepcopy(exact), outputs, sample) - floor

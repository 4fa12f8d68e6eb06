"""Compare a model with arrays that were recorded elsewhere, such as by PyTorch's forward hooks."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnx_explorer.debug.compare.array_names import meanings_of
from onnx_explorer.debug.compare.comparison import Comparison, comparison_of
from onnx_explorer.debug.compare.measuring import Counterpart, Ruler
from onnx_explorer.debug.compare.optimiser_faults import TracedSide
from onnx_explorer.debug.compare.outside_values import complete_rows, own_side, rows_against
from onnx_explorer.debug.compare.unequal_feeds import differ
from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import feedable
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import listing

_TAKES_IN_A_NORMALISATION = ("Conv", "ConvTranspose", "Gemm")


def against_arrays(
    model: Model,
    arrays: Mapping[str, Any],
    feeds: object,
    options: Options,
    names: Mapping[str, str],
    ruler: Ruler,
) -> Steps[Comparison]:
    meanings = meanings_of(model, arrays, names)
    # Before IR version 4, every weight is listed as an input, and none can be fed.
    inputs = set(feedable(model).values() if model.ir_version >= 4 else model.inputs)
    input_keys = {values[0]: key for key, values in meanings.items() if values[0] in inputs}
    if feeds is None:
        feeds = _feeds_among(arrays, input_keys, model)
    request = RunRequest.of(model, feeds, None, options)
    trace = yield from tracing(request.unoptimised())

    match = _Match(trace.recorded, arrays, meanings, names, ruler)
    rows = rows_against(match.others, trace, ruler)
    findings = yield from complete_rows(rows, match.others, TracedSide(request, trace), ruler)
    findings += _other_inputs(arrays, input_keys, request, ruler)
    if match.folded:
        pairs = listing(f"{after!r} in place of {before!r}" for before, after in match.folded.items())
        message = f"The exporter seems to have folded two modules into one node. Compared: {pairs}."
        findings.append(Finding("info", "folded-modules", message, ""))
    unmatched = [repr(key) for key in arrays if key not in match.used and key not in input_keys.values()]
    if unmatched and not trace.error:
        message = f"No value that the model computes matches {listing(unmatched)}."
        findings.append(Finding("warning", "unmatched-arrays", message, "Map them to ids with names=."))
    uncovered = [repr(value.name) for value in model.outputs if value not in rows]
    if uncovered and rows and not trace.error:
        message = f"No array was compared with the output {listing(uncovered)}."
        findings.append(
            Finding(
                "warning", "unmatched-outputs", message, "Record it too, or map an array to it with names=."
            )
        )

    title = (
        f"Recorded arrays against {model.title}"
        if ruler.is_reversed
        else f"{model.title} against recorded arrays"
    )
    if isinstance(arrays, Outputs):
        is_whole = not (unmatched or uncovered)
    else:  # Hooks may record some outputs only. But an array that is left over may be the one that is lacking.
        is_whole = not (unmatched and uncovered)
    is_close = is_whole and all(row.close for row in rows.values())
    return comparison_of(trace, is_close, rows.values(), findings, title)


def _other_inputs(
    arrays: Mapping[str, Any], input_keys: Mapping[Value, str], request: RunRequest, ruler: Ruler
) -> Iterator[Finding]:
    """Recorded inputs that are not the feeds."""
    unequal = []
    for value, key in input_keys.items():
        if value.name not in request.feeds:
            continue
        recorded = Counterpart.as_stored(key, to_numpy(arrays[key]))
        fed = Counterpart.as_stored(value.id, request.feeds[value.name])
        if ruler.measure(value, recorded, fed).difference.outside:
            unequal.append(repr(key))
    if unequal:
        message = f"The arrays were recorded with other values for {listing(unequal)} than the feeds have."
        yield Finding(
            "warning", "different-feeds", message, "Leave out the feeds to use the recorded inputs."
        )


def _feeds_among(
    arrays: Mapping[str, Any], input_keys: Mapping[Value, str], model: Model
) -> Mapping[str, Any]:
    if isinstance(arrays, Outputs) and arrays.feeds:
        return arrays.feeds
    missing = [repr(value.name) for value in model.inputs if value not in input_keys]
    if missing:
        raise Error(
            "The arrays were recorded from particular inputs, "
            f"and {listing(missing)} is not among them. Pass the same feeds."
        )
    return {value.name: arrays[key] for value, key in input_keys.items()}


class _Match:
    """Gives each traced value its array, in `others`. Of a module's several calls, the nearest is taken."""

    def __init__(
        self,
        recorded: Recorded,
        arrays: Mapping[str, Any],
        meanings: Mapping[str, list[Value]],
        names: Mapping[str, str],
        ruler: Ruler,
    ) -> None:
        # A module's key, and that of the normalisation that is folded into it.
        self.folded: dict[str, str] = {}
        self.used: set[str] = set()
        self._recorded = recorded
        self._arrays = arrays
        self._names = names
        self._ruler = ruler
        self._spare: dict[str, list[str]] = {}  # keys with no meaning, by the module around them
        for key in arrays:
            if key not in meanings:
                self._spare.setdefault(_parent(key), []).append(key)
        comparable = dict.fromkeys(value for value in recorded.places if value.producer)
        comparable |= dict.fromkeys(value for value in recorded.model.outputs if recorded.passes(value))
        claims: dict[Value, list[str]] = {}
        for key, values in meanings.items():
            traced = [value for value in values if value in comparable]
            if traced:
                claims.setdefault(self._nearest(traced, key), []).append(key)
        self.others = {value: self._chosen(value, claims[value]) for value in comparable if value in claims}

    def _array(self, key: str) -> object:
        return to_numpy(self._arrays[key])

    def _counterpart(self, key: str) -> Counterpart:
        return Counterpart.as_stored(key, self._array(key))

    def _nearest(self, values: list[Value], key: str) -> Value:
        if len(values) == 1:
            return values[0]
        return min(values, key=lambda value: self._error(value, key))

    def _error(self, value: Value, key: str) -> float:
        """By the angle, which an earlier fault of scale does not change."""
        other = self._counterpart(key)
        measured = self._ruler.measure(value, other, own_side(self._recorded, value, other))
        cosine = measured.difference.cosine
        return math.inf if math.isnan(cosine) else 1 - cosine

    def _chosen(self, value: Value, keys: list[str]) -> Counterpart:
        """A module and its last child give one value, and so do a Conv and the BatchNorm that is folded into it."""
        chosen = max(reversed(keys), key=lambda key: (key in self._names, key == value.id))
        for key in keys:
            normalisation = self._folded_into(value, key)
            if normalisation:
                chosen = self.folded[key] = normalisation
                self.used.add(key)
        self.used.add(chosen)
        self.used.update(
            key for key in keys if key != chosen and not differ(self._array(key), self._array(chosen))
        )
        return self._counterpart(chosen)

    def _folded_into(self, value: Value, key: str) -> str | None:
        """The key of a normalisation that the exporter folded into the module `key`."""
        if key == value.id or not (value.producer and value.producer.op_type in _TAKES_IN_A_NORMALISATION):
            return None
        for sibling in self._spare.get(_parent(key), ()):
            is_scaled = _is_scaled_by_channel(
                self._counterpart(key).stored, self._counterpart(sibling).stored
            )
            # That holds both ways, and the dynamo exporter names the node after the normalisation.
            if is_scaled and self._error(value, sibling) < self._error(value, key):
                return sibling
        return None


def _parent(key: str) -> str:
    return key.rpartition(".")[0]


@np.errstate(all="ignore")
def _is_scaled_by_channel(before: object, after: object) -> bool:
    """Whether one array is the other with a scale and an offset for each channel."""
    if not (isinstance(before, np.ndarray) and isinstance(after, np.ndarray)):
        return False
    are_alike = before.shape == after.shape and before.dtype.kind == after.dtype.kind == "f"
    if not are_alike or before.ndim < 2 or not before.size or np.array_equal(before, after):
        return False
    x, y = _centred_channels(before), _centred_channels(after)
    slope = np.nan_to_num((x * y).sum(axis=1, keepdims=True) / (x * x).sum(axis=1, keepdims=True))
    return bool(np.linalg.norm(y - slope * x) <= 0.01 * np.linalg.norm(y))


def _centred_channels(array: Array) -> Array:
    rows = array.swapaxes(0, 1).reshape(array.shape[1], -1).astype(np.float32)
    centred: Array = rows - rows.mean(axis=1, keepdims=True)
    return centred

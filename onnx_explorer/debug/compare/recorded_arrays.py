"""Compare a model with arrays that were recorded elsewhere, such as by PyTorch's forward hooks."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnx_explorer.debug.compare.comparison import Comparison, comparison_of
from onnx_explorer.debug.compare.measuring import (
    Counterpart,
    Tolerance,
    measured,
    real_tensors,
    row_of,
    with_added_errors,
)
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import border
from onnx_explorer.patterns.groups import groups_of
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import Steps
from onnx_explorer.wording import listing, suggestion

_TAKES_IN_A_NORMALISATION = ("Conv", "ConvTranspose", "Gemm")


def against_arrays(
    model: Model,
    arrays: Mapping[str, Any],
    feeds: Any,
    options: Options,
    names: Mapping[str, str],
    is_reference: bool,
    tolerance: Tolerance,
) -> Steps[Comparison]:
    for key in (each for each in names if each not in arrays):
        raise Error(
            f"names= has {key!r}, which is no recorded array.{suggestion(str(key), arrays)} Map keys to ids."
        )
    meanings = _meanings(model, arrays, names)
    inputs = {values[0]: key for key, values in meanings.items() if values[0] in model.inputs}
    if feeds is None and not (feeds := getattr(arrays, "feeds", None)):
        if missing := [repr(value.name) for value in model.inputs if value not in inputs]:
            raise Error(
                "The arrays were recorded from particular inputs, "
                f"and {listing(missing)} is not among them. Pass the same feeds."
            )
        feeds = {value.name: arrays[key] for value, key in inputs.items()}
    trace = yield from tracing(RunRequest.of(model, feeds, None, options))

    def order(theirs: Any, own: Any) -> tuple[Any, Any]:
        return (theirs, own) if is_reference else (own, theirs)

    match = _Match(trace.recorded, arrays, meanings, tolerance)
    rows = {
        v: row_of(v, other.name, order(other.tensors, real_tensors(trace.recorded, v)), tolerance, trace)
        for v, other in match.others.items()
    }
    rows, notes = yield from with_added_errors(trace, match.others, rows, order, tolerance)
    findings = [*trace.findings, *notes]
    if match.folded:
        pairs = listing(f"{after!r} in place of {before!r}" for before, after in match.folded.items())
        message = f"The exporter seems to have folded two modules into one node. Compared: {pairs}."
        findings.append(Finding("info", "folded-modules", message, ""))
    if rest := [repr(key) for key in arrays if key not in match.used and key not in inputs.values()]:
        message = f"No value that the model computes matches {listing(rest)}."
        findings.append(Finding("warning", "unmatched-arrays", message, "Map them to ids with names=."))
    title = (
        f"{model.title} against recorded arrays" if is_reference else f"Recorded arrays against {model.title}"
    )
    return comparison_of(
        model, not trace.error and all(row.close for row in rows.values()), rows, findings, title
    )


def _meanings(model: Model, arrays: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, list[Value]]:
    """The values that each key may mean: by `names`, as an id, or as a module path with a value for each call."""
    found = {}
    calls = None
    for key in arrays:
        name = names.get(key, key)
        node = model.nodes_by_id.get(name)
        if value := model.values_by_id.get(name) or (next(iter(node.outputs), None) if node else None):
            found[key] = [value]
            continue
        calls = calls or _calls(model, arrays)
        leaving = (border(nodes, model.graph)[1] for nodes in calls.get(_dotted(name), ()))
        if values := [each[-1] for each in leaving if each]:
            found[key] = values
    return found


def _calls(model: Model, arrays: Mapping[str, Any]) -> dict[str, list[list[Node]]]:
    """The nodes of each call of each module. PyTorch's exporter writes the second call of `relu` as `relu_1`."""
    groups = {_dotted(path): nodes for path, nodes in groups_of(model).items()}
    calls = {path: [nodes] for path, nodes in groups.items()}
    for path, nodes in groups.items():
        if path not in arrays and (first := re.sub(r"_\d+$", "", path)) != path and first in calls:
            calls[first].append(nodes)
    return calls


def _dotted(path: str) -> str:
    """PyTorch's exporter writes the module `layer1.0` as `layer1/layer1.0`."""
    parts = path.strip("/").split("/")
    return ".".join(
        part for part, after in zip(parts, [*parts[1:], ""], strict=True) if not after.startswith(f"{part}.")
    )


class _Match:
    """Gives each traced value its array. Of a module's several calls, the nearest is taken."""

    def __init__(
        self,
        recorded: Recorded,
        arrays: Mapping[str, Any],
        meanings: Mapping[str, list[Value]],
        tolerance: Tolerance,
    ) -> None:
        self._recorded, self._arrays, self._tolerance = recorded, arrays, tolerance
        self.folded: dict[str, str] = {}
        self.used: set[str] = set()
        self._spare: dict[str, list[str]] = {}  # keys with no meaning, by the module around them
        for key in (each for each in arrays if each not in meanings):
            self._spare.setdefault(key.rpartition(".")[0], []).append(key)
        claims: dict[Value, list[str]] = {}
        for key, values in meanings.items():
            if traced := [each for each in values if each.producer and each in recorded.places]:
                value = min(traced, key=lambda each: self._error(each, key)) if traced[1:] else traced[0]
                claims.setdefault(value, []).append(key)
        self.others = {
            value: self._chosen(value, claims[value]) for value in recorded.places if value in claims
        }

    def _counterpart(self, key: str) -> Counterpart:
        data = to_numpy(self._arrays[key])
        return Counterpart(key, data, list(tensors_in(data)))

    def _error(self, value: Value, key: str) -> float:
        """By the angle, which an earlier fault of scale does not change."""
        sides = self._counterpart(key).tensors, real_tensors(self._recorded, value)
        cosine = measured(value, *sides, self._tolerance)[0].cosine
        return math.inf if math.isnan(cosine) else 1 - cosine

    def _chosen(self, value: Value, keys: list[str]) -> Counterpart:
        """A module and its last child give one value, and so do a Conv and the BatchNorm that is folded into it."""
        assert value.producer
        chosen = self._counterpart(keys[-1])
        is_host = value.producer.op_type in _TAKES_IN_A_NORMALISATION
        for key in keys if is_host else ():
            siblings = self._spare.get(key.rpartition(".")[0], []) if key != value.id else []
            if after := next((each for each in siblings if self._normalises(value, key, each)), None):
                chosen, self.folded[key] = self._counterpart(after), after
                self.used.add(key)
        self.used.add(chosen.name)
        self.used.update(
            each for each in keys[:-1] if self._error(value, each) == self._error(value, chosen.name)
        )
        return chosen

    def _normalises(self, value: Value, before: str, after: str) -> bool:
        """Whether one array is the other with a scale and an offset for each channel."""
        x, y = (self._counterpart(key).stored for key in (before, after))
        is_array = all(isinstance(each, np.ndarray) and each.dtype.kind == "f" for each in (x, y))
        if not is_array or x.shape != y.shape or x.ndim < 2 or not x.size or np.array_equal(x, y):
            return False
        # The relation holds both ways, and the dynamo exporter names the node after the normalisation.
        if self._error(value, after) >= self._error(value, before):
            return False
        x, y = (each.swapaxes(0, 1).reshape(each.shape[1], -1).astype(np.float32) for each in (x, y))
        with np.errstate(all="ignore"):
            x, y = (each - each.mean(axis=1, keepdims=True) for each in (x, y))
            slope = np.nan_to_num((x * y).sum(axis=1, keepdims=True) / (x * x).sum(axis=1, keepdims=True))
            return bool(np.linalg.norm(y - slope * x) <= 0.01 * np.linalg.norm(y))

"""Run a model whose sizes were freed, at the old sizes and at others, against its original."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto

from onnx_explorer.edit.freeing.size_changes import SizeChange, with_places
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import InputShapes, with_sizes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import stored_bytes
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.generated_feeds import generated_feeds
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.runner import leased_package, run_whole
from onnx_explorer.runtime.seeding import draws_of
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.wording import byte_size

MOST_CHECKED_BYTES = 1_000_000_000
_MOST_FED_ELEMENTS = 4_000_000
_WATCHED_AT_ONCE = 12
_COMPARE = "Compare the result with the model's source before you rely on it."


class Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    is_batch_confirmed: bool = False  # Samples that give different results gave them together too.


class SizeCheck:
    """`old` has the original's sizes. `carriers` are the values to look at for where a batch goes wrong."""

    def __init__(
        self,
        original: Model,
        freed: Model,
        old: InputShapes,
        changes: Sequence[SizeChange],
        carriers: Sequence[str],
    ) -> None:
        self._original = original.twin()  # Its session goes when the check is over.
        self._freed = freed
        self._old = old
        self._changes = changes
        self._carriers = carriers
        self._tolerance = _tolerance(original)

    def verdict(self) -> Verdict:
        size = sum(stored_bytes(value) for value in self._original.values_by_id.values() if value.is_constant)
        if size > MOST_CHECKED_BYTES:
            return _unchecked(
                f"its weights take {byte_size(size)}, and the limit is {byte_size(MOST_CHECKED_BYTES)}"
            )
        try:
            first = generated_feeds(self._original, self._old, seed=0)
            expected = _run(self._original, first.feeds)
        except Error as error:
            return _unchecked(f"the original does not run on generated inputs ({str(error).rstrip('.')})")
        self._old = with_sizes(self._old, first.sizes)
        try:
            return self._compared(first.feeds, expected)
        except (CrashError, RefusedError, RunError) as error:
            name = error.node if isinstance(error, RunError) else ""
            node = next((each.id for each in self._freed.walk() if name and each.name == name), None)
            message = f"The result fails when it is run at a new size: {str(error).rstrip('.')}."
            hint = "ox.trace at that size shows the cause. Export the model again with the size dynamic."
            return Verdict((Finding("error", "size-stuck", message, hint, node),))
        except Error as error:
            return _unchecked(str(error).rstrip("."))

    def _compared(self, feeds: dict[str, Any], expected: list[Any]) -> Verdict:
        found = _run(self._freed, feeds)
        is_random = bool(draws_of(self._original).before)
        if not is_random and not all(map(self._agree, found, expected)):
            message = "At the old sizes, the result does not give the original's values."
            return Verdict((Finding("error", "size-stuck", message, "Export the model again instead."),))
        batches = [change for change in self._changes if change.is_batch]
        if len(batches) < len(self._changes):
            self._run_at_other_sizes()
        verdicts = [self._batch_verdict(change, feeds, is_random) for change in batches]
        if is_random:
            return _unchecked("it draws random numbers, so it was only seen to run")
        findings = tuple(finding for verdict in verdicts for finding in verdict.findings)
        return Verdict(findings, all(verdict.is_batch_confirmed for verdict in verdicts))

    def _run_at_other_sizes(self) -> None:
        sizes = {each: _copies(each) * each.old if each.is_batch else each.trial for each in self._changes}
        try:
            self._run_at(sizes)
        except Error:
            # It may have been exported at its limit, such as the length of a table of positions.
            named = [each for each in self._changes if isinstance(each.new, str) and not each.is_batch]
            halves = {each: each.old // 2 for each in named if each.old > 1}
            if not halves:
                raise
            self._run_at(sizes | halves)

    def _run_at(self, sizes: Mapping[SizeChange, int]) -> None:
        shapes = with_places(self._old, sizes)
        if _element_count(shapes) > max(_MOST_FED_ELEMENTS, _element_count(self._old)):
            raise Error("the new sizes are too large to try")
        _run(self._freed, generated_feeds(self._freed, shapes, seed=0).feeds)

    def _batch_verdict(self, change: SizeChange, first: dict[str, Any], is_random: bool) -> Verdict:
        """A larger batch must give each sample what the original gives it."""
        samples = [first]
        for seed in range(1, _copies(change)):
            other = generated_feeds(self._original, self._old, seed).feeds
            samples.append(first | {name: _padded(name, other[name]) for name, _ in change.places})
        together = first | {
            name: np.concatenate([sample[name] for sample in samples], axis) for name, axis in change.places
        }
        found = _run(self._freed, together)
        if is_random:
            return Verdict()
        alone = list(zip(*(_run(self._original, sample) for sample in samples), strict=True))
        for output, whole, parts in zip(self._freed.outputs, found, alone, strict=True):
            if not self._is_made_of(whole, parts):
                name, axis = change.places[0]
                message = (
                    f"Samples that are fed together along axis {axis} of {name!r} do not get the {output.name!r} "
                    "that the original gives each of them. This is the first node to mix or lose them."
                )
                hint = f"If that axis is no batch, this is to be expected. {_COMPARE}"
                producer = self._freed.graph.values_by_name[
                    self._first_mixed(samples, together) or output.name
                ].producer
                return Verdict(
                    (
                        Finding(
                            "warning", "size-mixes-samples", message, hint, producer.id if producer else None
                        ),
                    )
                )
        return Verdict(is_batch_confirmed=any(not self._agree(*parts[:2]) for parts in alone))

    def _first_mixed(self, samples: list[dict[str, Any]], together: dict[str, Any]) -> str | None:
        """A few values are watched at a time, since all of them may not fit in memory."""
        suspects = [name for name in self._carriers if name in self._freed.graph.values_by_name]
        first = None
        while suspects:
            stride = -(-len(suspects) // _WATCHED_AT_ONCE)
            watched = suspects[::-stride][::-1]
            model = _with_outputs(self._freed, watched)
            alone = zip(*(_run(model, sample) for sample in samples), strict=True)
            fits = list(map(self._is_made_of, _run(model, together), alone))
            if all(fits):
                break
            first = watched[fits.index(False)]
            end = suspects.index(first)
            suspects = suspects[max(0, end - stride + 1) : end]
        return first

    def _is_made_of(self, whole: Any, parts: Sequence[Any]) -> bool:
        if isinstance(whole, list) and len(whole) == len(parts[0]):
            return all(map(self._is_made_of, whole, zip(*parts, strict=False)))
        if isinstance(whole, list):
            return self._agree(whole, [item for part in parts for item in part])
        if np.shape(whole) == np.shape(parts[0]):
            return all(self._agree(whole, part) for part in parts)
        if whole.size != sum(part.size for part in parts):
            return whole.dtype == np.int64 and all(self._agree(part, parts[0]) for part in parts)  # sizes
        # The samples may be on any axis, in turn or interleaved, and an axis of 1 may have been squeezed away.
        stacks = (np.stack(parts, axis) for axis in range(parts[0].ndim + 1))
        if len({part.shape for part in parts}) > 1:
            return self._agree(whole.ravel(), np.concatenate([part.ravel() for part in parts]))
        return any(self._agree(whole.ravel(), stack.ravel()) for stack in stacks)

    def _agree(self, a: Any, b: Any) -> bool:
        if isinstance(a, dict) and isinstance(b, dict):
            return self._agree(np.array(list(a.values())), np.array(list(b.values())))
        if isinstance(a, list) and isinstance(b, list):
            return len(a) == len(b) and all(map(self._agree, a, b))
        a, b = np.asarray(a), np.asarray(b)
        if a.shape != b.shape:
            return False
        if category(a.dtype) != "float":
            return bool(np.count_nonzero(a != b) <= self._tolerance * a.size)
        a, b = as_real(a).astype(np.float64), as_real(b).astype(np.float64)
        finite = np.isfinite(b)
        if not np.array_equal(np.isfinite(a), finite):
            return False
        return bool(np.linalg.norm(a[finite] - b[finite]) <= self._tolerance * np.linalg.norm(b[finite]))


def _element_count(shapes: InputShapes) -> int:
    return sum(math.prod(map(int, shape)) for shape in shapes.values())


def _copies(change: SizeChange) -> int:
    """Three of a batch of one, since a 2 is so often there by chance."""
    return 3 if change.old == 1 else 2


def _tolerance(model: Model) -> float:
    """Kernels round in their own way at each size, and dynamic quantisation shares a scale within a batch."""
    if any("Quantize" in node.op_type and "Dequantize" not in node.op_type for node in model.walk()):
        return 0.1
    stated = (value.stated_type for value in model.values_by_id.values())
    if any(each and each.element in (TensorProto.FLOAT16, TensorProto.BFLOAT16) for each in stated):
        return 0.01
    return 1e-4


def _padded(name: str, feed: Array) -> Array:
    """A generated mask is all ones, which would hide a node that takes the first sample's mask for all."""
    if "mask" not in name.lower() or feed.ndim < 2 or feed.shape[-1] < 2 or not feed.all():
        return feed
    padded = feed.copy()
    padded[..., feed.shape[-1] // 2 :] = 0
    return padded


def _with_outputs(model: Model, names: list[str]) -> Model:
    draft = Draft(model)
    del draft.proto.graph.output[:]
    draft.proto.graph.output.extend(ValueInfoProto(name=name) for name in names)
    return draft.finish()


def _run(model: Model, feeds: Mapping[str, Any]) -> list[Any]:
    options = Options().unoptimised()
    lease = leased_package(model, options)
    return worker.call(run_whole, lease.package, options, feeds)[0]


def _unchecked(why: str) -> Verdict:
    message = f"The result was not compared with the original, because {why}."
    return Verdict((Finding("warning", "size-unchecked", message, _COMPARE),))

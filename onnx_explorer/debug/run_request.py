"""What every call that runs a model begins with: the model, its options and its checked feeds."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import InputShapes, Shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.patterns.element_types import has_float16
from onnx_explorer.runtime.feeds import checked_feeds, feedable, unequal_sizes
from onnx_explorer.runtime.generated_feeds import generated_feeds
from onnx_explorer.runtime.options import EngineName, Options
from onnx_explorer.runtime.stepping.overrides import Override
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.steps import finish
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.exact import exact_list

_FIRST_IR_WITH_DEFAULTS = 4  # Before it, ONNX Runtime refuses a feed for an input that has an initializer.


@dataclass(frozen=True)
class RunRequest:
    model: Model
    options: Options
    feeds: Mapping[str, Any]
    notes: tuple[Finding, ...] = ()  # about the feeds
    is_generated: bool = False
    overrides: Mapping[str, Override] = dataclasses.field(default_factory=dict)  # by id; only for a trace

    def __post_init__(self) -> None:
        if self.options.exact_float16 and self.model.source.ort and has_float16(self.model):
            raise Error(
                "An .ort file cannot run with exact_float16=True, since its rounding was settled when it was "
                "converted. Use the .onnx file that it was made from."
            )

    @classmethod
    def of(cls, model: Model, feeds: object, shapes: Shapes | None, options: Options) -> "RunRequest":
        """From what a user passed. With no feeds, they are generated."""
        if feeds is None and model.inputs:
            return cls.generated(model, shapes, options, {})
        if shapes:
            raise Error(
                "shapes= sizes generated feeds, so it cannot go with feeds of your own. Leave one out."
            )
        # A copy, so that the result still tells the truth after the user's arrays change.
        checked = _copied(checked_feeds(model, {} if feeds is None else feeds))
        return cls(model, options, checked, _shared_size_notes(model, checked))

    @classmethod
    def generated(
        cls, model: Model, shapes: Shapes | None, options: Options, given: Mapping[str, Array]
    ) -> "RunRequest":
        """With generated feeds, apart from the small ones that are `given`, which have been checked."""
        made, sizes, reasons = generated_feeds(model, shapes, options.seed)
        if made.keys() <= given.keys():
            return cls(model, options, dict(given))
        note = _generated_note(options.seed, sizes, reasons, given)
        return cls(model, options, {**made, **given}, (note,), is_generated=True)

    @property
    def model_to_run(self) -> Model:
        """The model, as ONNX Runtime must get it to take all of the feeds."""
        if self.model.skeleton.ir_version >= _FIRST_IR_WITH_DEFAULTS:
            return self.model
        inputs = feedable(self.model)
        if any(inputs[name].is_constant for name in self.feeds):
            return _with_replaceable_defaults(self.model)
        return self.model

    def unoptimised(self) -> "RunRequest":
        return dataclasses.replace(self, options=self.options.unoptimised())

    def engine_and_notes(self, why_not_runtime: str) -> tuple[EngineName, tuple[Finding, ...]]:
        """Which engine ran, and the notes, with the reason if it stood in for ONNX Runtime."""
        if not why_not_runtime:
            return self.options.engine or "onnxruntime", self.notes
        message = (
            f"onnx's reference evaluator ran, because ONNX Runtime {ort_info.version()} does not load this: "
            f"{why_not_runtime.rstrip('.')}."
        )
        note = Finding("warning", "reference-engine", message, "It is slower, and less well tested.")
        return "reference", (*self.notes, note)


def _copied(feeds: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: feed.copy("K") if isinstance(feed, np.ndarray) else copy.deepcopy(feed)
        for name, feed in feeds.items()
    }


@once_per_model
def _with_replaceable_defaults(model: Model) -> Model:
    draft = Draft(model)
    draft.proto.ir_version = _FIRST_IR_WITH_DEFAULTS
    return draft.finish()


def _generated_note(
    seed: int, sizes: Mapping[str, int], reasons: Sequence[str], given: Mapping[str, Array]
) -> Finding:
    chosen = "".join(f", {name} = {size}" for name, size in sizes.items())
    message = f"The feeds were generated (seed {seed}{chosen}), so they are not real data."
    message = " ".join([message, *reasons])
    if given:
        settings = (f"{name} = {', '.join(exact_list(array))}" for name, array in given.items())
        message += f" Set by you: {'; '.join(settings)}."
    return Finding("info", "generated-feeds", message, "Pass your own, or choose sizes with shapes=.")


def _shared_size_notes(model: Model, feeds: Mapping[str, Any]) -> tuple[Finding, ...]:
    """Exporters also give one name to sizes that may differ, so it is an error only if they meet in a node."""
    unequal = unequal_sizes(model, feeds)
    if unequal is None:
        return ()
    for finding in finish(inferring(model, _fed_shapes(model, feeds, unequal.dimension))).findings:
        if finding.code == "shape-conflict":
            raise Error(f"{unequal.message} Make them equal: node {finding.node!r} depends on it.")
    hint = "Make them equal; if they may differ, the model should give them different names."
    return (Finding("warning", "unequal-sizes", unequal.message, hint),)


def _fed_shapes(model: Model, feeds: Mapping[str, Any], dimension: str) -> InputShapes:
    """Where `dimension` is 1 it gets a size unlike any other, since a 1 would broadcast and hide the fault."""
    fed = {value: feeds[value.name].shape for value in model.inputs if hasattr(feeds[value.name], "shape")}
    unlike = 1 + max(size for shape in fed.values() for size in shape)
    shapes: InputShapes = {}
    for value, shape in fed.items():
        axes = zip(value.shape or shape, shape, strict=True)
        shapes[value.name] = tuple(unlike if axis == (dimension, 1) else axis[1] for axis in axes)
    return shapes

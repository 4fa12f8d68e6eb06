"""What every call that runs a model begins with: its options and its feeds."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import InputShapes, Shapes
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import checked_feeds, unequal_sizes
from onnx_explorer.runtime.generate import generated_feeds
from onnx_explorer.runtime.options import Options
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.steps import finish


@dataclass(frozen=True)
class RunRequest:
    model: Model
    options: Options
    feeds: Mapping[str, Any]
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, model: Model, feeds: Any, shapes: Shapes | None, options: Options) -> "RunRequest":
        if feeds is not None or not model.inputs:
            if shapes:
                raise Error(
                    "shapes= sizes generated feeds, so it cannot go with feeds of your own. Leave one out."
                )
            # A copy, so that the result still tells the truth after the user's arrays change.
            checked = copy.deepcopy(checked_feeds(model, {} if feeds is None else feeds))
            return cls(model, options, checked, _shared_size_notes(model, checked))
        made, sizes = generated_feeds(model, shapes, options.seed)
        chosen = "".join(f", {name} = {size}" for name, size in sizes.items())
        message = f"The feeds were generated (seed {options.seed}{chosen}), so they are not real data."
        return cls(
            model,
            options,
            made,
            (Finding("info", "generated-feeds", message, "Pass your own, or choose sizes with shapes=."),),
        )

    @property
    def is_generated(self) -> bool:
        return any(each.code == "generated-feeds" for each in self.notes)

    def engine(self, why_reference: str) -> tuple[str, tuple[Finding, ...]]:
        """Which engine ran, and the notes with the reason."""
        if not why_reference:
            return self.options.engine or "onnxruntime", self.notes
        message = (
            f"onnx's reference evaluator ran, because ONNX Runtime {ort_info.version()} does not load this: "
            f"{why_reference.rstrip('.')}."
        )
        return "reference", (
            *self.notes,
            Finding("warning", "reference-engine", message, "It is slower, and less well tested."),
        )


def _shared_size_notes(model: Model, feeds: Mapping[str, Any]) -> tuple[Finding, ...]:
    """Exporters also give one name to sizes that may differ, so it is an error only if they meet in a node."""
    if not (unequal := unequal_sizes(model, feeds)):
        return ()
    dimension, message = unequal
    fed = {value: data.shape for value in model.inputs if hasattr(data := feeds[value.name], "shape")}
    unlike = 1 + max(
        size for shape in fed.values() for size in shape
    )  # A 1 would broadcast, and hide the fault.
    shapes: InputShapes = {
        value.name: tuple(
            unlike if (name, size) == (dimension, 1) else size
            for name, size in zip(value.shape or shape, shape, strict=True)
        )
        for value, shape in fed.items()
    }
    for finding in finish(inferring(model, shapes)).findings:
        if finding.code == "shape-conflict":
            raise Error(f"{message} Make them equal: node {finding.node!r} depends on it.")
    hint = "Make them equal; if they may differ, the model should give them different names."
    return (Finding("warning", "unequal-sizes", message, hint),)

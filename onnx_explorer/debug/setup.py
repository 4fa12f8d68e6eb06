"""What every call that runs a model begins with: its options and its feeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import checked_feeds
from onnx_explorer.runtime.generate import generated_feeds
from onnx_explorer.runtime.options import Options


@dataclass(frozen=True)
class Setup:
    model: Model
    options: Options
    feeds: Mapping[str, Any]
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, model: Model, feeds: Any, shapes: Shapes | None, options: Options) -> "Setup":
        if feeds is not None or not model.inputs:
            if shapes:
                raise Error(
                    "shapes= sizes generated feeds, so it cannot go with feeds of your own. Leave one out."
                )
            return cls(model, options, checked_feeds(model, {} if feeds is None else feeds))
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

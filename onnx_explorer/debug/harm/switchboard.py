"""The reference, ready to run with any of the parts at the model's precision."""

import dataclasses
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.debug.harm.stages import flags_of, run_switched, stages_of
from onnx_explorer.debug.harm.switches import flag_name, with_switches
from onnx_explorer.isolation import worker
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.seeding import seeded_skeleton
from onnx_explorer.scratch import Folder, writing
from onnx_explorer.steps import Steps

# They would round a node's other inputs too, once one of them is dequantised.
_ROUNDING_PASSES = ("QDQSelectorActionTransformer", "WeightBiasQuantization")


class Switchboard:
    """The worker keeps its sessions for as long as this lives."""

    def __init__(self, reference: Model, parts: Sequence[Part], options: Options | None = None) -> None:
        self.reference = reference
        self.parts = parts
        options = options or Options()
        self._options = options.updated(disabled_optimizers=(*options.disabled_optimizers, *_ROUNDING_PASSES))
        self._calls = 0
        self._flags = {part: flag_name(number) for number, part in enumerate(parts)}
        switched = with_switches(reference, parts)
        self._stages: dict[str, set[int]] = {flag: set() for flag in self._flags.values()}
        for number, nodes in enumerate(stages_of(switched)):
            for flag in flags_of(nodes):
                self._stages[flag].add(number)
        self._folder = Folder()
        package = packaged(switched, self._folder, seeded_skeleton(switched, options.seed))
        path = self._folder.path / "model"
        with writing():
            path.write_bytes(package.read())
        self._package = dataclasses.replace(package, data=path)

    def has_switch(self, part: Part) -> bool:
        """A part inside a function has none, since a function cannot see the model's inputs."""
        return bool(self._stages[self._flags[part]])

    def batches(self) -> list[list[Part]]:
        """The parts, gathered by the stages that they lie in. Trying one after another of a batch is quickest."""
        batches: dict[frozenset[int], list[Part]] = {}
        for part, flag in self._flags.items():
            batches.setdefault(frozenset(self._stages[flag]), []).append(part)
        return list(batches.values())

    def running(
        self,
        feeds: Mapping[str, Any],
        lowered: Collection[Part] = (),
        batch: Collection[Part] = (),
        key: Hashable = None,
    ) -> Steps[dict[str, Any]]:
        """The outputs by name. Runs of one `batch` use the same kernels, so they differ only by what is lowered.

        Runs with the same `key` have the same feeds, and share what comes before the batch.
        """
        self._calls += 1
        on = {self._flags[part] for part in lowered}
        live = {number for part in (*lowered, *batch) for number in self._stages[self._flags[part]]}
        key = ("call", self._calls) if key is None else ("key", key)
        self._package.check_unchanged()
        made = yield from worker.steps(run_switched, self._package, self._options, feeds, key, on, live)
        return {value.name: data for value, data in zip(self.reference.outputs, made, strict=True)}

"""The rewrites that an `.ort` file saves for ONNX Runtime to apply when it loads the model."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class RuntimeOptimization:
    """`inputs`, `target` and `outputs` are node ids, with None for an empty slot.

    `variadic_inputs` of the last inputs fill one variadic slot, and likewise for outputs.
    `produced` lists the operators that replace the nodes, as `domain:operator:version`.
    """

    optimizer: str
    action: str
    inputs: tuple[str | None, ...]
    target: str | None
    outputs: tuple[str | None, ...]
    produced: tuple[str, ...]
    variadic_inputs: int = 0
    variadic_outputs: int = 0

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.inputs, self.target, *self.outputs)))


class SavedOptimization(NamedTuple):
    """Before nodes have ids: a graph's place in `Index.graphs`, and the nodes' places in that graph."""

    record: RuntimeOptimization
    graph: int
    positions: tuple[int | None, ...]
    input_count: int

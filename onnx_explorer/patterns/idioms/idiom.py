"""One use of a well-known function."""

from dataclasses import dataclass

from onnx_explorer.model.graph import Node, Value

NORMS = ("LayerNorm", "RMSNorm")
ACTIVATIONS = ("GELU", "SiLU", "HardSwish")
IDIOM_NAMES = (*NORMS, *ACTIVATIONS, "RotaryEmbedding", "Attention")


@dataclass(frozen=True, eq=False, slots=True)
class Idiom:
    """A single operator, or the nodes that spell the function out."""

    name: str  # one of `IDIOM_NAMES`
    nodes: tuple[Node, ...]  # in running order, without those that only make constants or sizes
    inputs: tuple[Value, ...]  # without weights and constants; attention's start with query, key and value
    outputs: tuple[Value, ...]
    detail: str = ""  # such as "12 heads"

    @property
    def title(self) -> str:
        return f"{self.name} · {self.detail}" if self.detail else self.name

"""A model with some of its parts back at the reference's precision."""

from collections.abc import Collection, Sequence

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.mending.grafting import grafted
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import reachable

# ONNX Runtime quantises the float weight of these again, if they lie between a DequantizeLinear and a QuantizeLinear.
_QUANTISED_AGAIN = ("Conv", "ConvTranspose", "Gemm")
# It first moves a QuantizeLinear back across these.
_LOOKED_THROUGH = ("Relu", "Clip", "MaxPool", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice")


def restored_model(reference: Model, model: Model, parts: Sequence[Part]) -> Model:
    if not parts:
        return model
    return grafted(model, parts)


class Companions:
    """The activations that must be restored with a weight, or ONNX Runtime's optimiser would undo the repair."""

    def __init__(self, parts: Sequence[Part]) -> None:
        activations = [part for part in parts if part.kind == "activation"]
        self._starting_at = {start: part for part in activations for start in part.starts}
        self._of = {part: self._activations_after(part) for part in parts}

    def added_to(self, parts: Collection[Part]) -> frozenset[Part]:
        return frozenset(parts).union(*(self._of[part] for part in parts))

    def _activations_after(self, part: Part) -> list[Part]:
        if part.kind != "weight" or part.form != "qdq":
            return []
        users = [user for end in part.ends for user in end.consumers if user.op_type in _QUANTISED_AGAIN]
        values = reachable([value for user in users for value in user.makes], self._next_values)
        return [self._starting_at[value] for value in values if value in self._starting_at]

    def _next_values(self, value: Value) -> list[Value]:
        found = [made for user in value.consumers if user.op_type in _LOOKED_THROUGH for made in user.makes]
        if value in self._starting_at:
            found += self._starting_at[value].ends
        return found

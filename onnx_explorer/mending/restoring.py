"""A model with some of its parts back at the reference's precision."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from onnx import NodeProto

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.edit.node_edits import sort
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.mending.float16_restoring import without_detours
from onnx_explorer.mending.grafting import grafted
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import reachable

# ONNX Runtime quantises the float weight of these again, if they lie between a DequantizeLinear and a QuantizeLinear.
_QUANTISED_AGAIN = ("Conv", "ConvTranspose", "Gemm")
# It first spreads quantisation across these, both ways.
_MOVING = ("MaxPool", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice")


def restored_model(reference: Model, model: Model, parts: Sequence[Part]) -> Model:
    if not parts:
        return model
    restored = without_detours(grafted(model, parts), model)
    restored = _without_relays(restored, model)
    return sort(restored)  # Quantisers and converters may leave nodes out of order.


def _without_relays(restored: Model, original: Model) -> Model:
    """An edit keeps an output's name through an Identity. Where it can, the node before it takes that name."""
    transaction = Transaction(restored)
    for output, old in zip(restored.outputs, original.outputs, strict=True):
        relay = output.producer
        if (
            relay is None
            or relay.op_type != "Identity"
            or (old.producer and old.producer.op_type == "Identity")
        ):
            continue
        source = relay.needs[0]
        is_only_relayed = source.consumers == (relay,) and source not in restored.outputs
        if (
            source.producer
            and len(source.producer.makes) == 1
            and is_only_relayed
            and restored.outputs.count(output) == 1
        ):
            transaction.remove(relay)
            transaction.replace(source.producer, [_making(source.producer, source, output.name)])
    return transaction.commit(infer_shapes=False).model


def _making(node: Node, value: Value, name: str) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node.proto)
    copy.output[node.outputs.index(value)] = name
    return copy


class Companions:
    """The activations that must be restored with a part, or ONNX Runtime's optimiser would undo the repair."""

    def __init__(self, parts: Sequence[Part]) -> None:
        activations = [part for part in parts if part.kind == "activation"]
        self._starting_at = {start: part for part in activations for start in part.starts}
        self._ending_at = {end: part for part in activations for end in part.ends}
        self._neighbours: dict[Part, list[Part]] = {part: [] for part in parts}
        for part in activations:
            for other in self._moved_into(part):
                self._neighbours[part].append(other)
                self._neighbours[other].append(part)
        self._sides = [
            (part, self._before(node), self._after(node)) for part in parts for node in _nodes_at_risk(part)
        ]

    def added_to(self, chosen: Collection[Part]) -> frozenset[Part]:
        """A node is safe once either of its sides is in floating point."""
        parts = self._with_neighbours(chosen)
        for weight, before, after in self._sides:
            if weight in parts and not before <= parts:
                parts |= self._with_neighbours(after)
        return frozenset(parts)

    def _with_neighbours(self, parts: Iterable[Part]) -> set[Part]:
        """An activation that is only moved would be quantised again from its other side, or then fail to load."""
        return set(reachable(parts, self._neighbours.__getitem__))

    def _moved_into(self, activation: Part) -> list[Part]:
        def step(value: Value) -> list[Value]:
            if value.producer and value.producer.op_type in _MOVING:
                return value.producer.needs[:1]
            return []

        return [
            self._ending_at[each] for each in reachable(activation.starts, step) if each in self._ending_at
        ]

    def _before(self, node: Node) -> set[Part]:
        def step(value: Value) -> Iterable[Value]:
            if value in self._ending_at:
                return self._ending_at[value].starts
            if value.producer and value.producer.op_type in _MOVING:
                return value.producer.needs[:1]
            return ()

        return {self._ending_at[each] for each in reachable(node.needs[:1], step) if each in self._ending_at}

    def _after(self, node: Node) -> set[Part]:
        def step(value: Value) -> Iterator[Value]:
            if value in self._starting_at:
                yield from self._starting_at[value].ends
            for user in value.consumers:
                if user.op_type in (*_MOVING, "Relu", "Clip"):
                    yield from user.makes

        return {self._starting_at[each] for each in reachable(node.makes, step) if each in self._starting_at}


def _nodes_at_risk(part: Part) -> list[Node]:
    if part.kind != "weight" or part.form != "qdq":
        return []
    return [node for node in part.nodes if node.op_type in _QUANTISED_AGAIN]

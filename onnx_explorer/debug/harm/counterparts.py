"""Which value and node of the reference each one of a quantised model is, exactly."""

from onnx_explorer.debug.blame import REQUANTISING
from onnx_explorer.debug.compare.pairing import paired_values
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values

_DROPPED = ("Relu", "Clip")


class Counterparts:
    """A comparison's pairs, with the values that it leaves out because they are only on their way to integers."""

    def __init__(self, reference: Model, model: Model) -> None:
        self.pairs = paired_values(reference, model)
        for body, twin in {ours.graph: theirs.graph for ours, theirs in self.pairs.items()}.items():
            if not (body.is_main or twin.is_main) and len(body.inputs) == len(twin.inputs):
                self.pairs.update(zip(body.inputs, twin.inputs, strict=True))
        self._paired = set(self.pairs.values())
        self.fixed = fixed_in(reference) | fixed_in(model)

    def of(self, value: Value | None) -> Value | None:
        if value is None or value in self.fixed:
            return None
        found = self._before_quantising(value) or self.pairs.get(value) or self._by_its_user(value)
        return None if found in self.fixed else found

    def twin(self, node: Node) -> Node | None:
        """The reference's node that does the same to the same inputs."""
        result = self.of(node.first_output)
        twin = result.producer if result else None
        if twin and twin.op_type == node.op_type and len(twin.needs) == len(node.needs):
            return twin
        return None

    def _before_quantising(self, value: Value) -> Value | None:
        """Where the quantiser dropped a Relu, the integers stand for its result, and this for its input."""
        quantisers = [node for node in value.consumers if node.op_type == "QuantizeLinear"]
        rounded = quantisers[0].first_output if quantisers else None
        found = self.pairs.get(rounded) if rounded else None
        if found and found.producer and found.producer.op_type in _DROPPED and _lacks_activation(value):
            return found.producer.input_at(0)
        return found

    def _by_its_user(self, value: Value) -> Value | None:
        for node in value.consumers:
            result = self.pairs.get(node.first_output) if node.first_output else None
            twin = result.producer if result else None
            if twin and twin.op_type == node.op_type and value in node.inputs:
                found = twin.input_at(node.inputs.index(value))
                if found not in self._paired and found not in self.fixed:
                    return found
        return None


def _lacks_activation(value: Value) -> bool:
    node = value.producer
    if node is None or node.op_type in (*_DROPPED, *REQUANTISING):
        return False
    return "activation" not in node.attributes  # as a FusedConv has


def fixed_in(model: Model) -> set[Value]:
    """The weights, and what is computed from them alone, in every graph."""
    fixed: set[Value] = set()
    for graph in model.graphs:
        fixed.update(graph.initializers)
        fixed |= fixed_values(graph, fixed)
    return fixed

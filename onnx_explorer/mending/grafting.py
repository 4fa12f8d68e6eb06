"""Put the reference's own nodes and weights in the place of a model's quantised ones."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.edit.pruning import prune
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import find_schema
from onnx_explorer.model.traversal import running_order, upstream
from onnx_explorer.patterns.element_types import ElementTypes

_FIRST_IR_WITH_FREE_WEIGHTS = 4  # Before it, every initializer must be an input too.


def grafted(model: Model, parts: Sequence[Part]) -> Model:
    """The model with each part's ends made from its starts as the reference makes them."""
    graft = _Graft(model)
    for part in parts:
        graft.add(part)
    pruned = prune(graft.transaction.commit(infer_shapes=False).model)
    return _renamed(pruned, graft.value_names, graft.node_names)


def copied_weight(draft: Draft, weight: Value, name: str) -> TensorProto:
    """Another model's weight as a tensor for this draft. Its data stays where it is."""
    stored = weight.constant
    if not isinstance(stored, TensorProto):
        raise Error(f"The reference's {weight.id!r} is sparse. Make it dense with ox.edit.replace_weight.")
    tensor = TensorProto()
    tensor.CopyFrom(stored)
    tensor.name = name
    payload = weight.graph.weights.payload(stored)
    if payload:
        draft.attach(tensor, payload)
    return tensor


class _Graft:
    """New nodes and values get spare names, because the quantised ones that they replace often have theirs."""

    def __init__(self, model: Model) -> None:
        self.transaction = Transaction(model)
        self.value_names: dict[str, str] = {}  # from a name in the result to the reference's
        self.node_names: dict[str, str] = {}
        self._model = model
        self._elements = ElementTypes()
        self._weights: dict[tuple[Graph, Value], str] = {}  # Parts may share one.

    def add(self, part: Part) -> None:
        graphs = dict.fromkeys(end.graph for end in part.ends)
        for graph in graphs:
            ends = {end: wanted for end, wanted in part.ends.items() if end.graph is graph}
            # Where layers share a weight, one's end may be the next one's start, and is then made anew.
            starts = {
                wanted: start
                for start, wanted in part.starts.items()
                if start.graph in graph.enclosing() and start not in ends
            }
            self._add_in(graph, ends, starts)

    def _add_in(self, graph: Graph, ends: dict[Value, Value], starts: dict[Value, Value]) -> None:
        """`ends` leads from the model to the reference, and `starts` from the reference to the model."""
        nodes: list[NodeProto] = []
        names: dict[Value, str] = {}
        for wanted, start in starts.items():
            names[wanted] = self._cast(start.name, start, wanted, nodes)
            if names[wanted] == start.name:
                self.value_names[start.name] = wanted.name

        def name_of(value: Value) -> str:
            if value not in names:
                names[value] = self._weight(value, graph)
            return names[value]

        for node in _in_order(upstream(ends.values(), until=starts).nodes):
            if node.op_type != "Constant":
                taken = [name_of(value) if value else "" for value in node.inputs]
                names.update({value: self._spare_name(value) for value in node.makes})
                made = [names[value] if value else "" for value in node.outputs]
                nodes.append(self._copied_node(node, taken, made, graph))
        successors = {end: self._cast(name_of(wanted), wanted, end, nodes) for end, wanted in ends.items()}
        self.transaction.insert(graph, nodes)
        for end, successor in successors.items():
            self.transaction.rewire(end, successor)

    def _cast(self, name: str, given: Value, wanted: Value, nodes: list[NodeProto]) -> str:
        """A model may be float16 around its quantised parts, where the reference is float32."""
        have, want = self._elements.of(given), self._elements.of(wanted)
        if not have or not want or have == want:
            return name
        result = self.transaction.fresh_name(f"{name}_cast")
        nodes.append(helper.make_node("Cast", [name], [result], to=want))
        return result

    def _spare_name(self, value: Value) -> str:
        name = self.transaction.fresh_name(value.name)
        self.value_names[name] = value.name
        return name

    def _copied_node(self, node: Node, taken: list[str], made: list[str], graph: Graph) -> NodeProto:
        _check_fits(node, graph)
        copy = helper.make_node(node.op_type, taken, made, domain=node.domain)
        copy.attribute.extend(node.proto.attribute)
        copy.metadata_props.extend(node.proto.metadata_props)
        if node.name:
            copy.name = self.transaction.fresh_name(node.name)
            self.node_names[copy.name] = node.name
        return copy

    def _weight(self, weight: Value, graph: Graph) -> str:
        """The name under which `graph` can take one of the reference's weights."""
        kept = graph.visible_value(weight.name)
        if kept and _are_equal(kept, weight):
            return kept.name
        home = graph.outermost
        if (home, weight) not in self._weights:
            name = self._weights[home, weight] = self._spare_name(weight)
            tensor = copied_weight(self.transaction.draft, weight, name)
            body = self.transaction.draft.body(home)
            if isinstance(body, GraphProto) and self._model.ir_version >= _FIRST_IR_WITH_FREE_WEIGHTS:
                body.initializer.append(tensor)
            else:
                self.transaction.insert(home, [helper.make_node("Constant", [], [name], value=tensor)])
        return self._weights[home, weight]


def _in_order(nodes: set[Node]) -> Iterable[Node]:
    """Those of outer graphs first."""
    graphs = sorted({node.graph for node in nodes}, key=lambda graph: len(list(graph.enclosing())))
    return [node for graph in graphs for node in running_order(graph) if node in nodes]


def _are_equal(a: Value, b: Value) -> bool:
    if not a.is_constant or a.stated_type != b.stated_type:
        return False
    return np.array_equal(a.numpy(), b.numpy())


def _check_fits(node: Node, graph: Graph) -> None:
    """A quantiser may raise the opset, and an operator may be written in another way there."""
    opset = graph.opsets.get(node.domain)
    if opset == node.opset and not node.inner_graphs:
        return
    schema = find_schema(node.op_type, node.domain, opset)
    if schema and not node.inner_graphs and node.written_attributes().keys() <= schema.attributes.keys():
        return
    raise Error(
        f"The reference's {node.op_type} {node.id!r} is written for opset {node.opset}, and the model has "
        f"{opset or 'none for its domain'}. Bring the reference to the model's with ox.edit.convert_opset."
    )


def _renamed(model: Model, value_names: dict[str, str], node_names: dict[str, str]) -> Model:
    """With the reference's names wherever they are free, so that a comparison pairs the right values."""
    transaction = Transaction(model)
    ends = {value for graph in model.graphs for value in (*graph.inputs, *graph.outputs)}
    values = [value for value in model.values_by_id.values() if value not in ends]
    for value, name in _free_names(values, value_names, [end.name for end in ends]):
        transaction.rename(value, name)
    for node, name in _free_names(list(model.walk()), node_names, []):
        transaction.rename(node, name)
    return transaction.commit(infer_shapes=False).model


def _free_names(
    parts: Sequence[Node | Value], wanted: dict[str, str], fixed: Sequence[str]
) -> list[tuple[Node | Value, str]]:
    """A name is free if nothing has it, or if what has it is renamed too."""
    holders = Counter([*fixed, *(part.name for part in parts)])
    waiting = [part for part in parts if wanted.get(part.name, part.name) != part.name]
    found: dict[Node | Value, str] = {}
    for part in (*waiting, *waiting):  # The second round takes the names that the first set free.
        name = wanted[part.name]
        if part not in found and not holders[name]:
            found[part] = name
            holders[name] += 1
            holders[part.name] -= 1
    return list(found.items())

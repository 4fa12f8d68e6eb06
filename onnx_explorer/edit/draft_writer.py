"""Write the changes of a transaction into its draft, in one pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from google.protobuf.message import Message
from onnx import FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnx_explorer.edit.changes import (
    FIRST_IR_WITH_PLAIN_WEIGHTS,
    Changes,
    End,
    Insertion,
    input_ends,
    output_ends,
)
from onnx_explorer.edit.edited import Written
from onnx_explorer.edit.wiring import Wiring
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.protos import keep
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.wording import text

M = TypeVar("M", bound=Message)


def arrange(items: "RepeatedCompositeFieldContainer[M]", wanted: Sequence[M]) -> None:
    """Leave only these of a repeated field's own items, in this order.

    Nothing is copied, so whoever holds one of them, or a body inside one, still holds a part of the model.
    """
    ranks = {id(item): rank for rank, item in enumerate(wanted)}
    items.sort(key=lambda item: ranks.get(id(item), len(ranks)))
    del items[len(ranks) :]


class DraftWriter:
    """For one use. Nodes get their new names first, while they are still where the original has them."""

    def __init__(self, draft: Draft, changes: Changes, fresh_name: Callable[[str], str]) -> None:
        self._draft = draft
        self._model = draft.original
        self._changes = changes
        self._copies: dict[Node, NodeProto] = {}  # taken before anything moves
        for graph in self._model.graphs:
            nodes = draft.body(graph).node
            self._copies |= {
                node: nodes[node.position] for node in graph.nodes if node not in changes.removed
            }

        self._relayed = self._rewired_outputs()
        fed = [end.value for end in changes.inputs if end.value.producer]
        spare_names = {value: fresh_name(f"{value.name}_unused") for value in fed}
        spare_names |= {value: fresh_name(f"{value.name}_before") for value in self._relayed}
        self._wiring = Wiring(changes, spare_names, self._relayed)
        self._taken_over = self._values_taken_over()
        self._heirs = self._new_values_for_outputs()

    def write(self) -> Written:
        self._write_names()
        insertions: dict[Graph, list[Insertion]] = defaultdict(list)
        for insertion in [*self._changes.insertions, *self._relays()]:
            insertions[insertion.graph].append(insertion)
        for graph in self._model.graphs:
            self._write_graph(graph, insertions[graph])
        self._remove_functions()
        self._write_additions()
        bodies = {graph: self._draft.body(graph) for graph in self._model.graphs}
        return Written(self._copies, bodies, self._is_lost, self._wiring.name_of)

    # What follows from the changes.

    def _rewired_outputs(self) -> list[Value]:
        """Each is *relayed*: an Identity of its successor takes over its name."""
        outputs = [end.value for end in self._changes.outputs]
        for graph in self._model.graphs[1:]:
            outputs += [value for value in graph.outputs if value.graph is graph]
        relayed = [value for value in dict.fromkeys(outputs) if value in self._changes.rewired]
        for value in relayed:
            if value.origin == "input" and value.graph.is_main:
                raise Error(f"{value.id!r} is both an input and an output, and both must keep that name.")
        return relayed

    def _values_taken_over(self) -> set[Value]:
        """Those that go on even if their source is removed: as an input, or as the output of a new node."""
        values = {*self._relayed, *(end.value for end in self._changes.inputs)}
        for insertion in self._changes.insertions:
            by_name = insertion.graph.values_by_name
            values.update(by_name[name] for name in insertion.made if name in by_name)
        return values

    def _new_values_for_outputs(self) -> dict[str, str]:
        """The new values that can take the name of a rewired output themselves, with that name."""
        rewired = self._changes.rewired
        counts = Counter(rewired.values())
        homes = {name: each.graph for each in self._changes.insertions for name in each.made}
        heirs = {}
        for value in self._relayed:
            new = rewired[value]
            if isinstance(new, str) and counts[new] == 1 and homes.get(new) is value.graph:
                heirs[new] = self._wiring.name_of(value)
        return heirs

    def _is_lost(self, value: Value) -> bool:
        return (value.producer or value) in self._changes.removed and value not in self._taken_over

    def _relays(self) -> list[Insertion]:
        """The Identity of a node that was bypassed stands in its place, with its name."""
        replaced = {insertion.place for insertion in self._changes.insertions}
        relays = []
        for value in self._relayed:
            if self._changes.rewired[value] in self._heirs:
                continue
            source = self._wiring.name_taken_for(self._changes.rewired[value])
            identity = helper.make_node("Identity", [source], [self._wiring.name_of(value)])
            place = value.producer
            if place is None or place not in self._changes.removed or place in replaced:
                place = None
            elif place.name:
                identity.name = self._changes.renamed.get(place, place.name)
            replaced.add(place)
            relays.append(Insertion(value.graph, GraphProto(node=[identity]), place))
        return relays

    # Writing.

    def _write_names(self) -> None:
        """Of nodes, and of what they take and make."""
        for part, name in self._changes.renamed.items():
            if isinstance(part, Node) and part in self._copies:
                self._copies[part].name = name
        for node in self._wiring.touched_nodes() - self._changes.removed:
            self._wiring.write_taken(self._copies[node].input, node.inputs)
            self._wiring.write_made(self._copies[node].output, node.outputs)
        for insertion in self._changes.insertions:
            self._wiring.write_new_nodes(insertion)
            if self._heirs:
                rename_values(insertion.holder, self._heirs)

    def _write_graph(self, graph: Graph, insertions: list[Insertion]) -> None:
        body = self._draft.body(graph)
        self._drop_stored_types(graph)
        if self._changes.renamed:
            self._wiring.write_mentions(graph, body)
        self._write_nodes(graph, insertions)
        if isinstance(body, FunctionProto):
            self._wiring.write_made(body.input, graph.inputs)
            self._wiring.write_taken(body.output, graph.outputs)
        else:
            self._write_ends(graph, body)
            if any(map(self._is_changed, graph.initializers)):
                self._write_weights(graph, body)

    def _drop_stored_types(self, graph: Graph) -> None:
        """Those of the values that are lost, and of those that are now declared as inputs or outputs."""
        infos = self._draft.body(graph).value_info
        if not infos:
            return
        values = [value for value in graph.values if self._is_lost(value)]
        if graph.is_main:
            values += [end.value for end in self._changes.inputs if end.value.producer]
            values += {end.value for end in self._changes.outputs}.difference(graph.outputs)
        names = {value.name for value in values}
        keep(infos, (text(info.name) not in names for info in infos))

    def _write_nodes(self, graph: Graph, insertions: list[Insertion]) -> None:
        removed, orders = self._changes.removed, self._changes.orders
        if not insertions and graph not in orders and removed.isdisjoint(graph.nodes):
            return
        nodes = self._draft.body(graph).node
        added: dict[Node | None, list[NodeProto]] = defaultdict(list)
        for insertion in insertions:
            start = len(nodes)
            nodes.extend(insertion.holder.node)
            added[insertion.place] += nodes[start:]
        wanted = []
        for node in orders.get(graph, graph.nodes):
            if node not in removed:
                wanted.append(self._copies[node])
            elif added.get(node):
                wanted += added[node]
                self._copies[node] = wanted[-1]
        arrange(nodes, wanted + added[None])

    def _write_ends(self, graph: Graph, body: GraphProto) -> None:
        if graph.is_main:
            _declare(body.input, self._changes.inputs, self._wiring.name_of)
            _declare(body.output, self._changes.outputs, self._wiring.name_taken_for)
        else:
            _declare(body.input, input_ends(graph, body), self._wiring.name_at_source)
            _declare(body.output, output_ends(graph, body), self._wiring.name_taken_for)

    def _is_changed(self, weight: Value) -> bool:
        is_renamed = self._wiring.name_at_source(weight) != weight.name
        return is_renamed or weight in self._changes.removed or weight in self._changes.weights

    def _write_weights(self, graph: Graph, body: GraphProto) -> None:
        """A graph's initializers are its dense ones, and then its sparse ones."""
        dense_count = len(body.initializer)
        dense, sparse = [], []
        for weight, tensor in zip(graph.initializers, body.initializer, strict=False):
            if weight not in self._changes.removed:
                dense.append(self._updated(weight, tensor))
        for weight, stored in zip(graph.initializers[dense_count:], body.sparse_initializer, strict=True):
            if weight in self._changes.removed:
                continue
            if weight in self._changes.weights:
                dense.append(self._updated(weight, body.initializer.add()))
            else:
                self._updated(weight, stored.values)
                sparse.append(stored)
        arrange(body.initializer, dense)
        arrange(body.sparse_initializer, sparse)

    def _updated(self, weight: Value, tensor: TensorProto) -> TensorProto:
        """The same tensor, with the weight's new values and name if it has any."""
        name = self._wiring.name_at_source(weight)
        if weight in self._changes.weights:
            tensor.CopyFrom(self._changes.weights[weight])
        if text(tensor.name) != name:
            tensor.name = name
        return tensor

    def _write_additions(self) -> None:
        main = self._draft.proto.graph
        main.MergeFrom(self._changes.added)
        if self._draft.proto.ir_version < FIRST_IR_WITH_PLAIN_WEIGHTS:
            for tensor in self._changes.added.initializer:
                main.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        for graph, info in self._changes.stored_types:
            self._draft.body(graph).value_info.append(info)

    def _remove_functions(self) -> None:
        """Any that were added to the draft come after the original's, and stay."""
        functions, originals = self._draft.proto.functions, self._model.functions
        kept = [
            copy
            for each, copy in zip(originals, functions, strict=False)
            if each not in self._changes.removed
        ]
        arrange(functions, kept + functions[len(originals) :])


def _declare(
    infos: "RepeatedCompositeFieldContainer[ValueInfoProto]",
    ends: Iterable[End],
    name_of: Callable[[Value], str],
) -> None:
    del infos[:]
    for value, info in ends:
        infos.append(info)
        if name_of(value) != value.name:
            infos[-1].name = name_of(value)

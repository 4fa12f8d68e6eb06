"""The one way to change a model. Every edit is a few calls of a `Transaction`, and then its `commit`."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.edit import soundness
from onnx_explorer.edit.changes import Changes, End, Insertion, input_ends, output_ends
from onnx_explorer.edit.draft_writer import DraftWriter, arrange
from onnx_explorer.edit.edited import Edited
from onnx_explorer.edit.stored_types import with_fresh_shapes
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import attribute_tensors, nested, opsets_of
from onnx_explorer.model.traversal import running_order
from onnx_explorer.wording import text


class Transaction:
    """Changes to one model, which is itself never touched.

    Every change speaks of the original: of its nodes and values, and in new nodes of its names. Nothing moves
    until `commit`, so changes may come in any order, in any body or function, and take linear time in all.

    What has no bearing on how nodes are joined, such as a declared type or an import, is changed in `draft`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.draft = Draft(model)
        main = self.draft.proto.graph
        self._changes = Changes(input_ends(model.graph, main), output_ends(model.graph, main))

    # Nodes.

    def insert(self, graph: Graph, nodes: Iterable[NodeProto]) -> None:
        """Add nodes to a graph. `commit` moves them in front of their users."""
        self._add(Insertion(graph, GraphProto(node=nodes), place=None))

    def replace(self, node: Node, nodes: Iterable[NodeProto]) -> None:
        """Put other nodes in a node's place. An output of theirs with the name of a removed value is that value."""
        self.remove(node)
        self._add(Insertion(node.graph, GraphProto(node=nodes), place=node))

    def remove(self, part: Node | Value | Function) -> None:
        """Take out a node, an initializer or a function. What is still needed must come from somewhere else."""
        self._changes.removed.add(part)

    def reorder(self, graph: Graph, nodes: Sequence[Node]) -> None:
        """`nodes` are all of the graph's."""
        self._changes.orders[graph] = nodes

    def set_attribute(self, node: Node, name: str, attribute: AttributeProto | None) -> None:
        """None removes it. One that the node already has keeps its place."""
        attributes = self.draft.node(node).attribute
        names = [text(each.name) for each in attributes]
        position = names.index(name) if name in names else len(names)
        del attributes[position : position + 1]
        if attribute is not None:
            attributes.insert(position, attribute)
            self._lift([attributes[position]])

    # Values.

    def rewire(self, old: Value, new: Value | str) -> None:
        """Give all users of `old` another value: one of the original's, or by its name one that new nodes make.

        The nodes that were added along with `new` still take `old`, so they can be put after it.
        An output of a graph keeps its name: a new node takes it over, or else an Identity does.
        """
        if isinstance(new, str):
            new = old.graph.visible_value(new) or new
        if isinstance(new, Value) and new.graph not in old.graph.enclosing():
            raise Error(f"{new.id!r} is not visible where {old.id!r} is made. Choose a value of that graph.")
        if self._changes.rewired.setdefault(old, new) != new:
            raise Error(f"{old.id!r} is replaced twice in one edit. Make two edits of it.")

    def rename(self, part: Node | Value, name: str) -> None:
        self._changes.renamed[part] = name

    def set_weight(self, weight: Value, tensor: TensorProto) -> None:
        """Give an initializer or a Constant's output new values. A sparse one becomes dense."""
        self.draft.lift(tensor)
        if weight.producer is None:
            self._changes.weights[weight] = tensor
            return
        attributes = self.draft.node(weight.producer).attribute
        del attributes[:]
        attributes.append(helper.make_attribute("value", tensor))

    def add_weight(self, tensor: TensorProto) -> None:
        """A new initializer of the main graph, under a fresh name. Bodies see it too, and functions do not."""
        self._changes.added.initializer.append(tensor)
        self.draft.lift(self._changes.added.initializer[-1])

    def store_type(self, graph: Graph, info: ValueInfoProto) -> None:
        """State the type of a value that a new node makes, unless the graph already states one."""
        if graph.declared_type(text(info.name)) is None:
            self._changes.stored_types.append((graph, info))

    def import_domain(self, graph: Graph, domain: str, version: int) -> None:
        """For a new node of that graph. An import that is there keeps its version."""
        outermost = self.draft.body(graph.outermost)
        lists = [self.draft.proto.opset_import]
        if isinstance(outermost, FunctionProto):
            lists.append(outermost.opset_import)
        for imports in lists:
            if domain not in opsets_of(imports):
                imports.add(domain=domain, version=version)

    def fresh_name(self, wanted: str) -> str:
        """For a new node or value: `wanted`, or that with a number, such that nothing in the model has it."""
        return self._names.fresh(wanted)

    # The ends of the main graph.

    @property
    def inputs(self) -> list[End]:
        """With those that have a default. A value that a node makes can be one: it is then fed instead."""
        return self._changes.inputs

    @inputs.setter
    def inputs(self, ends: list[End]) -> None:
        self._changes.inputs = ends

    def add_input(self, info: ValueInfoProto) -> None:
        """One that is no value of the original."""
        self._changes.added.input.append(info)

    @property
    def outputs(self) -> list[End]:
        return self._changes.outputs

    @outputs.setter
    def outputs(self, ends: list[End]) -> None:
        self._changes.outputs = ends

    def commit(self, *, infer_shapes: bool) -> Edited:
        """Write all changes, once. `infer_shapes` is for an edit that may change a shape.

        A fault that the changes would add is an `Error`: a repeated name, an undefined one, or a cycle.
        The original's own faults are let through, so that a broken model can be mended step by step.
        """
        changes = self._changes
        with collector_paused():
            written = DraftWriter(self.draft, changes, self.fresh_name).write()
        linked = self.draft.finish()
        if changes.removed or changes.makes_new_links:
            soundness.check_names(self.model, linked, written.name_of)
        if changes.makes_new_links:
            linked = self._in_order(linked)
        model = linked
        if infer_shapes:
            same_inputs = _input_types(linked) == _input_types(self.model)
            model = with_fresh_shapes(linked, self.model if same_inputs else None)
        return Edited(model, linked, written)

    @cached_property
    def _names(self) -> NamePool:
        parts: list[Node | Value] = [*self.model.nodes_by_id.values(), *self.model.values_by_id.values()]
        return NamePool(part.name for part in parts)

    def _add(self, insertion: Insertion) -> None:
        for body in nested([insertion.holder]):
            for node in body.node:
                self._lift(node.attribute)
        self._changes.insertions.append(insertion)

    def _lift(self, attributes: Iterable[AttributeProto]) -> None:
        for attribute in attributes:
            for tensor in attribute_tensors(attribute):
                self.draft.lift(tensor)

    def _in_order(self, linked: Model) -> Model:
        """The same model, with each graph that was in running order back in it."""
        originals = {id(self.draft.body(graph)): graph for graph in self.model.graphs}
        is_changed = False
        for graph in linked.graphs:
            original = originals.get(id(graph.proto))
            soundness.check_cycles(original, graph)
            was_in_order = original is None or running_order(original) == original.nodes
            if was_in_order and running_order(graph) != graph.nodes:
                arrange(graph.proto.node, [node.proto for node in running_order(graph)])
                is_changed = True
        if is_changed:
            return self.draft.finish()
        return linked


def _input_types(model: Model) -> list[str | None]:
    return [value.type for value in model.inputs]

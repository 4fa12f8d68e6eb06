"""Edits of nodes."""

from onnx_explorer.arguments import is_whole_number
from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.edit.changes import is_used
from onnx_explorer.edit.stored_types import new_end
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import cycles, running_order
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.wording import listing


def set_attribute(model: ModelSource, node: str | Node, name: str, value: object) -> Model:
    """Set one attribute of a node, or with None remove it."""
    model = load(model)
    target = model.node(node)
    if not isinstance(name, str):
        raise Error(f"{name!r} is not an attribute's name. Give the node, the name, then the value.")
    transaction = Transaction(model)
    if value is None:
        _check_removable(target, name)
        transaction.set_attribute(target, name, None)
    else:
        transaction.set_attribute(target, name, make_attribute(name, value, target.schema))
    return transaction.commit(infer_shapes=True).model


def _check_removable(node: Node, name: str) -> None:
    if name not in node.attributes:
        raise Error(
            f"Node {node.id!r} does not set {name!r}. It sets: {listing(node.attributes) or 'nothing'}."
        )
    declared = node.schema.attributes.get(name) if node.schema else None
    if declared and declared.required:
        raise Error(f"{node.op_type} needs the attribute {name!r}. Give it another value.")


def bypass_node(model: ModelSource, node: str | Node, input: int = 0) -> Model:  # noqa: A002
    """Take a node out, and give its users its input at position `input` in place of its first output."""
    model = load(model)
    target = model.node(node)
    if not is_whole_number(input):
        positions = listing(f"{at} for {value.name!r}" for at, value in enumerate(target.inputs) if value)
        raise Error(f"input is a position, not {input!r}. Node {target.id!r} has: {positions or 'none'}.")
    source = dict(enumerate(target.inputs)).get(input)
    if source is None or target.first_output is None:
        raise Error(
            f"Node {target.id!r} has no input {input} to pass on, or no first output. Use remove_node."
        )
    others = [repr(value.name) for value in target.makes[1:] if is_used(value)]
    if others:
        raise Error(
            f"Only the first output can be bypassed, and {listing(others)} is used too. Use remove_node."
        )
    transaction = Transaction(model)
    transaction.rewire(target.first_output, source)
    transaction.remove(target)
    return transaction.commit(infer_shapes=True).model


def remove_node(model: ModelSource, node: str | Node) -> Model:
    """Take a node out. What it gave other nodes becomes an input; if it made an output, its inputs do instead."""
    model = load(model)
    target = model.node(node)
    if not target.graph.is_main and any(map(is_used, target.makes)):
        raise Error(
            f"Node {target.id!r} is inside a body or function and its output is used. Use bypass_node."
        )
    types = infer_types(model)
    transaction = Transaction(model)
    transaction.remove(target)
    transaction.inputs += [new_end(value, types) for value in target.makes if value.consumers]

    results = [value for value in target.makes if value in model.outputs]
    if results:
        inputs = dict.fromkeys(value for value in target.inputs if value and not value.is_constant)
        position = model.outputs.index(results[0])
        outputs = [end for end in transaction.outputs if end.value not in results]
        outputs[position:position] = [new_end(value, types) for value in inputs if value not in model.outputs]
        transaction.outputs = outputs
    return transaction.commit(infer_shapes=False).model


def sort(model: ModelSource) -> Model:
    """Put every node after those that it needs, moving as few as possible."""
    model = load(model)
    transaction = Transaction(model)
    for graph in reversed(model.graphs):
        if cycles(graph):
            nodes = listing(repr(node.id) for node in cycles(graph)[0])
            raise Error(f"No order exists: {nodes} form a cycle. Break it first.")
        if running_order(graph) != graph.nodes:
            transaction.reorder(graph, running_order(graph))
    return transaction.commit(infer_shapes=False).model

"""Edits of nodes."""

from typing import Any

from onnx import GraphProto, helper

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.edit.common import (
    keep_only,
    replace_attribute,
    with_fresh_shapes,
)
from onnx_explorer.edit.extract import declare
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import attribute_tensors, keep
from onnx_explorer.model.renaming import rename_uses
from onnx_explorer.model.traversal import cycles, graphs_within, running_order, upstream
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.wording import listing, text


def set_attribute(model: ModelSource, node: str | Node, name: str, value: Any) -> Model:
    """Set one attribute of a node, or with None remove it."""
    model = load(model)
    target, draft = model.node(node), Draft(model)
    if not isinstance(name, str):
        raise Error(f"{name!r} is not an attribute's name. Give the node, the name, then the value.")
    schema = target.schema
    if value is None:
        if name not in target.attributes:
            raise Error(
                f"Node {target.id!r} does not set {name!r}. It sets: {listing(target.attributes) or 'nothing'}."
            )
        if schema and name in schema.attributes and schema.attributes[name].required:
            raise Error(f"{target.op_type} needs the attribute {name!r}. Give it another value.")
    attribute = None if value is None else make_attribute(name, value, schema)
    for tensor in attribute_tensors(attribute) if attribute else ():
        draft.lift(tensor)
    replace_attribute(draft.node(target), name, attribute)
    return with_fresh_shapes(draft)


def bypass_node(model: ModelSource, node: str | Node, input: int = 0) -> Model:  # noqa: A002
    """Take a node out, and give its users its input at position `input` in place of its first output."""
    model = load(model)
    target, draft = model.node(node), Draft(model)
    source = target.inputs[input] if 0 <= input < len(target.inputs) else None
    if source is None or not target.outputs or (result := target.outputs[0]) is None:
        raise Error(
            f"Node {target.id!r} has no input {input} to pass on, or no first output. Use remove_node."
        )
    graph = target.graph
    if others := [repr(v.name) for v in target.outputs[1:] if v and (v.consumers or v in graph.outputs)]:
        raise Error(
            f"Only the first output can be bypassed, and {listing(others)} is used too. Use remove_node."
        )
    body = draft.body(graph)
    if result in graph.outputs:  # It must keep its name.
        draft.node(target).CopyFrom(helper.make_node("Identity", [source.name], [result.name], target.name))
    else:
        rename_uses(body, {result.name: source.name})
        _drop(draft, target)
    return with_fresh_shapes(draft)


def _drop(draft: Draft, node: Node) -> None:
    body, names = draft.body(node.graph), {value.name for value in node.outputs if value}
    del body.node[node.position]
    keep(body.value_info, (text(info.name) not in names for info in body.value_info))


def remove_node(model: ModelSource, node: str | Node) -> Model:
    """Take a node out. What it gave other nodes becomes an input; if it made an output, its inputs do instead."""
    model = load(model)
    target, draft, main = model.node(node), Draft(model), model.graph
    made = [value for value in target.outputs if value]
    used, results = [v for v in made if v.consumers], [v for v in made if v in target.graph.outputs]
    if target.graph is not main and (used or results):
        raise Error(
            f"Node {target.id!r} is inside a body or function and its output is used. Use bypass_node."
        )
    types, graph = infer_types(model), draft.proto.graph
    _drop(draft, target)
    for value in used:
        declare(graph.input, value, types)
    if results:
        at = main.outputs.index(results[0])
        keep(graph.output, (value not in results for value in main.outputs))
        ends = GraphProto().output
        for value in dict.fromkeys(
            v for v in target.inputs if v and not v.is_constant and v not in main.outputs
        ):
            declare(ends, value, types)
        for offset, info in enumerate(ends):
            graph.output.insert(at + offset, info)
            keep(graph.value_info, (each.name != info.name for each in graph.value_info))
    return draft.finish()


def prune(model: ModelSource) -> Model:
    """Remove the nodes, weights and functions that no output depends on. Inputs stay."""
    model = load(model)
    while True:
        draft, is_changed = Draft(model), False
        called = {
            graph for node in model.nodes if node.bodies or node.callee for graph in graphs_within([node])
        }
        # Inner graphs first: filtering a graph's nodes copies the bodies in them.
        for graph in reversed(model.graphs):
            nodes, values = upstream(graph.outputs, within=graph)
            is_changed |= len(nodes) < len(graph.nodes) or not values.issuperset(graph.initializers)
            keep_only(draft.body(graph), graph, nodes, values)
        keep(draft.proto.functions, (function in called for function in model.functions))
        has_inner, model = len(model.graphs) > 1, draft.finish()
        if not (is_changed and has_inner):  # Otherwise a body may no longer need what it captured.
            return model


def sort(model: ModelSource) -> Model:
    """Put every node after those that it needs, moving as few as possible."""
    model = load(model)
    draft = Draft(model)
    for graph in reversed(model.graphs):
        order = running_order(graph)
        if cycles(graph):
            raise Error(
                f"No order exists: {listing(repr(node.id) for node in cycles(graph)[0])} form a cycle. Break it first."
            )
        body = draft.body(graph)
        if tuple(order) != graph.nodes:
            nodes = [body.node[node.position] for node in order]
            del body.node[:]
            body.node.extend(nodes)
    return draft.finish()

"""Put back what onnx's converter drops because it has no bearing on results: notes, metadata and denotations."""

from collections.abc import Iterable
from typing import TypeAlias

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from onnx_explorer.model.protos import subgraphs

Described: TypeAlias = GraphProto | NodeProto | TensorProto


def restore_descriptions(converted: ModelProto, original: ModelProto) -> None:
    """A node is known again by its outputs, and a value by its name."""
    _restore_graph(converted.graph, original.graph)


def _restore_graph(graph: GraphProto, original: GraphProto) -> None:
    _restore_notes(graph, original)
    if not graph.quantization_annotation:
        graph.quantization_annotation.extend(original.quantization_annotation)
    _restore_declarations(graph.input, original.input)
    _restore_declarations(graph.output, original.output)
    _restore_declarations(graph.value_info, original.value_info)
    weights = {tensor.name: tensor for tensor in original.initializer}
    for tensor in graph.initializer:
        if tensor.name in weights:
            _restore_notes(tensor, weights[tensor.name])
    nodes = {tuple(node.output): node for node in original.node}
    for node in graph.node:
        before = nodes.get(tuple(node.output))
        if before is not None:
            _restore_node(node, before)


def _restore_node(node: NodeProto, original: NodeProto) -> None:
    _restore_notes(node, original)
    notes = {each.name: each.doc_string for each in original.attribute if each.doc_string}
    for attribute in node.attribute:
        if attribute.name in notes:
            attribute.doc_string = notes[attribute.name]
    bodies = dict(subgraphs(original))
    for name, body in subgraphs(node):
        if name in bodies:
            _restore_graph(body, bodies[name])


def _restore_declarations(infos: Iterable[ValueInfoProto], originals: Iterable[ValueInfoProto]) -> None:
    """The converter also writes its own guesses, and names such as "unk__3", over the sizes that were left open."""
    by_name = {info.name: info for info in originals if info.HasField("type")}
    for info in infos:
        if info.name in by_name:
            info.CopyFrom(by_name[info.name])


def _restore_notes(part: Described, original: Described) -> None:
    if original.doc_string:
        part.doc_string = original.doc_string
    if not part.metadata_props:
        part.metadata_props.extend(original.metadata_props)

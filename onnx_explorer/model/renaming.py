"""Changing the names of values in a protobuf graph."""

from collections.abc import Container, Mapping, MutableSequence

from onnx import GraphProto, TensorProto, ValueInfoProto

from onnx_explorer.model.protos import Body, subgraphs, value_infos
from onnx_explorer.wording import text


def unused_name(wanted: str, taken: Container[str]) -> str:
    name, number = wanted, 0
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def rename_values(body: Body, names: Mapping[str, str]) -> None:
    """Where they are defined and where they are used."""
    rename_uses(body, names)
    for node in body.node:
        _rename_in(node.output, names)
    named: list[ValueInfoProto | TensorProto] = list(value_infos(body))
    if isinstance(body, GraphProto):
        named += stored_tensors(body)
        _rename_annotations(body, names)
    else:
        _rename_in(body.input, names)
        _rename_in(body.output, names)
    for each in named:
        if text(each.name) in names:
            each.name = names[text(each.name)]


def rename_uses(body: Body, names: Mapping[str, str]) -> None:
    """In the inputs of a graph's nodes, and in the bodies inside it that do not define the name themselves."""
    for node in body.node:
        _rename_in(node.input, names)
        for _, inner in subgraphs(node):
            own = defined_in(inner)
            rename_values(inner, {old: new for old, new in names.items() if old not in own})


def _rename_in(items: MutableSequence[str], names: Mapping[str, str]) -> None:
    for position, name in enumerate(items):
        if text(name) in names:
            items[position] = names[text(name)]


def _rename_annotations(graph: GraphProto, names: Mapping[str, str]) -> None:
    for annotation in graph.quantization_annotation:
        if text(annotation.tensor_name) in names:
            annotation.tensor_name = names[text(annotation.tensor_name)]
        for entry in annotation.quant_parameter_tensor_names:
            if text(entry.value) in names:
                entry.value = names[text(entry.value)]


def stored_tensors(graph: GraphProto) -> list[TensorProto]:
    return [*graph.initializer, *(each.values for each in graph.sparse_initializer)]


def defined_in(graph: GraphProto) -> set[str]:
    names = [info.name for info in graph.input] + [tensor.name for tensor in stored_tensors(graph)]
    for node in graph.node:
        names += node.output
    return set(map(text, names))

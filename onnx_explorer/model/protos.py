"""Reaching the parts of a `ModelProto`, and small changes to them."""

from collections.abc import Iterable, Iterator, Mapping, MutableSequence
from typing import TypeAlias, TypeVar

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    helper,
)

from onnx_explorer.wording import text

T = TypeVar("T")

Body: TypeAlias = GraphProto | FunctionProto
AnyTensorProto: TypeAlias = TensorProto | SparseTensorProto


def domain_of(domain: str) -> str:
    """A domain as we spell it: the default one is "", and a file may also call it "ai.onnx"."""
    return "" if domain == "ai.onnx" else text(domain)


def opsets_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in imports}


def opset_imports(opsets: Mapping[str, int]) -> list[OperatorSetIdProto]:
    return [helper.make_opsetid(domain, version) for domain, version in opsets.items()]


def subgraphs(node: NodeProto) -> Iterator[tuple[str, GraphProto]]:
    """The node's bodies, each with its attribute's name."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield text(attribute.name), attribute.g
        elif attribute.type == AttributeProto.GRAPHS:
            for index, graph in enumerate(attribute.graphs):
                yield f"{text(attribute.name)}[{index}]", graph


def nested(roots: Iterable[Body]) -> Iterator[Body]:
    """The roots, each followed by every graph inside it."""
    pending = list(roots)[::-1]
    while pending:
        body = pending.pop()
        yield body
        inner = [graph for node in body.node if node.attribute for _, graph in subgraphs(node)]
        pending += reversed(inner)


def all_bodies(model: ModelProto) -> Iterator[Body]:
    """Every graph and function, also those for training and those that are a function's default."""
    roots: list[Body] = [model.graph, *model.functions]
    for info in model.training_info:
        roots += info.initialization, info.algorithm
    for function in model.functions:
        roots += [default.g for default in function.attribute_proto if default.HasField("g")]
    return nested(roots)


def dense_parts(tensor: AnyTensorProto) -> tuple[TensorProto, ...]:
    """A sparse tensor's values and indices, or a dense tensor itself."""
    if isinstance(tensor, SparseTensorProto):
        return tensor.values, tensor.indices
    return (tensor,)


def attribute_tensors(attribute: AttributeProto) -> Iterator[TensorProto]:
    if attribute.HasField("t"):
        yield attribute.t
    yield from attribute.tensors
    if attribute.HasField("sparse_tensor"):
        yield from dense_parts(attribute.sparse_tensor)
    else:
        for sparse in attribute.sparse_tensors:
            yield from dense_parts(sparse)


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    for body in all_bodies(model):
        if isinstance(body, GraphProto):
            yield from body.initializer
            for sparse in body.sparse_initializer:
                yield from dense_parts(sparse)
        else:
            for attribute in body.attribute_proto:
                yield from attribute_tensors(attribute)
        for node in body.node:
            for attribute in node.attribute:
                yield from attribute_tensors(attribute)


def spell_default_domain(model: ModelProto) -> bool:
    """Replace "ai.onnx" with "", which is all that some tools know. Returns whether there was any."""
    holders: list[NodeProto | OperatorSetIdProto] = list(model.opset_import)
    for function in model.functions:
        holders += function.opset_import
    for body in all_bodies(model):
        holders += body.node
    spelled = [each for each in holders if each.domain == "ai.onnx"]
    for each in spelled:
        each.domain = ""
    return bool(spelled)


def copy_of(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def value_infos(body: Body) -> list[ValueInfoProto]:
    """Every place where a graph or function states a type."""
    if isinstance(body, GraphProto):
        return [*body.value_info, *body.input, *body.output]
    return list(body.value_info)


def typed_info(name: str, kind: TypeProto) -> ValueInfoProto:
    info = ValueInfoProto(name=name)
    info.type.CopyFrom(kind)
    return info


def keep(items: MutableSequence[T], wanted: Iterable[bool]) -> None:
    """Filter a repeated protobuf field in place, in linear time. What stays is copied."""
    flags = list(wanted)
    if not all(flags):
        kept = [item for item, flag in zip(items, flags, strict=True) if flag]
        del items[:]
        items.extend(kept)

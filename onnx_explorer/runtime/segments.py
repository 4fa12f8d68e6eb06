"""A run of nodes without control flow, as a model of its own. This runs in the worker."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, SparseTensorProto, TypeProto, helper

from onnx_explorer.model.attributes import resolved
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import subgraphs
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.tensors.ort_values import type_from_words

Attributes = Mapping[str, AttributeProto | None]


class Held(NamedTuple):
    """A value at run time. A sequence, map or optional brings its type, which its contents may not show."""

    data: Any
    kind: bytes = b""

    @classmethod
    def of_output(cls, data: Any, words: str | None) -> "Held":
        return cls(
            data,
            type_from_words(words).SerializeToString() if words and not words.startswith("tensor") else b"",
        )

    @property
    def signature(self) -> object:
        return self.kind or (
            _type_of(self.data).SerializeToString()
            if not isinstance(self.data, np.ndarray)
            else (self.data.dtype, self.data.ndim)
        )

    def as_optional(self) -> "Held":
        if (kind := self.type_proto()).HasField("optional_type"):
            return self
        return Held(self.data, helper.make_optional_type_proto(kind).SerializeToString())

    def type_proto(self) -> TypeProto:
        return TypeProto.FromString(self.kind) if self.kind else _type_of(self.data)


def _type_of(data: Any) -> TypeProto:
    if isinstance(data, np.ndarray):
        # Sizes are left open: a conflict then shows when the node runs, with the real shapes.
        return helper.make_tensor_type_proto(code_of(data.dtype) or 0, [None] * data.ndim)
    if isinstance(data, list) and data and isinstance(data[0], np.ndarray):
        return helper.make_sequence_type_proto(
            helper.make_tensor_type_proto(code_of(data[0].dtype) or 0, None)
        )
    return TypeProto()


def node_name(position: int) -> str:
    return f"node {position}"


def fed_name(value: Value) -> str:
    return f"{value.id}#fed"


def segment_model(
    model: Model,
    nodes: Sequence[Node],
    attributes: Attributes,
    inputs: Mapping[Value, Held],
    outputs: Sequence[Value],
    stored: Set[Value],
    omitted: Set[Value],
) -> ModelProto:
    """Values are named by id and nodes by position, so that no name is missing or repeated."""
    opsets = nodes[0].graph.opsets
    proto = ModelProto(
        ir_version=max(4, model.ir_version),
        opset_import=[helper.make_opsetid(*each) for each in opsets.items()],
    )
    graph = proto.graph
    graph.name = "segment"

    def name(value: Value | None) -> str:
        return "" if value is None or value in omitted else fed_name(value) if value in inputs else value.id

    for position, node in enumerate(nodes):
        copy: NodeProto = graph.node.add(name=node_name(position), op_type=node.op_type, domain=node.domain)
        copy.input.extend(map(name, node.inputs))
        copy.output.extend(value.id if value else "" for value in node.outputs)
        copy.attribute.extend(resolved(node.proto, attributes))
        for body, (_, inner) in zip(node.bodies, subgraphs(copy), strict=True) if node.bodies else ():
            rename_values(inner, {value.name: name(value) for value in body.captured})
    if any(node.bodies for node in nodes):
        proto.functions.extend(model.skeleton.functions)
    for value, held in inputs.items():
        graph.input.add(name=fed_name(value)).type.CopyFrom(held.type_proto())
    for value in stored:
        tensor = value.constant
        assert tensor is not None
        if isinstance(tensor, SparseTensorProto):
            graph.sparse_initializer.append(tensor)
            graph.sparse_initializer[-1].values.name = value.id
        else:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = value.id
    graph.output.extend(helper.make_empty_tensor_value_info(value.id) for value in outputs)
    return proto

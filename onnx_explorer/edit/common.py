"""What the edits and the builder share."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, TypeProto, helper

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.model.attributes import AttributeReference
from onnx_explorer.model.derive import Draft
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import Body, nested, subgraphs
from onnx_explorer.model.schemas import Schema, kind_wanted, signature
from onnx_explorer.model.usage import unknown_attribute
from onnx_explorer.shapes.infer import with_inferred
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.wording import shorten, text

_ELEMENT_ATTRIBUTES = ("to", "dtype", "output_dtype", "stash_type")


def node_of(model: Model, given: str | Node) -> Node:
    return model.node(given.id if isinstance(given, Node) else given)


def value_of(model: Model, given: str | Value) -> Value:
    return model.value(given.id if isinstance(given, Value) else given)


def unused_name(wanted: str, taken: Container[str]) -> str:
    name, number = wanted, 0
    while name in taken:
        name = f"{wanted}_{(number := number + 1)}"
    return name


def element_code(given: Any) -> int:
    """From a NumPy type, its name, or a `TensorProto.DataType` or its name."""
    if isinstance(given, int) and given in helper.get_all_tensor_dtypes():
        return given
    if isinstance(given, str) and given.upper() in TensorProto.DataType.keys()[1:]:
        return TensorProto.DataType.Value(given.upper())
    try:
        code = None if given is None else code_of(np.dtype(given))
    except TypeError:
        code = None
    if code is None:
        raise Error(
            f'{given!r} is not an element type. Use one such as "float32", np.int64 or onnx.TensorProto.BOOL.'
        )
    return code


def make_attribute(name: str, value: Any, schema: Schema | None) -> AttributeProto:
    """Of the kind that the schema asks for, so that 1 can be a FLOAT and [] has a kind."""
    declared = schema.attributes.get(name) if schema else None
    if schema and not declared:
        raise Error(" ".join(unknown_attribute(name, schema)[1:]))
    kind = kind_wanted(declared) if declared else None
    if isinstance(value, AttributeReference):
        return AttributeProto(name=name, ref_attr_name=value.name, type=kind)
    try:
        if kind == "INT" and name in _ELEMENT_ATTRIBUTES and not isinstance(value, int | np.integer):
            value = element_code(value)
        elif kind == "TENSOR" or (kind is None and isinstance(value, np.ndarray)):
            value = to_tensor_proto(value)
        elif isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if kind in ("FLOAT", "FLOATS") and not isinstance(value, str):
            value = float(value) if kind == "FLOAT" else [float(each) for each in value]
        made = helper.make_attribute(name, value, attr_type=getattr(AttributeProto, kind) if kind else None)
        if made.type == AttributeProto.FLOAT and np.isinf(made.f) and np.isfinite(value):
            raise OverflowError
    except (TypeError, ValueError, OverflowError):
        wanted = (
            f"must be {kind}"
            if kind
            else "must be a number, string, array or graph, or a list of one of them"
        )
        advice = f" The signature is {signature(schema)}." if schema else ""
        raise Error(
            f"Attribute {name!r} {wanted}, which {shorten(repr(value), 60)} is not.{advice}"
        ) from None
    return made


def rename_values(body: Body, names: Mapping[str, str], definitions: bool = True) -> None:
    """In a graph, and in the bodies inside it that do not define the name themselves."""

    def renamed(name: str) -> str:
        return names.get(text(name), name)

    def in_list(items: Any) -> None:
        for position, name in enumerate(items):
            if text(name) in names:
                items[position] = renamed(name)

    def in_field(owner: Any, field: str = "name") -> None:
        if text(getattr(owner, field)) in names:
            setattr(owner, field, renamed(getattr(owner, field)))

    for node in body.node:
        in_list(node.input)
        if definitions:
            in_list(node.output)
        for _, inner in subgraphs(node):
            own = _defined_in(inner)
            rename_values(inner, {old: new for old, new in names.items() if old not in own})
    if not definitions:
        return
    if isinstance(body, GraphProto):
        for each in (
            *body.input,
            *body.output,
            *body.value_info,
            *body.initializer,
            *(s.values for s in body.sparse_initializer),
        ):
            in_field(each)
        for annotation in body.quantization_annotation:
            in_field(annotation, "tensor_name")
            for entry in annotation.quant_parameter_tensor_names:
                in_field(entry, "value")
    else:
        in_list(body.input)
        in_list(body.output)
        for info in body.value_info:
            in_field(info)


def _defined_in(graph: GraphProto) -> set[str]:
    stored = (*graph.input, *graph.initializer, *(each.values for each in graph.sparse_initializer))
    return {text(each.name) for each in stored} | {text(name) for node in graph.node for name in node.output}  # type: ignore[attr-defined]


def with_fresh_shapes(draft: Draft) -> Model:
    """For an edit that may change shapes. Only the outputs' are stored, unless the model stored more."""
    model = draft.finish()
    inferred = with_inferred(model, input_shapes(model))
    result = Draft(model, inferred._proto)
    for old, new in zip(
        *(nested([each.graph, *each.functions]) for each in (model._proto, result.proto)), strict=True
    ):
        if not old.value_info:
            del new.value_info[:]
    for old_info, info in zip(model._proto.graph.input, result.proto.graph.input, strict=True):
        info.CopyFrom(old_info)
    invented = {
        size for name, shape in input_shapes(model).items() for size in shape if isinstance(size, str)
    }
    invented -= {size for value in model.inputs for size in value.shape or ()}
    for info in (*result.proto.graph.output, *result.proto.graph.value_info) if invented else ():
        for dim in info.type.tensor_type.shape.dim:
            if any(name in dim.dim_param for name in invented):
                dim.ClearField("dim_param")
    return result.finish(tuple(each for each in inferred.findings if each.code.endswith("conflict")))


def typed_info(infos: Any, name: str, kind: TypeProto) -> None:
    infos.add(name=name).type.CopyFrom(kind)


def replace_attribute(node: NodeProto, name: str, attribute: AttributeProto | None) -> None:
    at = next((at for at, each in enumerate(node.attribute) if text(each.name) == name), len(node.attribute))
    del node.attribute[at : at + 1]
    if attribute is not None:
        node.attribute.insert(at, attribute)

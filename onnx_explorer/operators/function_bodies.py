"""The simpler operators that define an operator, as a model to read."""

from typing import Protocol, cast

from onnx import FunctionProto, TensorProto, helper

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import from_proto
from onnx_explorer.isolation import worker
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.schemas import Schema, allowed_types, standard_body


class _WithBodies(Protocol):
    """What onnx's type stubs leave out of a schema."""

    function_opset_versions: list[int]  # of the bodies that are the same for every node
    all_function_opset_versions: list[int]

    def get_function_with_opset_version(self, version: int) -> bytes: ...


def has_body(schema: Schema) -> bool:
    return bool(cast("_WithBodies", schema).all_function_opset_versions)


def body_depends_on_node(schema: Schema) -> bool:
    return has_body(schema) and not cast("_WithBodies", schema).function_opset_versions


def body_of(schema: Schema) -> Model | None:
    """Where the body depends on the node, that of a typical one."""
    function = _function(schema)
    if function is None or not function.node:
        return None
    inputs = [helper.make_empty_tensor_value_info(name) for name in function.input]
    outputs = [helper.make_empty_tensor_value_info(name) for name in function.output]
    graph = helper.make_graph(function.node, schema.name, inputs, outputs)
    return from_proto(helper.make_model(graph, opset_imports=function.opset_import), Source(schema.name))


def _function(schema: Schema) -> FunctionProto | None:
    bodies = cast("_WithBodies", schema)
    if not has_body(schema):
        return None
    if not body_depends_on_node(schema):
        version = max(bodies.function_opset_versions)
        return FunctionProto.FromString(bodies.get_function_with_opset_version(version))
    version = max(bodies.all_function_opset_versions)
    node, input_types = _typical_call(schema)
    try:
        data = worker.call(
            standard_body, schema.name, schema.domain, schema.since_version, version, node, input_types
        )
    except Error:
        return None
    return FunctionProto.FromString(data)


def _typical_call(schema: Schema) -> tuple[bytes, list[bytes]]:
    """A node with only what is required, and its input types: float32 where that is allowed, of rank 4."""
    inputs = schema.inputs[: schema.min_input]
    outputs = schema.outputs[: max(1, schema.min_output)]
    node = helper.make_node(
        schema.name, [each.name for each in inputs], [each.name for each in outputs], domain=schema.domain
    )
    for name, attribute in schema.attributes.items():
        if attribute.required and attribute.type == Schema.AttrType.INT:
            node.attribute.append(helper.make_attribute(name, 1))
    input_types = []
    for formal in inputs:
        element = TensorProto.FLOAT if "tensor(float)" in allowed_types(schema, formal) else TensorProto.INT64
        input_types.append(helper.make_tensor_type_proto(element, [None] * 4).SerializeToString())
    return node.SerializeToString(), input_types

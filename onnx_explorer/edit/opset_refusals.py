"""Name the node that keeps a model from another opset. onnx's converter names none, and misses some."""

from onnx import GraphProto, ModelProto, TensorProto, version_converter

from onnx_explorer.edit.onnx_tools import attempt
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import is_argument
from onnx_explorer.model.protos import opset_imports, typed_info
from onnx_explorer.model.schemas import allowed_types, standard_schema
from onnx_explorer.model.traversal import nodes_within
from onnx_explorer.model.usage import misuses
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.dtypes import Array, element_name


class NotConvertedError(Error):
    """Why a conversion stops, as a clause for `convert_opset` to put in its message."""


def refusal(node: Node, cause: str) -> NotConvertedError:
    return NotConvertedError(f"node {node.id!r} ({node.op_type}): {cause.rstrip('.')}")


def fixed_numbers(value: Value) -> Array | None:
    """None unless it is a constant that no feed can replace."""
    if not value.is_constant:
        return None
    graph = value.graph.proto
    if isinstance(graph, GraphProto) and any(info.name == value.name for info in graph.input):
        return None
    return value.numpy()


def check_element_type(node: Node, types: Types, opset: int) -> None:
    """For a node that we repair, and whose types the converter therefore does not check."""
    schema, data = standard_schema(node.op_type, "", opset), node.input_at(0)
    element = types.known(data).element if data else None
    if not schema or not element:
        return
    if f"tensor({TensorProto.DataType.Name(element).lower()})" not in allowed_types(schema, schema.inputs[0]):
        raise refusal(node, f"it takes no {element_name(element)} in opset {opset}")


def changes_version(node: Node, opset: int) -> bool:
    """Whether onnx defines its operator otherwise in `opset`, or not at all."""
    old = standard_schema(node.op_type, "", node.opset)
    if node.domain or old is None:
        return False
    new = standard_schema(node.op_type, "", opset)
    return new is None or new.since_version != old.since_version


def check_reachable(model: Model, opset: int) -> None:
    """The converter passes over the bodies of another domain's nodes."""
    for node in nodes_within(host for host in model.walk() if host.domain):
        if changes_version(node, opset):
            raise refusal(node, "it is in the body of a custom operator, where onnx converts nothing")


def check_usage(original: Model, converted: Model) -> None:
    """The converter checks its result only if the whole original was valid."""
    faulty = {node.op_type for node in original.walk() if _misuse(node)}
    for node in converted.walk():
        if node.op_type not in faulty and (cause := _misuse(node)):
            raise refusal(node, cause)


def _misuse(node: Node) -> str:
    schema = node.schema
    if schema is None:
        return ""
    return next((fault.message for fault in misuses(node.proto, schema)), "")


def explained(model: Model, opset: int, reason: str) -> NotConvertedError:
    """For a model that the converter refused: the first node that it also refuses alone."""
    types = infer_types(model)
    changing = [node for node in model.walk() if changes_version(node, opset)]
    tried = set()
    for node in changing:
        if node.bodies:
            continue
        attributes = [each.SerializeToString() for each in node.proto.attribute]
        inputs = [value and (value.is_constant, types.known(value)) for value in node.inputs]
        likeness = node.op_type, len(node.outputs), *attributes, *inputs
        if likeness in tried:
            continue
        tried.add(likeness)
        result = attempt(_alone(node, types, model.ir_version), version_converter.convert_version, opset)
        if isinstance(result, str):
            return refusal(node, result)
    for node in changing:
        if node.op_type in reason:
            return refusal(node, reason)
    return NotConvertedError(reason.rstrip("."))


def _alone(node: Node, types: Types, ir_version: int) -> ModelProto:
    proto = ModelProto(ir_version=max(ir_version, 4), opset_import=opset_imports(node.graph.opsets))
    graph = proto.graph
    graph.name = "alone"
    graph.node.append(node.proto)
    graph.node[0].domain = ""
    for value in dict.fromkeys(node.needs):
        known = types.known(value)
        is_small = known.is_static and is_argument(
            TensorProto(data_type=known.element, dims=known.static_shape)
        )
        numbers = fixed_numbers(value) if is_small else None
        if numbers is not None:
            graph.initializer.append(encode(numbers, value.name))
        else:
            graph.input.append(typed_info(value.name, known.type_proto()))
    graph.output.extend(typed_info(value.name, types.known(value).type_proto()) for value in node.makes)
    return proto

"""The line of code that casts a node's inputs to element types that it takes."""

from collections import defaultdict

from onnx import TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.schemas import Schema, allowed_types, formal_at, standard_schema
from onnx_explorer.shapes.infer import Types
from onnx_explorer.tensors.dtypes import element_name

_ELEMENTS = {f"tensor({name.lower()})": code for name, code in TensorProto.DataType.items()}
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_USUAL = (TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL)


def cast_line(node: Node, types: Types) -> str | None:
    """None where no Cast of an input would help."""
    schema = standard_schema(node.op_type, node.domain, node.opset)
    casts = _casts(node, schema, types) if schema else {}
    if not casts:
        return None
    position, element = next(iter(casts.items()))
    value = node.inputs[position]
    if len(casts) == 1 and value and _serves_one_input(value, node):
        return f"ox.edit.insert(model, {value.id!r}, lambda b, x: {_cast('x', element)})"
    if node.bodies or any(each.ref_attr_name for each in node.proto.attribute):
        return None
    return _rebuilt(node, casts)


def _casts(node: Node, schema: Schema, types: Types) -> dict[int, int]:
    """By position, the element type that an input should have and does not."""
    by_parameter: dict[str, dict[int, int]] = defaultdict(dict)
    allowed: dict[str, set[int | None]] = {}
    for position, value in enumerate(node.inputs):
        formal = formal_at(schema.inputs, position)
        if not (value and formal and formal.is_homogeneous):
            continue
        known = types.known(value)
        if known.container:
            return {}
        if known.element:
            by_parameter[formal.type_str][position] = known.element
            allowed[formal.type_str] = set(map(_ELEMENTS.get, allowed_types(schema, formal)))
    casts: dict[int, int] = {}
    for parameter, elements in by_parameter.items():
        # Floats come first, since a Cast to an integer type drops fractions.
        present = sorted(elements.values(), key=lambda element: element not in _FLOATS)
        stated = [each for each in _stated_results(node, schema, parameter) if each in present]
        wanted = next((each for each in (*stated, *present, *_USUAL) if each in allowed[parameter]), None)
        if wanted is None:
            return {}
        casts |= {position: wanted for position, element in elements.items() if element != wanted}
    return casts


def _stated_results(node: Node, schema: Schema, parameter: str) -> list[int]:
    """The element types that the file gives those of the node's outputs that have this type parameter."""
    stated = []
    for position, value in enumerate(node.outputs):
        formal = formal_at(schema.outputs, position)
        if value and value.stated_type and formal and formal.type_str == parameter:
            stated.append(value.stated_type.element)
    return stated


def _serves_one_input(value: Value, node: Node) -> bool:
    is_output = any(value in graph.outputs for graph in node.graph.enclosing())
    return value.consumers == (node,) and node.inputs.count(value) == 1 and not is_output


def _cast(operand: str, element: int) -> str:
    return f"b.op.Cast({operand}, to={element_name(element)!r})"


def _rebuilt(node: Node, casts: dict[int, int]) -> str:
    """The node is built again, so that other users of its inputs keep the old types."""
    names = [f"x{position}" for position in range(len(node.inputs))]
    arguments = [_cast(name, casts[at]) if at in casts else name for at, name in enumerate(names)]
    if len(node.outputs) > 1:
        arguments.append(f"outputs={len(node.outputs)}")
    if node.proto.attribute:
        arguments.append("**b.match.nodes[0].attributes")
    operators = f"b.domain({node.domain!r})" if node.domain else "b.op"
    make = f"lambda b, {', '.join(names)}: {operators}.{node.op_type}({', '.join(arguments)})"
    return f"ox.edit.replace(model, ox.load(model).node({node.id!r}), {make})"

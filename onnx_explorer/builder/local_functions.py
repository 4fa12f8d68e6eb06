"""`@b.function`: a Python function as one of the model's own."""

import functools
import inspect
from collections.abc import Callable, Mapping

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, helper

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.builder.construction import Construction
from onnx_explorer.builder.node_making import Made, NodeRequest, add_node
from onnx_explorer.builder.operator_conventions import types_of
from onnx_explorer.builder.operator_namespace import Operator
from onnx_explorer.builder.traced_bodies import trace_body
from onnx_explorer.builder.var import OpenGraph
from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import AttributeReference
from onnx_explorer.model.protos import domain_of, opset_imports


def local_function(construction: Construction, body: Callable[..., object], domain: str) -> Operator:
    """A function that makes a call of `body`. Its first call also defines `body` in the model."""
    signature = inspect.signature(body)
    attribute_names = [name for name, each in signature.parameters.items() if each.kind == each.KEYWORD_ONLY]
    op_type = construction.node_names.fresh(body.__name__.strip("<>"))

    @functools.wraps(body)
    def call(*inputs: object, name: str | None = None, **attributes: object) -> Made:
        try:
            bound = signature.bind(*inputs, **attributes)
        except TypeError as error:
            raise Error(f"Cannot call {op_type}{signature}: {error}.") from None
        bound.apply_defaults()
        with_defaults = {each: bound.arguments[each] for each in attribute_names}
        values = construction.as_inputs(inputs, None)
        request = NodeRequest(domain, op_type, None, values, with_defaults, name, outputs=None)
        if (domain, op_type) not in construction.functions:
            construction.functions[domain, op_type] = _define(construction, body, request)
        count = len(construction.functions[domain, op_type].output)
        return add_node(construction, request._replace(outputs=count))

    return call


def _define(construction: Construction, body: Callable[..., object], first: NodeRequest) -> FunctionProto:
    """Trace the function with the types of its first call, and a reference for each attribute."""
    construction.import_domain(domain_of(first.domain))
    call = _call_with(first.attributes, construction.call)
    references = {name: AttributeReference(name) for name in first.attributes}
    graph = OpenGraph(construction, is_function=True)
    with construction.in_call(call):
        with_references = functools.partial(body, **references)
        trace_body(construction, graph, first.op_type, with_references, types_of(first.inputs))
    _type_references(graph.proto, call)
    return helper.make_function(
        first.domain,
        first.op_type,
        inputs=[each.name for each in graph.proto.input],
        outputs=[each.name for each in graph.proto.output],
        nodes=graph.proto.node,
        opset_imports=opset_imports(construction.opsets),
        attributes=list(first.attributes),
        doc_string=inspect.getdoc(body),
    )


def _call_with(attributes: Mapping[str, object], outer_call: NodeProto) -> NodeProto:
    """A node with these attributes. Inside another function, a reference takes its value from that one's call."""
    outer = {each.name: each for each in outer_call.attribute}
    call = NodeProto()
    for name, value in attributes.items():
        if isinstance(value, AttributeReference):
            call.attribute.append(outer[value.name])
            call.attribute[-1].name = name
        else:
            call.attribute.append(make_attribute(name, value, None))
    return call


def _type_references(function: GraphProto, call: NodeProto) -> None:
    """Give each reference the kind of the call's attribute, which must be the one that its operator wants."""
    kinds = {each.name: each.type for each in call.attribute}
    references = [each for node in function.node for each in node.attribute if each.ref_attr_name]
    for reference in references:
        name = reference.ref_attr_name
        if reference.type not in (AttributeProto.UNDEFINED, kinds[name]):
            wanted = AttributeProto.AttributeType.Name(reference.type)
            raise Error(
                f"Attribute {name!r} of {function.name} must be {wanted}. For a float, write 1.0, not 1."
            )
        reference.type = kinds[name]

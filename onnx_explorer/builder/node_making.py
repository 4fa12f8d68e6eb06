"""Add one node to a construction, after checking it against its schema and its inputs' types."""

import functools
import inspect
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from onnx import GraphProto, NodeProto, helper

from onnx_explorer.arguments import checked_text, is_whole_number
from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.builder.construction import Construction
from onnx_explorer.builder.node_check import try_node
from onnx_explorer.builder.operator_conventions import (
    GivenAttributes,
    body_inputs,
    output_count,
    output_count_with_body,
)
from onnx_explorer.builder.operator_namespace import Operator
from onnx_explorer.builder.traced_bodies import trace_body
from onnx_explorer.builder.var import OpenGraph, Var
from onnx_explorer.errors import Error
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.protos import attribute_tensors
from onnx_explorer.model.schemas import Schema, find_schema, operator_names, signature
from onnx_explorer.model.usage import misuses, unknown_operator
from onnx_explorer.model.weights import lift
from onnx_explorer.shapes.known import Known

Outputs: TypeAlias = int | Sequence[str] | None  # how many, or their names; None for the usual number
Made: TypeAlias = Var | tuple[Var, ...]

_MOST_OUTPUTS = 100_000


class NodeRequest(NamedTuple):
    """One node, as the user asked for it."""

    domain: str
    op_type: str
    schema: Schema | None
    inputs: list[Var | None]
    attributes: GivenAttributes
    name: str | None
    outputs: Outputs


def operator(construction: Construction, domain: str, op_type: str) -> Operator:
    """The function behind `b.op.Relu`."""
    opset = construction.opsets[domain]
    schema = find_schema(op_type, domain, opset)
    if schema is None and domain in operator_names():
        fault = unknown_operator(op_type, domain, opset)
        raise Error(f"{fault.message} {fault.hint}")

    def make(*inputs: object, name: str | None = None, outputs: Outputs = None, **attributes: object) -> Made:
        with construction.undone_on_error():
            values = construction.as_inputs(inputs, schema)
            return add_node(
                construction, NodeRequest(domain, op_type, schema, values, attributes, name, outputs)
            )

    if schema:
        make.__doc__ = f"{signature(schema)}\n{schema.doc}"
    return make


def add_node(construction: Construction, request: NodeRequest) -> Made:
    """Names are taken only once the node has passed its checks, so that a mended line can use them."""
    if request.name is not None:
        checked_text(request.name, "A node's name")
    node = NodeProto(op_type=request.op_type, domain=request.domain or None)
    node.input.extend("" if each is None else each.name for each in request.inputs)
    bodies = _add_attributes(construction, request, node)
    wanted_names = _output_names(request, node, bodies)
    node.output.extend(f"\0{position}" for position in range(len(wanted_names)))  # No value has such a name.

    if request.schema:
        fault = next(misuses(node, request.schema), None)
        if fault:
            raise Error(f"{fault.message} {fault.hint}")
    used = [each for each in request.inputs if each is not None]
    used += [each for body in bodies for each in body.captured]
    results = _infer(construction, node, list(dict.fromkeys(used)), request.schema)

    _name(construction, node, request.name, wanted_names)
    graph = construction.graph
    graph.proto.node.append(node)
    made = tuple(Var(graph, name, known) for name, known in zip(node.output, results, strict=True))
    return made[0] if len(made) == 1 else made


def _add_attributes(construction: Construction, request: NodeRequest, node: NodeProto) -> list[OpenGraph]:
    """Returns the bodies, which are traced from the Python functions among the attributes."""
    # The plain ones are checked first, as a body's inputs depend on them.
    plain = {
        name: make_attribute(name, value, request.schema)
        for name, value in request.attributes.items()
        if value is not None and not _is_body(value)
    }
    bodies = []
    for name, value in request.attributes.items():
        if _is_body(value):
            body = OpenGraph(construction, outer=construction.graph)
            inputs = body_inputs(request.op_type, request.inputs, NodeProto(attribute=plain.values()))
            trace_body(construction, body, name, value, inputs)
            node.attribute.append(make_attribute(name, body.proto, request.schema))
            bodies.append(body)
        elif value is not None:
            node.attribute.append(plain[name])
    for attribute in node.attribute:
        for tensor in attribute_tensors(attribute):
            lift(tensor, construction.lifted)
    return bodies


def _is_body(value: object) -> bool:
    return inspect.isfunction(value) or isinstance(value, functools.partial)


def _output_names(request: NodeRequest, node: NodeProto, bodies: list[OpenGraph]) -> list[str]:
    """Empty for each that the user left to us."""
    wanted = request.outputs
    if wanted is None and bodies:
        wanted = output_count_with_body(request.op_type, len(bodies[-1].proto.output))
    elif wanted is None:
        wanted = output_count(request.op_type, request.schema, request.inputs, node)
    if is_whole_number(wanted) and 0 <= wanted <= _MOST_OUTPUTS:
        return [""] * wanted
    if isinstance(wanted, str):
        wanted = [wanted]
    if not isinstance(wanted, list | tuple):
        raise Error(
            f"A node's outputs are a count up to {_MOST_OUTPUTS:,} or a list of names, not {wanted!r}."
        )
    return ["" if name is None else checked_text(name, "An output's name") for name in wanted]


def _infer(
    construction: Construction, node: NodeProto, used: list[Var], schema: Schema | None
) -> list[Known]:
    """The types of the node's outputs, or an `Error` if it cannot take its inputs."""
    graph = GraphProto(node=[node], input=[helper.make_empty_tensor_value_info(each.name) for each in used])
    may_call_functions = schema is None or any(each.HasField("g") for each in node.attribute)
    model = construction.model_of(graph, may_call_functions).SerializeToString()
    inputs = [each.known for each in used]
    call = construction.call.SerializeToString()
    try:
        trial = worker.call(try_node, model, inputs, construction.size_names, call)
    except CrashError as crash:
        cause = f"onnx crashed ({crash.cause}) on these inputs and attributes of {node.op_type}."
        raise _refusal(cause, schema) from None
    construction.size_names = trial.size_names
    if trial.conflict:
        raise _refusal(trial.conflict, schema)
    return trial.outputs


def _refusal(cause: str, schema: Schema | None) -> Error:
    if schema is None:
        return Error(cause)
    return Error(f"{cause} The signature is {signature(schema)}.")


def _name(construction: Construction, node: NodeProto, name: str | None, output_names: list[str]) -> None:
    if name:
        node.name = construction.node_names.claim(construction.scoped(name))
    else:
        node.name = construction.node_names.fresh(construction.generated_name(node.op_type))
    for position, wanted in enumerate(output_names):
        if wanted:
            node.output[position] = construction.value_names.claim(wanted)
        else:
            node.output[position] = construction.value_names.fresh(f"{node.name}_output")

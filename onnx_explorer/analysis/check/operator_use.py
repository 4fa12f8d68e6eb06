"""Faults in how a node uses its operator, or the function that it calls."""

from collections.abc import Hashable, Iterator, Sequence

from onnx import defs

from onnx_explorer.findings import Finding
from onnx_explorer.model import usage
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.model.schemas import Schema, operator_names, runtime_schema, standard_schema
from onnx_explorer.wording import listing, plural, text


class OperatorJudge:
    """Finds these faults, once for all the nodes of a model that are alike."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._by_form: dict[Hashable, list[Finding]] = {}

    def faults(self, node: Node) -> list[Finding]:
        if node.bodies:  # Its form would hold all of them.
            return [each.at(node) for each in _faults(node, self._functions)]
        form = _form_of(node)
        found = self._by_form.get(form)
        if found is None:
            found = self._by_form[form] = list(_faults(node, self._functions))
        return [each.at(node) for each in found]


def _form_of(node: Node) -> Hashable:
    """All that its faults depend on. Tensors are left out, or no two Constants would be alike."""
    attributes = node.proto.attribute
    return (
        node.op_type,
        node.domain,
        node.opset,
        node.callee,
        node.proto.overload,
        tuple(map(bool, node.inputs)),
        tuple(map(bool, node.outputs)),
        tuple([each.name if each.HasField("t") else each.SerializeToString() for each in attributes]),
    )


def _faults(node: Node, functions: Sequence[Function]) -> Iterator[Finding]:
    opset = node.opset
    if opset is None:
        message = f"{node.op_type} is in domain {node.domain or 'ai.onnx'!r}, which is not imported."
        yield Finding("error", "opset-missing", message, "Add the domain to opset_import.")
        return
    if node.callee:
        yield from _call_faults(node, node.callee)
        return
    standard = standard_schema(node.op_type, node.domain, opset)
    if standard:
        yield from (Finding("error", *each) for each in usage.misuses(node.proto, standard))
        yield from _branch_faults(node)
        return
    runtimes_own = runtime_schema(node.op_type, node.domain, opset)
    if runtimes_own:
        yield from _runtime_operator_faults(node, runtimes_own)
    else:
        yield _unknown_operator(node, opset, functions)


def _branch_faults(node: Node) -> Iterator[Finding]:
    if node.op_type != "If":
        return
    for body in node.bodies:
        if body.inputs:
            names = listing(repr(value.name) for value in body.inputs)
            message = f"Its {body.role} declares {names} as input, and an If gives its branches none."
            hint = "Remove the declaration: a branch uses outer values by their names."
            yield Finding("error", "input-count", message, hint)


def _call_faults(call: Node, function: Function) -> Iterator[Finding]:
    sides = ("input", call.inputs, function.inputs), ("output", call.outputs, function.outputs)
    for side, given, declared in sides:
        if len(given) > len(declared):
            message = f"The call has {plural(len(given), side)}, and its function has {len(declared)}."
            yield Finding("error", f"{side}-count", message, "Remove the rest.")


def _runtime_operator_faults(node: Node, schema: Schema) -> Iterator[Finding]:
    message = f"{node.op_type} is ONNX Runtime's own operator, and other runtimes may lack it."
    if node.domain:
        yield Finding("info", "runtime-operator", message)
    else:
        message += " The standard allows no such operator in the default domain."
        hint = "For other runtimes, export without ONNX Runtime's optimisations."
        yield Finding("error", "runtime-operator", message, hint)
    yield from (Finding("warning", *each) for each in usage.misuses(node.proto, schema))


def _unknown_operator(node: Node, opset: int, functions: Sequence[Function]) -> Finding:
    """It is an error only in a domain that the standard defines."""
    if node.domain in defs.C.schema_version_map():
        return Finding("error", *usage.unknown_operator(node.op_type, node.domain, opset))
    if node.domain in operator_names():
        return Finding("warning", *usage.unknown_operator(node.op_type, node.domain, opset))
    message = (
        f"{node.domain}.{node.op_type} is a custom operator that neither onnx nor ONNX Runtime knows, "
        "so it was not checked."
    )
    return Finding("warning", "custom-operator", message, _custom_operator_hint(node, functions))


def _custom_operator_hint(node: Node, functions: Sequence[Function]) -> str:
    """It may be a call that misses one of the model's own functions."""
    in_domain = [each for each in functions if each.domain == node.domain]
    overloads = [repr(each.overload) for each in in_domain if each.name == node.op_type]
    if overloads:
        wanted = text(node.proto.overload)
        return f"The model's function of this name has the overload {listing(overloads)}, not {wanted!r}."
    if in_domain:
        names = listing(dict.fromkeys(repr(each.name) for each in in_domain))
        return (
            f"If it should call a function, the model has {names}. If not, pass its library with libraries=."
        )
    return "To run it, pass its library with libraries=."

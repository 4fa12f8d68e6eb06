"""Which node ONNX Runtime has no kernel for, and whether its types or its opset are the cause."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx import TensorProto

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import Schema, find_schema, formal_at
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import listing

_NO_KERNEL = re.compile(r"not find an implementation for (\w+)\(\d+\)")
_ELEMENTS = {f"tensor({name.lower()})": code for name, code in TensorProto.DataType.items()}


class MissingKernel(NamedTuple):
    node: Node
    cause: str
    hint: str


def missing_kernel(model: Model, reason: str) -> MissingKernel | None:
    """None unless ONNX Runtime's `reason` is a missing kernel, and its list of kernels bears that out."""
    named = _NO_KERNEL.search(reason)
    if named is None:
        return None
    try:
        types = infer_types(model)
    except Error:
        types = Types()
    for node in model.find(named[1]):
        schema = node.schema
        if schema is None:
            continue
        kernels = _cpu_kernels(schema)
        found = _for_its_types(node, schema, kernels, types) if kernels else _for_its_opset(node)
        if found:
            return found
    return None


def _cpu_kernels(schema: Schema) -> list[Mapping[str, Sequence[str]]]:
    """For each kernel, the types that it allows for each type parameter."""
    return [each.type_constraints for each in ort_info.kernels_for(schema) if each.provider == ort_info.CPU]


def _for_its_opset(node: Node) -> MissingKernel:
    newest = ort_info.newest_opset(node.domain) or 0
    schemas = {opset: find_schema(node.op_type, node.domain, opset) for opset in range(1, newest + 1)}
    served = [opset for opset, schema in schemas.items() if schema and _cpu_kernels(schema)]
    if not served:
        return MissingKernel(node, f"it has no CPU kernel for {node.op_type}", "Use other operators.")
    nearest = min(served, key=lambda opset: abs(opset - (node.opset or 0)))
    hint = f"It has one at opset {nearest}."
    if not node.domain:
        hint += f" Try ox.edit.convert_opset(model, {nearest})."
    return MissingKernel(node, f"it has no CPU kernel for {node.op_type} at opset {node.opset}", hint)


def _for_its_types(
    node: Node, schema: Schema, kernels: list[Mapping[str, Sequence[str]]], types: Types
) -> MissingKernel | None:
    for parameter, element in _bound_elements(node, schema, types).items():
        allowed = {_ELEMENTS.get(name) for kernel in kernels for name in kernel.get(parameter, ())}
        runs_as_float = element == TensorProto.FLOAT16 and TensorProto.FLOAT in allowed
        if allowed and element not in allowed and not runs_as_float:
            others = listing(sorted(element_name(each) for each in allowed if each), 8)
            cause = f"it has no CPU kernel for {node.op_type} with {element_name(element)}"
            return MissingKernel(node, cause, f"It has one for {others}. Compute this node in such a type.")
    return None


def _bound_elements(node: Node, schema: Schema, types: Types) -> dict[str, int]:
    """The element type that each type parameter, such as T, has at this node."""
    bound: dict[str, int] = {}
    for formals, values in ((schema.inputs, node.inputs), (schema.outputs, node.outputs)):
        for position, value in enumerate(values):
            formal = formal_at(formals, position)
            known = types.of(value) if value else None
            if formal and known and known.element:
                bound.setdefault(formal.type_str, known.element)
    return bound

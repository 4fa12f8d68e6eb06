"""Which IR versions can hold a model, and writing it in one of them."""

from collections.abc import Iterator
from typing import NamedTuple

import onnx
from onnx import FunctionProto, GraphProto, ModelProto, TensorProto, TypeProto, helper

from onnx_explorer import ort_info
from onnx_explorer.arguments import is_whole_number
from onnx_explorer.edit.function_edits import inline_functions
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies, attribute_tensors, domain_of, keep, value_infos
from onnx_explorer.model.renaming import stored_tensors
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import text

# The IR version that brought each thing.
_OPSETS = 3
_PLAIN_WEIGHTS = 4  # Before it, each initializer must be an input too.
_SPARSE_WEIGHTS = 6
_TRAINING = 7
_FUNCTIONS = 8
_DEFAULT_ATTRIBUTES = 9
_OVERLOADS = 10
_KINDS = {"optional_type": 8, "sparse_tensor_type": 8}
_ELEMENTS = {
    "BFLOAT16": 4,
    **dict.fromkeys(("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"), 9),
    **dict.fromkeys(("UINT4", "INT4"), 10),
    "FLOAT4E2M1": 11,
    "FLOAT8E8M0": 12,
    **dict.fromkeys(("UINT2", "INT2"), 13),
    **dict.fromkeys(("FLOAT6E2M3", "FLOAT6E3M2"), 14),
}
_ELEMENTS_BY_CODE = {
    code: _ELEMENTS[name] for name, code in TensorProto.DataType.items() if name in _ELEMENTS
}


class _Need(NamedTuple):
    """Something in a model, as a clause, and the first IR version that has it."""

    version: int
    cause: str
    way_out: str = ""


def checked_ir_version(given: object) -> int:
    if not is_whole_number(given) or not _OPSETS <= given <= onnx.IR_VERSION:
        raise Error(
            f"ir_version is a whole number from {_OPSETS} to the installed onnx's {onnx.IR_VERSION}, "
            f"not {given!r}."
        )
    return int(given)


def ir_version_of_opset(domain: str, opset: int) -> int:
    """The one that it came out with; but if ONNX Runtime runs that opset, no newer than it loads."""
    version = helper.find_min_ir_version_for([helper.make_opsetid(domain, opset)], ignore_unknown=True)
    if opset <= (ort_info.newest_opset(domain) or 0):
        return min(version, ort_info.newest_ir_version())
    return version


def in_ir_version(model: Model, version: int) -> Model:
    """Functions that the version cannot hold are inlined. Anything else that it lacks is refused by name."""
    if version == model.ir_version:
        return model
    if _version_for_functions(model) > version:
        model = inline_functions(model)
    used = {"", *(node.domain for node in model.walk())}
    if version < model.ir_version:
        _check_holds(model, version, used)
    draft = Draft(model)
    draft.proto.ir_version = version
    holders: list[ModelProto | FunctionProto] = [draft.proto, *draft.proto.functions]
    for holder in holders:
        # An old runtime refuses a new opset even if no node uses it, and ONNX Runtime's own tools import many.
        imports = [(domain_of(each.domain), each.version) for each in holder.opset_import]
        wanted = [
            domain in used or ir_version_of_opset(domain, opset) <= version for domain, opset in imports
        ]
        keep(holder.opset_import, wanted)
    if version < _PLAIN_WEIGHTS:
        _list_weights_as_inputs(draft.proto.graph)
    return draft.finish()


def with_plain_weights(model: Model) -> Model:
    """Out of IR version 3, where a weight is listed as an input. Later, that would mean that it can be fed."""
    if model.ir_version >= _PLAIN_WEIGHTS:
        return model
    draft = Draft(model)
    draft.proto.ir_version = _PLAIN_WEIGHTS
    for body in all_bodies(draft.proto):
        if isinstance(body, GraphProto):
            weights = {tensor.name for tensor in stored_tensors(body)}
            keep(body.input, (info.name not in weights for info in body.input))
    return draft.finish()


def _list_weights_as_inputs(graph: GraphProto) -> None:
    listed = {info.name for info in graph.input}
    for tensor in graph.initializer:
        if tensor.name not in listed:
            graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))


def _version_for_functions(model: Model) -> int:
    if any(function.overload for function in model.functions):
        return _OVERLOADS
    if any(function.proto.attribute_proto for function in model.functions):
        return _DEFAULT_ATTRIBUTES
    return _FUNCTIONS if model.functions else 0


def _check_holds(model: Model, version: int, used_domains: set[str]) -> None:
    needs = [need for graph in model.graphs for need in _needs_of_graph(graph)]
    if model.skeleton.training_info:
        needs.append(_Need(_TRAINING, "it has training graphs"))
    needs += _needs_of_opsets(model, version, used_domains)
    worst = max(needs, key=lambda need: need.version, default=None)
    if worst and worst.version > version:
        raise Error(
            f"IR version {version} cannot hold the model: {worst.cause}, which needs {worst.version}. "
            f"Use ir_version={worst.version}{worst.way_out}."
        )


def _needs_of_opsets(model: Model, version: int, used_domains: set[str]) -> Iterator[_Need]:
    for domain, opset in model.opsets.items():
        if domain not in used_domains:
            continue
        needed = min(ir_version_of_opset(domain, opset), model.ir_version)
        if domain:
            node = next(node for node in model.walk() if node.domain == domain)
            yield _Need(needed, f"node {node.id!r} ({node.op_type}) is in opset {opset} of {domain}")
        else:
            newest = max(row[2] for row in helper.VERSION_TABLE if row[1] <= version)
            yield _Need(needed, f"it is in opset {opset}", f", or opset {newest}")


def _needs_of_graph(graph: Graph) -> Iterator[_Need]:
    for info in value_infos(graph.proto):
        yield from _needs_of_type(info.type, f"value {text(info.name)!r}")
    for node in graph.nodes:
        subject = f"an attribute of node {node.id!r}"
        for attribute in node.proto.attribute:
            if attribute.HasField("sparse_tensor") or attribute.sparse_tensors:
                yield _Need(_SPARSE_WEIGHTS, f"{subject} is sparse")
            for tensor in attribute_tensors(attribute):
                yield from _needs_of_element(tensor.data_type, subject)
            for kind in (attribute.tp, *attribute.type_protos):
                yield from _needs_of_type(kind, subject)
    for weight in graph.initializers:
        subject, stated = f"weight {weight.id!r}", weight.stated_type
        assert stated
        yield from _needs_of_element(stated.element, subject)
        if stated.sparse:
            yield _Need(_SPARSE_WEIGHTS, f"{subject} is sparse")
        elif graph.owner:
            yield _Need(_PLAIN_WEIGHTS, f"{subject} is inside a body of node {graph.owner.id!r}")


def _needs_of_type(kind: TypeProto, subject: str) -> Iterator[_Need]:
    field = kind.WhichOneof("value")
    if field in _KINDS:
        yield _Need(_KINDS[field], f"{subject} has the type {field.removesuffix('_type').replace('_', ' ')}")
    if field in ("tensor_type", "sparse_tensor_type"):
        yield from _needs_of_element(getattr(kind, field).elem_type, subject)
    elif field in ("sequence_type", "optional_type"):
        yield from _needs_of_type(getattr(kind, field).elem_type, subject)
    elif field == "map_type":
        yield from _needs_of_type(kind.map_type.value_type, subject)


def _needs_of_element(element: int, subject: str) -> Iterator[_Need]:
    if element in _ELEMENTS_BY_CODE:
        yield _Need(_ELEMENTS_BY_CODE[element], f"{subject} is {element_name(element)}")

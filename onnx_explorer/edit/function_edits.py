"""Edits that put a function's nodes in the place of its calls. onnx's inliner carries them out."""

from typing import Any

from onnx import FunctionProto, NodeProto, TypeProto
from onnx.inliner import inline_local_functions, inline_selected_functions

from onnx_explorer.edit.onnx_tools import rewritten
from onnx_explorer.edit.opset_repairs import nodes_to_repair, steps_between
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import worker
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.model.protos import all_bodies, domain_of, keep
from onnx_explorer.model.schemas import standard_body, standard_schema
from onnx_explorer.model.traversal import walk
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.wording import suggestion

_EXPANDED = "onnx_explorer.expanded"  # the domain of the functions that `expand_operator` makes to inline


def inline_functions(model: ModelSource) -> Model:
    """Replace every call of one of the model's own functions with the function's nodes."""
    model = load(model)
    if not model.functions:
        return model
    _check_versions(model)
    convert_versions = True
    draft = rewritten(
        with_defaults_given(model), inline_local_functions, convert_versions, task="inline the functions"
    )
    _settle_imports(draft, inlined_domains={function.domain for function in model.functions})
    return draft.finish()


def _check_versions(model: Model) -> None:
    """The inliner has onnx's converter bring a function to the model's opset, with none of our repairs."""
    for function in model.functions:
        own, wanted = function.opsets.get(""), model.opsets.get("")
        if own is None or wanted is None or not function.calls:
            continue
        for step in steps_between(own, wanted):
            for node in nodes_to_repair(walk([function]), step):
                raise Error(
                    f"Node {node.id!r} ({node.op_type}) may change its meaning between its function's opset "
                    f"{own} and the model's {wanted}. Export both with one opset."
                )


def with_defaults_given(model: Model) -> Model:
    """The model with the default attributes written out in each call, because onnx's inliner ignores them."""
    transaction = Transaction(model)
    for function in model.functions:
        for call in function.calls:
            _give_defaults(transaction, call)
    return transaction.commit(infer_shapes=False).model


def expand_operator(model: ModelSource, operator: str | Node) -> Model:
    """Replace a node, or every node of one operator, with the simpler nodes by which onnx defines it."""
    model = load(model)
    nodes = _nodes_meant(model, operator)
    types = infer_types(model)
    transaction = Transaction(model)
    names = [f"{node.op_type}{number}" for number, node in enumerate(nodes)]
    for node, name in zip(nodes, names, strict=True):
        _make_a_call(transaction, node, name, types)
    transaction.draft.proto.opset_import.add(domain=_EXPANDED, version=1)
    for function in transaction.draft.proto.functions:
        function.opset_import.add(domain=_EXPANDED, version=1)
    with_calls = transaction.commit(infer_shapes=False).model

    chosen = [(_EXPANDED, name) for name in names]
    draft = rewritten(with_calls, inline_selected_functions, chosen, task=f"expand {id_of(operator)}")
    for function in draft.proto.functions:
        keep(function.opset_import, (each.domain != _EXPANDED for each in function.opset_import))
    _settle_imports(draft, inlined_domains={_EXPANDED})
    return draft.finish()


def _nodes_meant(model: Model, operator: str | Node) -> list[Node]:
    """Text is an operator if the model has one of that name, and otherwise a node's id."""
    if isinstance(operator, Node):
        return [model.node(operator)]
    nodes = model.find(op_type=id_of(operator))
    if nodes:
        return nodes
    if operator in model.nodes_by_id:
        return [model.node(operator)]
    known = {node.op_type for node in model.walk()} | model.nodes_by_id.keys()
    raise Error(f"The model has no operator or node {operator!r}.{suggestion(operator, known)}")


def _give_defaults(transaction: Transaction, node: Node) -> None:
    written = node.written_attributes()
    for name, default in node.default_attributes().items():
        if default and name not in written:
            transaction.draft.node(node).attribute.append(default)


def _make_a_call(transaction: Transaction, node: Node, name: str, types: Types) -> None:
    """Turn a node into the call of a new function, which is onnx's definition of it."""
    _give_defaults(transaction, node)
    call = transaction.draft.node(node)
    function = _definition(node, call, types)
    call.domain = function.domain = _EXPANDED
    call.op_type = function.name = name
    transaction.draft.proto.functions.append(function)


def _definition(node: Node, call: NodeProto, types: Types) -> FunctionProto:
    """onnx's function for a node. Some depend on the types of its inputs, and on the attributes in `call`."""
    version = _version_of_definition(node)
    kinds = [types.known(value).type_proto() if value else TypeProto() for value in node.inputs]
    serialised = [kind.SerializeToString() for kind in kinds]
    function = FunctionProto.FromString(
        worker.call(
            standard_body,
            node.op_type,
            node.domain,
            node.opset,
            version,
            call.SerializeToString(),
            serialised,
        )
    )
    if not function.node:
        raise Error(f"onnx has no body for {node.op_type} with the types and attributes of node {node.id!r}.")
    for entry in function.opset_import:
        entry.version = node.graph.opsets.get(domain_of(entry.domain), entry.version)
    return function


def _version_of_definition(node: Node) -> int:
    """onnx writes an operator's function for several opsets of the default domain. The newest that fits."""
    schema: Any = standard_schema(node.op_type, node.domain, node.opset)  # Its stubs lack the versions.
    versions: list[int] = schema.all_function_opset_versions if schema else []
    if not versions:
        raise Error(
            f"onnx defines no function body for {node.op_type} at opset {node.opset}, so it cannot be expanded."
        )
    fitting = [version for version in versions if node.domain or version <= (node.opset or 0)]
    if not fitting:
        raise Error(
            f"The body of {node.op_type} needs opset {min(versions)}. Use ox.edit.convert_opset first."
        )
    return max(fitting)


def _settle_imports(draft: Draft, inlined_domains: set[str]) -> None:
    """Import what the inlined nodes need, and drop the domains that only the functions had."""
    imports = draft.proto.opset_import
    used = {domain_of(node.domain) for body in all_bodies(draft.proto) for node in body.node}
    missing = used - {domain_of(entry.domain) for entry in imports}
    of_functions = [
        entry for function in draft.original.skeleton.functions for entry in function.opset_import
    ]
    imports.extend(
        {entry.domain: entry for entry in of_functions if domain_of(entry.domain) in missing}.values()
    )
    unused = inlined_domains - used - {""}
    keep(imports, (entry.domain not in unused for entry in imports))

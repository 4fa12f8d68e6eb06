"""Edits that onnx's own tools carry out. They run in the worker, on a skeleton."""

from collections.abc import Callable
from typing import Any

import onnx
import onnx.inliner
from onnx import FunctionProto, ModelProto, TypeProto, defs

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx, from_onnx
from onnx_explorer.model.protos import all_bodies, domain_of, keep, spell_default_domain
from onnx_explorer.model.schemas import standard_body, standard_schema
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.wording import suggestion

_EXPANDED = "onnx_explorer.expanded"


def _apply(tool: Callable[..., ModelProto], data: bytes, *arguments: Any) -> bytes | str:
    try:
        return tool(ModelProto.FromString(data), *arguments).SerializeToString()
    except Exception as error:  # noqa: BLE001  It raises whatever C++ did.
        return str(error).rpartition("failed: ")[2].strip()


def _through(
    model: Model, failure: str, advice: str, tool: Callable[..., ModelProto], *arguments: Any
) -> Draft:
    proto = for_onnx(model)
    spell_default_domain(proto)
    try:
        result = worker.call(_apply, tool, proto.SerializeToString(), *arguments)
    except CrashError as crash:
        result = f"it crashed ({crash.cause})"
    if isinstance(result, str):
        raise Error(f"onnx cannot {failure}: {result.rstrip('.')}. {advice}")
    return Draft(model, from_onnx(ModelProto.FromString(result)))


def with_defaults_given(model: Model) -> Model:
    """onnx's inliner ignores a function's default attributes."""
    draft = Draft(model)
    for node in (each for each in model.walk() if each.callee):
        draft.node(node).attribute.extend(
            each for name, each in node.default_attributes().items() if each and name not in node.attributes
        )
    return draft.finish()


def _finish_inlining(draft: Draft, domains: set[str]) -> Model:
    """Import what the functions imported, drop the domains that only they had."""
    proto = draft.proto
    used = {domain_of(node.domain) for body in all_bodies(proto) for node in body.node}
    imported = {domain_of(each.domain) for each in proto.opset_import}
    missing = {
        e.domain: e
        for f in draft.original.skeleton.functions
        for e in f.opset_import
        if domain_of(e.domain) in used - imported
    }
    proto.opset_import.extend(missing.values())
    keep(
        proto.opset_import,
        (not each.domain or each.domain in used or each.domain not in domains for each in proto.opset_import),
    )
    return draft.finish()


def inline_functions(model: ModelSource) -> Model:
    """Replace every call of one of the model's own functions with the function's nodes."""
    model = load(model)
    if not model.functions:
        return model
    draft = _through(
        with_defaults_given(model),
        "inline the functions",
        "Run ox.check.",
        onnx.inliner.inline_local_functions,
        True,
    )
    return _finish_inlining(draft, {function.domain for function in model.functions})


def expand_operator(model: ModelSource, operator: str | Node) -> Model:
    """Replace a node, or every node of one operator, with the simpler nodes by which onnx defines it."""
    model = load(model)
    name = operator.id if isinstance(operator, Node) else operator
    nodes = model.find(op_type=name) or list(filter(None, [model.nodes_by_id.get(name)]))
    if not nodes:
        known = {node.op_type for node in model.walk()} | model.nodes_by_id.keys()
        raise Error(f"The model has no operator or node {name!r}.{suggestion(name, known)}")
    types, draft, chosen = infer_types(model), Draft(model), []
    for number, node in enumerate(nodes):
        call = draft.node(node)
        call.attribute.extend(
            each for key, each in node.default_attributes().items() if each and key not in node.attributes
        )
        function = _definition(node, call, types)
        call.domain = function.domain = _EXPANDED
        call.op_type = function.name = f"{node.op_type}{number}"
        draft.proto.functions.append(function)
        chosen.append((_EXPANDED, function.name))
    for owner in (draft.proto, *draft.proto.functions):
        owner.opset_import.add(domain=_EXPANDED, version=1)  # type: ignore[attr-defined]
    result = _through(
        draft.finish(), f"expand {name}", "Run ox.check.", onnx.inliner.inline_selected_functions, chosen
    )
    for function in result.proto.functions:
        keep(function.opset_import, (each.domain != _EXPANDED for each in function.opset_import))
    return _finish_inlining(result, {_EXPANDED})


def _definition(node: Node, call: onnx.NodeProto, types: Types) -> FunctionProto:
    opset = node.graph.opsets.get(node.domain)
    schema: Any = standard_schema(node.op_type, node.domain, opset)
    kinds = [types.known(value).type_proto() if value else TypeProto() for value in node.inputs]
    if not (schema and schema.all_function_opset_versions):
        raise Error(
            f"onnx defines no function body for {node.op_type} at opset {opset}, so it cannot be expanded."
        )
    version = max(
        (each for each in schema.all_function_opset_versions if node.domain or each <= (opset or 0)),
        default=None,
    )
    if version is None:
        raise Error(
            f"The body of {node.op_type} needs opset {min(schema.all_function_opset_versions)}. "
            "Use ox.edit.convert_opset first."
        )
    data = worker.call(
        standard_body,
        node.op_type,
        node.domain,
        opset,
        version,
        call.SerializeToString(),
        [each.SerializeToString() for each in kinds],
    )
    function = FunctionProto.FromString(data)
    if not function.node:
        raise Error(f"onnx has no body for {node.op_type} with the types and attributes of node {node.id!r}.")
    for entry in function.opset_import:
        entry.version = node.graph.opsets.get(domain_of(entry.domain), entry.version)
    return function


def convert_opset(model: ModelSource, version: int) -> Model:
    """The same computation in another version of the default domain. Local functions are inlined first."""
    model = load(model)
    newest = defs.onnx_opset_version()
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise Error(f"The installed onnx has opsets 1 to {newest}, and no {version!r}.")
    if model.opsets.get("") == version:
        return model
    model = inline_functions(model)
    if any(graph.proto.sparse_initializer for graph in model.graphs):  # type: ignore[union-attr]
        raise Error(
            "onnx's converter would lose the sparse initializers. Make them dense with ox.edit.replace_weight."
        )
    advice = "Choose an opset nearer to the model's, or export it again."
    draft = _through(
        model,
        f"convert from opset {model.opsets.get('')} to {version}",
        advice,
        onnx.version_converter.convert_version,
        version,
    )
    # The converter drops what it does not know of.
    before = {tuple(node.proto.output): node.proto for node in model.walk() if node.proto.metadata_props}
    for node in (
        each for body in all_bodies(draft.proto) for each in body.node if before and not each.metadata_props
    ):
        node.metadata_props.extend(before.get(tuple(node.output), node).metadata_props)
    if not model.skeleton.graph.value_info:
        del draft.proto.graph.value_info[:]
    needed = onnx.helper.find_min_ir_version_for(list(draft.proto.opset_import), ignore_unknown=True)
    ir_version = max(model.ir_version, needed)
    draft.proto.ir_version = (
        min(ir_version, ort_info.newest_ir_version())
        if version <= (ort_info.newest_opset() or 0)
        else ir_version
    )
    return draft.finish()

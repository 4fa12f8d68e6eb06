"""`ox.edit.convert_opset`. onnx's converter carries it out, except for the nodes in `opset_repairs`."""

from onnx import ModelProto, NodeProto, SparseTensorProto, helper, version_converter

from onnx_explorer import ort_info
from onnx_explorer.builder.attribute_protos import checked_opset
from onnx_explorer.edit.descriptions import restore_descriptions
from onnx_explorer.edit.function_edits import inline_functions
from onnx_explorer.edit.ir_versions import checked_ir_version, in_ir_version
from onnx_explorer.edit.onnx_tools import draft_or_reason
from onnx_explorer.edit.opset_refusals import (
    NotConvertedError,
    check_element_type,
    check_reachable,
    check_usage,
    explained,
)
from onnx_explorer.edit.opset_repairs import REPAIRS, Rewrite, Step, nodes_to_repair, steps_between
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies, keep, typed_info
from onnx_explorer.model.schemas import runtime_schema, standard_schema
from onnx_explorer.shapes.infer import infer_types

# The converter leaves the nodes of another domain alone.
_REPAIRED = "onnx_explorer.repaired"
_RUNTIME_OWN = "onnx_explorer.runtime"


def convert_opset(model: ModelSource, version: int, ir_version: int | None = None) -> Model:
    """The same computation in another version of the default domain. Local functions are inlined first.

    A node that cannot give the same results there is refused by name. `ir_version` is for a runtime that
    loads only older files; one that cannot hold the model is refused too.
    """
    model = load(model)
    version = checked_opset(version)
    if ir_version is None:
        return _in_opset(model, version)
    ir_version = checked_ir_version(ir_version)
    return in_ir_version(_in_opset(model, version), ir_version)


def _in_opset(model: Model, version: int) -> Model:
    if version == model.opsets.get(""):
        return model
    model = inline_functions(model)
    start = model.opsets.get("")
    if start is None:
        raise Error("The model does not import the default domain, so it has no opset to convert.")
    weights = [weight for graph in model.graphs for weight in graph.initializers]
    if any(isinstance(weight.constant, SparseTensorProto) for weight in weights):
        raise Error(
            "onnx's converter would lose the sparse initializers. Make them dense with ox.edit.replace_weight."
        )
    if model.skeleton.training_info:
        raise Error("onnx's converter would lose the training graphs. Export the model again without them.")
    try:
        draft = Draft(_converted(model, start, version))
    except NotConvertedError as cause:
        raise Error(
            f"onnx cannot convert from opset {start} to {version}: {cause}. "
            "Choose an opset nearer to the model's, or export it again."
        ) from None
    restore_descriptions(draft.proto, model.skeleton)
    if not model.skeleton.graph.value_info:
        del draft.proto.graph.value_info[:]
    draft.proto.ir_version = _ir_version(draft.proto, model.ir_version, version)
    return draft.finish()


def _converted(original: Model, start: int, version: int) -> Model:
    check_reachable(original, version)
    model = _with_runtime_operators_hidden(original, version)
    for step in steps_between(start, version):
        if nodes_to_repair(model.walk(), step):
            model = _across(_by_onnx(model, step[0]), step)
    model = _revealed(_by_onnx(model, version), _RUNTIME_OWN)
    check_usage(original, model)
    return model


def _by_onnx(model: Model, version: int) -> Model:
    if model.opsets[""] == version:
        return model
    result = draft_or_reason(model, version_converter.convert_version, version)
    if isinstance(result, str):
        raise explained(model, version, result)
    return result.finish()


def _across(model: Model, step: Step) -> Model:
    """Take one step, with the nodes that we repair hidden from the converter."""
    return _revealed(_by_onnx(_with_hidden_repairs(model, step), step[1]), _REPAIRED)


def _revealed(model: Model, domain: str) -> Model:
    """With the nodes that were hidden in `domain` back in the default one."""
    if domain not in model.opsets:
        return model
    draft = Draft(model)
    for body in all_bodies(draft.proto):
        for node in body.node:
            if node.domain == domain:
                node.ClearField("domain")
    keep(draft.proto.opset_import, (entry.domain != domain for entry in draft.proto.opset_import))
    return draft.finish()


def _with_runtime_operators_hidden(model: Model, version: int) -> Model:
    """ONNX Runtime puts some of its own in the default domain. They stop the converter, though they need none."""
    hidden = [node for node in model.walk() if _is_runtime_operator(node, version)]
    if not hidden:
        return model
    transaction = Transaction(model)
    for node in hidden:
        transaction.draft.node(node).domain = _RUNTIME_OWN
        transaction.import_domain(node.graph, _RUNTIME_OWN, 1)
    return transaction.commit(infer_shapes=False).model


def _is_runtime_operator(node: Node, version: int) -> bool:
    """Whether only ONNX Runtime defines it, and in the same way at `version`."""
    if node.domain or node.callee or standard_schema(node.op_type, "", None):
        return False
    own, later = node.schema, runtime_schema(node.op_type, "", version)
    return own is not None and later is not None and own.since_version == later.since_version


def _with_hidden_repairs(model: Model, step: Step) -> Model:
    types = infer_types(model)
    transaction = Transaction(model)
    transaction.draft.proto.opset_import.add(domain=_REPAIRED, version=1)
    replaced: dict[Node, list[NodeProto]] = {}
    for node in nodes_to_repair(model.walk(), step):
        rewrite = Rewrite(node, types, transaction.fresh_name)
        REPAIRS[step][node.op_type](rewrite)
        if not rewrite.nodes or node.first_output is None:
            continue
        check_element_type(node, types, step[1])
        rewrite.nodes[-1].output[0] = node.first_output.name
        for each in rewrite.nodes:
            each.domain = _REPAIRED
        transaction.replace(node, rewrite.nodes)
        replaced[node] = rewrite.nodes
        # The converter needs types for the nodes that follow, and cannot infer a hidden one's.
        for result in node.makes:
            known = types.known(result)
            if known.is_typed and node.graph.declared_type(result.name) is None:
                transaction.draft.body(node.graph).value_info.append(
                    typed_info(result.name, known.type_proto())
                )
    _remove_spent_constants(transaction, replaced)
    return transaction.commit(infer_shapes=False).model


def _remove_spent_constants(transaction: Transaction, replaced: dict[Node, list[NodeProto]]) -> None:
    """Those that became attributes of all their users."""
    still_read = {name for nodes in replaced.values() for node in nodes for name in node.input}
    for value in {value for node in replaced for value in node.needs if value.name not in still_read}:
        if (
            value.is_constant
            and value not in value.graph.outputs
            and all(user in replaced for user in value.consumers)
        ):
            transaction.remove(value.producer or value)


def _ir_version(converted: ModelProto, before: int, opset: int) -> int:
    """New enough for the opset; but if ONNX Runtime runs that opset, no newer than it loads."""
    needed = helper.find_min_ir_version_for(list(converted.opset_import), ignore_unknown=True)
    version = max(before, needed)
    if opset <= (ort_info.newest_opset() or 0):
        return min(version, ort_info.newest_ir_version())
    return version

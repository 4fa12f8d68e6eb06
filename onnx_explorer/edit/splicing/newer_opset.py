"""Convert a model first, if an edit needs an operator that its opset lacks."""

from collections.abc import Callable

from onnx_explorer.builder.edit_builder import OpsetTooOldError
from onnx_explorer.edit.opset_conversion import convert_opset
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import keep
from onnx_explorer.model.schemas import runtime_schema, standard_schema

_HIDDEN = "onnx_explorer.hidden"  # The converter leaves the nodes of another domain alone.


def at_needed_opset(model: Model, edit: Callable[[Model], Model]) -> Model:
    """`edit` is tried again on each converted model. A finding on the result tells of the conversion."""
    current = model
    notes: tuple[Finding, ...] = ()
    while True:
        try:
            edited = edit(current)
        except OpsetTooOldError as error:
            lack = error
        else:
            return with_findings(edited, notes)
        current = _converted(current, lack)
        notes = (_note(model, lack),)


def _converted(model: Model, lack: OpsetTooOldError) -> Model:
    if model.opsets.get("", 0) >= lack.needed:
        raise Error(
            f"{lack.op_type} needs opset {lack.needed}, and this function has an older one. "
            "Use ox.edit.inline_functions first."
        )
    try:
        converted = convert_opset(_with_runtime_operators_hidden(model, lack.needed), lack.needed)
    except Error as error:
        raise Error(f"{lack} {error}") from None
    if _HIDDEN not in converted.opsets:
        return converted
    draft = Draft(converted)
    for node in converted.walk():
        if node.domain == _HIDDEN:
            draft.node(node).ClearField("domain")
    keep(draft.proto.opset_import, (entry.domain != _HIDDEN for entry in draft.proto.opset_import))
    return draft.finish()


def _with_runtime_operators_hidden(model: Model, version: int) -> Model:
    """ONNX Runtime puts some of its own in the default domain. They stop onnx's converter, though they need none."""
    transaction = Transaction(model)
    for node in model.walk():
        if node.domain or node.callee or standard_schema(node.op_type, "", None):
            continue
        own, later = node.schema, runtime_schema(node.op_type, "", version)
        if own and later and own.since_version == later.since_version:
            transaction.draft.node(node).domain = _HIDDEN
            transaction.import_domain(node.graph, _HIDDEN, 1)
    return transaction.commit(infer_shapes=False).model


def _note(original: Model, lack: OpsetTooOldError) -> Finding:
    message = (
        f"{lack.op_type} needs opset {lack.needed}, so the model was converted from {original.opsets['']}."
    )
    if original.functions:
        message += " That inlined its functions."
    return Finding("info", "opset-raised", message, "Check that your runtime takes this opset.")


def with_findings(model: Model, findings: tuple[Finding, ...]) -> Model:
    if not findings:
        return model
    return Model(model.skeleton, model.weights, model.source, (*model.findings, *findings))

"""Convert a model first, if an edit needs an operator that its opset lacks."""

from collections.abc import Callable

from onnx_explorer.builder.edit_builder import OpsetTooOldError
from onnx_explorer.edit.opset_conversion import convert_opset
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model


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
            return edited.with_findings(notes)
        current = _converted(current, lack)
        notes = (_note(model, lack),)


def _converted(model: Model, lack: OpsetTooOldError) -> Model:
    if model.opsets.get("", 0) >= lack.needed:
        raise Error(
            f"{lack.op_type} needs opset {lack.needed}, and this function has an older one. "
            "Use ox.edit.inline_functions first."
        )
    try:
        return convert_opset(model, lack.needed)
    except Error as error:
        raise Error(f"{lack} {error}") from None


def _note(original: Model, lack: OpsetTooOldError) -> Finding:
    message = (
        f"{lack.op_type} needs opset {lack.needed}, so the model was converted from {original.opsets['']}."
    )
    if original.functions:
        message += " That inlined its functions."
    return Finding("info", "opset-raised", message, "Check that your runtime takes this opset.")

"""Why a model is still off when every part is restored."""

from onnx import TensorProto

from onnx_explorer.debug.harm.parts import Found
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.element_types import ElementTypes
from onnx_explorer.wording import listing

# Relative errors that rounding alone explains.
_FLOAT32_ROUNDING, _FLOAT16_ROUNDING = 1e-4, 2e-3


def cause_of_rest(reference: Model, model: Model, found: Found, error: float) -> str:
    """`error` is the relative one that remains."""
    if found.unmatched:
        return "Some nodes of less precision match nothing in the reference, and stay as they are."
    ports = _narrowed_ports(reference, model)
    if ports:
        cause = (
            f"Inputs and outputs keep their types, so float16 still limits {listing(ports, 3)}. "
            "Convert with keep_io_types=True, and mend that."
        )
        if error < _FLOAT16_ROUNDING:
            return cause
        return f"{cause} If the error stays, ox.diff and ox.compare show what else differs."
    if error < _FLOAT32_ROUNDING:
        return "That is float rounding, so raise the target."
    return "The models differ in more than precision: ox.diff and ox.compare show where."


def _narrowed_ports(reference: Model, model: Model) -> list[str]:
    elements = ElementTypes()
    pairs = [
        *zip(model.inputs, reference.inputs, strict=False),
        *zip(model.outputs, reference.outputs, strict=False),
    ]
    return [
        repr(ours.name)
        for ours, theirs in pairs
        if elements.of(ours) == TensorProto.FLOAT16 and elements.of(theirs) != TensorProto.FLOAT16
    ]

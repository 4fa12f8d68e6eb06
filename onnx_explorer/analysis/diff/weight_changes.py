"""How the values of two matched weights differ, in words."""

from typing import NamedTuple

from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.quantisation import quantisation_of, real_values
from onnx_explorer.tensors.difference import difference, have_equal_bits
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import shorten

_MOST_SHOWN_ELEMENTS = 8


class WeightChange(NamedTuple):
    message: str
    amount: float | None = None  # ‖b − a‖ / ‖a‖, where that has a meaning


def weight_change(a: Value, b: Value) -> WeightChange | None:
    """None if the two weights have the same type, shape and bits."""
    try:
        if _are_stored_alike(a, b):
            return None
        return _change(a, b)
    except Error as error:
        return WeightChange(f"it could not be compared. {error}")


def real_pair(a: Value, b: Value) -> tuple[Tensor, Tensor] | None:
    """The numbers that two weights stand for. None if one is quantised by a scale that is not known."""
    before, after = _real(a), _real(b)
    if before is None or after is None:
        return None
    if a.shape == b.shape and before.shape != after.shape:  # Equal bytes may be unpacked differently.
        return None
    return before, after


def _real(weight: Value) -> Tensor | None:
    try:
        real = real_values(weight)
    except Error:
        return None
    if real is None and quantisation_of(weight) is None:
        return weight.tensor()
    return real


def _are_stored_alike(a: Value, b: Value) -> bool:
    """A quick test: whether they are equal protos, or the very same bytes of one file."""
    of_a, of_b = a.constant, b.constant
    if not (isinstance(of_a, TensorProto) and isinstance(of_b, TensorProto)):
        return False
    if of_a.data_type != of_b.data_type or of_a.dims != of_b.dims:
        return False
    payload = a.graph.weights.payload(of_a)
    if payload != b.graph.weights.payload(of_b):
        return False
    return payload is not None or of_a.SerializeToString() == of_b.SerializeToString()


def _change(a: Value, b: Value) -> WeightChange | None:
    stored = a.tensor(), b.tensor()
    types = [] if a.type == b.type else [f"{a.type} → {b.type}"]
    if stored[0].shape != stored[1].shape:
        return WeightChange(types[0])
    if have_equal_bits(*stored):
        return WeightChange(types[0], 0.0) if types else None
    real = real_pair(a, b)
    if real is None:
        count = f"{difference(*stored).changed:,} of {stored[0].size:,}"
        return WeightChange("; ".join([*types, f"{count} codes differ, and their real values are not known"]))
    words, amount = _measured(*real)
    if any(isinstance(each, Dequantised) for each in real):
        words = f"as real values, {words}" if words else "other codes stand for the same real values"
    elif not words and not types:
        words = "only the sign of a zero or the bits of a NaN differ"
    return WeightChange("; ".join(filter(None, [*types, words])), amount)


def _measured(a: Tensor, b: Tensor) -> WeightChange:
    """The message is empty if they are equal as numbers."""
    found = difference(a, b)
    if not found.changed:
        return WeightChange("", 0.0)
    if a.size <= _MOST_SHOWN_ELEMENTS:
        return WeightChange(f"{_elements(a)} → {_elements(b)}", found.relative)
    message = (
        f"{found.changed:,} of {a.size:,} elements differ, "
        f"by at most {found.absolute:.4g} and by {found.relative:.2%} in norm"
    )
    return WeightChange(message, found.relative)


def _elements(tensor: Tensor) -> str:
    return shorten(f"[{', '.join(exact_list(tensor.numpy()))}]", 80)

"""A skeleton in the form that onnx's own tools take: one that needs no file."""

import contextlib
import math

from onnx import ModelProto, StringStringEntryProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_tensors, copy_of
from onnx_explorer.model.weights import Weights, is_external, is_lifted

_NOWHERE = "#"  # onnx's checker does not look for a data file whose name starts with this.
# A lifted tensor's made-up location says whether `data_location` was set, so that it comes back as it was.
_WAS_SET, _WAS_UNSET = _NOWHERE + "ever", _NOWHERE + "never"
_LONGEST_INTEGER_ARGUMENT = 100_000
_LONGEST_OTHER_ARGUMENT = 64


def is_argument(tensor: TensorProto) -> bool:
    """Whether inference may need the values, as it does for a Reshape's target."""
    if tensor.data_type in (TensorProto.INT64, TensorProto.INT32):
        return math.prod(tensor.dims) <= _LONGEST_INTEGER_ARGUMENT
    return math.prod(tensor.dims) <= _LONGEST_OTHER_ARGUMENT


def for_onnx(model: Model) -> ModelProto:
    """A copy with the arguments inside it, and the other weights external to nowhere."""
    proto = copy_of(model.skeleton)
    if model.weights.are_outside:
        for tensor in all_tensors(proto):
            if is_lifted(tensor) or is_external(tensor):
                _cut_loose(tensor, model.weights)
    return proto


def _cut_loose(tensor: TensorProto, weights: Weights) -> None:
    if is_argument(tensor):
        with contextlib.suppress(Error):  # The model's findings report one that cannot be read.
            weights.embed(tensor)
            return
    for entry in tensor.external_data:
        if entry.key == "location":
            entry.value = _NOWHERE + entry.value
    if is_lifted(tensor):
        location = _WAS_SET if tensor.HasField("data_location") else _WAS_UNSET
        tensor.external_data.insert(0, StringStringEntryProto(key="location", value=location))
        tensor.data_location = TensorProto.EXTERNAL


def from_onnx(proto: ModelProto) -> ModelProto:
    """Undo `for_onnx`, in place."""
    for tensor in filter(is_external, all_tensors(proto)):
        if is_lifted(tensor):
            tensor.data_location = TensorProto.DEFAULT
            if tensor.external_data.pop(0).value == _WAS_UNSET:
                tensor.ClearField("data_location")
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = entry.value.removeprefix(_NOWHERE)
    return proto

"""Where a model's tensors keep their data.

A model holds a *skeleton*: its `ModelProto` without the large payloads. A tensor whose payload
was lifted out carries one `external_data` entry, `LIFTED`, that indexes `Weights.lifted`.
A tensor that the file itself stores externally keeps its own entries.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from onnx import ModelProto, SparseTensorProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.protos import AnyTensorProto, all_tensors
from onnx_explorer.tensors.decode import Payload, checked_dtype, checked_shape, damaged
from onnx_explorer.tensors.dtypes import packed_size
from onnx_explorer.tensors.storage import FileSnapshot, Memory, Span
from onnx_explorer.tensors.tensor import SparseTensor, StoredTensor, Tensor
from onnx_explorer.wording import text

LIFTED = "onnx_explorer.lifted"
# Smaller payloads stay in the skeleton: inference and ONNX Runtime need shape tensors inline.
INLINE_BYTES = 1024


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def is_lifted(tensor: TensorProto) -> bool:
    return bool(tensor.external_data) and tensor.external_data[-1].key == LIFTED


def location_of(tensor: TensorProto) -> str:
    return next((text(entry.value) for entry in tensor.external_data if entry.key == "location"), "")


@dataclass(frozen=True)
class Weights:
    """The data that a skeleton refers to.

    `files` maps each external location to its file, or to the reason why it cannot be read.
    """

    lifted: tuple[Payload, ...] = ()
    files: Mapping[str, FileSnapshot | str] = field(default_factory=dict)

    @property
    def are_outside(self) -> bool:
        """Whether any tensor has its data outside the skeleton."""
        return bool(self.lifted or self.files)

    def payload(self, tensor: TensorProto) -> Payload | None:
        """Where a tensor's data is. None if it holds its own."""
        if is_lifted(tensor):
            index = text(tensor.external_data[-1].value)
            if not index.isdecimal() or int(index) >= len(self.lifted):
                raise damaged(text(tensor.name), "refers to data that this model does not hold")
            return self.lifted[int(index)]
        if is_external(tensor):
            return Payload(self._external_span(tensor))
        return None

    def tensor(self, proto: AnyTensorProto, name: str = "") -> Tensor:
        """A tensor of the skeleton, with nothing read yet."""
        if isinstance(proto, SparseTensorProto):
            name = name or text(proto.values.name)
            values = self.tensor(proto.values, name)
            indices = self.tensor(proto.indices, name)
            return SparseTensor(values, indices, tuple(proto.dims), name)
        return StoredTensor(proto, self.payload(proto), name)

    def embed(self, tensor: TensorProto) -> None:
        """Put the tensor's data back inside it."""
        payload = self.payload(tensor)
        if payload:
            payload.fill(tensor)
            forget_payload(tensor)

    def _external_span(self, tensor: TensorProto) -> Span:
        name = text(tensor.name)
        location = location_of(tensor)
        file = self.files.get(location, f"Its location {location!r} is not one of the model's data files.")
        if isinstance(file, str):
            raise Error(f"Cannot read tensor {name!r}. {file}")
        offset, length = _offset_and_length(tensor)
        if offset + length > file.size:
            raise Error(
                f"Cannot read tensor {name!r}: it ends at byte {offset + length:,} of {location}, which has "
                f"only {file.size:,}. That file is cut short or belongs to another model; get it again."
            )
        return Span(file, offset, length)


def _offset_and_length(tensor: TensorProto) -> tuple[int, int]:
    """Where an external tensor is in its file. Its entries may leave out either."""
    name = text(tensor.name)
    entries = {entry.key: text(entry.value) for entry in tensor.external_data}
    count = math.prod(checked_shape(name, tuple(tensor.dims)))
    needed = packed_size(checked_dtype(name, tensor.data_type), count)
    offset = entries.get("offset") or "0"
    length = entries.get("length") or str(needed)
    if not all(number.isdecimal() and len(number) < 20 for number in (offset, length)):
        raise damaged(name, f"has offset {offset!r} and length {length!r} in {location_of(tensor)}")
    return int(offset), int(length)


def attach(tensor: TensorProto, payload: Payload, lifted: list[Payload]) -> None:
    """Add the payload to `lifted`, and make the tensor refer to it."""
    tensor.external_data.add(key=LIFTED, value=str(len(lifted)))
    lifted.append(payload)


def lift(tensor: TensorProto, lifted: list[Payload]) -> None:
    """Move large raw data out of a tensor, so that its skeleton stays small."""
    data = tensor.raw_data
    if len(data) > INLINE_BYTES:
        tensor.ClearField("raw_data")
        attach(tensor, Payload(Span(Memory(data), 0, len(data))), lifted)


def forget_payload(tensor: TensorProto) -> None:
    """Remove the reference to data outside the tensor."""
    if is_lifted(tensor):
        del tensor.external_data[-1]
    if is_external(tensor):
        tensor.ClearField("external_data")
        tensor.data_location = TensorProto.DEFAULT  # as onnx.load leaves it


def unreadable(skeleton: ModelProto, weights: Weights) -> tuple[Finding, ...]:
    """One finding for each data file that is missing, refused or too short."""
    if not weights.files:
        return ()
    found: dict[str, Finding] = {}
    for tensor in all_tensors(skeleton):
        if not is_external(tensor) or location_of(tensor) in found:
            continue
        try:
            weights.payload(tensor)
        except Error as error:
            name = text(tensor.name) or None
            found[location_of(tensor)] = Finding.of_error(error, "external-data", value=name)
    return tuple(found.values())

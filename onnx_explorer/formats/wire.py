"""Read a model's protobuf while stepping over its large payloads.

Only messages long enough to hold such a payload are entered. Everything else is copied as it
is, unknown fields included, for protobuf to parse.
"""

import functools
from typing import Any

from google.protobuf.descriptor import Descriptor
from onnx import ModelProto, StringStringEntryProto, TensorProto

from onnx_explorer.model.index import MOST_NODES, too_many_nodes
from onnx_explorer.model.weights import INLINE_BYTES, LIFTED
from onnx_explorer.tensors.decode import Payload, field_header
from onnx_explorer.tensors.storage import Reader, Span, Store

MOST_DEPTH = 100  # protobuf's own limit on nested messages
MOST_FIELDS = 4 * MOST_NODES  # in one message: its nodes, and their weights and types
_BUFFER_BYTES = 1 << 15
_LONGEST_HEADER = 20  # two varints
_FIXED_WIDTHS = {1: 8, 5: 4}
_TENSOR = TensorProto.DESCRIPTOR.full_name
_DATA_FIELDS = {field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")}
_STRINGS = TensorProto.STRING_DATA_FIELD_NUMBER
_EXTERNAL = TensorProto.EXTERNAL_DATA_FIELD_NUMBER

# A length-delimited field: its number, where its header starts, and where its contents start and end.
Field = tuple[int, int, int, int]


class WireError(Exception):
    """The bytes are not a protobuf message."""


class CutShortError(WireError):
    def __init__(self, declared_end: int) -> None:
        super().__init__(f"a field runs to byte {declared_end:,}")
        self.declared_end = declared_end


class TooDeepError(WireError):
    pass


@functools.cache
def tensor_routes(message: Descriptor) -> dict[int, Descriptor]:
    """The fields of a message type that can lead to a tensor."""
    holders = ("Graph", "Node", "Attribute", "Tensor", "SparseTensor", "Function", "TrainingInfo")
    return {
        field.number: field.message_type
        for field in message.fields
        if field.message_type and field.message_type.name.removesuffix("Proto") in holders
        if field.message_type.containing_type is None
    }


def lifted_marker(index: int) -> bytes:
    entry = StringStringEntryProto(key=LIFTED, value=str(index)).SerializeToString()
    return field_header(_EXTERNAL, len(entry)) + entry


class Scanner:
    """Finds the fields of messages in a store, through a small buffer."""

    def __init__(self, read: Reader) -> None:
        self._read = read
        self._buffer = b""
        self._base = 0

    def copy(self, start: int, end: int) -> bytes:
        if self._base <= start and end <= self._base + len(self._buffer):
            return self._buffer[start - self._base : end - self._base]
        return self._read(start, end - start)

    def fields(self, position: int, end: int, longer_than: int) -> list[Field]:
        """The message's length-delimited fields with more than `longer_than` bytes."""
        found = []
        buffer, base = self._buffer, self._base
        for _ in range(MOST_FIELDS):
            if position >= end:
                break
            if position < base or position + _LONGEST_HEADER > base + len(buffer):
                self._base = base = position
                self._buffer = self._read(position, _BUFFER_BYTES)
                # Padding ends any varint that the file cuts off, which then overruns `end`.
                buffer = self._buffer + bytes(_LONGEST_HEADER if len(self._buffer) < _BUFFER_BYTES else 0)
            at = position - base
            tag, at = (buffer[at], at + 1) if buffer[at] < 0x80 else _varint(buffer, at)
            kind = tag & 7
            if kind == 2 and tag > 7:
                length, at = (buffer[at], at + 1) if buffer[at] < 0x80 else _varint(buffer, at)
                if length > longer_than:
                    found.append((tag >> 3, position, base + at, base + at + length))
                at += length
            elif kind == 0 and tag > 7:
                at = _varint(buffer, at)[1]
            elif kind in _FIXED_WIDTHS:
                at += _FIXED_WIDTHS[kind]
            else:
                raise WireError(f"byte {position:,} does not start a protobuf field")
            position = base + at
        else:
            raise too_many_nodes()
        if position > end:
            raise CutShortError(position)
        return found


def _varint(buffer: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte = buffer[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise WireError("a number is longer than protobuf allows")


class _Lifter:
    def __init__(self, store: Store, read: Reader) -> None:
        self.payloads: list[Payload] = []
        self._store = store
        self._scanner = Scanner(read)

    def message(self, message: Any, start: int, end: int, depth: int = 0) -> bytes:
        if depth > MOST_DEPTH:
            raise TooDeepError
        try:
            if message.full_name == _TENSOR:
                return self._tensor(start, end)
            fields = self._scanner.fields(start, end, INLINE_BYTES)
        except CutShortError as error:
            raise (WireError(f"{error}, past the end of its message") if depth else error) from None
        routes, pieces = tensor_routes(message), []
        for number, header, first, last in fields:
            if number in routes:
                pieces.append(self._scanner.copy(start, header))
                inner = self.message(routes[number], first, last, depth + 1)
                pieces += field_header(number, len(inner)), inner
                start = last
        pieces.append(self._scanner.copy(start, end))
        return b"".join(pieces)

    def _tensor(self, start: int, end: int) -> bytes:
        data = [field for field in self._scanner.fields(start, end, -1) if field[0] in _DATA_FIELDS]
        if len(data) == 1:
            number, header, first, last = data[0]
            if number not in (_STRINGS, _EXTERNAL) and last - first > INLINE_BYTES:
                self.payloads.append(Payload(Span(self._store, first, last - first), number))
                marker = lifted_marker(len(self.payloads) - 1)
                return self._scanner.copy(start, header) + self._scanner.copy(last, end) + marker
        return self._scanner.copy(start, end)


def read_skeleton(store: Store, kind: Any = ModelProto) -> tuple[bytes, tuple[Payload, ...]]:
    """The serialised skeleton, and the payloads that were lifted out of it."""
    with store.open() as read:
        lifter = _Lifter(store, read)
        return lifter.message(kind.DESCRIPTOR, 0, store.size), tuple(lifter.payloads)

"""Read a model's protobuf while stepping over its large payloads.

Only messages long enough to hold such a payload are entered. Everything else is copied as it
is, unknown fields included, for protobuf to parse.
"""

import functools
from typing import Any, TypeAlias

from google.protobuf.message import Message
from onnx import AttributeProto, ModelProto, StringStringEntryProto, TensorProto

from onnx_explorer.model.index import MOST_NODES, too_many_nodes
from onnx_explorer.model.weights import INLINE_BYTES, LIFTED
from onnx_explorer.tensors.decode import Payload, field_header
from onnx_explorer.tensors.storage import Reader, Span, Store

MOST_DEPTH = 100  # protobuf's own limit on nested messages
MOST_FIELDS = 4 * MOST_NODES  # in one message: its nodes, and their weights and types
# A tensor or an attribute with more fields is a list of numbers or strings, which protobuf reads far faster.
_MOST_FIELDS_IN_A_LEAF = 1000
_BUFFER_BYTES = 1 << 15
_LONGEST_HEADER = 20  # two varints
_ON_THE_WAY_TO_TENSORS = ("Graph", "Node", "Attribute", "Tensor", "SparseTensor", "Function", "TrainingInfo")
_TENSOR = TensorProto.DESCRIPTOR.full_name
_LEAVES = (_TENSOR, AttributeProto.DESCRIPTOR.full_name)
_DATA_FIELDS = {field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")}
_STRINGS = TensorProto.STRING_DATA_FIELD_NUMBER
_EXTERNAL = TensorProto.EXTERNAL_DATA_FIELD_NUMBER

# The wire types, which a tag has in its lowest three bits. The rest is the field's number.
_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_WIDTHS = {1: 8, 5: 4}  # each with its bytes

# A message's `DESCRIPTOR`, whose class depends on how protobuf was built.
MessageKind: TypeAlias = Any
# A length-delimited field: its number, where its header starts, and where its contents start and end.
Field = tuple[int, int, int, int]


class WireError(Exception):
    """The bytes are not a protobuf message."""


class CutShortError(WireError):
    """A field runs past the end of what holds it."""

    def __init__(self, declared_end: int) -> None:
        super().__init__(f"a field runs to byte {declared_end:,}")
        self.declared_end = declared_end


class TooDeepError(WireError):
    """Messages nest past protobuf's limit."""


class _TooManyFieldsError(WireError):
    """A message has more fields than were to be scanned."""


@functools.cache
def tensor_routes(kind: MessageKind) -> dict[int, MessageKind]:
    """The fields of a message type that can lead to a tensor: each one's number, and the type that it holds."""
    routes = {}
    for field in kind.fields:
        held = field.message_type
        if held is None or held.containing_type is not None:  # TypeProto.Tensor is no tensor.
            continue
        if held.name.removesuffix("Proto") in _ON_THE_WAY_TO_TENSORS:
            routes[field.number] = held
    return routes


def lifted_marker(index: int) -> bytes:
    """The `external_data` field that takes the place of a payload."""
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

    def fields(self, position: int, end: int, longer_than: int, most: int = MOST_FIELDS) -> list[Field]:
        """The message's length-delimited fields with more than `longer_than` bytes."""
        found = []
        buffer, base = self._buffer, self._base
        for _ in range(most):
            if position >= end:
                break
            if position < base or position + _LONGEST_HEADER > base + len(buffer):
                buffer, base = self._fill_from(position), position
            # Most numbers are one byte long, and a call for each of those would slow loading.
            at = position - base
            tag = buffer[at]
            at += 1
            if tag >= 0x80:
                tag, at = _varint(buffer, at - 1)
            number, wire_type = tag >> 3, tag & 7
            if number and wire_type == _LENGTH_DELIMITED:
                length = buffer[at]
                at += 1
                if length >= 0x80:
                    length, at = _varint(buffer, at - 1)
                if length > longer_than:
                    found.append((number, position, base + at, base + at + length))
                at += length
            elif number and wire_type == _VARINT:
                _, at = _varint(buffer, at)
            elif wire_type in _FIXED_WIDTHS:
                at += _FIXED_WIDTHS[wire_type]
            else:
                raise WireError(f"byte {position:,} does not start a protobuf field")
            position = base + at
        else:
            raise _TooManyFieldsError(f"a message has over {most:,} fields")
        if position > end:
            raise CutShortError(position)
        return found

    def _fill_from(self, position: int) -> bytes:
        self._base = position
        self._buffer = self._read(position, _BUFFER_BYTES)
        if len(self._buffer) < _BUFFER_BYTES:
            # Padding ends any varint that the file cuts off, which then overruns its message.
            return self._buffer + bytes(_LONGEST_HEADER)
        return self._buffer


def _varint(buffer: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    number = 0
    for shift in range(0, 70, 7):
        byte = buffer[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise WireError("a number is longer than protobuf allows")


class _Lifter:
    """Copies messages, with a marker in place of each large payload."""

    def __init__(self, store: Store, read: Reader) -> None:
        self.payloads: list[Payload] = []
        self._store = store
        self._scanner = Scanner(read)

    def message(self, kind: MessageKind, start: int, end: int, depth: int = 0) -> bytes:
        if depth > MOST_DEPTH:
            raise TooDeepError
        is_leaf = kind.full_name in _LEAVES
        most = _MOST_FIELDS_IN_A_LEAF if is_leaf else MOST_FIELDS
        try:
            if kind.full_name == _TENSOR:
                return self._tensor(start, end)
            fields = self._scanner.fields(start, end, INLINE_BYTES, most)
        except _TooManyFieldsError:
            if is_leaf:
                return self._scanner.copy(start, end)
            raise too_many_nodes() from None
        except CutShortError as error:
            if depth == 0:
                raise  # Only there does it mean that the file is cut short.
            raise WireError(f"{error}, past the end of its message") from None
        routes = tensor_routes(kind)
        pieces = []
        copied_to = start
        for number, header, first, last in fields:
            if number in routes:
                pieces.append(self._scanner.copy(copied_to, header))
                inner = self.message(routes[number], first, last, depth + 1)
                pieces += field_header(number, len(inner)), inner
                copied_to = last
        pieces.append(self._scanner.copy(copied_to, end))
        return b"".join(pieces)

    def _tensor(self, start: int, end: int) -> bytes:
        fields = self._scanner.fields(start, end, longer_than=-1, most=_MOST_FIELDS_IN_A_LEAF)
        data_fields = [field for field in fields if field[0] in _DATA_FIELDS]
        if len(data_fields) == 1:
            number, header, first, last = data_fields[0]
            if number not in (_STRINGS, _EXTERNAL) and last - first > INLINE_BYTES:
                rest = self._scanner.copy(start, header) + self._scanner.copy(last, end)
                if not _has_unpacked_data(rest):
                    self.payloads.append(Payload(Span(self._store, first, last - first), number))
                    return rest + lifted_marker(len(self.payloads) - 1)
        return self._scanner.copy(start, end)


def _has_unpacked_data(tensor: bytes) -> bool:
    """A writer may pack some elements of a field and store the others one by one."""
    return any(field.number in _DATA_FIELDS for field, _ in TensorProto.FromString(tensor).ListFields())


def read_skeleton(store: Store, kind: type[Message] = ModelProto) -> tuple[bytes, tuple[Payload, ...]]:
    """The serialised skeleton, and the payloads that were lifted out of it."""
    with store.open() as read:
        lifter = _Lifter(store, read)
        skeleton = lifter.message(kind.DESCRIPTOR, 0, store.size)
    return skeleton, tuple(lifter.payloads)

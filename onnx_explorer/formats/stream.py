"""A model's bytes as pieces, of which the weights are still on disk. This undoes `wire.py`."""

from collections.abc import Callable
from typing import TypeAlias

from onnx import ModelProto, TensorProto

from onnx_explorer.formats.wire import MessageKind, Scanner, tensor_routes
from onnx_explorer.model.weights import LIFTED, forget_payload
from onnx_explorer.tensors.decode import Payload, field_header
from onnx_explorer.tensors.storage import Span

Piece: TypeAlias = bytes | Span

_MARK = LIFTED.encode()


def size_of(pieces: list[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.length for piece in pieces)


def pieces_of(skeleton: ModelProto, payload_of: Callable[[TensorProto], Payload | None]) -> list[Piece]:
    """A model's file, with each lifted payload back in its place, byte for byte as protobuf would write it."""
    data = skeleton.SerializeToString()
    if _MARK not in data:
        return [data]
    scanner = Scanner(lambda offset, length: data[offset : offset + length])

    def tensor_pieces(start: int, end: int) -> list[Piece]:
        tensor = TensorProto.FromString(data[start:end])
        payload = payload_of(tensor)
        if payload is None:
            return [data[start:end]]
        return _spliced(tensor, payload)

    def message_pieces(kind: MessageKind, start: int, end: int) -> list[Piece]:
        if kind.full_name == TensorProto.DESCRIPTOR.full_name:
            return tensor_pieces(start, end)
        pieces: list[Piece] = []
        routes = tensor_routes(kind)
        copied_to = start
        for number, header, first, last in scanner.fields(start, end, longer_than=len(_MARK)):
            if number in routes and data.find(_MARK, first, last) >= 0:
                inner = message_pieces(routes[number], first, last)
                pieces += [data[copied_to:header], field_header(number, size_of(inner)), *inner]
                copied_to = last
        return [*pieces, data[copied_to:end]]

    return message_pieces(ModelProto.DESCRIPTOR, 0, len(data))


def _spliced(tensor: TensorProto, payload: Payload) -> list[Piece]:
    """The payload between the tensor's other fields, which protobuf writes in the order of their numbers."""
    forget_payload(tensor)
    head, tail = TensorProto(), tensor
    head.CopyFrom(tensor)
    head.DiscardUnknownFields()
    for field, _ in tensor.ListFields():
        if field.number < payload.field:
            tail.ClearField(field.name)
        else:
            head.ClearField(field.name)
    header = field_header(payload.field, payload.span.length)
    return [head.SerializeToString(), header, payload.span, tail.SerializeToString()]

"""A model's bytes as pieces, of which the weights are still on disk. This undoes `wire.py`."""

from collections.abc import Callable
from typing import Any, TypeAlias

from onnx import ModelProto, TensorProto

from onnx_explorer.formats.wire import Scanner, tensor_routes
from onnx_explorer.model.weights import LIFTED, forget_payload
from onnx_explorer.tensors.decode import Payload, field_header
from onnx_explorer.tensors.storage import Span

Piece: TypeAlias = bytes | Span

_MARK = LIFTED.encode()


def size_of(pieces: list[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.length for piece in pieces)


def pieces_of(skeleton: ModelProto, payload_of: Callable[[TensorProto], Payload | None]) -> list[Piece]:
    """With each lifted payload back in its place, byte for byte as protobuf would write it."""
    data = skeleton.SerializeToString()
    scanner = Scanner(lambda offset, length: data[offset : offset + length])

    def message(kind: Any, start: int, end: int) -> list[Piece]:
        if kind.full_name == TensorProto.DESCRIPTOR.full_name:
            tensor = TensorProto.FromString(data[start:end])
            return _spliced(tensor, payload) if (payload := payload_of(tensor)) else [data[start:end]]
        pieces: list[Piece] = []
        routes = tensor_routes(kind)
        for number, header, first, last in scanner.fields(start, end, len(_MARK)):
            if number in routes and data.find(_MARK, first, last) >= 0:
                inner = message(routes[number], first, last)
                pieces += [data[start:header], field_header(number, size_of(inner)), *inner]
                start = last
        return [*pieces, data[start:end]]

    return message(ModelProto.DESCRIPTOR, 0, len(data)) if _MARK in data else [data]


def _spliced(tensor: TensorProto, payload: Payload) -> list[Piece]:
    forget_payload(tensor)
    head = TensorProto()
    head.CopyFrom(tensor)
    head.DiscardUnknownFields()
    for field, _ in tensor.ListFields():
        (tensor if field.number < payload.field else head).ClearField(field.name)
    header = field_header(payload.field, payload.span.length)
    return [head.SerializeToString(), header, payload.span, tensor.SerializeToString()]

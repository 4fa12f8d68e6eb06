"""`ox.save`.

A model and its data file cannot be replaced in one step. So while the old model still reads NAME.data,
the new data goes under another name, and only the model's own file, which is replaced in one step,
decides which pair is in force.
"""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from onnx import GraphProto, ModelProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.formats import text
from onnx_explorer.formats.atomic import PARTIAL, target_path, write_pieces
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.formats.stream import Piece, pieces_of, size_of
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import is_argument
from onnx_explorer.model.protos import all_tensors, nested
from onnx_explorer.model.weights import Weights, forget_payload, is_external
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.storage import FileSnapshot, Span
from onnx_explorer.wording import byte_size

MOST_BYTES = 2**31 - 1  # protobuf's limit on one message
_ALIGNMENT = 64
_BINARY = (".onnx", ".pb")


def save(model: ModelSource, path: str | os.PathLike[str], external_data: bool | None = None) -> Model:
    """Write the format that the suffix names (.onnx, .onnxtxt, .textproto or .json), and return the saved model.

    With `external_data`, weights go in NAME.data beside it; by default they do so only past 2 GB.
    Whatever interrupts it, the path holds the old model or the new one, whole.
    """
    model, path = load(model), target_path(path)
    if external_data not in (None, True, False):
        raise Error(
            f"external_data is True or False, not {external_data!r}. The data file is always {path.name}.data."
        )
    suffix = path.suffix.lower()
    if suffix == ".ort" and (store := model.source.ort):
        write_pieces(path, [Span(store, 0, store.size)])
        return load(path)
    if suffix not in (*_BINARY, *text.FORMS):
        problem = (
            "Only ONNX Runtime writes .ort files" if suffix == ".ort" else f"{path.name!r} names no format"
        )
        raise Error(f"{problem}. End the name in .onnx, .onnxtxt, .textproto or .json.")
    whole = _self_contained(model)
    pieces = pieces_of(whole.skeleton, whole.weights.payload)
    size = size_of(pieces)
    if suffix in text.FORMS:
        if external_data or size > text.MOST_TEXT_BYTES // 8:
            raise Error(
                f"A text file holds its own weights, up to {byte_size(text.MOST_TEXT_BYTES // 8)} of them. Save as .onnx."
            )
        write_pieces(path, [text.as_text(model, text.FORMS[suffix], path.name).encode()])
    elif external_data or (external_data is None and size > MOST_BYTES):
        _save_with_data(whole, path)
    elif size > MOST_BYTES:
        raise Error(
            f"The model is {byte_size(size)}, and one file can hold 2 GB. Leave external_data=False out."
        )
    else:
        had_data = _files_read_by(path)
        write_pieces(path, pieces)
        _remove_stale(path, keep_plain=_plain_name(path).resolve() not in had_data)
    return load(path)


def _self_contained(model: Model) -> Model:
    """With external tensors treated like any other whose data is elsewhere. Raises if one cannot be read."""
    if not model.weights.files:
        return model
    draft = Draft(model)
    for tensor in filter(is_external, all_tensors(draft.proto)):
        payload = model.weights.payload(tensor)
        assert payload
        draft.attach(tensor, payload)
    return draft.finish()


def movable_weights(proto: ModelProto) -> Iterator[TensorProto]:
    """The tensors that both onnx and ONNX Runtime can read from a data file."""
    for body in nested([proto.graph, *proto.functions]):
        if isinstance(body, GraphProto):
            yield from body.initializer
        yield from (
            each.t
            for node in body.node
            if node.op_type == "Constant"
            for each in node.attribute
            if each.HasField("t")
        )


def raw_bytes(tensor: TensorProto, weights: Weights) -> Piece | None:
    """A lifted tensor's data as a data file holds it. None for one that must stay in the model."""
    payload = weights.payload(tensor)
    if payload is None or tensor.data_type == TensorProto.STRING or is_argument(tensor):
        return None
    if payload.is_raw_for(tensor.data_type):
        return payload.span
    return encode(weights.tensor(tensor).numpy()).raw_data


def point_at(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    forget_payload(tensor)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _save_with_data(model: Model, path: Path) -> None:
    draft, weights = Draft(model), model.weights
    moved, end = [], 0
    for original, tensor in zip(movable_weights(model.skeleton), movable_weights(draft.proto), strict=True):
        if (piece := raw_bytes(original, weights)) is not None:
            start, length = end + -end % _ALIGNMENT, size_of([piece])
            moved.append((original, tensor, start, length))
            end = start + length

    def data() -> Iterator[Piece]:
        written = 0
        for original, _, start, length in moved:
            yield from (bytes(start - written), raw_bytes(original, weights) or b"")
            written = start + length

    def graph(data_file: Path) -> list[Piece]:
        for _, tensor, start, length in moved:
            point_at(tensor, data_file.name, start, length)
        return pieces_of(draft.proto, lambda tensor: None if is_external(tensor) else weights.payload(tensor))

    plain = _plain_name(path)
    if size_of(graph(plain)) > MOST_BYTES:
        raise Error(
            "The model is over 2 GB even without the weights that a data file can hold. Store large tensors as initializers."
        )
    is_taken = os.path.lexists(plain) or plain.resolve() in _files_read_by(path)
    first = path.with_name(f"{path.name}.{secrets.token_hex(4)}.data") if is_taken else plain
    is_replaced = False
    try:
        if moved:
            write_pieces(first, data())
        write_pieces(path, graph(first))
        is_replaced = True
        if moved and is_taken and plain.resolve() not in _files_read_nearby(path):
            # The new model is in force. This only brings its data file back to the usual name.
            with contextlib.suppress(Error, OSError):
                plain.unlink(missing_ok=True)
                file = FileSnapshot.take(first)
                write_pieces(plain, [Span(file, 0, file.size)])
                write_pieces(path, graph(plain))
    finally:
        _remove_stale(path, keep_plain=is_taken and not is_replaced)


def _plain_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def _files_read_by(path: Path) -> set[Path]:
    """Where its external data is, or would be if it were not missing."""
    try:
        return {(path.parent / location).resolve() for location in load(path).weights.files}
    except (Error, OSError, ValueError):
        return set()


def _files_read_nearby(path: Path) -> set[Path]:
    """A copy of a model, kept as a backup, still reads the original's data file."""
    return set().union(*map(_files_read_by, {path, *path.parent.glob("*.onnx")}))


def _remove_stale(path: Path, keep_plain: bool) -> None:
    """Remove what this or an interrupted save wrote under its own names and no model reads."""
    ours = re.compile(rf"{re.escape(path.name)}((\.[0-9a-f]{{8}})?\.data({PARTIAL})?|{PARTIAL})")
    with contextlib.suppress(OSError):
        unread = {each for each in path.parent.iterdir() if ours.fullmatch(each.name)} - {
            _plain_name(path) if keep_plain else path
        }
        for reading in (_files_read_by, _files_read_nearby):
            read = reading(path) if unread else set()
            unread = {each for each in unread if each.resolve() not in read}
        for each in unread:
            each.unlink()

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
from typing import NamedTuple

from onnx import GraphProto, ModelProto, TensorProto

from onnx_explorer.errors import Error, is_utf8
from onnx_explorer.formats import text
from onnx_explorer.formats.atomic import PARTIAL, check_replaceable, target_path, write_pieces
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.formats.stream import Piece, pieces_of, size_of
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import is_argument
from onnx_explorer.model.protos import all_tensors, copy_of, nested
from onnx_explorer.model.weights import Weights, forget_payload, is_external
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.storage import FileSnapshot, Span
from onnx_explorer.tensors.tensor import divide_up
from onnx_explorer.wording import byte_size

MOST_BYTES = 2**31 - 1  # protobuf's limit on one message
_ALIGNMENT = 64
_MOST_BYTES_AS_TEXT = text.MOST_TEXT_BYTES // 8  # Text is longer, and must be short enough to read again.
_DATA = r"(\.[0-9a-f]{8})?\.data"  # how the name of a data file ends
_BINARY = (".onnx", ".pb")
_NAME_A_FORMAT = "End the name in .onnx, .onnxtxt, .textproto or .json."
_TOO_LARGE_TO_SPLIT = (
    "The model is over 2 GB even without the weights that a data file can hold. "
    "Store large tensors as initializers."
)


def save(model: ModelSource, path: str | os.PathLike[str], external_data: bool | None = None) -> Model:
    """Write the format that the suffix names (.onnx, .onnxtxt, .textproto or .json), and return the saved model.

    With `external_data`, weights go in NAME.data beside it; by default they do so only past 2 GB.
    Whatever interrupts it, the path holds the old model or the new one, whole. Files keep their
    permissions, and a read-only one is refused. A save that writes no data file removes none.
    """
    model = load(model)
    path = target_path(path)
    if external_data not in (None, True, False):
        raise Error(
            f"external_data is True or False, not {external_data!r}. The data file is always {path.name}.data."
        )
    check_replaceable(path)
    suffix = path.suffix.lower()
    if suffix in _BINARY:
        _save_binary(model, path, external_data)
    elif suffix in text.FORMS:
        _save_text(model, path, text.FORMS[suffix], external_data)
    elif suffix == ".ort" and model.source.ort:
        write_pieces(path, [Span.whole(model.source.ort)])
    elif suffix == ".ort":
        raise Error(f"Only ONNX Runtime writes .ort files. {_NAME_A_FORMAT}")
    else:
        raise Error(f"{path.name!r} names no format. {_NAME_A_FORMAT}")
    return load(path)


def _save_text(model: Model, path: Path, form: text.Form, external_data: bool | None) -> None:
    size = size_of(_pieces(_self_contained(model)))
    if external_data or size > _MOST_BYTES_AS_TEXT:
        raise Error(
            f"A text file holds its own weights, up to {byte_size(_MOST_BYTES_AS_TEXT)} of them. Save as .onnx."
        )
    write_pieces(path, [text.as_text(model, form, path.name).encode()])


def _save_binary(model: Model, path: Path, external_data: bool | None) -> None:
    model = _self_contained(model)
    pieces = _pieces(model)
    size = size_of(pieces)
    if external_data is None:
        external_data = size > MOST_BYTES
    if external_data and (split := _Split(model)).moved:
        _save_with_data(split, path)
    elif size <= MOST_BYTES:
        write_pieces(path, pieces)
        _remove_unfinished(path)  # An old data file stays, since a copy of the old model may read it.
    elif external_data:
        raise Error(_TOO_LARGE_TO_SPLIT)
    else:
        raise Error(
            f"The model is {byte_size(size)}, and one file can hold 2 GB. Leave external_data=False out."
        )


def _pieces(model: Model) -> list[Piece]:
    return pieces_of(model.skeleton, model.weights.payload)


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
        for node in body.node:
            if node.op_type == "Constant":
                yield from (each.t for each in node.attribute if each.HasField("t"))


def raw_bytes(tensor: TensorProto, weights: Weights) -> Piece | None:
    """A lifted tensor's data as a data file holds it. None for one that must stay in the model."""
    payload = weights.payload(tensor)
    if payload is None or tensor.data_type == TensorProto.STRING or is_argument(tensor):
        return None
    if payload.is_raw_for(tensor.data_type):
        return payload.span
    return encode(weights.tensor(tensor).numpy()).raw_data


def point_at(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    """Make a tensor external, with its data at this place."""
    forget_payload(tensor)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


class _Moved(NamedTuple):
    """A weight's place in the data file."""

    original: TensorProto
    copy: TensorProto  # in the model that is written
    offset: int
    length: int


class _Split:
    """A model as two files: its large weights, and the rest."""

    def __init__(self, model: Model) -> None:
        self._weights = model.weights
        self._proto = copy_of(model.skeleton)
        self.moved: list[_Moved] = []
        end = 0
        for original, copy in zip(movable_weights(model.skeleton), movable_weights(self._proto), strict=True):
            piece = raw_bytes(original, self._weights)
            if piece is not None:
                offset = divide_up(end, _ALIGNMENT) * _ALIGNMENT
                length = size_of([piece])
                self.moved.append(_Moved(original, copy, offset, length))
                end = offset + length

    def data_file(self) -> Iterator[Piece]:
        """A weight that must be encoded is encoded again here, so that only one at a time is in memory."""
        end = 0
        for each in self.moved:
            yield bytes(each.offset - end)
            yield raw_bytes(each.original, self._weights) or b""
            end = each.offset + each.length

    def model_file(self, data_path: Path) -> list[Piece]:
        for each in self.moved:
            point_at(each.copy, data_path.name, each.offset, each.length)
        return pieces_of(self._proto, self._payload_to_embed)

    def _payload_to_embed(self, tensor: TensorProto) -> Payload | None:
        return None if is_external(tensor) else self._weights.payload(tensor)


def _save_with_data(split: _Split, path: Path) -> None:
    usual = _usual_data_path(path)
    if not is_utf8(usual.name):
        raise Error(
            f"A model cannot name the data file {usual.name}, which is not UTF-8. Choose another name."
        )
    if size_of(split.model_file(usual)) > MOST_BYTES:
        raise Error(_TOO_LARGE_TO_SPLIT)
    check_replaceable(usual)
    old_data = _files_read_by(path)
    # Weights are as private as they were, whichever file held them.
    like = next(filter(os.path.isfile, [usual, *sorted(old_data)]), path)
    is_taken = os.path.lexists(usual) or usual.resolve() in old_data
    data_path = usual
    if is_taken:
        data_path = path.with_name(f"{path.name}.{secrets.token_hex(4)}.data")
    is_replaced = False
    try:
        write_pieces(data_path, split.data_file(), like)
        write_pieces(path, split.model_file(data_path))
        is_replaced = True
        if is_taken and usual.resolve() not in _files_read_nearby(path):
            # The new model is in force. This only brings its data file back to the usual name.
            with contextlib.suppress(Error, OSError):
                usual.unlink(missing_ok=True)
                write_pieces(usual, [Span.whole(FileSnapshot.take(data_path))], like=data_path)
                write_pieces(path, split.model_file(usual))
    finally:
        _remove_unfinished(path)
        _remove_unread_data(path, keep_usual=is_taken and not is_replaced)


def _usual_data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def _files_read_by(path: Path) -> set[Path]:
    """The data files that the model at `path` names, whether or not they exist."""
    try:
        return {(path.parent / location).resolve() for location in load(path).weights.files}
    except (Error, OSError, ValueError):
        return set()


def _files_read_nearby(path: Path) -> set[Path]:
    """Those of any model in its folder: a copy that is kept as a backup still reads the original's."""
    models = {path, *path.parent.glob("*.onnx")}
    return {file for each in models for file in _files_read_by(each)}


def _named_after(path: Path, ending: str) -> set[Path]:
    pattern = re.compile(re.escape(path.name) + ending)
    return {each for each in path.parent.iterdir() if pattern.fullmatch(each.name)}


def _remove_unfinished(path: Path) -> None:
    """Remove the half-written files of a save that was killed."""
    with contextlib.suppress(OSError):
        for each in _named_after(path, f"({_DATA})?{PARTIAL}"):
            each.unlink()


def _remove_unread_data(path: Path, keep_usual: bool) -> None:
    """Remove the data files that this or an interrupted save wrote, and that no model reads."""
    with contextlib.suppress(OSError):
        stale = _named_after(path, _DATA)
        if keep_usual:
            stale.discard(_usual_data_path(path))
        # The other models in the folder are opened only if that is still needed.
        for files_read in (_files_read_by, _files_read_nearby):
            if stale:
                in_use = files_read(path)
                stale = {each for each in stale if each.resolve() not in in_use}
        for each in stale:
            each.unlink()

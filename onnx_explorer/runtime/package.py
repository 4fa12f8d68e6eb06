"""A model as the worker gets it: a skeleton whose weights point into the files that they are already in."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto, TensorProto

from onnx_explorer.errors import is_utf8
from onnx_explorer.formats import external
from onnx_explorer.formats.save import movable_weights, point_at, raw_bytes
from onnx_explorer.formats.stream import Piece, size_of
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import all_tensors, copy_of, spell_default_domain
from onnx_explorer.model.weights import Weights, forget_payload
from onnx_explorer.scratch import Folder, writing
from onnx_explorer.tensors.storage import FileSnapshot, Span, Store

_ALIGNMENT = 64


@dataclass(frozen=True)
class Package:
    """`data` is an ONNX skeleton with locations relative to `folder`, or else a whole `.ort` file.

    Where `data` is a path, the worker may keep what it makes of the package for as long as that file exists.
    """

    data: bytes | Path
    folder: str = ""
    files: tuple[FileSnapshot, ...] = ()  # the user's, which it was made from
    is_ort: bool = False
    size: int = 0  # in bytes, with its weights

    def read(self) -> bytes:
        return self.data if isinstance(self.data, bytes) else self.data.read_bytes()

    def with_skeleton(self, proto: ModelProto) -> "Package":
        """Another graph on the same weights."""
        return dataclasses.replace(self, data=proto.SerializeToString())

    def model(self) -> Model:
        """In the worker: the model that `data` holds."""
        proto = ModelProto.FromString(self.read())
        locations = external.locations(proto) if self.folder else []
        files = {each: FileSnapshot.take(Path(self.folder, each)) for each in locations}
        return Model(proto, Weights((), files), Source())

    def check_unchanged(self) -> None:
        for file in self.files:
            with file.open():
                pass


class _Placed(NamedTuple):
    """A weight, and where the runtime will find its data."""

    tensor: TensorProto
    path: Path
    offset: int
    length: int


def packaged(
    model: Model,
    scratch: Folder,
    proto: ModelProto | None = None,
    in_place: bool = True,
    respells: bool = True,
) -> Package:
    """`proto` is a variant of the model's skeleton, which this changes. Without one, an `.ort` file goes whole.

    Weights from memory are written to `scratch`, and unless `in_place` so are those from files.
    If it `respells`, the domain "ai.onnx" becomes "", which ONNX Runtime needs in bodies and functions.
    """
    if proto is None and model.source.ort:
        store = model.source.ort
        return Package(
            Span(store, 0, store.size).read(), files=_files_among([store]), is_ort=True, size=store.size
        )
    if proto is None:
        proto = copy_of(model.skeleton)
    if respells:
        spell_default_domain(proto)
    if not model.weights.are_outside:
        data = proto.SerializeToString()
        return Package(data, size=len(data))

    files = _files_behind(proto, model.weights)
    placed = _place_weights(proto, model.weights, scratch, in_place)
    for tensor in all_tensors(proto):
        model.weights.embed(tensor)  # those that the runtime cannot read from a file
    folder = os.path.commonpath([each.path.parent for each in placed] or [scratch.path])
    for tensor, path, offset, length in placed:
        point_at(tensor, path.relative_to(folder).as_posix(), offset, length)
    data = proto.SerializeToString()
    package = Package(data, folder, files, size=len(data) + sum(each.length for each in placed))
    package.check_unchanged()
    return package


def _files_behind(proto: ModelProto, weights: Weights) -> tuple[FileSnapshot, ...]:
    payloads = filter(None, map(weights.payload, all_tensors(proto)))
    return _files_among(payload.span.store for payload in payloads)


def _files_among(stores: Iterable[Store]) -> tuple[FileSnapshot, ...]:
    return tuple(store for store in dict.fromkeys(stores) if isinstance(store, FileSnapshot))


def _place_weights(proto: ModelProto, weights: Weights, scratch: Folder, in_place: bool) -> list[_Placed]:
    """Find a place for each weight that the runtime can read from a file, and empty its tensor."""
    spill = scratch.path / f"weights-{os.urandom(4).hex()}"
    placed: list[_Placed] = []
    spilled: list[Piece] = []
    end = 0
    for tensor in movable_weights(proto):
        piece = raw_bytes(tensor, weights)
        if piece is None:
            continue
        weights.tensor(tensor)  # It raises if the payload does not fit the dimensions.
        forget_payload(tensor)
        if in_place and isinstance(piece, Span) and _can_stay(piece, spill):
            assert isinstance(piece.store, FileSnapshot)
            placed.append(_Placed(tensor, piece.store.path, piece.offset, piece.length))
            continue
        padding, length = -end % _ALIGNMENT, size_of([piece])
        spilled += [bytes(padding), piece]
        placed.append(_Placed(tensor, spill, end + padding, length))
        end += padding + length
    if spilled:
        with writing(), spill.open("wb") as file:
            for piece in spilled:
                file.writelines([piece] if isinstance(piece, bytes) else piece.pieces())
    return placed


def _can_stay(span: Span, spill: Path) -> bool:
    """All of a package's weights must lie under one folder, so on one drive, and by a path that is UTF-8."""
    store = span.store
    return isinstance(store, FileSnapshot) and store.path.anchor == spill.anchor and is_utf8(store.path)

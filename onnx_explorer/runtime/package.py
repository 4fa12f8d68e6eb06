"""A model as the worker gets it: a skeleton whose weights point into the files that they are already in."""

import os
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto

from onnx_explorer.formats import external
from onnx_explorer.formats.save import movable_weights, point_at, raw_bytes
from onnx_explorer.formats.stream import Piece, size_of
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import all_tensors, copy_of, spell_default_domain
from onnx_explorer.model.weights import Weights, is_external
from onnx_explorer.scratch import Folder
from onnx_explorer.tensors.storage import FileSnapshot, Span

_PLACED = "placed"


@dataclass(frozen=True)
class Package:
    """`data` is an ONNX skeleton with locations relative to `folder`, or else a whole `.ort` file."""

    data: bytes
    folder: str = ""
    files: tuple[FileSnapshot, ...] = ()
    is_ort: bool = False

    def model(self) -> Model:
        """In the worker: the model that `data` holds."""
        proto = ModelProto.FromString(self.data)
        wanted = external.locations(proto) if self.folder else []
        return Model(
            proto,
            Weights((), {each: FileSnapshot.take(Path(self.folder, each)) for each in wanted}),
            Source(),
        )

    def check_unchanged(self) -> None:
        for file in self.files:
            with file.open():
                pass


def packaged(model: Model, scratch: Folder, proto: ModelProto | None = None) -> Package:
    """`proto` is a variant of the model's skeleton, which this changes. Weights from memory go in `scratch`."""
    if proto is None and (store := model.source.ort):
        return Package(Span(store, 0, store.size).read(), is_ort=True)
    proto, weights = copy_of(model.skeleton) if proto is None else proto, model.weights
    spell_default_domain(proto)
    if not (weights.lifted or weights.files):
        return Package(proto.SerializeToString())

    spilled = scratch.path / f"weights-{os.urandom(4).hex()}"
    pieces: list[Piece] = []
    places, files, end = [], set(), 0
    for tensor in movable_weights(proto):
        if (piece := raw_bytes(tensor, weights)) is None:
            continue
        weights.tensor(tensor)  # It raises if the payload does not fit the dimensions.
        if (
            isinstance(piece, Span)
            and isinstance(file := piece.store, FileSnapshot)
            and file.path.anchor == spilled.anchor
        ):
            files.add(file)
            places.append((tensor, file.path, piece.offset, piece.length))
        else:
            pieces += [bytes(-end % 64), piece]
            end += -end % 64
            places.append((tensor, spilled, end, size_of([piece])))
            end += size_of([piece])
        point_at(tensor, _PLACED, 0, 0)
    for tensor in all_tensors(proto):
        if not (is_external(tensor) and tensor.external_data[0].value == _PLACED):
            weights.embed(tensor)
    if pieces:
        with spilled.open("wb") as out:
            out.writelines(
                part for piece in pieces for part in ([piece] if isinstance(piece, bytes) else piece.pieces())
            )
    folder = Path(os.path.commonpath([path.parent for _, path, _, _ in places] or [spilled.parent]))
    for tensor, path, offset, length in places:
        point_at(tensor, path.relative_to(folder).as_posix(), offset, length)
    package = Package(proto.SerializeToString(), str(folder), tuple(files))
    package.check_unchanged()
    return package

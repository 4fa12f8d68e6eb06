"""`ox.load`: from any source to a `Model`."""

import io
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, TypeGuard, Union

from google.protobuf.message import DecodeError, EncodeError
from onnx import ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats import external, hub, ort, text, wire
from onnx_explorer.formats.diagnose import not_a_model
from onnx_explorer.formats.paths import snapshot
from onnx_explorer.model.index import MOST_NODES, too_many_nodes
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import all_tensors, copy_of
from onnx_explorer.model.weights import Weights, lift, unreadable
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.storage import Memory, Store

if TYPE_CHECKING:
    import onnx_ir

ModelSource: TypeAlias = Union[str, os.PathLike[str], bytes, IO[bytes], ModelProto, Model, "onnx_ir.Model"]


def load(source: ModelSource, *, revision: str | None = None) -> Model:
    """Open a model without reading its weights.

    `source` is a path, "hf://owner/repo/path.onnx" or a link to a file on the hub, bytes, a binary file,
    an `onnx.ModelProto`, an `onnx_ir.Model` or a `Model`.
    `revision` is a branch, tag or commit on the hub.
    """
    if isinstance(source, str) and hub.is_address(source):
        return _from_hub(hub.HubFile.parse(source, revision))
    if revision is not None:
        raise Error("revision= applies only to an hf:// address. Leave it out for other sources.")
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return _from_path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return _from_store(Memory(bytes(source)), Source(size=len(source)), [])
    if isinstance(source, ModelProto):
        return from_proto(source)
    if _is_ir_model(source):
        return _from_ir(source)
    if hasattr(source, "read"):
        return _from_file(source)
    raise Error(
        f"Cannot load a model from {type(source).__name__}. Give a path, an hf:// address, bytes, a binary "
        "file, an onnx.ModelProto or an onnx_ir.Model. Export other frameworks' models to ONNX first."
    )


def parse(source: str) -> Model:
    """A model from ONNX's text syntax. With no header, it gets versions that ONNX Runtime runs."""
    if not isinstance(source, str):
        raise Error(f"ox.parse takes text, not {type(source).__name__}. To read a file, use ox.load.")
    return from_proto(text.parse_text(source, "onnxtxt", "the text"))


def _from_hub(file: hub.HubFile) -> Model:
    path = file.download()
    model = _from_path(path)
    missing = [location for location, found in model.weights.files.items() if isinstance(found, str)]
    for location in missing:
        file.download_beside(path, location)
    if missing:
        model = _from_path(path)
    return model.twin(replace(model.source, name=f"{file.repository}/{file.path}"))


def _from_path(given: str | os.PathLike[str]) -> Model:
    path, file = snapshot(given)
    source = Source(file.name, path, file.size)
    folders = external.own_folders(path)
    form = text.FORMS.get(path.suffix.lower())
    if form:
        return from_proto(text.read_text(file.name, file, form), source, folders)
    return _from_store(file, source, folders)


def _from_file(file: Any) -> Model:
    if isinstance(file, io.TextIOBase):
        raise Error('The file is open in text mode. Open it with "rb", or give its path.')
    try:
        if _is_unread_file_on_disk(file):
            return _from_path(file.name)  # So its weights stay there, and its data files are found.
        data = file.read()
    except (OSError, ValueError) as error:
        raise Error(f'Cannot read the file: {error}. Open it with "rb", or give its path.') from None
    if not data:
        raise Error("The file is empty or already read to its end. Call seek(0) on it, or give its path.")
    return load(data)


def _is_unread_file_on_disk(file: object) -> bool:
    """Whether opening its name again would give the same bytes as reading it."""
    if not isinstance(file, io.BufferedReader | io.FileIO):
        return False
    name = getattr(file, "name", None)
    if not isinstance(name, str) or not Path(name).is_file():
        return False
    return file.tell() == 0 and os.path.samestat(os.fstat(file.fileno()), Path(name).stat())


def _is_ir_model(source: object) -> TypeGuard["onnx_ir.Model"]:
    module = sys.modules.get("onnx_ir")  # It is slow to import, and whoever has such a model has done that.
    return module is not None and isinstance(source, module.Model)


def _from_ir(model: "onnx_ir.Model") -> Model:
    import onnx_ir

    tensors = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    folders = [Path(each.base_dir).resolve() for each in tensors if isinstance(each, onnx_ir.ExternalTensor)]
    return from_proto(onnx_ir.to_proto(model), folders=list(dict.fromkeys(folders)))


def from_proto(proto: ModelProto, source: Source | None = None, folders: list[Path] | None = None) -> Model:
    """A model that shares nothing with `proto`."""
    if not proto.HasField("graph"):
        raise Error("The ModelProto has no graph. Make one with onnx.helper.make_model(graph).")
    source = source or Source()
    folders = folders or []
    try:
        store = Memory(proto.SerializeToString())
    except EncodeError:
        data, lifted = _lift_one_by_one(proto)
        return _assemble(data, lifted, source, folders)
    return _from_store(store, source, folders)


def _lift_one_by_one(proto: ModelProto) -> tuple[bytes, tuple[Payload, ...]]:
    """Like `wire.read_skeleton`, for a proto past 2 GB, which protobuf cannot serialise whole."""
    proto = copy_of(proto)
    payloads: list[Payload] = []
    for tensor in all_tensors(proto):
        lift(tensor, payloads)
    try:
        return proto.SerializeToString(), tuple(payloads)
    except EncodeError as error:
        raise Error(f"Protobuf cannot hold this model: {error}. Store large tensors in raw_data.") from None


def _from_store(store: Store, source: Source, folders: list[Path]) -> Model:
    name = source.name or "The data"
    if ort.is_ort(store):
        skeleton, payloads, optimizations = ort.read_ort(name, store)
        return Model(skeleton, Weights(payloads), replace(source, ort=store), optimizations=optimizations)
    try:
        data, lifted = wire.read_skeleton(store)
        model = _assemble(data, lifted, source, folders)
    except (wire.WireError, DecodeError) as fault:
        raise not_a_model(name, store, fault) from None
    if not model.skeleton.HasField("graph"):
        raise not_a_model(name, store, None)
    return model


def _assemble(data: bytes, lifted: tuple[Payload, ...], source: Source, folders: list[Path]) -> Model:
    skeleton = ModelProto.FromString(data)
    if len(skeleton.graph.node) >= MOST_NODES:
        raise too_many_nodes()
    # Most models have no external data, and looking through the bytes is far quicker than walking them.
    wanted = external.locations(skeleton) if b"\x08location" in data else []
    weights = Weights(lifted, external.find_files(wanted, folders))
    findings = unreadable(skeleton, weights)
    if not skeleton.opset_import and skeleton.ir_version >= 3:
        hint = "The opsets come last in a file, so it may be cut short. Download or export it again."
        findings += (Finding("error", "opset-missing", "The model imports no opset.", hint),)
    return Model(skeleton, weights, source, findings)

"""One tensor in a `.pb` or `.npy` file."""

import os
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto

from onnx_explorer.errors import Error, legible
from onnx_explorer.formats import external, wire
from onnx_explorer.formats.diagnose import lookalike
from onnx_explorer.formats.paths import snapshot
from onnx_explorer.model.weights import Weights, is_external, location_of
from onnx_explorer.tensors.arrays import as_array
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor
from onnx_explorer.wording import text

_NUMPY = b"\x93NUMPY"
_ZIP = b"PK"


def read_tensor(given: str | os.PathLike[str]) -> Tensor:
    """The tensor in a file. Its contents, not its suffix, decide the format. A `.pb` stays on disk."""
    path, file = snapshot(given)
    if _starts_with(file, _NUMPY):
        return _from_npy(path)
    return _from_pb(path, file)


def read_arrays(given: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an `.npz` file, by name."""
    path, file = snapshot(given)
    try:
        with np.load(path, allow_pickle=False) as archive:
            return {name: as_array(archive[name]) for name in archive.files}
    except Error:
        raise
    except Exception as error:  # noqa: BLE001  zipfile, zlib and NumPy each have their own.
        raise _not_an_archive(path.name, file, error) from None


def _not_an_archive(name: str, file: FileSnapshot, fault: Exception) -> Error:
    if "Object arrays" in str(fault):
        reason = "It holds Python objects; save strings with .astype(str)"
    else:
        reason = "It is damaged, or not an .npz file; save it again with numpy.savez"
    error = Error(f"Cannot read {name}. {reason}.")
    if _starts_with(file, _ZIP):
        return error
    return lookalike(name, file) or error


def _starts_with(file: FileSnapshot, magic: bytes) -> bool:
    with file.open() as read:
        return read(0, len(magic)) == magic


def _from_npy(path: Path) -> Tensor:
    try:
        return ArrayTensor(as_array(np.load(path, allow_pickle=False)), legible(path.stem))
    except Error:
        raise
    except Exception as error:  # noqa: BLE001  A damaged header raises whatever Python's tokeniser does.
        advice = "It is damaged or cut short; save it again."
        if "allow_pickle" in str(error):
            advice = "Save strings with .astype(str)."
        raise Error(f"Cannot read {path.name}: {str(error).rstrip('.')}. {advice}") from None


def _from_pb(path: Path, file: FileSnapshot) -> Tensor:
    try:
        data, payloads = wire.read_skeleton(file, TensorProto)
        proto = TensorProto.FromString(data)
    except wire.CutShortError:
        raise lookalike(path.name, file) or Error(
            f"{path.name} is cut short, or not a tensor. Get it again."
        ) from None
    except (wire.WireError, DecodeError):
        proto = TensorProto()
    if not proto.data_type:
        raise lookalike(path.name, file) or Error(
            f"{path.name} holds neither a TensorProto nor a NumPy array. If it is a model, use ox.load."
        )
    if proto.HasField("segment"):
        raise Error(
            f"{path.name} holds a sequence or an optional, which look alike in a file. Parse it with "
            "onnx.SequenceProto.FromString or onnx.OptionalProto.FromString, and pass the result."
        )
    files = {}
    if is_external(proto):
        files = external.find_files([location_of(proto)], external.own_folders(path))
    return Weights(payloads, files).tensor(proto, text(proto.name) or legible(path.stem))

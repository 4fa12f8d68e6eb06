"""One tensor in a `.pb` or `.npy` file."""

import os
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.formats import external, wire
from onnx_explorer.formats.diagnose import lookalike
from onnx_explorer.formats.paths import snapshot
from onnx_explorer.model.weights import Weights, is_external, location_of
from onnx_explorer.tensors.arrays import as_array
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor

_NUMPY = b"\x93NUMPY"


def read_tensor(given: str | os.PathLike[str]) -> Tensor:
    """The contents, not the suffix, decide which of the two it is. A `.pb` stays on disk."""
    path, file = snapshot(given)
    with file.open() as read:
        is_numpy = read(0, len(_NUMPY)) == _NUMPY
    return _from_npy(path) if is_numpy else _from_pb(path, file)


def read_arrays(given: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an `.npz` file, by name."""
    path, file = snapshot(given)
    try:
        with np.load(path, allow_pickle=False) as archive:
            return {name: as_array(archive[name]) for name in archive.files}
    except Error:
        raise
    except Exception as error:  # noqa: BLE001  zipfile, zlib and NumPy each have their own.
        reason = (
            "It holds Python objects; save strings with .astype(str)"
            if "Object arrays" in str(error)
            else "It is damaged, or not an .npz file; save it again with numpy.savez"
        )
        with file.open() as read:
            is_archive = read(0, 2) == b"PK"
        raise (None if is_archive else lookalike(path.name, file)) or Error(
            f"Cannot read {path.name}. {reason}."
        ) from None


def _from_npy(path: Path) -> Tensor:
    try:
        return ArrayTensor(as_array(np.load(path, allow_pickle=False)), path.stem)
    except Error:
        raise
    except Exception as error:  # noqa: BLE001  A damaged header raises whatever Python's tokeniser does.
        is_pickled = "allow_pickle" in str(error)
        advice = (
            "Save strings with .astype(str)." if is_pickled else "It is damaged or cut short; save it again."
        )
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
    files = external.find_files([location_of(proto)] * is_external(proto), external.own_folders(path))
    return Weights(payloads, files).tensor(proto, "" if proto.name else path.stem)

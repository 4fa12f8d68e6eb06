"""A trace as an `.npz` file."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import replacing, target_path
from onnx_explorer.tensors.dtypes import Array, as_real
from onnx_explorer.wording import text


def save_arrays(values: Mapping[str, Any], given: str | os.PathLike[str]) -> None:
    """One value at a time, so that they are never all in memory."""
    path = target_path(given)
    if path.suffix.lower() != ".npz":
        raise Error(f"A trace is saved as NumPy's .npz. End the name {path.name!r} in .npz.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, value in values.items():
            for name, array in _flattened(key, value):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)


def _flattened(name: str, value: object) -> Iterator[tuple[str, Array]]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(f"{name}[{key}]", each)
    elif value is not None:
        yield name, _in_a_native_type(np.asarray(value))


def _in_a_native_type(array: Array) -> Array:
    if array.dtype == object:  # Saved as objects, they could be read only by unpickling.
        return np.array([text(each) for each in array.flat], str).reshape(array.shape)
    if array.dtype.isbuiltin == 1 or array.dtype.kind == "U":
        return array
    return as_real(array)

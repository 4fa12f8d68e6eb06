"""`ox.to_numpy`, `ox.to_tensor_proto`, `ox.to_ort_value` and `ox.transpose`."""

import operator
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import MapProto, OptionalProto, SequenceProto, SparseTensorProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.formats import external
from onnx_explorer.formats.tensor_files import read_tensor
from onnx_explorer.model.graph import Value
from onnx_explorer.model.protos import dense_parts
from onnx_explorer.model.weights import Weights, is_external, location_of
from onnx_explorer.tensors import ort_values
from onnx_explorer.tensors.arrays import as_array, encode, refuse_copy
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor, whole
from onnx_explorer.wording import text

if TYPE_CHECKING:
    from onnxruntime import OrtValue

_MOST_NESTING = 66  # past NumPy's own limit on axes


def _stored(thing: object) -> Tensor | None:
    """The tensor, unread, if the thing is one that has to be decoded."""
    if isinstance(thing, Tensor):
        return thing
    if isinstance(thing, Value):
        return thing.tensor()
    if isinstance(thing, os.PathLike) or type(thing) is str:
        return read_tensor(thing)
    if isinstance(thing, TensorProto | SparseTensorProto):
        locations = [location_of(part) for part in dense_parts(thing) if is_external(part)]
        return Weights(files=external.find_files(locations, folders=[])).tensor(thing)
    return None


def unwrapped(thing: object) -> Any:
    """One level of a container as a list, dict or None. Anything else comes back as it is."""
    if isinstance(thing, OptionalProto):
        for field, held in thing.ListFields():
            if field.name.endswith("_value"):
                return unwrapped(held)
        return None
    if isinstance(thing, SequenceProto):
        return [item for field, held in thing.ListFields() if field.name.endswith("_values") for item in held]
    if isinstance(thing, MapProto):
        return _as_dict(thing)
    if ort_values.is_ort_value(thing) and not (thing.has_value() and thing.is_tensor()):
        return ort_values.to_python(thing)
    return thing


def _as_dict(proto: MapProto) -> dict[object, object]:
    keys = [*proto.keys, *map(decode_string, proto.string_keys)]
    values = unwrapped(proto.values)
    if not len(keys) == len(set(keys)) == len(values):
        raise Error(
            f"Map {text(proto.name)!r} has {len(set(keys))} distinct keys for {len(values)} values. Write it again."
        )
    return dict(zip(keys, values, strict=True))


def _is_sequence(thing: object) -> bool:
    """A list of numbers or strings, however nested, is one tensor. A list of tensors or maps is a sequence."""
    for _ in range(_MOST_NESTING):
        if not isinstance(thing, list | tuple) or not thing:
            return not (np.isscalar(thing) or isinstance(thing, list | tuple | range))
        thing = thing[0]
    raise Error(f"The list nests more than {_MOST_NESTING} deep, or holds itself. Flatten it.")


def is_list_of_values(original: object, held: object) -> bool:
    """Whether something is a sequence, and not one tensor. `held` is `unwrapped(original)`."""
    return isinstance(held, list | tuple) and (held is not original or _is_sequence(held))


def to_numpy(x: object, *, copy: bool | None = None) -> Any:
    """An array, sharing the argument's memory where the layout allows.

    It takes an array, `TensorProto`, `SparseTensorProto`, `OrtValue`, weight, `.pb` or `.npy` path,
    or anything with DLPack or the buffer protocol. A sequence gives a list, a map a dict and an empty
    optional None. `copy=False` raises instead of copying, and `copy=True` always copies.
    """
    try:
        return _to_numpy(x, copy)
    except RecursionError:
        raise Error("The value nests too deeply, or holds itself. Flatten it.") from None


def _to_numpy(x: object, copy: bool | None) -> object:
    held = unwrapped(x)
    if held is None:
        return None
    if isinstance(held, Mapping):
        return {key: each if np.isscalar(each) else _to_numpy(each, copy) for key, each in held.items()}
    if is_list_of_values(x, held):
        return [_to_numpy(each, copy) for each in held]
    tensor = _stored(held)
    if tensor:
        refuse_copy(copy, "its values are stored in encoded form")
        return tensor.numpy()
    if ort_values.is_ort_value(held):
        return ort_values.to_python(held, copy)
    if _is_foreign_bfloat16(held):
        held = ort_values.from_dlpack(held)  # NumPy's DLPack reader lacks the type.
    return as_array(held, copy)


def _is_foreign_bfloat16(thing: object) -> bool:
    if isinstance(thing, np.ndarray) or not hasattr(thing, "__dlpack__"):
        return False
    return "bfloat16" in str(getattr(thing, "dtype", ""))


def as_tensor(thing: object) -> Tensor:
    """A tensor to look at, of which nothing is read or copied that need not be."""
    return _stored(unwrapped(thing)) or ArrayTensor(_one_array(thing))


def _one_array(thing: object, copy: bool | None = None) -> Array:
    found = to_numpy(thing, copy=copy)
    if isinstance(found, np.ndarray):
        return found
    if found is None:
        kind = "an empty optional"
    elif isinstance(found, dict):
        kind = "a map"
    else:
        kind = "a sequence"
    raise Error(f"This is {kind}, not one tensor. Pass the tensors in it one by one, or stack them.")


def to_tensor_proto(x: object, name: str | None = None) -> TensorProto:
    """A new, dense `TensorProto` from anything that `to_numpy` takes. It keeps its name unless given one."""
    tensor = as_tensor(x)
    if name is None:
        name = tensor.name
    return encode(tensor.read(whole(tensor.shape)), name)


def to_ort_value(x: object, *, copy: bool | None = None) -> "OrtValue":
    """An `OrtValue` from anything that `to_numpy` takes, sharing its memory where the layout allows."""
    if ort_values.is_ort_value(x) and not copy:
        return x
    held = unwrapped(x)
    if is_list_of_values(x, held) and held:
        refuse_copy(copy, "a sequence keeps its own tensors")
        return ort_values.from_arrays([_one_array(each) for each in held])
    if copy:
        return ort_values.from_array(_one_array(x, copy=True))  # One copy is enough.
    return ort_values.from_array(_one_array(x, copy), copy)


def transpose(x: object, perm: Sequence[int] | None = None) -> Any:
    """The axes in the order `perm` (reversed if None), in new, contiguous memory.

    A `TensorProto` or `OrtValue` gives the same kind, and anything else an array.
    """
    array = _one_array(x)
    try:
        axes = None if perm is None else [operator.index(axis) for axis in perm]
        result = array.transpose(axes).copy()
    except (TypeError, ValueError):
        raise Error(
            f"perm={perm!r} does not name each axis of shape {list(array.shape)} once. "
            f"Use an ordering of {tuple(range(array.ndim))}."
        ) from None
    if isinstance(x, TensorProto):
        return encode(result, text(x.name))
    if ort_values.is_ort_value(x):
        return ort_values.from_array(result)
    return result

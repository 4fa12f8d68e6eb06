"""From anything array-like to an array of an ONNX element type."""

import contextlib
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from onnx_explorer.errors import Error
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, code_of, dtype_name, dtype_of

_NOT_A_TENSOR = "Give a NumPy array, a TensorProto, an OrtValue, a weight, or the path of a .npy or .pb file."


def refuse_copy(copy: bool | None, reason: str) -> None:
    """Call it before making a copy. It raises if the user forbade one."""
    if copy is False:
        raise Error(f"copy=False, but {reason}, so it must be copied. Leave copy= out to allow that.")


def as_array(thing: object, copy: bool | None = None) -> Array:
    """An array in this machine's byte order, with strings as Python objects. It shares memory where it can."""
    if isinstance(thing, np.ma.MaskedArray):
        raise Error(
            "A masked array has cells with no value, and a tensor cannot. Call .filled() on it first."
        )
    array = thing if isinstance(thing, np.ndarray) else _from_array_like(thing, copy)
    code = code_of(array.dtype)
    if code is None:
        advice = "Convert it with .astype()."
        if array.dtype.kind == "V":
            advice = (
                "If it held bfloat16 or float8, name the type with .view(ml_dtypes.bfloat16) or the like."
            )
        raise Error(f"ONNX has no element type for NumPy's {array.dtype}. {advice}")
    if code == TensorProto.STRING:
        return _strings(array, copy)
    if not array.dtype.isnative:
        refuse_copy(copy, "the array has the other byte order")
        return np.asarray(array).astype(array.dtype.newbyteorder())
    return np.array(array, copy=copy or None)


def _from_array_like(thing: Any, copy: bool | None) -> Array:
    if hasattr(thing, "__dlpack__"):
        try:
            return np.from_dlpack(thing)
        except (BufferError, RuntimeError, TypeError) as error:
            raise Error(
                f"Cannot read this {type(thing).__name__}: {error}. It must be on the CPU and hold no "
                "gradient; in PyTorch, call .detach().cpu() first."
            ) from None
    if not isinstance(thing, np.generic):
        with contextlib.suppress(TypeError, ValueError):  # It does not have the buffer protocol.
            return np.asarray(memoryview(thing))
    if not (isinstance(thing, int | float | complex | list | tuple | range) or hasattr(thing, "__array__")):
        raise Error(f"Cannot make a tensor from {type(thing).__name__}. {_NOT_A_TENSOR}")
    try:
        if copy is False:
            return np.array(thing, copy=False)
        return np.asarray(thing)
    except ValueError as error:
        refuse_copy(copy, f"a {type(thing).__name__} has no memory to share")
        raise Error(
            f"Cannot make a tensor from this {type(thing).__name__}: {error} Make its rows equal."
        ) from None


def _strings(array: Array, copy: bool | None) -> Array:
    if array.dtype == object:
        wrong = {type(each).__name__ for each in array.flat if not isinstance(each, str | bytes)}
        if wrong:
            raise Error(
                f"The array holds Python objects ({', '.join(sorted(wrong))}), and only strings can be in a "
                "tensor. Convert it with .astype(); integers must fit in 64 bits."
            )
        return array.copy() if copy else array
    refuse_copy(copy, "ONNX holds each string on its own")
    items = array.reshape(-1).tolist()
    if array.dtype.kind == "S":
        items = [decode_string(each) for each in items]
    return np.array(items, object).reshape(array.shape)


def is_literal(thing: object) -> bool:
    """Whether it is one of Python's own numbers, strings or lists, which have no element type yet."""
    return type(thing) in (bool, int, float, complex, str, list, tuple, range)


def typed_literal(array: Array, wanted: DType, subject: str) -> Array:
    """A literal's values in the type that its place needs. Floats may be rounded; nothing else may change."""
    is_other_kind = (array.dtype == object) != (wanted == np.dtype(object))
    if array.size and (is_other_kind or (array.dtype.kind == "c" and wanted.kind != "c")):
        raise Error(
            f"{subject} must be {dtype_name(wanted)}, and was given {dtype_name(array.dtype)}. Convert it."
        )
    with np.errstate(all="ignore"):
        converted = array.astype(wanted)
    if category(wanted) in ("float", "complex"):
        is_kept = np.isfinite(converted) == np.isfinite(array)
    else:
        is_kept = converted == array
    if not np.all(is_kept):
        first_lost = array[~np.asarray(is_kept)].flat[0]
        raise Error(
            f"{subject}: {first_lost} does not fit {dtype_name(wanted)}, "
            "the type that it must have. Change the number, or the type."
        )
    return converted


def encode(array: Array, name: str = "") -> TensorProto:
    """A `TensorProto` of an array as `as_array` gives it."""
    try:
        return numpy_helper.from_array(array, name)
    except UnicodeEncodeError as error:
        raise Error(f"A string cannot be written as UTF-8 ({error.reason}). Pass it as bytes.") from None


def is_packed(code: int) -> bool:
    """Whether a file holds several elements of this type to a byte."""
    dtype = dtype_of(code)
    return dtype is not None and category(dtype) != "string" and bit_width(dtype) < 8

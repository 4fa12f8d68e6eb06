"""ONNX element types and their NumPy counterparts."""

import functools
from typing import Any, Literal, TypeAlias, get_args

import ml_dtypes
import numpy as np
import numpy.typing as npt
from onnx import TensorProto, helper

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Category: TypeAlias = Literal["float", "int", "bool", "complex", "string"]

_DTYPES: dict[int, DType] = {
    code: np.dtype(helper.tensor_dtype_to_np_dtype(code)) for code in helper.get_all_tensor_dtypes()
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_STRING_KINDS = "USOT"  # NumPy's letters for text, bytes, objects and its variable-width strings


def dtype_of(code: int) -> DType | None:
    """The NumPy type for a `TensorProto.DataType`, or None if onnx does not define it."""
    return _DTYPES.get(code)


def code_of(dtype: DType) -> int | None:
    """The `TensorProto.DataType` for a NumPy type, or None if ONNX has none."""
    if dtype.kind in _STRING_KINDS:
        return TensorProto.STRING
    if not dtype.isnative:
        dtype = dtype.newbyteorder()
    return _CODES.get(dtype)


def dtype_name(dtype: DType) -> str:
    return "string" if dtype.kind in _STRING_KINDS else dtype.name


def described(value: Any) -> str:
    """A run-time value's type and shape, such as `float32[2, 3]`."""
    if value is None:
        return "nothing"
    if hasattr(value, "dtype"):
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    if isinstance(value, dict):
        return f"map of {len(value):,}"
    return f"sequence of {len(value):,}"


def element_name(code: int) -> str:
    """The name of a `TensorProto.DataType`, such as `float32`."""
    if code == TensorProto.UNDEFINED:
        return "?"
    dtype = dtype_of(code)
    if dtype is None:
        return f"type {code}"
    return dtype_name(dtype)


@functools.cache
def category(dtype: DType) -> Category:
    """The family of a type. NumPy's own `kind` is "V" for most ml_dtypes."""
    name = dtype_name(dtype)
    categories: tuple[Category, ...] = get_args(Category)
    return next(each for each in categories if each in name)


@functools.cache
def bit_width(dtype: DType) -> int:
    """Bits per element in a file. NumPy holds the 2, 4 and 6-bit types one to a byte."""
    if dtype.itemsize > 1 or category(dtype) == "bool":
        return dtype.itemsize * 8
    limits = ml_dtypes.iinfo if category(dtype) == "int" else ml_dtypes.finfo
    return int(limits(dtype).bits)


def packed_size(dtype: DType, count: int) -> int:
    """The bytes that `count` elements take in a file."""
    return (count * bit_width(dtype) + 7) // 8


def as_real(array: Array) -> Array:
    """The same numbers in a type that NumPy computes with natively; magnitudes for complex ones."""
    kind = category(array.dtype)
    if kind == "complex":
        return np.asarray(np.abs(array))
    if kind == "float":
        return array.astype(np.float64 if array.dtype.itemsize > 4 else np.float32, copy=False)
    if kind == "bool" or bit_width(array.dtype) < 8:
        return array.astype(np.int8)
    return array

"""ONNX element types and their NumPy counterparts."""

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt
from onnx import TensorProto, helper

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]

_DTYPES: dict[int, DType] = {
    code: np.dtype(helper.tensor_dtype_to_np_dtype(code)) for code in helper.get_all_tensor_dtypes()
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


def dtype_of(code: int) -> DType | None:
    """The NumPy type for a `TensorProto.DataType`, or None if onnx does not define it."""
    return _DTYPES.get(code)


def code_of(dtype: DType) -> int | None:
    if dtype.kind in "USOT":
        return TensorProto.STRING
    return _CODES.get(dtype if dtype.isnative else dtype.newbyteorder())


def dtype_name(dtype: DType) -> str:
    return "string" if dtype.kind in "USOT" else dtype.name


def described(value: Any) -> str:
    """A run-time value's type and shape, such as `float32[2, 3]`."""
    if hasattr(value, "dtype"):
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    return (
        "nothing"
        if value is None
        else f"{'map' if isinstance(value, dict) else 'sequence'} of {len(value):,}"
    )


def element_name(code: int) -> str:
    dtype = dtype_of(code)
    if dtype is None:
        return f"type {code}" if code else "?"
    return dtype_name(dtype)


@functools.cache
def category(dtype: DType) -> str:
    """One of float, int, bool, complex and string. NumPy's `kind` is "V" for most ml_dtypes."""
    name = dtype_name(dtype)
    return next(word for word in ("float", "int", "bool", "complex", "string") if word in name)


@functools.cache
def bit_width(dtype: DType) -> int:
    """Bits per element in a file. NumPy holds the 2, 4 and 6-bit types one to a byte."""
    if dtype.itemsize > 1 or category(dtype) == "bool":
        return dtype.itemsize * 8
    return int((ml_dtypes.iinfo if category(dtype) == "int" else ml_dtypes.finfo)(dtype).bits)


def packed_size(dtype: DType, count: int) -> int:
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

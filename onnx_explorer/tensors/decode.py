"""From a `TensorProto` to an array. onnx decodes; this checks the payload against the dimensions first."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, dtype_name, dtype_of, packed_size
from onnx_explorer.tensors.storage import Span
from onnx_explorer.wording import plural, text

RAW_DATA = TensorProto.RAW_DATA_FIELD_NUMBER
_LENGTH_DELIMITED = 2  # a protobuf wire type
# Fields that are wider than the elements which they hold, each with the elements' bits.
_WIDER_FIELDS = {("int32_data", 8), ("int32_data", 16), ("uint64_data", 32)}
_MOST_AXES = 64  # NumPy's own limit


@dataclass(frozen=True)
class Payload:
    """A tensor's data, left where it is stored. `field` is the `TensorProto` field that it encodes."""

    span: Span
    field: int = RAW_DATA

    def fill(self, tensor: TensorProto) -> None:
        """Read the data into the tensor."""
        if self.field == RAW_DATA:
            tensor.raw_data = self.span.read()
        else:
            tensor.MergeFromString(field_header(self.field, self.span.length) + self.span.read())

    def is_raw_for(self, code: int) -> bool:
        """Whether the bytes are laid out as `raw_data` would be, so that any part can be read alone."""
        if self.field == TensorProto.FLOAT_DATA_FIELD_NUMBER:
            return code in (TensorProto.FLOAT, TensorProto.COMPLEX64)
        if self.field == TensorProto.DOUBLE_DATA_FIELD_NUMBER:
            return code in (TensorProto.DOUBLE, TensorProto.COMPLEX128)
        return self.field == RAW_DATA and code != TensorProto.STRING


def field_header(field: int, length: int) -> bytes:
    """The tag and length that lead a length-delimited protobuf field."""
    return _varint(field << 3 | _LENGTH_DELIMITED) + _varint(length)


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first. The top bit says that another byte follows."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def damaged(name: str, fault: str) -> Error:
    subject = f"Tensor {name!r}" if name else "The unnamed tensor"
    return Error(f"{subject} {fault}. It was written wrongly or damaged: export or download it again.")


def checked_shape(name: str, dims: tuple[int, ...]) -> tuple[int, ...]:
    if len(dims) > _MOST_AXES:
        raise damaged(name, f"has {len(dims)} axes, and at most {_MOST_AXES} can be read")
    if any(size < 0 for size in dims):
        raise damaged(name, f"has a negative dimension in {list(dims)}")
    if math.prod(size for size in dims if size) >= 2**59:
        raise damaged(name, f"has dimensions {list(dims)}, more than any memory can address")
    return dims


def checked_dtype(name: str, code: int) -> DType:
    dtype = dtype_of(code)
    if dtype is None:
        raise Error(
            f"Tensor {name!r} has element type {code}, which the installed onnx does not define. "
            "If a newer tool wrote the model, upgrade onnx; otherwise export it again."
        )
    return dtype


def check_length(name: str, dtype: DType, shape: tuple[int, ...], held: int, needed: int, unit: str) -> None:
    if held != needed:
        declared = f"{dtype_name(dtype)}{list(shape)}"
        raise damaged(name, f"is declared {declared}, which takes {plural(needed, unit)}, but holds {held:,}")


def decode_string(data: bytes) -> str | bytes:
    """Text where the bytes are UTF-8, else the bytes themselves."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def decode(tensor: TensorProto, name: str = "") -> Array:
    """The values of a tensor that holds its own data."""
    name = name or text(tensor.name)
    dtype = checked_dtype(name, tensor.data_type)
    shape = checked_shape(name, tuple(tensor.dims))
    count = math.prod(shape)
    if tensor.HasField("segment"):
        raise Error(f"Tensor {name!r} is one segment of a larger tensor. Join the segments to read it.")
    if category(dtype) == "string":
        # onnx's decoder refuses bytes that are not UTF-8 and drops trailing NULs.
        check_length(name, dtype, shape, len(tensor.string_data), count, "string")
        return np.array([decode_string(each) for each in tensor.string_data], dtype=object).reshape(shape)
    if tensor.HasField("raw_data"):
        data = tensor.raw_data
        check_length(name, dtype, shape, len(data), packed_size(dtype, count), "byte")
        return decode_raw(data, tensor.data_type, count).reshape(shape)
    _check_typed_field(tensor, name, dtype, shape)
    return numpy_helper.to_array(tensor)


def _check_typed_field(tensor: TensorProto, name: str, dtype: DType, shape: tuple[int, ...]) -> None:
    """For a tensor whose data is in a field such as `float_data`."""
    field = helper.tensor_dtype_to_field(tensor.data_type)
    held = getattr(tensor, field)
    needed = math.prod(shape)
    if bit_width(dtype) <= 4:
        needed = packed_size(dtype, needed)
    elif category(dtype) == "complex":
        needed *= 2
    check_length(name, dtype, shape, len(held), needed, f"{field} element")
    bits = dtype.itemsize * 8
    if held and (field, bits) in _WIDER_FIELDS:
        numbers = np.array(held)
        if numbers.min() < -(2 ** (bits - 1)) or numbers.max() >= 2**bits:  # onnx would wrap them around
            raise damaged(
                name, f"is {dtype_name(dtype)}, but its {field} holds numbers of more than {bits} bits"
            )


def decode_raw(data: bytes, code: int, count: int) -> Array:
    """`count` elements laid out as in `raw_data`, as a flat, read-only array."""
    dtype = checked_dtype("", code)
    if bit_width(dtype) >= 8:
        return np.frombuffer(data, dtype, count)
    return numpy_helper.to_array(TensorProto(data_type=code, dims=[count], raw_data=data))

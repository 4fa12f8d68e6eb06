"""Seeded arrays of every element type, and the forms in which ONNX stores them."""

import numpy as np
from onnx import TensorProto, helper

from onnx_explorer.tensors.dtypes import bit_width

CODES = sorted(helper.get_all_tensor_dtypes())
SHAPES = [(), (0,), (1,), (7,), (3, 0, 2), (3, 5), (11, 13, 31)]


def type_name(code):
    return TensorProto.DataType.Name(code)


def random_array(code, shape, seed=0):
    """Random bit patterns, so NaNs, -0 and the extremes are all there."""
    random, dtype = np.random.default_rng(seed), np.dtype(helper.tensor_dtype_to_np_dtype(code))
    count = int(np.prod(shape))
    if code == TensorProto.STRING:
        words = ["", "a", "模型", "nul\0", "<b>"]
        return np.array([words[i] for i in random.integers(0, 5, count)], object).reshape(shape)
    patterns = 2 if code == TensorProto.BOOL else 2 ** min(8, bit_width(dtype))
    return random.integers(0, patterns, count * dtype.itemsize).astype(np.uint8).view(dtype).reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == object:
        assert actual.tolist() == expected.tolist()
    else:
        assert actual.tobytes() == expected.tobytes()


def in_typed_field(array, code):
    """Written by the rules in onnx.proto, without onnx's own encoder."""
    tensor, flat = TensorProto(name="w", data_type=code, dims=array.shape), array.reshape(-1)
    field = helper.tensor_dtype_to_field(code)
    if code == TensorProto.STRING:
        items = [each.encode() for each in flat]
    elif field in ("float_data", "double_data"):
        # Appended as bytes: going through Python floats would change a signalling NaN.
        size, header = flat.nbytes, bytearray([TensorProto.DESCRIPTOR.fields_by_name[field].number << 3 | 2])
        header += bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14])
        tensor.MergeFromString(bytes(header) + flat.tobytes())
        return tensor
    elif (bits := bit_width(array.dtype)) <= 4:
        codes = flat.view(np.uint8).tolist()
        items = [
            sum(c << bits * i for i, c in enumerate(codes[at : at + 8 // bits]))
            for at in range(0, len(codes), 8 // bits)
        ]
    elif "float" in array.dtype.name:
        items = flat.view(f"u{array.itemsize}").tolist()
    else:
        items = [int(each) for each in flat]
    getattr(tensor, field).extend(items)
    return tensor

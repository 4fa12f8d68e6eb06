"""The weights that ONNX Runtime's own operators keep in blocks, or with a scale for each direction."""

import math

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.tensors.packed import Transposed, Unpacked, misfit, reshaped
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor, divide_up

_DEFAULT_BITS = 4
_DEFAULT_TABLE_BLOCK = 128
_LSTM_SCALES = {1: 8, 2: 10}  # for each weight among the inputs, where its scale is


def unpacked(weight: Value, user: Node) -> Dequantised | None:
    """What a stored weight stands for in a node that takes it. None if the node is none of these operators."""
    match user.op_type:
        case "MatMulNBits" if user.input_at(1) is weight:
            return _matrix(weight, user)
        case "GatherBlockQuantized" if user.input_at(0) is weight:
            return _table(weight.tensor(), user)
        case "GatherBlockQuantized" if shape := _reshaped_for(user, weight):
            return _table(reshaped(weight.tensor(), shape), user)
        case "DynamicQuantizeLSTM":
            for position, scale_at in _LSTM_SCALES.items():
                if user.input_at(position) is weight:
                    return _gates(weight, user, scale_at)
    return None


def unpacked_shape(weight: Value, user: Node) -> tuple[int, ...] | None:
    """The shape of the real values, where it is not the stored one. No weight is read."""
    if user.op_type not in ("MatMulNBits", "GatherBlockQuantized"):
        return None
    try:
        real = unpacked(weight, user)
    except Error:  # The weight's own view says why.
        return None
    return real.shape if real else None


def _stored(node: Node, position: int) -> Tensor | None:
    value = node.input_at(position)
    if value and not value.is_constant:
        raise Error(f"{value.name!r} is known only when the model runs, and so are the real values.")
    return value.tensor() if value else None


def _middle_code(bits: int) -> Tensor:
    """The zero point of unsigned codes that have none stored."""
    return ArrayTensor(np.array(1 << (bits - 1), np.uint8))


def _matrix(weight: Value, node: Node) -> Dequantised | None:
    """K × N, as a MatMul would take it. The file has a row of blocks for each of its columns."""
    rows, columns = node.int_attribute("K", 0), node.int_attribute("N", 0)
    bits, block = node.int_attribute("bits", _DEFAULT_BITS), node.int_attribute("block_size", 0)
    scales, zeros = _stored(node, 2), _stored(node, 3)
    if scales is None or min(rows, columns, bits, block) <= 0:
        return None
    if node.input_at(4) or node.int_attribute("weight_prepacked", 0):
        raise Error("Its node reorders the codes (g_idx or weight_prepacked), so only the bytes are shown.")
    stored = weight.tensor()
    per_block = (columns, divide_up(rows, block))
    if stored.size * 8 != math.prod(per_block) * block * bits:
        raise misfit(stored, (rows, columns))
    codes = Transposed(Unpacked(stored, (columns, rows), bits))
    if zeros is None:
        zeros = _middle_code(bits)
    elif zeros.dtype == np.uint8:
        zeros = Transposed(Unpacked(zeros, per_block, bits))
    else:
        zeros = Transposed(reshaped(zeros, per_block))
    return Dequantised(codes, Transposed(reshaped(scales, per_block)), zeros, axis=0, block=block)


def _reshaped_for(look_up: Node, weight: Value) -> tuple[int, ...] | None:
    """A table that is tied to the output's matrix is that matrix's bytes, through a Reshape."""
    table = look_up.input_at(0)
    reshape = table.producer if table else None
    if reshape is None or reshape.op_type != "Reshape" or reshape.input_at(0) is not weight:
        return None
    sizes = small_constant(reshape.input_at(1))
    if sizes is None or sizes.dtype.kind != "i" or not sizes.all():
        return None
    shape = sizes.reshape(-1).tolist()
    known = math.prod(size for size in shape if size != -1)
    return tuple(weight.tensor().size // known if size == -1 else size for size in shape)


def _table(codes: Tensor, node: Node) -> Dequantised | None:
    scales, zeros = _stored(node, 2), _stored(node, 3)
    bits, block = node.int_attribute("bits", _DEFAULT_BITS), node.int_attribute("block_size", 0)
    if scales is None or not codes.shape or bits <= 0:
        return None
    if codes.dtype == np.uint8:
        codes = Unpacked(codes, (*codes.shape[:-1], codes.shape[-1] * 8 // bits), bits)
        zeros = Unpacked(zeros, scales.shape, bits) if zeros else _middle_code(bits)
    axis = node.int_attribute("quantize_axis", 1)
    return Dequantised(codes, scales, zeros, axis, block or _DEFAULT_TABLE_BLOCK)


def _gates(weight: Value, node: Node, scale_at: int) -> Dequantised | None:
    """An LSTM has a scale for each direction, or for each column of each."""
    scales, zeros = _stored(node, scale_at), _stored(node, scale_at + 1)
    if scales is None:
        return None
    if len(scales.shape) != 2:
        return Dequantised(weight.tensor(), scales, zeros, axis=0)
    shape = (scales.shape[0], 1, scales.shape[1])
    return Dequantised(weight.tensor(), reshaped(scales, shape), zeros and reshaped(zeros, shape), axis=-1)

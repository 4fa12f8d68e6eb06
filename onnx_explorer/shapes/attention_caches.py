"""The sizes of the caches that ONNX Runtime's attention operators give, where onnx-shape-inference is wrong."""

from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.use import Use

# A cache is [batch, heads, length, width].
_LENGTH, _WIDTH = 2, 3


def with_real_caches(use: Use, inputs: Inputs, claims: list[Known]) -> list[Known]:
    """The outputs that are claimed for a node, corrected if it is one of those operators."""
    outputs = list(claims)
    match use.node.domain, use.node.op_type:
        case "com.microsoft", "GroupQueryAttention" if input_at(inputs, 3):
            length = _grouped_length(inputs)
            outputs[1:3] = [_with_size(cache, _LENGTH, length) for cache in outputs[1:3]]
        case "com.microsoft", "MultiHeadAttention" if len(outputs) > 2:
            # The values may be wider than the keys.
            hidden = outputs[0].shape[-1] if outputs[0].shape else None
            width = sizes.floor_divide(hidden, use.settings().get("num_heads"))
            outputs[2] = _with_size(outputs[2], _WIDTH, width)
    return outputs


def _grouped_length(inputs: Inputs) -> Dim:
    """The past may be a buffer with room to spare, and then it does not grow."""
    past, total = input_at(inputs, 3), input_at(inputs, 6)
    if not (past and past.shape and len(past.shape) == 4 and total and total.contents):
        return None
    length = total.contents[0]
    if isinstance(length, float):
        return None
    return sizes.maximum(past.shape[_LENGTH], length)


def _with_size(cache: Known, axis: int, size: Dim) -> Known:
    if cache.shape is None or len(cache.shape) != 4:
        return cache
    return cache._replace(shape=(*cache.shape[:axis], size, *cache.shape[axis + 1 :]))

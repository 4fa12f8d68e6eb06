"""How to cut down the operators whose sizes are tied by windows, groups, blocks, gates or heads."""

from collections.abc import Callable, Sequence

import numpy as np

from onnx_explorer.operators.cutting import Cut
from onnx_explorer.tensors.tensor import divide_up

_HEAD_SIZE = 4
_GROUPED_HEAD_SIZE = 16  # ONNX Runtime's GroupQueryAttention takes none that is smaller, if it rotates.
_MOST_TOKENS = 3


# Windows.


def _window_sizes(cut: Cut, kernel: Sequence[int]) -> list[int]:
    """Room for the window to take a few steps along each axis."""
    rank = len(kernel)
    strides, dilations = (cut.attribute(name, [1] * rank) for name in ("strides", "dilations"))
    pads = cut.attribute("pads", [0] * 2 * rank)
    sizes = []
    for axis, size in enumerate(cut.real(0)[2:]):
        span = (kernel[axis] - 1) * dilations[axis] + 1
        needed = span + strides[axis] * max(1, cut.longest - 2) - pads[axis] - pads[axis + rank]
        sizes.append(min(size, max(needed, cut.longest)))
    return sizes


def _channels(cut: Cut) -> int:
    return 2 if cut.longest > 2 else 1


def _pool(cut: Cut) -> None:
    cut.resize(
        0, [1, min(cut.real(0)[1], _channels(cut)), *_window_sizes(cut, cut.attribute("kernel_shape"))]
    )


def _convolution(cut: Cut) -> None:
    """The kernel stays whole. Of several groups, two are kept."""
    at = cut.position_of("W") if cut.has(cut.position_of("W")) else cut.position_of("w")
    rows, columns, *kernel = cut.real(at)
    groups = cut.attribute("group", 1)
    kept = min(groups, 2)
    small_rows = kept * min(rows // groups, _channels(cut))
    small_columns = min(columns, _channels(cut))
    cut.set_attribute("group", kept)
    cut.resize(at, [small_rows, small_columns, *kernel])
    if cut.node.op_type == "ConvTranspose":
        pads = cut.attribute("pads", [0])
        strides = cut.attribute("strides", [1])
        least = max(cut.longest - 1, divide_up(2 * max(pads), min(strides)) + 1)
        cut.resize(0, [1, small_rows, *(min(size, least) for size in cut.real(0)[2:])])
        results, small_results = groups * columns, kept * small_columns
    else:
        cut.resize(0, [1, kept * small_columns, *_window_sizes(cut, kernel)])
        results, small_results = rows, small_rows
    for position in list(cut.shapes):
        if cut.real(position) == (results,):  # a bias, or a scale for each channel
            cut.resize(position, [small_results])


def _short_time_fourier(cut: Cut) -> None:
    frame = cut.real(2)[0] if cut.has(2) else cut.setting("frame_length")[0]
    frame, step = min(frame, 2 * cut.longest), min(cut.setting("frame_step")[0], 2)
    cut.set_setting("frame_step", [step])
    cut.set_setting("frame_length", [frame])
    cut.resize(0, [1, min(cut.real(0)[1], frame + 2 * step), *cut.real(0)[2:]])
    cut.resize(2, [frame])


def _group_normalization(cut: Cut) -> None:
    name = "num_groups" if "num_groups" in cut.attributes else "groups"
    groups, axis = cut.attribute(name), -1 if cut.attribute("channels_last", name == "groups") else 1
    channels, kept = cut.real(0)[axis], min(groups, 2)
    small = kept * min(channels // groups, 2)
    cut.set_attribute(name, kept)
    cut.resize_axis(0, axis, small)
    for position in (1, 2):
        cut.resize(position, [small if cut.real(position) == (channels,) else kept])


# Quantisation.


def _blocked(cut: Cut) -> None:
    """QuantizeLinear and DequantizeLinear: one whole block is kept."""
    block, axis = cut.attribute("block_size", 0), cut.attribute("axis", 1)
    if block:
        cut.resize_axis(0, axis, min(cut.real(0)[axis], block))
        for position in (1, 2):
            cut.resize_axis(position, axis, 1)


def _packed_product(cut: Cut) -> None:
    """MatMulNBits: the first block of the first columns."""
    inner, columns, block, bits = (cut.attribute(name, 4) for name in ("K", "N", "block_size", "bits"))
    small_inner, small_columns = min(inner, block), min(columns, cut.longest - 1)
    cut.set_attribute("K", small_inner)
    cut.set_attribute("N", small_columns)
    cut.resize(0, [*(min(size, 2) for size in cut.real(0)[:-1]), small_inner])
    cut.resize(1, [small_columns, 1, block * bits // 8])
    for position in (2, 3):  # scales and zero points, which may be flat
        if cut.has(position):
            cut.resize(position, cut.real(position))
            first = cut.array(position).reshape(columns, -1)[:small_columns, :1]
            cut.resize(position, [small_columns, 1][: len(cut.real(position))])
            cut.take(position, first.reshape(cut.shapes[position]))
    cut.resize(4, [small_inner])
    cut.resize(5, [small_columns])


def _packed_gather(cut: Cut) -> None:
    """GatherBlockQuantized: one block of each of the first rows."""
    rows, across = cut.attribute("gather_axis", 0), cut.attribute("quantize_axis", 1)
    size = min(cut.real(0)[rows], cut.longest)
    for position in (0, 2, 3):
        cut.resize_axis(position, rows, size)
        cut.resize_axis(position, across, 1)
    cut.resize_axis(0, across, divide_up(cut.real(0)[across], cut.real(2)[across]))
    cut.replace(1, np.asarray(np.fmod(cut.array(1), size)))


# Recurrence.


def _recurrent(cut: Cut) -> None:
    is_transposed = cut.node.op_type == "DynamicQuantizeLSTM"
    directions, rows, columns = cut.real(2)
    stacked, hidden = (columns, rows) if is_transposed else (rows, columns)
    gates, small = stacked // hidden, min(hidden, 2)
    features = cut.shapes[0][2]
    cut.set_attribute("hidden_size", small)
    for position, width in ((1, features), (2, small)):
        matrix = [width, gates * small] if is_transposed else [gates * small, width]
        cut.resize(position, [directions, *matrix])
    cut.resize(3, [directions, 2 * gates * small])
    if cut.has(4):
        cut.replace(4, np.minimum(cut.array(4), cut.shapes[0][cut.attribute("layout", 0)]))
    for position in (5, 6):
        cut.resize_axis(position, 2, small)
    cut.resize(7, [directions, 3 * small])
    for position in range(8, 12):
        if len(cut.real(position)) == 2:  # a scale for each column
            cut.resize(position, [directions, gates * small])


# Attention.


def _grouped_attention(cut: Cut) -> None:
    """GroupQueryAttention: a prompt with no past, and heads that share one key."""
    heads = min(cut.attribute("num_heads") // cut.attribute("kv_num_heads"), 2)
    tokens, size = min(cut.real(0)[1], _MOST_TOKENS), _GROUPED_HEAD_SIZE
    cut.set_attribute("num_heads", heads)
    cut.set_attribute("kv_num_heads", 1)
    cut.resize(0, [1, tokens, (heads if cut.has(1) else heads + 2) * size])
    for position in (1, 2):
        cut.resize(position, [1, tokens, size])
    for position in (3, 4):
        cut.resize(position, [1, 1, 0, size])
    cut.resize(5, [1] * len(cut.real(5)))
    cut.replace(5, np.full_like(cut.array(5), tokens - 1))
    cut.replace(6, np.full_like(cut.array(6), tokens))
    for position in (7, 8):
        cut.resize(position, [tokens, size // 2])
    cut.resize(9, [1, tokens])
    if cut.has(9):
        cut.replace(9, np.arange(tokens, dtype=np.int64).reshape(1, tokens))
    cut.resize(10, [1, 1, tokens, tokens])
    cut.resize(11, [heads])


def _attention(cut: Cut) -> None:
    """Those with a query, a key and a value. The key has one head or two, and the query as many or twice that."""
    if "qkv_hidden_sizes" in cut.attributes or (cut.node.domain and cut.node.op_type == "Attention"):
        _projecting_attention(cut)
        return
    is_split = len(cut.real(0)) == 4
    heads = cut.real(0)[1] if is_split else cut.attribute("q_num_heads") or cut.attribute("num_heads")
    key_heads = cut.real(1)[1] if len(cut.real(1)) == 4 else cut.attribute("kv_num_heads", heads)
    small_heads = min(heads, 2)
    small_key_heads = small_heads if heads == key_heads else 1
    for name in ("q_num_heads", "num_heads"):
        cut.set_attribute(name, small_heads)
    cut.set_attribute("kv_num_heads", small_key_heads)
    lengths = []
    for position, count in enumerate((small_heads, small_key_heads, small_key_heads)):
        tokens = min(cut.real(position)[-2], _MOST_TOKENS)
        lengths.append(tokens)
        is_split = len(cut.real(position)) == 4
        cut.resize(position, [1, count, tokens, _HEAD_SIZE] if is_split else [1, tokens, count * _HEAD_SIZE])
    past = 0
    for position in map(cut.position_of, ("past_key", "past_value")):
        if cut.real(position):
            past = min(cut.real(position)[2], 2)
            cut.resize(position, [1, small_key_heads, past, _HEAD_SIZE])
    cut.resize(cut.position_of("bias"), [3 * small_heads * _HEAD_SIZE])
    scores = [1, small_heads, lengths[0], past + lengths[1]]
    for name in ("attn_mask", "attention_bias"):
        _fit_mask(cut, cut.position_of(name), scores)
    _fit_padding(cut, cut.position_of("key_padding_mask"), scores)


def _projecting_attention(cut: Cut) -> None:
    """ONNX Runtime's Attention, which has the weights of the query, key and value inside."""
    heads, tokens = min(cut.attribute("num_heads"), 2), min(cut.real(0)[1], _MOST_TOKENS)
    width = heads * _HEAD_SIZE
    cut.set_attribute("num_heads", heads)
    cut.set_attribute("qkv_hidden_sizes", [width] * 3)
    cut.resize(0, [1, tokens, width])
    cut.resize(1, [width, 3 * width])
    cut.resize(2, [3 * width])
    past = min(cut.real(4)[3], 2) if cut.real(4) else 0
    cut.resize(4, [2, 1, heads, past, _HEAD_SIZE])
    scores = [1, heads, tokens, past + tokens]
    _fit_padding(cut, 3, scores)
    _fit_mask(cut, 5, scores)


def _fit_mask(cut: Cut, position: int, scores: Sequence[int]) -> None:
    shape = cut.real(position)
    cut.resize(position, list(map(min, shape, scores[len(scores) - len(shape) :])))


def _fit_padding(cut: Cut, position: int, scores: Sequence[int]) -> None:
    """A mask by key, or by query and key, or else the number of keys."""
    rank = len(cut.real(position))
    cut.resize(position, [1, *scores[len(scores) + 1 - rank :]])
    if rank == 1:
        cut.replace(position, np.minimum(cut.array(position), scores[-1]))


def _rotary(cut: Cut) -> None:
    data, ids = cut.real(0), cut.position_of("position_ids")
    caches = [cut.position_of(name) for name in ("cos_cache", "sin_cache")]
    tokens = min(data[-2], _MOST_TOKENS)
    rotated = 2 * cut.real(caches[0])[-1]
    heads = data[1] if len(data) == 4 else cut.attribute("num_heads") or data[-1] // rotated
    real_size = data[-1] if len(data) == 4 else data[-1] // heads
    small_heads, size = min(heads, 2), _HEAD_SIZE if rotated == real_size else _HEAD_SIZE + 2
    for name, number in (("num_heads", small_heads), ("rotary_embedding_dim", _HEAD_SIZE)):
        if cut.attribute(name):
            cut.set_attribute(name, number)
    cut.resize(0, [1, small_heads, tokens, size] if len(data) == 4 else [1, tokens, small_heads * size])
    rows = min(cut.real(caches[0])[0], 2 * tokens)
    for position in caches:
        cut.resize(position, [rows, _HEAD_SIZE // 2] if cut.has(ids) else [1, tokens, _HEAD_SIZE // 2])
    if cut.has(ids):
        cut.resize(ids, [1, tokens][: len(cut.real(ids))])
        cut.replace(ids, np.asarray(cut.array(ids) % tokens))


LAYER_RULES: dict[str, Callable[[Cut], None]] = {
    **dict.fromkeys(("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "FusedConv"), _convolution),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool", "QLinearAveragePool"), _pool),
    **dict.fromkeys(("GroupNormalization", "GroupNorm"), _group_normalization),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _blocked),
    "STFT": _short_time_fourier,
    "MatMulNBits": _packed_product,
    "GatherBlockQuantized": _packed_gather,
    **dict.fromkeys(("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"), _recurrent),
    "GroupQueryAttention": _grouped_attention,
    **dict.fromkeys(("Attention", "MultiHeadAttention"), _attention),
    "RotaryEmbedding": _rotary,
}

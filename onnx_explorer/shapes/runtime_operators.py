"""The outputs of ONNX Runtime's own operators that no standard one resembles.

onnx-shape-inference knows some of them, but is slow to import, and wrong about caches.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from onnx import TensorProto

from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.use import ConflictError, Settings, Use

# It gives every output that the operator can have.
Rule: TypeAlias = Callable[[Settings, Inputs], list[Known]]


def runtime_outputs(use: Use, inputs: Inputs) -> list[Known] | None:
    """None if there is no rule, or the node lacks what the rule needs. Raises ConflictError."""
    rule = _RULES.get((use.node.domain, use.node.op_type))
    if rule is None or use.schema:
        return None
    try:
        outputs = rule(use.settings(), inputs)[: len(use.node.output)]
    except (LookupError, TypeError, ValueError):
        return None
    return [each.with_sizes(_unless_malformed) for each in outputs]


def _unless_malformed(size: object) -> Dim:
    """Sizes come from attributes that no schema has checked."""
    return sizes.unless_negative(size) if isinstance(size, int | str) else None


def _given(inputs: Inputs, position: int) -> Known:
    known = inputs[position]
    if known is None:
        raise LookupError
    return known


def _shape(inputs: Inputs, position: int, rank: int) -> Shape:
    """The shape of an input that must have this rank."""
    shape = _given(inputs, position).shape
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise ValueError
    return shape


def _single_number(known: Known | None) -> Dim:
    if known is None or not known.contents or isinstance(known.contents[0], float):
        return None
    return known.contents[0]


def _packed_product(settings: Settings, inputs: Inputs) -> list[Known]:
    """The weight is packed, so attributes give its rows and columns."""
    data = _given(inputs, 0)
    rows, columns = settings["K"], settings["N"]
    if not settings.get("transB", 1):
        rows, columns = columns, rows
    if not data.shape:
        return [Known(data.element)]
    *leading, width = data.shape
    if isinstance(width, int) and isinstance(rows, int) and width != rows:
        raise ConflictError(f"Its input is {width:,} wide, and its weight has {rows:,} rows")
    return [Known(data.element, (*leading, columns))]


def _statistic(shape: Shape | None, axis: int, element: int) -> Known:
    """A mean or deviation over the axes from `axis` on."""
    if shape is None:
        return Known(element)
    return Known(element, (*shape[:axis], *[1] * len(shape[axis:])))


def _simplified_norm(settings: Settings, inputs: Inputs) -> list[Known]:
    shape = _given(inputs, 0).shape
    deviation = _statistic(shape, settings.get("axis", -1), settings.get("stash_type", TensorProto.FLOAT))
    return [Known(_given(inputs, 1).element, shape), deviation]


def _layer_norm(settings: Settings, inputs: Inputs) -> list[Known]:
    """Its optimiser writes this into models from before opset 17, where the standard has none."""
    output, statistic = _simplified_norm(settings, inputs)
    return [output, statistic, statistic]


def _skip_norm(_: Settings, inputs: Inputs) -> list[Known]:
    data = _given(inputs, 0)._replace(contents=None)
    statistic = _statistic(data.shape, -1, TensorProto.FLOAT)
    return [data, statistic, statistic, data]


def _cache_length(settings: Settings, inputs: Inputs, past_length: Dim) -> Dim:
    """Of a GroupQueryAttention. The past may be a buffer with room to spare, and then it does not grow."""
    if settings.get("sliding_window_cache"):
        return past_length
    return sizes.maximum(past_length, _single_number(input_at(inputs, 6)))


def _group_query_attention(settings: Settings, inputs: Inputs) -> list[Known]:
    element = _given(inputs, 0).element
    batch, length, hidden = _shape(inputs, 0, 3)
    heads, cache_heads = settings["num_heads"], settings["kv_num_heads"]
    is_packed = input_at(inputs, 1) is None  # The first input has the keys and values too.
    width = sizes.floor_divide(hidden, heads + 2 * cache_heads if is_packed else heads)
    total = _single_number(input_at(inputs, 6))
    cache = Known(element, (batch, cache_heads, total, width))
    past = input_at(inputs, 3)
    if past:
        _, _, past_length, past_width = _shape(inputs, 3, 4)
        if width is not None and not settings.get("kv_cache_bit_width"):
            past_width = width  # Exporters give it a name, though only this number runs.
        shape = batch, cache_heads, _cache_length(settings, inputs, past_length), past_width
        cache = Known(past.element, shape)
    output = Known(element, (batch, length, sizes.multiply(heads, width)))
    return [output, cache, cache, Known(element, (batch, heads, length, total))]


class Heads(NamedTuple):
    """What each head of a MultiHeadAttention works on."""

    keys: Dim  # how many, with those of the past
    key_width: Dim
    value_width: Dim


def multi_head_sizes(heads: int, inputs: Inputs) -> Heads:
    """Raises LookupError or ValueError if the layout of the inputs is unknown."""
    query, key = _given(inputs, 0).shape or (), input_at(inputs, 1)
    if key is None:  # [batch, length, heads, 3, width]
        _, keys, _, _, key_width = query
        value_width = key_width
    elif input_at(inputs, 2) is None:  # [batch, keys, heads, 2, width]
        _, keys, _, _, key_width = _shape(inputs, 1, 5)
        value_width = key_width
    elif len(key.shape or ()) == 4:  # already split into heads
        _, _, keys, key_width = _shape(inputs, 1, 4)
        value_width = _shape(inputs, 2, 4)[3]
    else:
        _, keys, value_hidden = _given(inputs, 2).shape or ()
        key_width = sizes.floor_divide(_shape(inputs, 0, 3)[2], heads)
        value_width = sizes.floor_divide(value_hidden, heads)
    if input_at(inputs, 6):
        past = _shape(inputs, 6, 4)[2]
        if input_at(inputs, 8):  # The past is a buffer, and this says how much of it is filled.
            past = _single_number(inputs[8])
        keys = sizes.add(past, keys)
    return Heads(keys, key_width, value_width)


def _multi_head_attention(settings: Settings, inputs: Inputs) -> list[Known]:
    query, heads = _given(inputs, 0), settings["num_heads"]
    batch, length, *_ = query.shape or ()
    keys, key_width, value_width = multi_head_sizes(heads, inputs)
    cached = keys
    if input_at(inputs, 6) and input_at(inputs, 8):
        cached = _shape(inputs, 6, 4)[2]
    shapes = [
        (batch, length, sizes.multiply(heads, value_width)),
        (batch, heads, cached, key_width),
        (batch, heads, cached, value_width),
        (batch, heads, length, keys),
    ]
    return [Known(query.element, shape) for shape in shapes]


def _projecting_attention(settings: Settings, inputs: Inputs, past_at: int, element: int) -> list[Known]:
    """It makes its queries, keys and values itself, and has both caches in one tensor."""
    batch, length, _ = _shape(inputs, 0, 3)
    heads = settings["num_heads"]
    third = sizes.floor_divide(_shape(inputs, 1, 2)[1], 3)
    _, key_hidden, value_hidden = settings.get("qkv_hidden_sizes") or [third] * 3
    cached = length
    if input_at(inputs, past_at):
        cached = _shape(inputs, past_at, 5)[3]
        if not settings.get("past_present_share_buffer"):
            cached = sizes.add(cached, length)
    cache = 2, batch, heads, cached, sizes.floor_divide(key_hidden, heads)
    return [Known(element, (batch, length, value_hidden)), Known(element, cache)]


def _attention(settings: Settings, inputs: Inputs) -> list[Known]:
    return _projecting_attention(settings, inputs, 4, _given(inputs, 0).element)


def _quantised_attention(settings: Settings, inputs: Inputs) -> list[Known]:
    return _projecting_attention(settings, inputs, 8, _given(inputs, 2).element)


_RULES: dict[tuple[str, str], Rule] = {
    ("", "LayerNormalization"): _layer_norm,
    ("", "SimplifiedLayerNormalization"): _simplified_norm,
    ("com.microsoft", "Attention"): _attention,
    ("com.microsoft", "GroupQueryAttention"): _group_query_attention,
    ("com.microsoft", "MatMulBnb4"): _packed_product,
    ("com.microsoft", "MatMulNBits"): _packed_product,
    ("com.microsoft", "MultiHeadAttention"): _multi_head_attention,
    ("com.microsoft", "QAttention"): _quantised_attention,
    ("com.microsoft", "SkipLayerNormalization"): _skip_norm,
    ("com.microsoft", "SkipSimplifiedLayerNormalization"): _skip_norm,
}

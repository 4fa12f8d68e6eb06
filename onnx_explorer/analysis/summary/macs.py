"""Multiply-accumulates of the operators that are made of them. This runs in the worker.

Biases, activations and other elementwise work count 0, as is usual.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from onnx import helper

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.shapes.known import Inputs
from onnx_explorer.shapes.runtime_operators import multi_head_sizes
from onnx_explorer.shapes.walker import Frame

# An operator with one of these in its name costs too much to count as 0 for want of a formula.
_COSTLY = (
    "Attention",
    "Conv",
    "MatMul",
    "Gemm",
    "MoE",
    "LSTM",
    "Search",
    "Sampling",
    "SVM",
    "Linear",
    "CDist",
)


class Counts(NamedTuple):
    """Multiply-accumulates by node id. `inclusive` adds to a node what its bodies or function do."""

    own: Counter[str]
    inclusive: Counter[str]
    uncounted: dict[str, str]  # each with the reason


def count_macs(frame: Frame) -> Counts:
    counts = Counts(Counter(), Counter(), {})
    for node in frame.graph.nodes:
        inner = [count_macs(each) for each in frame.inner.get(node, ()) if each.runs]
        if inner:
            _count_inner(frame, node, inner, counts)
        else:
            _count_operator(frame, node, counts)
    return counts


def _count_inner(frame: Frame, node: Node, inner: list[Counts], counts: Counts) -> None:
    """Add what a node's bodies or function do. Of an If's branches, the heavier counts."""
    for each in inner:
        counts.uncounted.update(each.uncounted)
    heaviest = max(inner, key=lambda each: each.own.total())
    repeats = frame.repeats.get(node)
    if isinstance(repeats, int):
        counts.own.update({name: count * repeats for name, count in heaviest.own.items()})
        counts.inclusive.update({name: count * repeats for name, count in heaviest.inclusive.items()})
        counts.inclusive[node.id] += heaviest.own.total() * repeats
    elif heaviest.own.total():
        counts.uncounted[node.id] = "how often its body runs is unknown"


def _count_operator(frame: Frame, node: Node, counts: Counts) -> None:
    if node.schema is None:
        counts.uncounted[node.id] = "its operator is unknown"
        return
    formula = _FORMULAS.get(f"{node.domain}.{node.op_type}") or _FORMULAS.get(node.op_type)
    if formula:
        try:
            counts.own[node.id] = counts.inclusive[node.id] = formula(_Sizes(frame, node))
        except (LookupError, ValueError, TypeError):
            counts.uncounted[node.id] = "its shapes are unknown"
    elif _is_costly(node.op_type):
        counts.uncounted[node.id] = "there is no formula for its operator"


def _is_costly(op_type: str) -> bool:
    is_linear_quantisation = op_type.startswith("QLinear") or "quantizelinear" in op_type.lower()
    return not is_linear_quantisation and any(word in op_type for word in _COSTLY)


class _Sizes:
    """The shapes and attributes of one node. It raises LookupError for a shape that is not all numbers."""

    def __init__(self, frame: Frame, node: Node) -> None:
        self._frame = frame
        self._node = node

    def _of(self, value: Value | None) -> tuple[int, ...]:
        if value is None or not self._frame.get(value).is_static:
            raise LookupError
        return self._frame.get(value).static_shape

    def input(self, position: int) -> tuple[int, ...]:
        return self._of(self._node.input_at(position))

    @property
    def inputs(self) -> Inputs:
        return [self._frame.get(value) if value else None for value in self._node.inputs]

    def number(self, position: int) -> int:
        """The one element of an input."""
        known = self.inputs[position]
        if known is None or not known.contents or not isinstance(known.contents[0], int):
            raise LookupError
        return known.contents[0]

    def has_input(self, position: int) -> bool:
        return self._node.input_at(position) is not None

    @property
    def output(self) -> tuple[int, ...]:
        return self._of(self._node.first_output)

    def setting(self, name: str, default: object = 0) -> Any:
        attribute = self._node.attributes_in_force(self._frame.attributes).get(name)
        if attribute is None:
            return default
        return helper.get_attribute_value(attribute)


Formula: TypeAlias = Callable[[_Sizes], int]


def _matmul(sizes: _Sizes) -> int:
    left = sizes.input(0)
    summed_axis = -1
    if len(left) > 1 and sizes.setting("transA"):
        summed_axis = 0 if sizes.setting("transBatchA") else -2
    return math.prod(sizes.output) * left[summed_axis]


def _conv(sizes: _Sizes, weight_at: int = 1) -> int:
    return math.prod(sizes.output) * math.prod(sizes.input(weight_at)[1:])


def _conv_transpose(sizes: _Sizes) -> int:
    return math.prod(sizes.input(0)) * math.prod(sizes.input(1)[1:])


def _recurrent(sizes: _Sizes, gates: int) -> int:
    *steps, width = sizes.input(0)
    directions = sizes.input(1)[0]
    hidden: int = sizes.setting("hidden_size") or sizes.input(2)[-1]
    return math.prod(steps) * directions * gates * hidden * (width + hidden)


def _linear_model(sizes: _Sizes) -> int:
    rows = math.prod(sizes.input(0)[:-1])
    return rows * len(sizes.setting("coefficients", ()))


def _einsum(sizes: _Sizes) -> int:
    """The product of the sizes of all its indices."""
    equation = sizes.setting("equation", b"").decode().replace(" ", "")
    terms = equation.partition("->")[0].split(",")
    if len(terms) > 2:
        raise LookupError  # The order of the contractions decides.
    extents: dict[str | int, int] = {}
    for position, term in enumerate(terms):
        shape = sizes.input(position)
        before, _, after = term.partition("...")
        # The axes under an ellipsis are numbered from its right end, since they broadcast.
        under_ellipsis = range(len(shape) - len(before) - len(after), 0, -1)
        for label, size in zip([*before, *under_ellipsis, *after], shape, strict=False):
            extents[label] = max(size, extents.get(label, 0))
    if len(terms) == 1:
        return 0  # It only sums or transposes.
    return math.prod(extents.values())


def _attention(sizes: _Sizes) -> int:
    """Scores, then their product with the values."""
    key_count = sizes.input(1)[-2]
    if sizes.has_input(4):  # past keys
        key_count += sizes.input(4)[-2]
    return (math.prod(sizes.input(0)) + math.prod(sizes.output)) * key_count


def _fused_attention(sizes: _Sizes, past_at: int) -> int:
    """ONNX Runtime's, which also projects its input to queries, keys and values."""
    batch, length, _ = sizes.input(0)
    width, projected = sizes.input(1)
    key_count = length
    if sizes.has_input(past_at) and sizes.setting("past_present_share_buffer"):
        key_count += sizes.number(6)
    elif sizes.has_input(past_at):
        key_count += sizes.input(past_at)[3]
    # The queries are as wide as the keys, so this is their width and the values' together.
    attended = (projected + sizes.output[-1]) // 2
    return batch * length * (width * projected + key_count * attended)


def _group_query_attention(sizes: _Sizes) -> int:
    """Its cache may have room to spare, so an input says how many keys there are."""
    key_count = max(sizes.number(6), sizes.output[1])
    return 2 * math.prod(sizes.output) * key_count


def _multi_head_attention(sizes: _Sizes) -> int:
    heads: int = sizes.setting("num_heads")
    keys, key_width, value_width = multi_head_sizes(heads, sizes.inputs)
    if not (isinstance(keys, int) and isinstance(key_width, int) and isinstance(value_width, int)):
        raise LookupError
    return math.prod(sizes.output[:2]) * heads * keys * (key_width + value_width)


# By operator. One with its domain goes before one without.
_FORMULAS: dict[str, Formula] = {
    "MatMul": _matmul,
    "MatMulInteger": _matmul,
    "MatMulInteger16": _matmul,
    "MatMulIntegerToFloat": _matmul,
    "MatMulNBits": _matmul,
    "MatMulBnb4": _matmul,
    "QLinearMatMul": _matmul,
    "FusedMatMul": _matmul,
    "TransposeMatMul": _matmul,
    "DynamicQuantizeMatMul": _matmul,
    "Gemm": _matmul,
    "QGemm": _matmul,
    "FusedGemm": _matmul,
    "Conv": _conv,
    "ConvInteger": _conv,
    "FusedConv": _conv,
    "DeformConv": _conv,
    "QLinearConv": functools.partial(_conv, weight_at=3),
    "ConvTranspose": _conv_transpose,
    "RNN": functools.partial(_recurrent, gates=1),
    "GRU": functools.partial(_recurrent, gates=3),
    "LSTM": functools.partial(_recurrent, gates=4),
    "DynamicQuantizeLSTM": functools.partial(_recurrent, gates=4),
    "Einsum": _einsum,
    "Attention": _attention,
    "com.microsoft.Attention": functools.partial(_fused_attention, past_at=4),
    "QAttention": functools.partial(_fused_attention, past_at=8),
    "GroupQueryAttention": _group_query_attention,
    "MultiHeadAttention": _multi_head_attention,
    "LinearRegressor": _linear_model,
    "LinearClassifier": _linear_model,
}

"""Multiply-accumulates of the operators that are made of them. This runs in the worker.

Biases, activations and other elementwise work count 0, as is usual.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from onnx import helper

from onnx_explorer.model.graph import Node
from onnx_explorer.shapes.walker import Frame

_GATES = {"LSTM": 4, "DynamicQuantizeLSTM": 4, "GRU": 3, "RNN": 1}
# Their cost is not small, and there is no formula for it here.
_UNCOUNTED = (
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
    """By node id. `inclusive` adds to a node what its bodies or function do."""

    own: Counter[str]
    inclusive: Counter[str]
    uncounted: dict[str, str]


class _Sizes:
    """Raises LookupError for any that is unknown."""

    def __init__(self, frame: Frame, node: Node) -> None:
        self._frame, self._node = frame, node

    def _of(self, value: Any) -> tuple[int, ...]:
        known = self._frame.get(value) if value else None
        if known is None or known.shape != known.static_shape:
            raise LookupError
        return known.static_shape

    def input(self, position: int) -> tuple[int, ...]:
        return self._of(self._node.inputs[position])

    def has_input(self, position: int) -> bool:
        return any(self._node.inputs[position : position + 1])

    @property
    def output(self) -> tuple[int, ...]:
        return self._of(self._node.outputs[0])

    def setting(self, name: str, default: Any = 0) -> Any:
        given = self._node.written_attributes().get(name)
        if given and given.ref_attr_name:
            given = self._frame.attributes.get(given.ref_attr_name)
        return helper.get_attribute_value(given) if given else default


def _matmul(sizes: _Sizes) -> int:
    left = sizes.input(0)
    return math.prod(sizes.output) * left[-2 if sizes.setting("transA") and len(left) > 1 else -1]


def _conv(weight: int) -> Callable[[_Sizes], int]:
    return lambda sizes: math.prod(sizes.output) * math.prod(sizes.input(weight)[1:])


def _recurrent(gates: int) -> Callable[[_Sizes], int]:
    def count(sizes: _Sizes) -> int:
        *steps, width = sizes.input(0)
        hidden = sizes.setting("hidden_size") or sizes.input(2)[-1]
        return int(math.prod(steps) * sizes.input(1)[0] * gates * hidden * (width + hidden))

    return count


def _einsum(sizes: _Sizes) -> int:
    terms = sizes.setting("equation", b"").decode().replace(" ", "").partition("->")[0].split(",")
    if len(terms) > 2:
        raise LookupError  # The order of the contractions decides.
    extents: dict[object, int] = {}
    for position, term in enumerate(terms):
        shape, (before, _, after) = sizes.input(position), term.partition("...")
        labels = [*before, *range(len(shape) - len(before) - len(after), 0, -1), *after]
        for label, size in zip(labels, shape, strict=False):
            extents[label] = max(size, extents.get(label, 0))
    return math.prod(extents.values()) * (len(terms) == 2)


def _attention(sizes: _Sizes) -> int:
    """Scores, then their product with the values."""
    query, keys = sizes.input(0), sizes.input(1)[-2] + (sizes.input(4)[-2] if sizes.has_input(4) else 0)
    return (math.prod(query) + math.prod(sizes.output)) * keys


def _fused_attention(sizes: _Sizes) -> int:
    """ONNX Runtime's, which also projects its input to queries, keys and values."""
    if sizes.has_input(4):
        raise LookupError
    (batch, length, _), (width, projected) = sizes.input(0), sizes.input(1)
    return batch * length * (width * projected + length * (projected + sizes.output[-1]) // 2)


_MATRIX = (
    "MatMul MatMulInteger QLinearMatMul Gemm QGemm FusedGemm FusedMatMul DynamicQuantizeMatMul "
    "MatMulIntegerToFloat MatMulInteger16 MatMulNBits MatMulBnb4"
)
_FORMULAS: dict[str, Callable[[_Sizes], int]] = dict.fromkeys(_MATRIX.split(), _matmul)
_FORMULAS |= dict.fromkeys(("Conv", "ConvInteger", "FusedConv", "DeformConv"), _conv(1)) | {
    "QLinearConv": _conv(3)
}
_FORMULAS |= {name: _recurrent(gates) for name, gates in _GATES.items()}
_FORMULAS |= {"Einsum": _einsum, "Attention": _attention, "com.microsoft.Attention": _fused_attention}
_FORMULAS["ConvTranspose"] = lambda sizes: math.prod(sizes.input(0)) * math.prod(sizes.input(1)[1:])
_FORMULAS |= dict.fromkeys(
    ("LinearRegressor", "LinearClassifier"),
    lambda s: math.prod(s.input(0)[:-1]) * len(s.setting("coefficients", ())),
)


def count_macs(frame: Frame) -> Counts:
    counts = Counts(Counter(), Counter(), {})
    for node in frame.graph.nodes:
        inner = [count_macs(each) for each in frame.inner.get(node, ()) if each.runs]
        for each in inner:
            counts.uncounted.update(each.uncounted)
        heaviest = max(inner, key=lambda each: each.own.total(), default=None)  # of an If's branches
        repeats = frame.repeats.get(node)
        if heaviest is None:
            _count_one(frame, node, counts)
        elif isinstance(repeats, int):
            counts.own.update({name: count * repeats for name, count in heaviest.own.items()})
            counts.inclusive.update({name: count * repeats for name, count in heaviest.inclusive.items()})
            counts.inclusive[node.id] += heaviest.own.total() * repeats
        elif heaviest.own.total():
            counts.uncounted[node.id] = "how often its body runs is unknown"
    return counts


def _count_one(frame: Frame, node: Node, counts: Counts) -> None:
    schema = node.schema
    formula = schema and (_FORMULAS.get(f"{node.domain}.{node.op_type}") or _FORMULAS.get(node.op_type))
    if formula:
        try:
            counts.own[node.id] = counts.inclusive[node.id] = formula(_Sizes(frame, node))
        except (LookupError, ValueError, TypeError):
            counts.uncounted[node.id] = "its shapes are unknown"
    elif schema is None:
        counts.uncounted[node.id] = "its operator is unknown"
    elif (
        any(word in node.op_type for word in _UNCOUNTED)
        and not node.op_type.startswith("QLinear")
        and "uantizeLinear" not in node.op_type
    ):
        counts.uncounted[node.id] = "there is no formula for its operator"

"""Sizes that meet in a node, and so must be equal. This looks at an inference, in the worker."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

from onnx_explorer.model.graph import Node
from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.shapes import own_rules, sizes
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.walker import Frame

Pair: TypeAlias = tuple[Dim, Dim]

# For an attention operator, by domain and type: each input that is a cache, and the output that continues it.
CACHE_PORTS = {
    ("", "Attention"): {4: 1, 5: 2},
    ("com.microsoft", "Attention"): {4: 1},
    ("com.microsoft", "GroupQueryAttention"): {3: 1, 4: 2},
    ("com.microsoft", "MultiHeadAttention"): {6: 1, 7: 2},
    ("com.microsoft", "QAttention"): {8: 1},
}


class Meetings(NamedTuple):
    equal: dict[tuple[sizes.Size, sizes.Size], str]  # with the first node in which the two meet
    lengthened: dict[str, sizes.Size]  # each symbol that something is appended to, and how much that is


class _Seen(NamedTuple):
    """A node with what is known around it."""

    node: Node
    frame: Frame

    def known(self, position: int) -> Known:
        value = self.node.input_at(position)
        return self.frame.get(value) if value else Known()

    def shape(self, position: int) -> Shape:
        return self.known(position).shape or ()

    def size(self, position: int, axis: int) -> Dim:
        return _size(self.shape(position), axis)

    def result(self, position: int = 0) -> Shape:
        value = self.node.outputs[position] if position < len(self.node.outputs) else None
        return (value and self.frame.get(value).shape) or ()

    @property
    def shapes(self) -> list[Shape]:
        return [self.shape(position) for position in range(len(self.node.inputs))]


def _size(shape: Shape, axis: int) -> Dim:
    return shape[axis] if -len(shape) <= axis < len(shape) else None


def meetings(top: Frame) -> Meetings:
    found = Meetings({}, {})
    for frame in top.all():
        for node in frame.graph.nodes if frame.runs else ():
            seen = _Seen(node, frame)
            for a, b in _pairs(seen):
                first, second = _usable(a), _usable(b)
                if first is not None and second is not None and first != second:
                    found.equal.setdefault((first, second), node.id)
            for before, added in _appended(seen):
                step = _usable(added)
                if isinstance(before, str) and _usable(before) and sizes.SYMBOL.fullmatch(before) and step:
                    found.lengthened.setdefault(before, step)
    return found


def _usable(size: Dim) -> sizes.Size | None:
    """A broadcast of sizes that are tied is as large as any one of them."""
    if not isinstance(size, str):
        return size
    if size.startswith("Max(") and size.count("(") == 1 and size.endswith(")"):
        size = size[4:-1].split(", ")[-1]
    if sizes.depends_on_data(size) or "Max" in size or "Min" in size:
        return None
    return size


def _pairs(seen: _Seen) -> Iterator[Pair]:
    node = seen.node
    if node.callee:
        return
    if node.op_type in _RULES:
        yield from _RULES[node.op_type](seen)
    elif not node.domain and own_rules.broadcasts(node.schema):
        yield from _broadcast(seen.shapes)


def _appended(seen: _Seen) -> Iterator[Pair]:
    node = seen.node
    if node.op_type == "Concat" and len(node.inputs) == 2:
        axis = node.int_attribute("axis", 0)
        yield seen.size(0, axis), seen.size(1, axis)
        yield seen.size(1, axis), seen.size(0, axis)
    for position in CACHE_PORTS.get((node.domain, node.op_type), ()):
        yield seen.size(position, -2), seen.size(0, -2)


def _broadcast(shapes: Sequence[Shape]) -> Iterator[Pair]:
    for column in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        stretched = [size for size in column if size != 1]
        yield from ((stretched[0], size) for size in stretched[1:])


def _concat(seen: _Seen) -> Iterator[Pair]:
    first = seen.shape(0)
    for other in seen.shapes[1:]:
        if first and len(other) == len(first):
            joined = seen.node.int_attribute("axis", 0) % len(first)
            yield from ((first[axis], other[axis]) for axis in range(len(first)) if axis != joined)


def _matrix_product(seen: _Seen) -> Iterator[Pair]:
    yield seen.size(0, -1), seen.size(1, -2 if len(seen.shape(1)) > 1 else 0)
    yield from _broadcast([seen.shape(0)[:-2], seen.shape(1)[:-2]])


def _gemm(seen: _Seen) -> Iterator[Pair]:
    flag = seen.node.int_attribute
    yield seen.size(0, 0 if flag("transA", 0) else 1), seen.size(1, 1 if flag("transB", 0) else 0)


def _convolution(seen: _Seen) -> Iterator[Pair]:
    yield seen.size(0, 1), sizes.multiply(seen.size(1, 1), seen.node.int_attribute("group", 1))


def _reshape(seen: _Seen) -> Iterator[Pair]:
    """Only to a fixed shape. Any other is worked out from the data's own."""
    if seen.shape(0) and seen.result() and all(isinstance(size, int) for size in seen.result()):
        yield reduce(sizes.multiply, seen.shape(0)), reduce(sizes.multiply, seen.result())


def _recurrence(seen: _Seen) -> Iterator[Pair]:
    batch_axis = 0 if seen.node.int_attribute("layout", 0) else 1
    yield seen.size(0, -1), seen.size(1, -1)
    for state in (5, 6):
        yield seen.size(state, batch_axis), seen.size(0, batch_axis)
        yield seen.size(state, -1), seen.size(2, -1)


def _group_query_attention(seen: _Seen) -> Iterator[Pair]:
    total = seen.known(6).contents or (None,)
    if not isinstance(total[0], float):
        yield total[0], sizes.add(seen.size(3, 2) if seen.shape(3) else 0, seen.size(0, 1))
    yield seen.size(5, 0), seen.size(0, 0)
    for cache in (3, 4):
        yield seen.size(cache, 0), seen.size(0, 0)
        yield seen.size(cache, 3), _size(seen.result(1), 3)


def _attention(seen: _Seen) -> Iterator[Pair]:
    """Its mask covers the keys of the past and the new ones."""
    if not seen.node.domain and seen.size(3, -1) != 1:
        yield seen.size(3, -1), sizes.add(seen.size(4, 2) if seen.shape(4) else 0, seen.size(1, -2))


_RULES: dict[str, Callable[[_Seen], Iterator[Pair]]] = {
    "Attention": _attention,
    "Concat": _concat,
    "Conv": _convolution,
    "ConvInteger": _convolution,
    "GRU": _recurrence,
    "Gemm": _gemm,
    "GroupQueryAttention": _group_query_attention,
    "LSTM": _recurrence,
    "MatMul": _matrix_product,
    "MatMulInteger": _matrix_product,
    "MatMulNBits": lambda seen: iter([(seen.size(0, -1), seen.node.int_attribute("K", 0) or None)]),
    "RNN": _recurrence,
    "Reshape": _reshape,
}

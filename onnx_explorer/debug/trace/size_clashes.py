"""The sizes that made a node fail, worked out from the values that it was given."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from onnx import NodeProto

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.size_origins import BROADCASTING, SizeOrigin, SizeOrigins
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.runtime.stepping.records import Failure

_MOST_FACTORS = 8


class Clash(NamedTuple):
    """`sizes` are those that do not agree, each with where it came from."""

    reason: str
    sizes: list[tuple[int, SizeOrigin]]
    indices: SizeOrigin | None = None  # where they came from, if one is out of range
    rows_needed: int = 0  # for all of the indices


class _Call:
    """The failing node, as it was run."""

    def __init__(self, recorded: Recorded, node: Node, failure: Failure) -> None:
        self.inputs = [value for value in node.inputs if value]
        self.tensors = [recorded.tensor(value, failure.place) for value in self.inputs]
        self.origins = SizeOrigins(recorded, failure.place)
        self.shape = self.origins.shape
        self._integers = {each.name: each.i for each in NodeProto.FromString(failure.proto).attribute}

    def setting(self, name: str, default: int = 0) -> int:
        return self._integers.get(name, default)

    def axis(self) -> int:
        """The attribute, counted from the front. Raises IndexError if the first input has no such axis."""
        return range(len(self.shape(self.inputs[0])))[self.setting("axis")]

    def unequal(self, reason: str, first: tuple[Value, int], second: tuple[Value, int]) -> Clash | None:
        """Of two axes that must be equal. `reason` has a place for each size."""
        sizes = []
        for value, axis in (first, second):
            shape = self.shape(value)
            sizes.append((shape[axis], self.origins.of_axis(value, axis % len(shape))))
        if sizes[0][0] == sizes[1][0]:
            return None
        return Clash(reason.format(sizes[0][0], sizes[1][0]), sizes)


def clash_in(recorded: Recorded, node: Node, failure: Failure) -> Clash | None:
    call = _Call(recorded, node, failure)
    rule = _rule_for(node)
    if rule is None or not call.inputs or not all(call.tensors):
        return None
    try:
        return rule(call)
    except (IndexError, ValueError, ZeroDivisionError, TypeError):
        return None  # The node is malformed in some other way, which the runtime's own words describe.


def _rule_for(node: Node) -> Callable[[_Call], Clash | None] | None:
    if node.schema is None or (node.domain and node.op_type != "FusedMatMul"):
        return None  # It only shares a name with the operator that the rule is for.
    if node.op_type in BROADCASTING and "axis" not in node.schema.attributes:  # Old opsets align by `axis`.
        return lambda call: _broadcast(call, call.inputs)
    return _RULES.get(node.op_type)


def _broadcast(call: _Call, inputs: list[Value], skipped: int = 0) -> Clash | None:
    """The last `skipped` axes do not broadcast."""
    for a, b in itertools.combinations(inputs, 2):
        shared_rank = min(len(call.shape(a)), len(call.shape(b)))
        for axis in range(-1 - skipped, -1 - shared_rank, -1):
            sizes = {call.shape(a)[axis], call.shape(b)[axis]}
            if len(sizes - {1}) > 1:
                reason = f"The sizes {{}} and {{}} meet on axis {axis}, where they must be equal or 1"
                return call.unequal(reason, (a, axis), (b, axis))
    return None


def _product(call: _Call) -> Clash | None:
    a, b = call.inputs[:2]
    if call.setting("transBatchA") or call.setting("transBatchB"):
        return None
    row_axis = -2 if call.setting("transA") else -1
    column_axis = -1 if call.setting("transB") or len(call.shape(b)) == 1 else -2
    reason = "Rows of {} elements cannot be multiplied with columns of {}"
    return call.unequal(reason, (a, row_axis), (b, column_axis)) or _broadcast(call, [a, b], skipped=2)


def _gemm(call: _Call) -> Clash | None:
    are_matrices = all(len(call.shape(value)) == 2 for value in call.inputs[:2])
    return _product(call) if are_matrices else None


def _concat(call: _Call) -> Clash | None:
    first, *others = call.inputs
    rank = len(call.shape(first))
    if any(len(call.shape(value)) != rank for value in others):
        return None
    for value, axis in itertools.product(others, range(rank)):
        if axis != call.axis() and call.shape(value)[axis] != call.shape(first)[axis]:
            reason = f"Only the joined axis may differ, and axis {axis} is both {{}} and {{}}"
            return call.unequal(reason, (first, axis), (value, axis))
    return None


def _conv(call: _Call) -> Clash | None:
    data, kernels = call.inputs[:2]
    if call.setting("group", 1) != 1 or len(call.shape(data)) != len(call.shape(kernels)):
        return None
    return call.unequal("The input has {} channels, and the kernels are made for {}", (data, 1), (kernels, 1))


def _expand(call: _Call) -> Clash | None:
    data, target = call.inputs[:2]
    shape, wanted = call.shape(data), call.origins.numbers(target)
    for axis in range(-1, -1 - min(len(shape), len(wanted)), -1):
        if len({shape[axis], wanted[axis]} - {1}) > 1:
            sizes = [
                (wanted[axis], call.origins.of_element(target, axis % len(wanted))),
                (shape[axis], call.origins.of_axis(data, axis % len(shape))),
            ]
            return Clash(f"Only a size of 1 can be expanded, not {shape[axis]} to {wanted[axis]}", sizes)
    return None


def _reshape(call: _Call) -> Clash | None:
    data, target = call.inputs[:2]
    shape, written = call.shape(data), call.origins.numbers(target)
    if call.shape(target) != (len(written),) or written.count(-1) > 1 or min(written, default=0) < -1:
        return None  # No data would fit it.
    wanted = list(written)
    if not call.setting("allowzero"):
        wanted = [size or shape[at] for at, size in enumerate(written)]
    count, fixed = math.prod(shape), math.prod(size for size in wanted if size != -1)
    if -1 in wanted:
        fits, needs = count % fixed == 0, f"a multiple of {fixed:,}"
    else:
        fits, needs = count == fixed, f"{fixed:,}"
    if fits:
        return None
    reason = f"{list(shape)} has {count:,} elements, and the shape {written} needs {needs}"
    candidates = [at for at, size in enumerate(written) if size > 0]
    if not candidates:
        return Clash(reason, [])

    axes = [(size, call.origins.of_axis(data, axis)) for axis, size in enumerate(shape)]
    real = [(size, origin) for size, origin in axes if origin.kind != "weight"]
    fed_sizes = _products([size for size, origin in real if origin.kind == "input"])

    def suspicion(at: int) -> tuple[bool, ...]:
        """The likeliest is the size that would be right if it were one of those that were fed."""
        right, rest = divmod(count, fixed // wanted[at])
        is_written = call.origins.of_element(target, at).kind == "constant"
        return is_written, not rest and right in fed_sizes, wanted[at] not in shape, not rest

    at = max(candidates, key=suspicion)
    right_size = count / (fixed // wanted[at])
    instead = [each for each in real if each[0] == right_size] or [
        each for each in real if each[0] not in wanted
    ]
    return Clash(reason, [(wanted[at], call.origins.of_element(target, at)), *instead[:1]])


def _products(sizes: list[int]) -> set[int]:
    """Of one or more of the sizes."""
    products: set[int] = set()
    for size in sizes[:_MOST_FACTORS]:
        products |= {size, *(size * each for each in products)}
    return products


def _gather(call: _Call) -> Clash | None:
    table, index_value = call.inputs[:2]
    axis = call.axis()
    size = call.shape(table)[axis]
    assert call.tensors[1]
    indices = call.tensors[1].numpy()
    outside = indices[(indices < -size) | (indices >= size)]
    if not outside.size:
        return None
    reason = f"Index {outside.flat[0]} of {index_value.id!r} is outside axis {axis}, whose size is {size}"
    sizes = [(size, call.origins.of_axis(table, axis))]
    return Clash(reason, sizes, call.origins.of_contents(index_value), int(indices.max()) + 1)


_RULES: dict[str, Callable[[_Call], Clash | None]] = {
    "Concat": _concat,
    "Conv": _conv,
    "Expand": _expand,
    "Gather": _gather,
    "Reshape": _reshape,
    **dict.fromkeys(
        (
            "MatMul",
            "MatMulInteger",
            "FusedMatMul",
        ),
        _product,
    ),
    "Gemm": _gemm,
}

"""How many heads an attention has, from what the file says and with no shape inference."""

from collections.abc import Mapping

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.idioms.operands import (
    integers_in,
    is_fixed,
    is_size,
    number_in,
    only_converts,
    operands,
    operator_of,
    unconverted,
)

_LONGEST_WAY = 32
_ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Neg")
_KEEPING_AXES = (*_ELEMENTWISE, "LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")


def heads_of_operator(node: Node) -> int | None:
    stated = node.int_attribute("num_heads", 0) or node.int_attribute("q_num_heads", 0)
    if stated or node.domain or not node.needs:
        return stated or None
    return heads_of_query(node.needs[0], {})


def heads_of_query(value: Value, unrotated: Mapping[Value, Value]) -> int | None:
    """Follow the third axis from the end back to where its size is written.

    `unrotated` leads from the result of each rotary embedding to its input.
    """
    axis = -3
    most_axes = 4  # With more, the heads may lie along two of them.
    for _ in range(_LONGEST_WAY):
        value = unrotated.get(value, value)
        shape = value.shape
        if shape and len(shape) > most_axes:
            return None
        if (
            shape
            and len(shape) >= 4
            and -axis <= len(shape)
            and isinstance(size := shape[axis], int)
            and size > 0
        ):
            return size
        node = value.producer
        data = [each for each in operands(node) if not is_fixed(each)] if node else []
        is_elementwise = node is not None and operator_of(node) in _ELEMENTWISE
        if is_elementwise:
            data = [each for each in data if not is_size(each)]
        if node is None or not data or (is_elementwise and len(data) > 1):
            return None
        if node.op_type in ("Gather", "Squeeze"):
            most_axes += 1
        if node.op_type == "Transpose":
            order = node.ints_attribute("perm")
            if not -axis <= len(order) <= most_axes or not 0 <= order[axis] < len(order):
                return None
            axis = order[axis] - len(order)
        elif node.op_type == "Reshape":
            sizes = _target_of(node)
            heads_join_batch = len(sizes) == 3 and axis == -3 and _has_four_axes(unconverted(data[0]))
            if not heads_join_batch:
                return _heads_in(sizes, axis, data[0]) if len(sizes) <= most_axes else None
        elif not _keeps_last_axes(node):
            return None
        value = data[0]
    return None


def _has_four_axes(value: Value) -> bool:
    return value.producer is not None and len(value.producer.ints_attribute("perm")) == 4


def _keeps_last_axes(node: Node) -> bool:
    """Whether the heads stay where they are. Query, key and value may be taken apart along the first axis."""
    match operator_of(node):
        case "Gather":
            return node.int_attribute("axis", 0) == 0
        case "Split" | "Concat":
            return node.int_attribute("axis", 0) in (0, 3, -1)
        case "Slice":
            return integers_in(node.input_at(3)) in ([0], [3], [-1])
        case "Squeeze":
            return (node.ints_attribute("axes") or integers_in(node.input_at(1))) == [0]
        case operator:
            return operator in _KEEPING_AXES or operator == "RotaryEmbedding" or only_converts(node)


def _target_of(reshape: Node) -> list[int]:
    """The sizes that it asks for, with 0 for one that is worked out in the run."""
    target = reshape.input_at(1)
    if target is None or target.producer is None or target.producer.op_type != "Concat":
        return integers_in(target) or []
    sizes = []
    for piece in target.producer.needs:
        number = number_in(piece)
        sizes += integers_in(piece) or [int(number) if number and number.is_integer() else 0]
    return sizes


def _heads_in(sizes: list[int], axis: int, whole: Value) -> int | None:
    if len(sizes) < -axis:
        return None
    if len(sizes) >= 4 and sizes[axis] > 0:
        return sizes[axis]
    width = _width_of(whole)
    if axis == -2 and len(sizes) <= 4 and sizes[-1] > 0 and width and width % sizes[-1] == 0:
        return width // sizes[-1]
    return None


def _width_of(value: Value) -> int | None:
    """The size of its last axis, from the projection that makes it."""
    for _ in range(_LONGEST_WAY):
        if value.shape and isinstance(value.shape[-1], int) and value.shape[-1] > 0:
            return value.shape[-1]
        node = value.producer
        if node is None or not node.needs:
            return None
        taken = operands(node)
        match operator_of(node):
            case "MatMul" | "MatMulInteger" | "Gemm":
                shape = unconverted(taken[-1] if len(taken) < 3 else taken[1]).shape
                size = shape[0 if node.int_attribute("transB", 0) else -1] if shape else None
                return size if isinstance(size, int) else None
            case "MatMulNBits":
                return node.int_attribute("N", 0)
            case "Split" if node.int_attribute("axis", 0) in (2, -1):
                sizes = node.ints_attribute("split") or integers_in(node.input_at(1)) or []
                return sizes[node.outputs.index(value)] if len(sizes) == len(node.outputs) else None
            case "Reshape":
                return max([0, *_target_of(node)[-1:]])
            case operator if operator not in _ELEMENTWISE and not only_converts(node):
                return None
        value = next((each for each in taken if not is_fixed(each)), node.needs[0])
    return None

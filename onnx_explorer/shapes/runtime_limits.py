"""Plain sizes that inference lets pass and a run does not, such as more positions than a table has rows."""

from collections.abc import Callable
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.shapes.walker import Frame

_KEEPING_ELEMENTS = ("Cast", "Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Tile", "Unsqueeze")
_MOST_STEPS_BACK = 12


class Gap(NamedTuple):
    """Two sizes that differ, where a node would run if they were equal."""

    one: int
    other: int


def broken_limit(node: Node, frame: Frame) -> list[Gap] | None:
    """None if the node breaks none, as far as can be told."""
    rule = _RULES.get(node.op_type)
    data = node.input_at(0)
    if (
        rule is None
        or (node.domain and node.op_type != "FusedConv")
        or data is None
        or not frame.get(data).is_static
    ):
        return None
    shape = frame.get(data).static_shape
    if not shape or 0 in shape:
        return None
    return rule(node, frame, shape) or None


def _integers(value: Value | None, frame: Frame) -> list[int]:
    """Empty unless all are known."""
    elements = (value and frame.get(value).contents) or ()
    numbers = [each for each in elements if isinstance(each, int)]
    return numbers if len(numbers) == len(elements) else []


def _largest(value: Value | None, frame: Frame, steps: int = _MOST_STEPS_BACK) -> int | None:
    """The largest element of positions that count up. There are too many of them for inference to follow."""
    if numbers := _integers(value, frame):
        return max(numbers)
    node = value.producer if value else None
    if value is None or node is None or node.domain or not steps or 0 in frame.get(value).static_shape:
        return None
    if node.op_type in _KEEPING_ELEMENTS:
        return _largest(node.input_at(0), frame, steps - 1)
    arguments = [_integers(each, frame) for each in node.inputs]
    if node.op_type == "Range" and [len(each) for each in arguments] == [1, 1, 1] and arguments[2][0] > 0:
        positions = range(*(each[0] for each in arguments))
        return positions[-1] if positions else None
    if node.op_type == "Add":
        for offset, other in zip(arguments, reversed(node.inputs), strict=False):
            if len(offset) == 1 and (largest := _largest(other, frame, steps - 1)) is not None:
                return largest + offset[0]
    return None


def _past_the_table(node: Node, frame: Frame, shape: tuple[int, ...]) -> list[Gap]:
    largest = _largest(node.input_at(1), frame)
    rows = shape[node.int_attribute("axis", 0) % len(shape)]
    if largest is None or largest < rows:
        return []
    return [Gap(largest + 1, rows)]


def overhanging_window(node: Node, frame: Frame, shape: tuple[int, ...]) -> list[Gap]:
    """With a stride, onnx rounds the number of windows up to 1 where not even one fits."""
    if "SAME" in str(node.attributes.get("auto_pad")):
        return []
    weight = node.input_at(3 if node.op_type == "QLinearConv" else 1)
    kernel = node.ints_attribute("kernel_shape") or (frame.get(weight).static_shape[2:] if weight else ())
    pads = node.ints_attribute("pads") or [0] * 2 * len(kernel)
    dilations = node.ints_attribute("dilations") or [1] * len(kernel)
    axes = zip(shape[2:], kernel, dilations, pads, pads[len(kernel) :], strict=False)
    gaps = [Gap(size + start + end, (side - 1) * gap + 1) for size, side, gap, start, end in axes]
    return [gap for gap in gaps if gap.one < gap.other]


def _overhanging_frame(node: Node, frame: Frame, shape: tuple[int, ...]) -> list[Gap]:
    window = node.input_at(2)
    lengths = _integers(node.input_at(3), frame) or (frame.get(window).static_shape if window else ())
    return [Gap(size, length) for length, size in zip(lengths, shape[1:], strict=False) if length > size]


def _overlong_reflection(node: Node, frame: Frame, shape: tuple[int, ...]) -> list[Gap]:
    if node.attributes.get("mode") != "reflect":
        return []
    amounts = _integers(node.input_at(1), frame) or node.ints_attribute("pads")
    lengths = [shape[axis % len(shape)] for axis in _integers(node.input_at(3), frame)] or list(shape)
    pairs = zip(lengths * 2, amounts, strict=False)
    return [Gap(length, amount + 1) for length, amount in pairs if amount >= length]


def _uneven_blocks(node: Node, _: Frame, shape: tuple[int, ...]) -> list[Gap]:
    block = max(1, node.int_attribute("blocksize", 1))
    return [Gap(size, size + -size % block) for size in shape[2:] if size % block]


def _too_few_to_choose(node: Node, frame: Frame, shape: tuple[int, ...]) -> list[Gap]:
    size = shape[node.int_attribute("axis", -1) % len(shape)]
    return [Gap(size, k) for k in _integers(node.input_at(1), frame) if k > size]


_RULES: dict[str, Callable[[Node, Frame, tuple[int, ...]], list[Gap]]] = {
    "Conv": overhanging_window,
    "ConvInteger": overhanging_window,
    "QLinearConv": overhanging_window,
    "FusedConv": overhanging_window,
    "Gather": _past_the_table,
    "Pad": _overlong_reflection,
    "SpaceToDepth": _uneven_blocks,
    "STFT": _overhanging_frame,
    "TopK": _too_few_to_choose,
}

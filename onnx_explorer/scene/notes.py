"""The few words beside an operator's name that say what this node does with it."""

import re
from collections.abc import Iterable

from onnx_explorer.model.graph import Node
from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.tensors.dtypes import Array, category, element_name

_SIGNS = {"Add": "+", "Sub": "−", "Mul": "×", "Div": "÷", "Pow": "^", "Mod": "%", "Equal": "=", "Less": "<"}
_SIGNS |= {"Greater": ">", "LessOrEqual": "≤", "GreaterOrEqual": "≥"}
_SHORT_NAMES = {"batch_size": "batch", "sequence_length": "seq", "seq_len": "seq", "num_channels": "channels"}
_SHORTENABLE = re.compile("|".join(_SHORT_NAMES))
RESHAPING = ("Reshape", "Expand")


class DimensionNames:
    """Writes shapes for the picture, with the commonest long names shortened where that is unambiguous."""

    def __init__(self, declared: Iterable[Dim]) -> None:
        names = {name for name in declared if isinstance(name, str)}
        self._shorten = len({self._short(name) for name in names}) == len(names)

    @staticmethod
    def _short(name: str) -> str:
        return _SHORTENABLE.sub(lambda match: _SHORT_NAMES[match[0]], name)

    def sizes(self, shape: Shape) -> list[str]:
        known = ["?" if size is None or str(size).startswith("unk__") else str(size) for size in shape]
        return [self._short(size) for size in known] if self._shorten else known

    def product(self, shape: Shape) -> str:
        if len(shape) == 1:
            return f"[{self.sizes(shape)[0]}]"
        sizes = (size.replace(" ", "") for size in self.sizes(shape))
        return "×".join(f"({size})" if re.search(r"[-+*/]", size) else size for size in sizes) or "scalar"


def _number(array: Array) -> str:
    number = array.flat[0]
    exact = str(number).removesuffix(".0")
    rounded = len(exact) > 8 and category(array.dtype) == "float"
    return f"≈{float(number):.4g}" if rounded else exact


def _ints(node: Node, name: str) -> list[int]:
    return next((list(each.ints[:12]) for each in node.proto.attribute if each.name == name), [])


def _int(node: Node, name: str) -> int | None:
    return next((each.i for each in node.proto.attribute if each.name == name and each.HasField("i")), None)


def _joined(numbers: Iterable[int], between: str = ", ") -> str:
    return between.join(map(str, numbers))


def note(node: Node) -> str:
    operator, inputs = node.op_type, node.inputs
    if operator in _SIGNS and len(inputs) == 2:
        left, right = (small_constant(value, 1) for value in inputs)
        if left is None and right is not None and right.size:
            return f"x {_SIGNS[operator]} {_number(right)}"
        if right is None and left is not None and left.size:
            return f"{_number(left)} {_SIGNS[operator]} x"
        return ""
    if operator == "Transpose":
        return _joined(_ints(node, "perm"))
    if operator == "Cast":
        return f"→ {element_name(code)}" if (code := _int(node, "to")) else ""
    if operator == "Constant" and node.outputs and (array := small_constant(node.outputs[0], 4)) is not None:
        numbers = ", ".join(_number(array.reshape(-1)[i : i + 1]) for i in range(array.size))
        return f"[{numbers}]" if array.ndim else numbers
    if operator == "Gather" and len(inputs) > 1 and (index := small_constant(inputs[1], 1)) is not None:
        return f"index {_number(index)}" if index.size else ""
    if operator == "Slice":
        return _slice_note(node)
    if "Pool" in operator or "Conv" in operator:
        return _window_note(node)
    if operator in ("Squeeze", "Unsqueeze") or operator.startswith("Reduce"):
        given = small_constant(inputs[1]) if len(inputs) > 1 else None
        axes = _ints(node, "axes") if given is None else given.reshape(-1).tolist()
        return f"{'axis' if len(axes) == 1 else 'axes'} {_joined(axes)}" if axes else ""
    if operator in ("Concat", "Split", "Softmax", "LogSoftmax", "ArgMax", "ArgMin"):
        return "" if (axis := _int(node, "axis")) is None else f"axis {axis}"
    return ""


def _slice_note(node: Node) -> str:
    """Only the plain case: one axis, with constant bounds."""
    parts = [small_constant(value, 1) for value in node.inputs[1:]]
    if len(parts) < 3 or any(part is None or not part.size or part.dtype.kind != "i" for part in parts):
        return ""
    start, end, axis, step, *_ = [int(part.flat[0]) for part in parts if part is not None] + [1]
    bounds = f"{start or ''}:{'' if abs(end) >= 2**31 - 1 else end}{'' if step == 1 else f':{step}'}"
    return f"{bounds} on axis {axis}"


def _window_note(node: Node) -> str:
    words = [_joined(_ints(node, "kernel_shape"), "×")] if "Pool" in node.op_type else []
    for name, word in (("strides", "stride"), ("dilations", "dilation")):
        sizes = _ints(node, name)
        if any(size != 1 for size in sizes):
            words.append(f"{word} {sizes[0] if len(set(sizes)) == 1 else _joined(sizes, '×')}")
    if (groups := _int(node, "group") or 1) > 1:
        words.append(f"{groups} groups")
    return ", ".join(filter(None, words))


def is_telling(node: Node) -> bool:
    """Whether the node's name says more than its operator and a serial number do."""
    last = node.name.rpartition("/")[2].lower()
    if node.name.startswith(("/", "node_")) and last.startswith(("node_", node.op_type.lower())):
        return False
    rest = re.sub(r"[\W_\d]+", "", last.replace(node.op_type.lower(), ""))
    return rest not in ("", "n", "node", "op", "po", "token", "quant") and "_output_" not in last

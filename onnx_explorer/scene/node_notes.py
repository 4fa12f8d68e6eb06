"""A node's title, and the few words beside it that say what this node does with its operator."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from onnx_explorer.model.ensembles import is_ensemble, tree_count, tree_parameters
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.patterns.precision import operator_words, plain_operator, precision_of
from onnx_explorer.patterns.quantisation import quantisation_of
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.tensors.dtypes import Array, category, element_name
from onnx_explorer.wording import plural, short_count

_SIGNS = {"Add": "+", "Sub": "−", "Mul": "×", "Div": "÷", "Pow": "^", "Mod": "%", "Equal": "=", "Less": "<"}
_SIGNS |= {"Greater": ">", "LessOrEqual": "≤", "GreaterOrEqual": "≥"}
_BEFORE_RELU = ("Conv", "ConvTranspose", "Gemm", "Add")
_MOST_INTS = 12
_LONGEST_NUMBER = 8  # characters
_TO_THE_END = 2**31 - 1  # Exporters write this, or more, for a slice with no end.
# What converters put in a name that says nothing: ONNX Runtime's optimiser adds "token", Paddle "p2o".
_EMPTY_WORDS = ("", "n", "node", "op", "po", "token", "quant", "q")


def node_title(node: Node, folding: Folding) -> str:
    """Such as `Conv 3×3 · int8`. With nothing folded, the operator as the file has it."""
    if not node.op_type:
        return "(no operator)"
    if not folding.enabled or node.inner_graphs:
        return node.op_type
    name = " ".join(filter(None, [operator_words(node), _kernel(node, folding)]))
    return " · ".join(filter(None, [name, _heads(node), precision_of(node, folding)]))


def _kernel(node: Node, folding: Folding) -> str:
    if plain_operator(node) not in ("Conv", "ConvTranspose", "FusedConv"):
        return ""
    sizes = _ints(node, "kernel_shape")
    weight = node.input_at(3 if node.op_type == "QLinearConv" else 1)
    if not sizes and weight and folding.is_fixed(weight):
        if weight.producer and weight.producer.op_type in ("DequantizeLinear", "Cast"):
            weight = weight.producer.input_at(0)
        if weight and weight.constant:
            sizes = list(weight.constant.dims[2:])
    if len(sizes) < 2:  # A lone number would read as a serial number.
        return ""
    return _joined(sizes, "×")


def _heads(node: Node) -> str:
    if "Attention" not in node.op_type:
        return ""
    heads = node.int_attribute("num_heads", 0) or node.int_attribute("q_num_heads", 0)
    query = node.input_at(0)
    shape = query.shape if query else None
    if not heads and shape and len(shape) == 4 and isinstance(shape[1], int):
        heads = shape[1]
    return plural(heads, "head") if heads > 0 else ""


def note(node: Node) -> str:
    """Such as `x × 2` or `stride 2`. Empty if there is nothing short to say."""
    operator = node.op_type
    if operator in _SIGNS:
        return _arithmetic_note(node)
    if operator in _NOTES:
        return _NOTES[operator](node)
    if is_ensemble(node):
        return _ensemble_note(node)
    if "Pool" in operator or "Conv" in operator:
        return _window_note(node)
    if operator.startswith("Reduce"):
        return _axes_note(node)
    return ""


def clipping_note(node: Node, folding: Folding) -> str:
    """A quantiser drops a Relu where the lowest code stands for zero, and this is all that shows of it."""
    if not folding.enabled or plain_operator(node) not in _BEFORE_RELU:
        return ""
    result = node.first_output
    if not node.op_type.startswith(("QLinear", "QGemm")):
        users = result.consumers if result else ()
        if len(users) != 1 or users[0].op_type != "QuantizeLinear" or users[0] not in folding.wrappers:
            return ""
        result = users[0].first_output
    how = quantisation_of(result) if result else None
    zero = _lone_number(how.zero) if how else None
    if zero is not None and zero.dtype.kind in "iu" and zero.flat[0] == np.iinfo(zero.dtype).min:
        return "clips at 0"
    return ""


def has_telling_name(node: Node) -> bool:
    """Whether the node's name says more than its operator and a serial number do."""
    last = node.name.rpartition("/")[2].lower()
    operator = plain_operator(node).lower()
    is_generated = node.name.startswith(("/", "node_")) and last.startswith(("node_", operator))
    if is_generated or "_output_" in last:
        return False
    return (
        re.sub(r"[\W_\d]+", "", last.replace(node.op_type.lower(), "").replace(operator, ""))
        not in _EMPTY_WORDS
    )


def _number(array: Array, index: int = 0) -> str:
    number = array.flat[index]
    exact = str(number).removesuffix(".0")
    if len(exact) > _LONGEST_NUMBER and category(array.dtype) == "float":
        return f"≈{float(number):.4g}"
    return exact


def _lone_number(value: Value | None) -> Array | None:
    """A constant of exactly one element."""
    array = small_constant(value, most=1)
    if array is not None and array.size:
        return array
    return None


def _ints(node: Node, name: str) -> list[int]:
    return node.ints_attribute(name)[:_MOST_INTS]


def _joined(numbers: Iterable[int], between: str = ", ") -> str:
    return between.join(map(str, numbers))


def _arithmetic_note(node: Node) -> str:
    if len(node.inputs) != 2:
        return ""
    left, right = map(_lone_number, node.inputs)
    if left is None and right is not None:
        return f"x {_SIGNS[node.op_type]} {_number(right)}"
    if right is None and left is not None:
        return f"{_number(left)} {_SIGNS[node.op_type]} x"
    return ""


def _ensemble_note(node: Node) -> str:
    trees = tree_count(node)
    if not trees:
        return ""
    return f"{plural(trees, 'tree')} · {short_count(tree_parameters(node))} params"


def _transpose_note(node: Node) -> str:
    return _joined(_ints(node, "perm"))


def _cast_note(node: Node) -> str:
    element = node.int_attribute("to", 0)
    return f"→ {element_name(element)}" if element else ""


def _constant_note(node: Node) -> str:
    array = small_constant(node.first_output, most=4)
    if array is None:
        return ""
    numbers = ", ".join(_number(array, index) for index in range(array.size))
    return f"[{numbers}]" if array.ndim else numbers


def _gather_note(node: Node) -> str:
    index = _lone_number(node.input_at(1))
    if index is None:
        return ""
    return f"index {_number(index)}"


def _slice_note(node: Node) -> str:
    """Only the plain case: one axis, with constant bounds."""
    numbers = []
    for array in map(_lone_number, node.inputs[1:]):
        if array is None or array.dtype.kind != "i":
            return ""
        numbers.append(int(array.flat[0]))
    if len(numbers) < 3:
        return ""
    start, end, axis, *steps = numbers
    bounds = f"{start or ''}:"
    if abs(end) < _TO_THE_END:
        bounds += str(end)
    if steps and steps[0] != 1:
        bounds += f":{steps[0]}"
    return f"{bounds} on axis {axis}"


def _window_note(node: Node) -> str:
    words = []
    if "Pool" in node.op_type:  # A convolution's kernel shows in its weight.
        words.append(_joined(_ints(node, "kernel_shape"), "×"))
    for name, word in (("strides", "stride"), ("dilations", "dilation")):
        sizes = _ints(node, name)
        if len(set(sizes)) > 1:
            words.append(f"{word} {_joined(sizes, '×')}")
        elif sizes and sizes[0] != 1:
            words.append(f"{word} {sizes[0]}")
    groups = node.int_attribute("group", 1)
    if groups > 1:
        words.append(f"{groups} groups")
    return ", ".join(filter(None, words))


def _axes_note(node: Node) -> str:
    """Newer opsets take the axes as an input."""
    given = small_constant(node.input_at(1))
    if given is None:
        axes = _ints(node, "axes")
    else:
        axes = given.reshape(-1).tolist()
    if len(axes) == 1:
        return f"axis {axes[0]}"
    return f"axes {_joined(axes)}" if axes else ""


def _axis_note(node: Node) -> str:
    axis = node.written_attributes().get("axis")
    if axis and axis.HasField("i"):
        return f"axis {axis.i}"
    return ""


_NOTES: dict[str, Callable[[Node], str]] = {
    "Transpose": _transpose_note,
    "Cast": _cast_note,
    "Constant": _constant_note,
    "Gather": _gather_note,
    "Slice": _slice_note,
    **dict.fromkeys(("Squeeze", "Unsqueeze"), _axes_note),
    **dict.fromkeys(("Concat", "Split", "Softmax", "LogSoftmax", "ArgMax", "ArgMin"), _axis_note),
}

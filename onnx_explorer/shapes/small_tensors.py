"""Follow the elements of small tensors through the arithmetic with which exporters compute shapes.

onnx and onnx-shape-inference each follow only part of it, and only for vectors. The output's shape
is already known here, so NumPy's own indexing on arrays of Python objects does the rest.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import numpy_helper

from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Contents, Inputs, Known, input_at
from onnx_explorer.shapes.sizes import Number
from onnx_explorer.shapes.use import Settings
from onnx_explorer.tensors.dtypes import Array, Category, DType, category, dtype_of

Element: TypeAlias = Number | None  # None is one that is unknown.

_RESHAPING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten")
_REDUCTIONS = {"ReduceProd": sizes.multiply, "ReduceSum": sizes.add}
_UNARY = ("Cast", "Neg", "Abs", "Floor", "Ceil", "Not")
# What each does to two numbers.
_BINARY: dict[str, Callable[[Any, Any], Number]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Mod": operator.mod,
    "Max": max,
    "Min": min,
    "And": operator.and_,
    "Or": operator.or_,
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "LessOrEqual": operator.le,
    "GreaterOrEqual": operator.ge,
}
# What `sizes.calculate` calls those that it can do.
_SYMBOLIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "Mod": "Mod", "Max": "Max", "Min": "Min"}


def contents_of(op_type: str, settings: Settings, inputs: Inputs, output: Known) -> Contents | None:
    """The elements of a standard node's one output. None if it is not small, or none of them is known."""
    dtype = dtype_of(output.element)
    if dtype is None or not output.is_small or input_at(inputs, 0) is None:
        return None
    try:
        found = _compute(op_type, settings, inputs, output.static_shape, category(dtype))
        if found is None:
            return None
        elements = np.broadcast_to(np.asarray(found, object), output.static_shape).reshape(-1)
        contents = tuple(_as_stored(each, dtype) for each in elements)
    except (ArithmeticError, IndexError, KeyError, TypeError, ValueError):
        return None  # An index that is unknown or out of range, or a node that is not valid.
    if contents and all(each is None for each in contents):
        return None
    return contents


def _as_stored(element: Element, dtype: DType) -> Element:
    """A number, rounded as its type would round it."""
    if element is None or isinstance(element, str):
        return element
    with np.errstate(all="ignore"):
        stored: Number = dtype.type(element).item()
    return stored


def _compute(
    op_type: str, settings: Settings, inputs: Inputs, shape: tuple[int, ...], kind: Category
) -> object:
    """Elements that broadcast to the output's `shape`, or None. `kind` is the output's too."""
    given = [each for each in inputs if each]
    if op_type in ("Shape", "Size"):
        return _measured(op_type, settings, given[0])
    if op_type == "ConstantOfShape":
        return numpy_helper.to_array(settings["value"]).item() if "value" in settings else 0
    if not all(each.is_small for each in given) or all(each.contents is None for each in given):
        return None
    data, *rest = (each.objects() for each in given)
    if op_type in _RESHAPING:
        return data.reshape(shape)
    if op_type in _UNARY:
        return _elementwise(functools.partial(_unary, op_type, kind), data)
    if op_type in _BINARY and not settings.get("fmod"):
        for operand in rest:
            data = _elementwise(functools.partial(_binary, op_type, kind), data, operand)
        return data
    if op_type in _REDUCTIONS and math.prod(shape) == 1 and kind == "int":
        return functools.reduce(_REDUCTIONS[op_type], data.flat)
    match op_type:
        case "Expand":
            return data
        case "Concat":
            return np.concatenate([data, *rest], settings["axis"])
        case "Transpose":
            return data.transpose(settings.get("perm"))
        case "Gather":
            return data.take(rest[0].astype(np.int64), settings.get("axis", 0))
        case "Slice":
            return _sliced(data, slice_cuts(settings, inputs))
        case "Range" if kind == "int":
            return list(range(*(each.item() for each in (data, *rest))))
        case "Where":
            return _elementwise(_where, data, *rest)
    return None


def _measured(op_type: str, settings: Settings, data: Known) -> object:
    """The output of Shape or Size."""
    if data.shape is None:
        return None
    if op_type == "Size":
        return functools.reduce(sizes.multiply, (1, *data.shape))
    return list(data.shape[settings.get("start", 0) : settings.get("end")])


class Cut(NamedTuple):
    """What a Slice takes on one axis."""

    axis: int
    start: Element
    end: Element
    step: Element


def slice_cuts(settings: Settings, inputs: Inputs) -> list[Cut]:
    """Raises ValueError or TypeError if the axes are unknown."""

    def argument(position: int, name: str) -> Sequence[Element] | None:
        known = input_at(inputs, position)
        if known is None:
            return settings.get(name)  # Before opset 10 it was an attribute.
        if not known.is_small:
            raise ValueError
        return list(known.objects().flat)

    starts, ends = argument(1, "starts"), argument(2, "ends")
    if starts is None or ends is None:
        raise ValueError
    axes = argument(3, "axes") or range(len(starts))
    steps = argument(4, "steps") or [1] * len(starts)
    cuts = []
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if not isinstance(axis, int):
            raise TypeError
        cuts.append(Cut(axis, start, end, step))
    return cuts


def _sliced(data: Array, cuts: list[Cut]) -> Array | None:
    window = [slice(None)] * data.ndim
    for axis, *bounds in cuts:
        if not all(isinstance(bound, int) for bound in bounds):
            return None
        window[axis % data.ndim] = slice(*bounds)
    return data[tuple(window)]


def _elementwise(function: Callable[..., Element], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _where(condition: Element, if_true: Element, if_false: Element) -> Element:
    if condition is True or if_true == if_false:
        return if_true
    if condition is False:
        return if_false
    return None


def _unary(op_type: str, kind: Category, x: Element) -> Element:
    if x is None:
        return None
    if op_type == "Not":
        return not x
    if isinstance(x, str):
        return _symbolic_unary(op_type, kind, x)
    match op_type:
        case "Neg":
            return -x
        case "Abs":
            return abs(x)
        case "Floor":
            return math.floor(x)
        case "Ceil":
            return math.ceil(x)
    return x  # A Cast happens when the result is stored.


def _symbolic_unary(op_type: str, kind: Category, x: str) -> Element:
    match op_type:
        case "Neg":
            return sizes.calculate("-", 0, x)
        case "Abs" if sizes.at_least(x, 0):
            return x
        case "Floor":
            return sizes.calculate("floor", x)
        case "Ceil":
            return sizes.calculate("ceiling", x)
        case "Cast":
            return _symbolic_cast(x, kind)
    return None


def _symbolic_cast(x: str, kind: Category) -> Element:
    if kind == "bool":
        return True if sizes.at_least(x, 1) else None
    if kind == "float" or "/" not in x or sizes.expression(x).is_integer:
        return x
    if sizes.at_least(x, 0):  # A cast rounds toward zero.
        return sizes.calculate("floor", x)
    return None


def _binary(op_type: str, kind: Category, a: Element, b: Element) -> Element:
    if a is None or b is None:
        return None
    if op_type == "Div" and kind == "int":
        return _divide_toward_zero(a, b)
    if not (isinstance(a, str) or isinstance(b, str)):
        return _BINARY[op_type](a, b)
    if op_type in _SYMBOLIC:
        return sizes.calculate(_SYMBOLIC[op_type], a, b)
    # A comparison is decided if it comes out alike for every order that the two can be in.
    outcomes = {_BINARY[op_type](sign, 0) for sign in _possible_signs(a, b)}
    return outcomes.pop() if len(outcomes) == 1 else None


def _divide_toward_zero(a: Number, b: Number) -> Element:
    if isinstance(a, float) or isinstance(b, float):
        return None
    if isinstance(a, int) and isinstance(b, int):
        return math.trunc(Fraction(a, b))
    if sizes.at_least(a, 0) and sizes.at_least(b, 1):
        return sizes.floor_divide(a, b)
    return None


def _possible_signs(a: Number, b: Number) -> list[int]:
    """Which of -1, 0 and 1 the sign of a - b may be."""
    signs = []
    if not sizes.at_least(a, b):
        signs.append(-1)
    if not sizes.at_least(b, a):
        signs.append(1)
    gap = sizes.calculate("-", a, b)
    are_apart = gap is not None and (sizes.at_least(gap, 1) or sizes.at_least(-1, gap))
    if not are_apart:
        signs.append(0)
    return signs

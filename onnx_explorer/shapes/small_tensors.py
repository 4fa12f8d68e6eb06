"""Follow the elements of small tensors through the arithmetic with which exporters compute shapes.

onnx and onnx-shape-inference each follow only part of it, and only for vectors. The output's shape
is already known here, so NumPy's own indexing on arrays of Python objects does the rest.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import numpy_helper

from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Contents, Known
from onnx_explorer.tensors.dtypes import DType, category, dtype_of

Inputs = Sequence[Known | None]
_RESHAPING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten")


def contents_of(
    op_type: str, attributes: Mapping[str, Any], inputs: Inputs, output: Known
) -> Contents | None:
    dtype = dtype_of(output.element)
    if dtype is None or not output.is_small or not inputs or inputs[0] is None:
        return None
    try:
        found = _compute(op_type, attributes, inputs[0], inputs, output.static_shape, category(dtype))
        if found is None:
            return None
        items = np.broadcast_to(np.asarray(found, object), output.static_shape).reshape(-1)
        contents = tuple(_as_stored(each, dtype) for each in items)
    except (ArithmeticError, IndexError, KeyError, TypeError, ValueError):
        return None  # An index that is unknown or out of range, or a node that is not valid.
    return contents if not contents or any(each is not None for each in contents) else None


def _as_stored(item: Any, dtype: DType) -> Any:
    if item is None or isinstance(item, str):
        return item
    with np.errstate(all="ignore"):
        return dtype.type(item).item()


def _compute(
    op_type: str,
    attributes: Mapping[str, Any],
    first: Known,
    inputs: Inputs,
    shape: tuple[int, ...],
    kind: str,
) -> Any:
    if op_type == "Shape":
        return first.shape and list(first.shape[attributes.get("start", 0) : attributes.get("end")])
    if op_type == "Size":
        return None if first.shape is None else functools.reduce(sizes.multiply, (1, *first.shape))
    if op_type == "ConstantOfShape":
        return numpy_helper.to_array(attributes["value"]).item() if "value" in attributes else 0
    given = [each for each in inputs if each]
    if not all(each.is_small for each in given) or all(each.contents is None for each in given):
        return None
    data, *rest = (each.objects() for each in given)
    if op_type in _RESHAPING:
        return data.reshape(shape)
    match op_type:
        case "Expand":
            return data
        case "Concat":
            return np.concatenate([data, *rest], attributes["axis"])
        case "Transpose":
            return data.transpose(attributes.get("perm"))
        case "Gather":
            return data.take(rest[0].astype(np.int64), attributes.get("axis", 0))
        case "Slice":
            cuts = {axis % data.ndim: slice(*bounds) for axis, *bounds in slice_bounds(attributes, inputs)}
            return data[tuple(cuts.get(axis, slice(None)) for axis in range(data.ndim))]
        case "Range" if kind == "int":
            return list(range(*(each.item() for each in (data, *rest))))
        case "ReduceProd" | "ReduceSum" if math.prod(shape) == 1 and kind == "int":
            return functools.reduce(sizes.multiply if op_type == "ReduceProd" else sizes.add, data.flat)
        case "Where":
            return np.frompyfunc(
                lambda c, a, b: a if c is True or a == b else b if c is False else None, 3, 1
            )(data, *rest)
    if op_type in _UNARY:
        return np.frompyfunc(lambda x: None if x is None else _UNARY[op_type](x, kind), 1, 1)(data)
    if op_type in _BINARY and not attributes.get("fmod"):
        apply = np.frompyfunc(functools.partial(_binary, op_type, kind), 2, 1)
        return functools.reduce(apply, rest, data)
    return None


def slice_bounds(attributes: Mapping[str, Any], inputs: Inputs) -> list[tuple[Any, ...]]:
    """Axis, start, end and step, with None for a bound that is unknown. Raises if the axes are unknown."""

    def given(position: int, name: str) -> Any:
        known = inputs[position] if position < len(inputs) else None
        if known is None:
            return attributes.get(name)
        if not known.is_small:
            raise ValueError
        # To Python's slice, None would mean "to the end".
        return [math.nan if each is None else each for each in known.objects().flat]

    starts, ends = given(1, "starts"), given(2, "ends")
    axes = given(3, "axes") or range(len(starts))
    return list(
        zip(map(operator.index, axes), starts, ends, given(4, "steps") or [1] * len(starts), strict=True)
    )


def _cast(x: Any, kind: str) -> Any:
    if not isinstance(x, str):
        return x
    if kind == "bool":
        return True if sizes.at_least(x, 1) else None
    if kind == "float" or sizes.expression(x).is_integer:
        return x
    return sizes.calculate("floor", x) if sizes.at_least(x, 0) else None


_UNARY: dict[str, Callable[[Any, str], Any]] = {
    "Cast": _cast,
    "Neg": lambda x, _: sizes.calculate("-", 0, x) if isinstance(x, str) else -x,
    "Abs": lambda x, _: (x if sizes.at_least(x, 0) else None) if isinstance(x, str) else abs(x),
    "Floor": lambda x, _: sizes.calculate("floor", x) if isinstance(x, str) else math.floor(x),
    "Ceil": lambda x, _: sizes.calculate("ceiling", x) if isinstance(x, str) else math.ceil(x),
    "Not": lambda x, _: not x,
}
_BINARY: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "Add": (operator.add, "+"),
    "Sub": (operator.sub, "-"),
    "Mul": (operator.mul, "*"),
    "Div": (operator.truediv, "/"),
    "Mod": (operator.mod, "Mod"),
    "Max": (max, "Max"),
    "Min": (min, "Min"),
    "And": (operator.and_, ""),
    "Or": (operator.or_, ""),
    "Equal": (operator.eq, ""),
    "Less": (operator.lt, ""),
    "Greater": (operator.gt, ""),
    "LessOrEqual": (operator.le, ""),
    "GreaterOrEqual": (operator.ge, ""),
}


def _binary(op_type: str, kind: str, a: Any, b: Any) -> Any:
    plain, symbolic = _BINARY[op_type]
    if a is None or b is None:
        return None
    if op_type == "Div" and kind == "int":
        # ONNX rounds toward zero.
        if isinstance(a, int) and isinstance(b, int):
            return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return sizes.floor_divide(a, b) if sizes.at_least(a, 0) and sizes.at_least(b, 1) else None
    if not (isinstance(a, str) or isinstance(b, str)):
        return plain(a, b)
    if symbolic:
        return sizes.calculate(symbolic, a, b)
    # A comparison: decided if it comes out alike for every order that the two can be in.
    below, above = not sizes.at_least(a, b), not sizes.at_least(b, a)
    gap = sizes.calculate("-", a, b)
    apart = gap is not None and (sizes.at_least(gap, 1) or sizes.at_least(-1, gap))
    outcomes = {plain(order, 0) for order, possible in ((-1, below), (0, not apart), (1, above)) if possible}
    return outcomes.pop() if len(outcomes) == 1 else None

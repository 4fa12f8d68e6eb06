"""Inputs small enough to type, such as a flag, a sample rate or a few scales."""

import math

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.arrays import typed_literal
from onnx_explorer.tensors.dtypes import Array, category, dtype_name
from onnx_explorer.wording import plural, shorten

_MOST_ELEMENTS = 4
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_EXAMPLES = {"bool": "true or false", "int": "a whole number, such as 16000"}


def scalar_inputs(model: Model) -> list[Value]:
    return [value for value in model.inputs if 0 < element_count(value) <= _MOST_ELEMENTS]


def element_count(value: Value) -> int:
    """0 unless it is a tensor of a fixed size."""
    if value.dtype is None or value.shape is None or not value.declared_type.HasField("tensor_type"):
        return 0
    return math.prod(size if isinstance(size, int) else 0 for size in value.shape)


def parse_feed(value: Value, typed: str) -> Array:
    """The feed that text stands for. Commas separate the elements of an input that has several."""
    dtype, count, subject = value.dtype, element_count(value), f"Input {value.name!r}"
    assert dtype is not None
    kind = category(dtype)
    terms = [typed]
    if kind != "string" or count > 1:
        terms = [term.strip() for term in typed.strip("[] ").split(",")]
    if len(terms) != count:
        raise Error(
            f"{subject} takes {plural(count, 'value')}, and was given {len(terms):,}. A comma separates values."
        )
    elements = []
    for term in terms:
        try:
            elements.append(typed_literal(_literal(term, kind), dtype, subject))
        except (KeyError, ValueError, OverflowError):
            raise Error(
                f"{subject} is {dtype_name(dtype)}, which cannot hold {shorten(term, 40)!r}. "
                f"Type {_EXAMPLES.get(kind, 'a number, such as 0.5')}, or nothing to have it generated."
            ) from None
    return np.stack(elements).reshape(np.array(value.shape, int))


def _literal(term: str, kind: str) -> Array:
    number = term.replace("−", "-")
    match kind:
        case "string":
            return np.array(term, object)
        case "bool":
            return np.array(_FLAGS[term.lower()])
        case "int":
            return np.array(int(number), np.int64 if int(number) < 0 else np.uint64)
        case "complex":
            return np.array(complex(number))
    return np.array(float(number))

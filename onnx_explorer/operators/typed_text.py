"""Shapes, values and attributes as people type them. Nothing typed is evaluated."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
from onnx import AttributeProto

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.schemas import Schema, kind_wanted
from onnx_explorer.tensors.arrays import typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, category
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import text

MOST_ELEMENTS = 1_000_000
TYPEABLE = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")
_TRUTHS = {"true": 1, "false": 0}


def _numbers(typed: str, subject: str) -> list[Any]:
    def number(word: str) -> Any:
        try:
            return (
                _TRUTHS[word.lower()]
                if word.lower() in _TRUTHS
                else int(word)
                if re.fullmatch(r"[-+]?\d{1,19}", word)
                else float(word)
            )
        except ValueError:
            raise Error(
                f"{subject}: {word[:30]!r} is not a number. Separate numbers with commas or spaces."
            ) from None

    return [
        number(word)
        for word in re.findall(r"[^\s,;()\[\]]+", unicodedata.normalize("NFKC", typed).replace("−", "-"))
    ]


def _strings(typed: str) -> list[str]:
    return [each.strip().strip("'\"") for each in typed.strip().strip("[]").split(",")]


def typed_shape(typed: str, subject: str) -> tuple[int, ...]:
    sizes = _numbers(re.sub("[x×]", " ", typed), subject)
    if (
        not all(isinstance(size, int) and 0 <= size <= MOST_ELEMENTS for size in sizes)
        or len(sizes) > 8
        or math.prod(sizes) > MOST_ELEMENTS
    ):
        raise Error(
            f"{subject} must be up to 8 whole numbers, with a product of at most {MOST_ELEMENTS:,}. Try 2, 3."
        )
    return tuple(sizes)


def typed_values(typed: str, dtype: DType, subject: str) -> Array:
    """Flat."""
    if category(dtype) == "string":
        return np.array(_strings(typed), object)
    return typed_literal(np.array(_numbers(typed, subject)), dtype, subject)


def values_text(array: Array) -> str:
    return ", ".join(each.removesuffix(".0") for each in exact_list(array))


def typed_attribute(typed: str, name: str, schema: Schema) -> AttributeProto | None:
    """None if nothing is typed."""
    kind = kind_wanted(schema.attributes[name])
    if not typed.strip():
        return None
    if kind == "STRING":
        return make_attribute(name, typed.strip().strip("'\""), schema)
    items = (
        _strings(typed)
        if kind == "STRINGS"
        or (kind == "INT" and re.match("[A-Za-z]{3}.*", typed) and typed.lower() not in _TRUTHS)
        else _numbers(typed, name)
    )
    return make_attribute(name, items if kind.endswith("S") or len(items) != 1 else items[0], schema)


def attribute_text(attribute: AttributeProto | None) -> str:
    if attribute is None or kind_of(attribute) not in TYPEABLE:
        return ""
    return ", ".join(
        text(each)
        if isinstance(each, bytes)
        else str(np.float32(each))
        if isinstance(each, float)
        else str(each)
        for each in items_of(attribute)
    )

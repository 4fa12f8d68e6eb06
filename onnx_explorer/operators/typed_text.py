"""Shapes, values and attributes as people type them. Nothing typed is evaluated."""

import math
import re
import unicodedata
from collections.abc import Sequence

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

TYPEABLE = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")
_MOST_ELEMENTS = 1_000_000
_MOST_AXES = 8
_TRUTHS = {"true": 1, "false": 0}


# From text. `subject` is what an error calls the box.


def typed_shape(typed: str, subject: str) -> tuple[int, ...]:
    numbers = _numbers(re.sub("[x×]", " ", typed), subject)
    sizes = tuple(size for size in numbers if isinstance(size, int) and 0 <= size <= _MOST_ELEMENTS)
    if len(sizes) < len(numbers) or len(sizes) > _MOST_AXES or math.prod(sizes) > _MOST_ELEMENTS:
        raise Error(
            f"{subject} must be up to {_MOST_AXES} whole numbers, with a product of at most "
            f"{_MOST_ELEMENTS:,}. Try 2, 3."
        )
    return sizes


def typed_values(typed: str, dtype: DType, subject: str) -> Array:
    """The values in one row, whatever brackets are around them."""
    if category(dtype) == "string":
        return np.array(_strings(typed), object)
    return typed_literal(np.array(_numbers(typed, subject)), dtype, subject)


def typed_attribute(typed: str, name: str, schema: Schema) -> AttributeProto | None:
    """None if nothing is typed."""
    if not typed.strip():
        return None
    kind = kind_wanted(schema.attributes[name])
    if kind == "STRING":
        return make_attribute(name, _unquoted(typed), schema)
    items: Sequence[str | float]
    if kind == "STRINGS" or (kind == "INT" and _is_type_name(typed)):
        items = _strings(typed)
    else:
        items = _numbers(typed, name)
    if kind.endswith("S"):
        return make_attribute(name, items, schema)
    if len(items) != 1:
        raise Error(f"{name} takes one value, not {len(items)}. Type one, or nothing to leave it unset.")
    return make_attribute(name, items[0], schema)


def _is_type_name(typed: str) -> bool:
    """An integer attribute such as Cast's `to` also takes a word such as float16."""
    return bool(re.match("[A-Za-z]{3}", typed)) and typed.lower() not in _TRUTHS


def _numbers(typed: str, subject: str) -> list[int | float]:
    plain = unicodedata.normalize("NFKC", typed).replace("−", "-")
    return [_number(word, subject) for word in re.findall(r"[^\s,;()\[\]]+", plain)]


def _number(word: str, subject: str) -> int | float:
    if word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    if re.fullmatch(r"[-+]?\d{1,19}", word):
        return int(word)
    try:
        return float(word)
    except ValueError:
        raise Error(
            f"{subject}: {word[:30]!r} is not a number. Separate numbers with commas or spaces."
        ) from None


def _strings(typed: str) -> list[str]:
    return [_unquoted(each) for each in typed.strip().strip("[]").split(",")]


def _unquoted(typed: str) -> str:
    return typed.strip().strip("'\"")


# To text.


def values_text(array: Array) -> str:
    return ", ".join(each.removesuffix(".0") for each in exact_list(array))


def attribute_text(attribute: AttributeProto | None) -> str:
    """Empty for one that is not set, or cannot be typed."""
    if attribute is None or kind_of(attribute) not in TYPEABLE:
        return ""
    return ", ".join(map(_item_text, items_of(attribute)))


def _item_text(item: bytes | float | int) -> str:
    if isinstance(item, bytes):
        return text(item)
    if isinstance(item, float):
        return str(np.float32(item))
    return str(item)

"""Shapes, values and attributes as people type them. Nothing typed is evaluated."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.schemas import Schema, kind_wanted
from onnx_explorer.operators.attribute_choices import element_types, is_element_type
from onnx_explorer.operators.typed_nesting import MOST_AXES, bracketed, nested_numbers, nested_strings
from onnx_explorer.tensors.arrays import typed_literal
from onnx_explorer.tensors.dtypes import Array, DType, category
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import text

TYPEABLE = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")
_MOST_ELEMENTS = 1_000_000
_MOST_OUTPUTS = 64
_TRUTHS = {"true": 1, "false": 0}
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|[nrt\\'\"])")


class TypedValues(NamedTuple):
    flat: Array
    shape: tuple[int, ...] | None  # None unless brackets or rows give one


# From text. `subject` is what an error calls the box.


def typed_shape(typed: str, subject: str) -> tuple[int, ...]:
    numbers = _numbers(re.sub("[x×]", " ", typed), subject)
    sizes = tuple(size for size in numbers if isinstance(size, int) and 0 <= size <= _MOST_ELEMENTS)
    if len(sizes) < len(numbers) or len(sizes) > MOST_AXES or math.prod(sizes) > _MOST_ELEMENTS:
        raise Error(
            f"{subject} must be up to {MOST_AXES} whole numbers, with a product of at most "
            f"{_MOST_ELEMENTS:,}. Try 2, 3."
        )
    return sizes


def typed_output_count(typed: str, subject: str) -> int:
    numbers = _numbers(typed, subject)
    if len(numbers) != 1 or numbers[0] not in range(1, _MOST_OUTPUTS + 1):
        raise Error(f"{subject} must be one whole number from 1 to {_MOST_OUTPUTS}. Try 2.")
    return int(numbers[0])


def typed_values(typed: str, dtype: DType, subject: str) -> TypedValues:
    if category(dtype) == "string":
        words, shape = nested_strings(typed, subject)
    else:
        words, shape = nested_numbers(_plain(typed), subject)
    if len(words) > _MOST_ELEMENTS:
        raise Error(f"{subject} takes at most {_MOST_ELEMENTS:,} values. Type fewer.")
    if category(dtype) == "string":
        return TypedValues(np.array([_unquoted(word) for word in words], object), shape)
    numbers = np.array([_number(word, subject) for word in words])
    return TypedValues(typed_literal(numbers, dtype, subject), shape)


def typed_attribute(typed: str, name: str, schema: Schema) -> AttributeProto | None:
    """None if nothing is typed."""
    if not typed.strip():
        return None
    kind = kind_wanted(schema.attributes[name])
    if kind == "STRING":
        return make_attribute(name, _unquoted(typed), schema)
    items: Sequence[str | float]
    if kind == "INT" and is_element_type(name) and typed in element_types():
        items = [element_types()[typed]]
    elif kind == "STRINGS" or (kind == "INT" and _is_type_name(typed)):
        items = [_unquoted(word) for word in nested_strings(typed, name).items]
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
    return [_number(word, subject) for word in re.findall(r"[^\s,;()\[\]]+", _plain(typed))]


def _plain(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).replace("−", "-")


def _number(word: str, subject: str) -> int | float:
    if word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    if re.fullmatch(r"[-+]?\d{1,19}", word):
        return int(word)
    try:
        return float(word.replace("np.", ""))  # as in -np.inf
    except ValueError:
        raise Error(
            f"{subject}: {word[:30]!r} is not a number. Separate numbers with commas or spaces."
        ) from None


def _unquoted(typed: str) -> str:
    """Between quotes, spaces count and a backslash escapes, as `repr` writes them."""
    typed = typed.strip()
    if len(typed) < 2 or typed[0] + typed[-1] not in ("''", '""', "“”", "\u2018\u2019"):
        return typed
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), typed[1:-1])


# To text.


def values_text(array: Array, in_brackets: bool) -> str:
    if category(array.dtype) == "string":
        items = [repr(text(each)) for each in array.flat]
    else:
        items = [each.removesuffix(".0") for each in exact_list(array)]
    if array.shape == (0,):
        return "[]"  # No text would mean that it is omitted.
    if in_brackets and items:
        return bracketed(items, array.shape)
    return ", ".join(items)


def attribute_text(attribute: AttributeProto | None) -> str:
    """Empty for one that is not set, or cannot be typed."""
    if attribute is None or kind_of(attribute) not in TYPEABLE:
        return ""
    if kind_of(attribute) == "INT" and is_element_type(attribute.name):
        names = {code: name for name, code in element_types().items()}
        return names.get(attribute.i, str(attribute.i))
    if kind_of(attribute) == "STRING":
        return _string_text(text(attribute.s), is_in_list=False)
    return ", ".join(map(_item_text, items_of(attribute))) or "[]"


def _string_text(string: str, is_in_list: bool) -> str:
    """In quotes only if it would be read as something else without them."""
    is_read_back = string and string.isprintable() and _unquoted(string) == string
    if not is_read_back or (is_in_list and re.search(r"[,\[\]'\"]", string)):
        return repr(string)
    return string


def _item_text(item: bytes | float | int) -> str:
    if isinstance(item, bytes):
        return _string_text(text(item), is_in_list=True)
    if isinstance(item, float):
        return str(np.float32(item))
    return str(item)

"""What a reader types into an edit's box, as the Python value that `ox.edit` takes. Nothing is evaluated."""

import re
import unicodedata

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import is_list, items_of
from onnx_explorer.model.dimensions import checked_size
from onnx_explorer.model.graph import Node
from onnx_explorer.model.value_types import Dim
from onnx_explorer.operators.typed_text import TYPEABLE, typed_attribute, typed_values
from onnx_explorer.render.panel.edit_forms import attribute_kind
from onnx_explorer.wording import shorten, text

_MOST_AXES = 64
_DTYPES = {"INT": "int64", "FLOAT": "float32", "STRING": "object"}
_NAME_OR_FORMULA = re.compile(r"[^\W\d][\w.:/]*|.*[^\W\d].*[-+*/].*|.*[-+*/].*[^\W\d].*")


def attribute_value(typed: str, node: Node, name: str) -> object:
    """None if nothing is typed."""
    if not typed.strip():
        return None
    kind = attribute_kind(node, name)
    if kind is None or kind not in TYPEABLE:
        raise Error(f"The attribute {name!r} cannot be typed. Use ox.edit.set_attribute.")
    if node.schema and name in node.schema.attributes:
        attribute = typed_attribute(typed, name, node.schema)
        assert attribute is not None
        items = list(items_of(attribute))
    elif kind == "STRING" and typed.strip()[0] not in "'\"":
        items = [typed.strip()]
    else:
        items = typed_values(typed, np.dtype(_DTYPES[kind.removesuffix("S")]), name).flat.tolist()
    plain = [_plain(item) for item in items]
    if is_list(kind):
        return plain
    if len(plain) != 1:
        raise Error(f"{name} takes one value, not {len(plain)}. Type one, or nothing to leave it unset.")
    return plain[0]


def _plain(item: object) -> object:
    if isinstance(item, bytes):
        return text(item)
    if isinstance(item, float):
        return float(str(np.float32(item)))  # 0.1, and not 0.10000000149011612
    return item


def shape_value(typed: str, input_name: str) -> list[Dim]:
    """From `[batch, 3]`, `("batch", 3)`, `batch 3`, `1x3` or `float32[1, 3]`."""
    words = _normalised(typed)
    if not words:
        raise Error(f"Type a shape for {input_name!r}, such as [batch, 3, 224, 224], or [] for a scalar.")
    bracketed = re.fullmatch(r"\w*\[(.*)\]|\((.*)\)", words)
    if bracketed:
        words = (bracketed[1] or bracketed[2] or "").strip()
    if "," in words:
        sizes = words.removesuffix(",").split(",")
    elif re.fullmatch(r"(\w+?|\?|-1)(\s*x\s*(\d+|\?|-1))+", words):
        sizes = words.split("x") if words[0].isdigit() else re.split(r"x(?=\s*[-\d?])", words)
    elif re.search(r"[+*/]|-(?!1\b)", words):
        sizes = [words]
    else:
        sizes = words.replace("×", " ").split()
    if len(sizes) > _MOST_AXES:
        raise Error(f"A shape has at most {_MOST_AXES} sizes. Type fewer.")
    return [size_value(size, f"input {input_name!r}") for size in sizes]


def size_value(typed: str, where: str) -> Dim:
    """A whole number, a name, or None for `?`, `-1` and `None`."""
    word = _normalised(typed)
    if len(word) > 2 and word[0] == word[-1] and word[0] in "'\"":
        return checked_size(word[1:-1], where)
    if word in ("None", "?"):
        return None
    if re.fullmatch(r"-?\d+", word) or _NAME_OR_FORMULA.fullmatch(word[:200]):
        return checked_size(word, where)
    raise Error(
        f"{shorten(word, 40)!r} is not a size for {where}. Type a whole number, a name or ?, with commas between sizes."
    )


def _normalised(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).replace("−", "-").strip()

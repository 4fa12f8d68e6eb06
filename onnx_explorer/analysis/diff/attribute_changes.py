"""How the attributes of two matched nodes differ, and the exact identity of an attribute."""

import hashlib
import struct
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import FIELDS, is_list, items_of, kind_of
from onnx_explorer.model.graph import Node
from onnx_explorer.model.protos import AnyTensorProto, attribute_tensors
from onnx_explorer.model.value_types import read_type
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.dtypes import dtype_name
from onnx_explorer.tensors.exact import exact, exact_list
from onnx_explorer.wording import plural, shorten, text

_MOST_SHOWN_ITEMS = 40


class Setting(NamedTuple):
    """Something that a model states. Two are the same if their `identity` is; `words` are for people."""

    words: str
    identity: Hashable

    @classmethod
    def plain(cls, words: str) -> "Setting":
        return cls(words, words)


def change_text(before: Setting, after: Setting) -> str:
    was, now = shorten(before.words, 80), shorten(after.words, 80)
    if was == now:
        return f"{was} → {now}, with a difference that does not show here"
    return f"{was} → {now}"


def attribute_changes(a: Node, b: Node) -> Iterator[str]:
    """One that is written on only one side is compared with the other's default."""
    if _are_written_alike(a, b):
        return
    of_a, of_b = a.attributes_in_force(), b.attributes_in_force()
    for name in a.written_attributes() | b.written_attributes():
        was, now = of_a.get(name), of_b.get(name)
        before, after = setting_of(was, a.graph.weights), setting_of(now, b.graph.weights)
        if before.identity == after.identity:
            continue
        if was and now and kind_of(was) != kind_of(now):
            before = before._replace(words=f"{kind_of(was)} {before.words}")
            after = after._replace(words=f"{kind_of(now)} {after.words}")
        yield f"{name}: {change_text(before, after)}"
    if _repeats(a) != _repeats(b):
        yield f"{plural(_repeats(a), 'repeated attribute')} → {_repeats(b)}"


def _repeats(node: Node) -> int:
    return len(node.proto.attribute) - len(node.written_attributes())


def _are_written_alike(a: Node, b: Node) -> bool:
    """A quick test. It cannot vouch for a tensor, whose data may be outside the node."""
    of_a, of_b = a.proto.attribute, b.proto.attribute
    if len(of_a) != len(of_b):
        return False
    return all(
        x.SerializeToString() == y.SerializeToString() and not any(attribute_tensors(x))
        for x, y in zip(of_a, of_b, strict=True)
    )


def setting_of(attribute: AttributeProto | None, weights: Weights) -> Setting:
    """An attribute to the last bit. Of a graph it says only that there is one."""
    if attribute is None:
        return Setting("not set", None)
    kind = kind_of(attribute)
    is_only_a_reference = attribute.ref_attr_name and not _filled_fields(attribute)
    items = [] if is_only_a_reference else [_item(each, weights) for each in items_of(attribute)]
    words = ", ".join(each.words for each in items[:_MOST_SHOWN_ITEMS])
    if attribute.ref_attr_name:
        words = f"@{text(attribute.ref_attr_name)}"
    elif is_list(kind):
        words = f"[{words}]"
    strays = tuple(name for name in _filled_fields(attribute) if name != FIELDS.get(kind))
    if strays:
        words += f" and a stray {', '.join(strays)}"
    return Setting(words, (kind, attribute.ref_attr_name, strays, tuple(each.identity for each in items)))


def _filled_fields(attribute: AttributeProto) -> list[str]:
    """Those that hold a value. One of another kind than the attribute's makes a model invalid."""
    return [field.name for field, _ in attribute.ListFields() if field.name in FIELDS.values()]


def _item(item: object, weights: Weights) -> Setting:
    if isinstance(item, TensorProto | SparseTensorProto):
        return _tensor(item, weights)
    if isinstance(item, GraphProto):
        return Setting.plain("a graph")  # Bodies are compared as graphs.
    if isinstance(item, TypeProto):
        return Setting.plain(str(read_type(item) or "?"))
    if isinstance(item, float):
        return Setting(f"{item:.9g}", struct.pack("d", item))  # Nine digits tell any two float32 apart.
    return Setting(exact(item), item)


def _tensor(proto: AnyTensorProto, weights: Weights) -> Setting:
    try:
        array = weights.tensor(proto).numpy()
    except Error:
        return Setting("a tensor that cannot be read", object())  # Nothing vouches for it, so it equals none.
    kind = f"{dtype_name(array.dtype)}{list(array.shape)}"
    words = " ".join([kind, *exact_list(array.reshape(-1)[:_MOST_SHOWN_ITEMS])])
    if array.dtype == object:
        return Setting(words, (kind, tuple(array.flat)))
    return Setting(words, (kind, hashlib.sha256(array.tobytes()).digest()))

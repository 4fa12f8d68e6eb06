"""A node's attributes, of every kind, with the defaults that apply."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from markupsafe import Markup
from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, TypeProto

from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.ensembles import is_ensemble
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.schemas import first_sentence
from onnx_explorer.model.value_types import ValueType, read_type
from onnx_explorer.render.markup import badge, join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.tensors.exact import exact, quoted
from onnx_explorer.wording import plural, shorten, text

_LIMITS = {
    2**63 - 1: "INT64_MAX",
    -(2**63): "INT64_MIN",
    1 - 2**63: "−INT64_MAX",
    2**31 - 1: "INT32_MAX",
    -(2**31): "INT32_MIN",
}
# Integer attributes that hold a TensorProto.DataType.
_ELEMENT_TYPES = {
    "to",
    "dtype",
    "output_dtype",
    "stash_type",
    "softmax_precision",
    "output_datatype",
    "precision",
}
_SHORT_STRING = 400
_SHORT_LIST = 12
_MOST_CALLS = 5

_Item: TypeAlias = int | float | bytes | TypeProto | GraphProto | TensorProto | SparseTensorProto


class _Entry(NamedTuple):
    name: str
    proto: AttributeProto | None  # None if it is neither written nor has a default
    is_written: bool


def attribute_list(node: Node, page: Page) -> Markup:
    """Those in the file, then those with a default, then the rest."""
    entries = [_Entry(text(each.name), each, is_written=True) for each in node.proto.attribute]
    if node.op_type != "Constant":  # Its other attributes are alternatives, not defaults.
        defaults, written = node.default_attributes(), node.written_attributes()
        unset = [_Entry(name, defaults[name], is_written=False) for name in defaults if name not in written]
        entries += sorted(unset, key=lambda entry: (entry.proto is None, entry.name))
    return page.listed(entries, 40, lambda entry: _describe_entry(node, entry, page))


def _describe_entry(node: Node, entry: _Entry, page: Page) -> Markup:
    key = tag("span.key", entry.name, title=entry.proto and kind_of(entry.proto))
    parts = [tag("div.line", key, tag("div.value", _setting(node, entry, page)))]
    description = _description(node, entry)
    if description:
        summary = tag("summary", first_sentence(description))
        parts.append(tag("details.about", summary, tag("div", description)))
    element = "div.attribute" if entry.is_written else "div.attribute.unset"
    return tag(element, *parts, data_attribute=entry.name)


def _setting(node: Node, entry: _Entry, page: Page) -> Markup:
    if entry.proto is None:
        declared = node.schema and node.schema.attributes.get(entry.name)
        if declared and declared.required:
            return tag("span.problem", "required, but missing")
        return muted("not set")
    value = _value(node, entry.name, entry.proto, page)
    if entry.is_written:
        return value
    return join([value, badge("default")], " ")


def _description(node: Node, entry: _Entry) -> str:
    declared = node.schema and node.schema.attributes.get(entry.name)
    if declared:
        return " ".join(declared.description.replace("<br>", " ").split())
    if entry.proto:
        return text(entry.proto.doc_string)
    return ""


def _value(node: Node, name: str, proto: AttributeProto, page: Page) -> Markup:
    if proto.ref_attr_name:
        return _reference(node, text(proto.ref_attr_name), page)
    kind = kind_of(proto)
    items: Sequence[_Item] = items_of(proto)
    is_list = kind.endswith("S")
    if not items:
        return tag("code", "[]") if is_list else muted("no value")
    if not is_list:
        return _item(node, name, items[0], 0, page)

    def in_brackets(some: Sequence[_Item], start: int) -> Markup:
        opening = "… " if start else "["
        closing = " …" if start + len(some) < len(items) else "]"
        return join([opening, join((_item(node, "", item, 0, page) for item in some), ", "), closing])

    def one_a_line(some: Sequence[_Item], start: int) -> Markup:
        return join(tag("div", _item(node, name, item, at, page)) for at, item in enumerate(some, start))

    if is_ensemble(node) and len(items) > _SHORT_LIST:  # The trees above say what these lists mean.
        return page.later(plural(len(items), "value"), lambda: page.paged(items, 100, in_brackets))
    if kind in ("INTS", "FLOATS", "STRINGS"):
        return page.paged(items, 100, in_brackets)
    return page.paged(items, 10, one_a_line)


def _item(node: Node, name: str, item: _Item, position: int, page: Page) -> Markup:
    """An attribute's value, or the one at `position` of its list."""
    match item:
        case int():
            return _integer(item, name)
        case float():
            return tag("code", exact(np.float32(item)))
        case bytes():
            return _string(item, page)
        case TypeProto():
            return tag("code", str(read_type(item) or "?"))
        case GraphProto():
            words = f"graph {text(item.name)!r}, {plural(len(item.node), 'node')}"
            return _link_into_body(node, name, position, words, page)
        case _:
            return _tensor(node, name, item, page)


def _integer(number: int, attribute: str) -> Markup:
    if attribute in _ELEMENT_TYPES and number > 0 and number in TensorProto.DataType.values():
        meaning = TensorProto.DataType.Name(number)
    else:
        meaning = _LIMITS.get(number, "")
    return join([tag("code", str(number)), meaning and badge(meaning)], " ")


def _string(stored: bytes, page: Page) -> Markup:
    words = quoted(decode_string(stored))
    if len(words) <= _SHORT_STRING:
        return tag("code", words)
    title = tag("code", shorten(words, 40)) + muted(f" {plural(len(stored), 'byte')}")
    return page.later(title, lambda: page.paged(words, 4000, lambda some, _start: tag("code", str(some))))


def _link_into_body(node: Node, name: str, position: int, words: str, page: Page) -> Markup:
    body = node.body_in(name, position)
    if body is None or not (body.nodes or body.outputs):
        return tag("span", words)
    first: Node | Value = (body.nodes or body.outputs)[0]
    return page.link(first, words)


def _tensor(node: Node, name: str, stored: TensorProto | SparseTensorProto, page: Page) -> Markup:
    if isinstance(stored, SparseTensorProto):
        kind = ValueType(stored.values.data_type, tuple(stored.dims), sparse=True)
    else:
        kind = ValueType(stored.data_type, tuple(stored.dims))

    def source() -> TensorSource:
        return TensorSource.of(node.graph.weights.tensor(stored, f"{node.id}.{name}"))

    return page.later(str(kind), lambda: page.tensor(source))


def _reference(node: Node, target: str, page: Page) -> Markup:
    """The function's attribute that an attribute stands for, and what the calls set that to."""
    lines = [join([tag("code", f"@{target}"), badge("reference")], " ")]
    function = node.graph.outermost
    if not isinstance(function, Function):
        return lines[0]
    calls = function.calls[:_MOST_CALLS]
    lines += [tag("div", _given_by(call, target, page), muted(" at "), page.link(call)) for call in calls]
    if len(function.calls) > _MOST_CALLS:
        lines.append(tag("div.muted", f"and {plural(len(function.calls) - _MOST_CALLS, 'more call')}"))
    return join(lines)


def _given_by(call: Node, name: str, page: Page) -> Markup:
    given = call.attributes_in_force().get(name)
    if given is None:
        return muted("not set")
    if given.ref_attr_name:
        return tag("code", f"@{text(given.ref_attr_name)}")
    return _value(call, name, given, page)

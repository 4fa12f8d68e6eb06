"""A node's attributes, of every kind, with the defaults that apply."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, TypeProto

from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.schemas import first_sentence
from onnx_explorer.model.value_types import ValueType, read_type
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.tensors.exact import exact, quoted
from onnx_explorer.wording import plural, shorten, text

_LIMITS = {2**63 - 1: "INT64_MAX", -(2**63): "INT64_MIN", 1 - 2**63: "−INT64_MAX"}
_LIMITS |= {2**31 - 1: "INT32_MAX", -(2**31): "INT32_MIN"}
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
_PAGE = 100
_SHORT_STRING = 400
_MOST_CALLS = 5


def attribute_list(node: Node, page: Page) -> Markup:
    written = [(text(each.name), each, False) for each in node.proto.attribute]
    unset = [
        (name, each, True)
        for name, each in sorted(node.default_attributes().items())
        if name not in node.attributes
    ]
    if node.op_type == "Constant":
        unset = []  # Its other attributes are alternatives, not defaults.
    entries = [*written, *(entry for entry in unset if entry[1]), *(entry for entry in unset if not entry[1])]
    return page.paged(entries, 40, lambda some, _: join(_entry(node, page, *entry) for entry in some))


def _entry(node: Node, page: Page, name: str, proto: AttributeProto | None, is_default: bool) -> Markup:
    schema = node.schema
    declared = schema.attributes.get(name) if schema else None
    if proto is None:
        value = (
            tag("span.problem", "required, but missing")
            if declared and declared.required
            else muted("not set")
        )
    else:
        value = join(
            [_value(node, page, name, proto), tag("span.badge", "default") if is_default else None], " "
        )
    description = (
        " ".join(declared.description.split()) if declared else text(proto.doc_string) if proto else ""
    )
    line = tag(
        "div.line", tag("span.key", name, title=kind_of(proto) if proto else None), tag("div.value", value)
    )
    about = tag("details.about", tag("summary", first_sentence(description)), tag("div", description))
    return tag(
        "div.attribute.unset" if is_default else "div.attribute",
        line,
        about if description else None,
        data_attribute=name,
    )


def _value(node: Node, page: Page, name: str, proto: AttributeProto) -> Markup:
    if proto.ref_attr_name:
        return _reference(node, page, text(proto.ref_attr_name))
    kind, items = kind_of(proto), items_of(proto)
    if not kind.endswith("S"):
        return _item(node, page, name, items[0], 0) if items else muted("no value")
    if not items:
        return tag("code", "[]")
    if not kind.startswith(("INT", "FLOAT", "STRING")):
        return page.paged(
            items,
            10,
            lambda some, at: join(tag("div", _item(node, page, name, x, at + i)) for i, x in enumerate(some)),
        )

    def listed(some: Sequence[Any], start: int) -> Markup:
        shown = join((_item(node, page, "", item, 0) for item in some), ", ")
        return join(["… " if start else "[", shown, " …" if start + len(some) < len(items) else "]"])

    return page.paged(items, _PAGE, listed)


def _item(node: Node, page: Page, name: str, item: Any, position: int) -> Markup:
    if isinstance(item, int):
        is_type = name in _ELEMENT_TYPES and item > 0 and item in TensorProto.DataType.values()
        meaning = TensorProto.DataType.Name(item) if is_type else _LIMITS.get(item)
        return join([tag("code", str(item)), tag("span.badge", meaning) if meaning else None], " ")
    if isinstance(item, float):
        return tag("code", exact(np.float32(item)))
    if isinstance(item, bytes):
        return _string(page, quoted(decode_string(item)), len(item))
    if isinstance(item, TypeProto):
        return tag("code", str(read_type(item) or "?"))
    if isinstance(item, GraphProto):
        body = next((each for each in node.bodies if each.role in (name, f"{name}[{position}]")), None)
        words = f"graph {text(item.name)!r}, {plural(len(item.node), 'node')}"
        parts: list[Node | Value] = [*body.nodes[:1], *body.outputs] if body else []
        return page.link(parts[0], words) if parts else tag("span", words)
    sparse = isinstance(item, SparseTensorProto)
    kind = ValueType((item.values if sparse else item).data_type, tuple(item.dims), sparse=sparse)
    weights = node.graph.weights
    return page.later(
        str(kind), lambda: page.tensor(lambda: TensorSource.of(weights.tensor(item, f"{node.id}.{name}")))
    )


def _string(page: Page, words: str, size: int) -> Markup:
    if len(words) <= _SHORT_STRING:
        return tag("code", words)
    title = join([tag("code", shorten(words, 40)), muted(f" {plural(size, 'byte')}")])
    return page.later(title, lambda: page.paged(words, 4000, lambda some, _: tag("code", some)))


def _reference(node: Node, page: Page, target: str) -> Markup:
    """The function's attribute that it stands for, and what the calls set that to."""
    function = list(node.graph.enclosing())[-1]
    lines = [join([tag("code", f"@{target}"), tag("span.badge", "reference")], " ")]
    calls = function.calls if isinstance(function, Function) else []
    for call in calls[:_MOST_CALLS]:
        given = (call.default_attributes() | call.written_attributes()).get(target)
        if given is None or given.ref_attr_name:
            value = muted("not set") if given is None else tag("code", f"@{text(given.ref_attr_name)}")
        else:
            value = _value(call, page, target, given)
        lines.append(tag("div", value, muted(" at "), page.link(call)))
    if len(calls) > _MOST_CALLS:
        lines.append(tag("div.muted", f"and {plural(len(calls) - _MOST_CALLS, 'more call')}"))
    return join(lines)

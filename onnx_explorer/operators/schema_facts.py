"""A schema's inputs, outputs, attributes and types as plain Python values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from onnx import AttributeProto

from onnx_explorer import ort_info
from onnx_explorer.model.attributes import python_value
from onnx_explorer.model.schemas import Option, Schema, kind_wanted

_OPTIONS = {Option.Single: "single", Option.Optional: "optional", Option.Variadic: "variadic"}


class Parameter(NamedTuple):
    """An input or output. `option` is "single", "optional" or "variadic"."""

    name: str
    type: str
    option: str
    description: str


class Attribute(NamedTuple):
    """`kind` is such as "INTS". `default` is None where there is none."""

    kind: str
    required: bool
    default: object
    description: str


def parameters_of(formals: Sequence[Schema.FormalParameter]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(each.name, each.type_str, _OPTIONS[each.option], each.description) for each in formals
    )


def counterparts(
    old: Sequence[Schema.FormalParameter], new: Sequence[Schema.FormalParameter]
) -> list[tuple[Schema.FormalParameter, Schema.FormalParameter]]:
    """The inputs or outputs that two versions share: by name, or by place where only the names differ."""
    old_by_name = {each.name: each for each in old}
    new_names = {each.name for each in new}
    pairs = []
    for position, now in enumerate(new):
        if now.name in old_by_name:
            pairs.append((old_by_name[now.name], now))
        elif position < len(old) and old[position].name not in new_names:
            pairs.append((old[position], now))
    return pairs


def is_withdrawn(schema: Schema) -> bool:
    # Our copy of a schema that is ONNX Runtime's own lacks the mark.
    for native in ort_info.own_schemas().get((schema.domain, schema.name), ()):
        if native.since_version == schema.since_version:
            return bool(native.deprecated)
    return schema.deprecated


def attributes_of(schema: Schema) -> dict[str, Attribute]:
    return {
        name: Attribute(kind_wanted(each), each.required, _default(each.default_value), each.description)
        for name, each in sorted(schema.attributes.items())
    }


def _default(attribute: AttributeProto) -> object:
    if not attribute.type:
        return None
    value = python_value(attribute, lambda _item, _position: "a tensor")
    if isinstance(value, float):
        return float(f"{value:.7g}")  # As it was written, before it was stored as a float32.
    return value


def short_type(written: str) -> str:
    """`tensor(float)` as `float`, and `seq(tensor(float))` as `seq(float)`."""
    return re.sub(r"\btensor\((\w+)\)", r"\1", written)

"""Whether a node uses its operator as the schema says. The checker and the builder share these words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import onnx
from onnx import AttributeProto, NodeProto

from onnx_explorer.model.attributes import FIELDS, kind_of
from onnx_explorer.model.schemas import (
    Option,
    Schema,
    first_version,
    formal_at,
    is_newer_than_onnx,
    kind_wanted,
    operator_names,
    signature,
    standard_schema,
)
from onnx_explorer.wording import plural, suggestion, text

# Old exporters wrote these on every node, and onnx lets them pass.
_TOLERATED_PREFIX = "__"


class Misuse(NamedTuple):
    """The words of a finding, or of the builder's error."""

    code: str
    message: str
    hint: str


def unknown_operator(op_type: str, domain: str, opset: int | None) -> Misuse:
    where = f"domain {domain!r}" if domain else "the default domain"
    first = first_version(op_type, domain)
    if first is not None:
        message = f"{op_type} does not exist in opset {opset} of {where}: it came with opset {first}."
        return Misuse("operator-too-new", message, f"Use opset {first} or later.")
    if is_newer_than_onnx(domain, opset):
        message = f"onnx {onnx.__version__} has no operator {op_type!r} in {where}, and is older than opset {opset}."
        return Misuse("unknown-operator", message, "The operator may be newer too. Upgrade onnx to check it.")
    homes = [repr(home) for home, names in operator_names().items() if op_type in names and home != domain]
    if homes:
        hint = f"It is in domain {' and '.join(homes)}."
    else:
        near = suggestion(op_type, operator_names().get(domain, ())).strip()
        hint = near or "Check its name, or give a custom operator a domain of its own."
    return Misuse("unknown-operator", f"There is no operator {op_type!r} in {where}.", hint)


def unknown_attribute(name: str, schema: Schema) -> Misuse:
    hint = f"{_likely_cause(name, schema)} {_signature_is(schema)}".strip()
    return Misuse("unknown-attribute", f"{schema.name} has no attribute {name!r}.", hint)


def _likely_cause(unknown_name: str, schema: Schema) -> str:
    near = suggestion(unknown_name, schema.attributes).strip()
    if near:
        return near
    if any(formal.name == unknown_name for formal in schema.inputs):
        return f"In this opset {unknown_name!r} is an input."
    newest = standard_schema(schema.name, schema.domain, None)
    if newest and unknown_name in newest.attributes:
        return "It came with a later opset."
    return ""


def _signature_is(schema: Schema) -> str:
    return f"The signature is {signature(schema)}."


def misuses(node: NodeProto, schema: Schema) -> Iterator[Misuse]:
    """Every way in which a node departs from its schema. Types and shapes are left to inference."""
    if schema.deprecated:
        yield Misuse(
            "deprecated-operator",
            f"{schema.name} was withdrawn in opset {schema.since_version}.",
            "Use its successor, or an older opset.",
        )
    yield from _wrong_values(node.input, "input", schema)
    yield from _wrong_values(node.output, "output", schema)
    yield from _wrong_attributes(node, schema)


def _wrong_values(names: Sequence[str], side: Literal["input", "output"], schema: Schema) -> Iterator[Misuse]:
    """Too few or too many inputs or outputs, or one that is left out and may not be."""
    if side == "input":
        formals, fewest, most = schema.inputs, schema.min_input, schema.max_input
    else:
        formals, fewest, most = schema.outputs, schema.min_output, schema.max_output
    if not fewest <= len(names) <= most:
        limit = f"at least {fewest}" if len(names) < fewest else f"at most {most}"
        message = f"This {schema.name} has {plural(len(names), side)}, and must have {limit}."
        yield Misuse(f"{side}-count", message, _signature_is(schema))
        return
    for position, name in enumerate(names):
        if name:
            continue
        formal = formal_at(formals, position)
        if formal and not _may_be_omitted(formal, is_output=side == "output"):
            message = f"{side.capitalize()} {position} ({formal.name}) of {schema.name} is left out, and is not optional."
            yield Misuse(f"{side}-omitted", message, f"Give it a value. {_signature_is(schema)}")


def _may_be_omitted(formal: Schema.FormalParameter, is_output: bool) -> bool:
    if formal.option == Option.Variadic:
        return is_output or not formal.is_homogeneous
    return formal.option == Option.Optional


def _wrong_attributes(node: NodeProto, schema: Schema) -> Iterator[Misuse]:
    declared = schema.attributes
    given = Counter(text(each.name) for each in node.attribute)
    for name, count in given.items():
        if count > 1:
            yield Misuse("repeated-attribute", f"Attribute {name!r} is given {count} times.", "Keep one.")
        if name not in declared and not name.startswith(_TOLERATED_PREFIX):
            yield unknown_attribute(name, schema)
    for attribute in node.attribute:
        name = text(attribute.name)
        if name in declared:
            yield from _wrong_kind(attribute, kind_wanted(declared[name]), schema)
    if not given.keys() <= declared.keys():
        return  # A misspelt name is one fault, not two.
    for name, each in declared.items():
        if each.required and name not in given:
            message = f"{schema.name} needs the attribute {name!r}."
            yield Misuse("missing-attribute", message, f"Set it. {_signature_is(schema)}")


def _wrong_kind(attribute: AttributeProto, wanted: str, schema: Schema) -> Iterator[Misuse]:
    name = text(attribute.name)
    kind = kind_of(attribute)
    if kind != wanted:
        message = f"Attribute {name!r} of {schema.name} is {kind}, and must be {wanted}."
        yield Misuse("attribute-kind", message, "Give it as that kind.")
        return
    filled = [field.name for field, _ in attribute.ListFields() if field.name in FIELDS.values()]
    if filled and filled != [FIELDS[kind]]:
        message = f"Attribute {name!r} is declared {kind}, but its value is in {', '.join(filled)}."
        yield Misuse("attribute-kind", message, f"Put it in {FIELDS[kind]}.")

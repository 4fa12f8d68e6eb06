"""Whether a node uses its operator as the schema says. The checker and the builder share these words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx import AttributeProto, NodeProto

from onnx_explorer.model.attributes import FIELDS, kind_of
from onnx_explorer.model.schemas import (
    Option,
    Schema,
    first_version,
    formal_at,
    kind_wanted,
    operator_names,
    signature,
    standard_schema,
)
from onnx_explorer.wording import plural, suggestion, text

# Old exporters wrote these on every node, and onnx lets them pass.
_TOLERATED_PREFIX = "__"


class Misuse(NamedTuple):
    code: str
    message: str
    hint: str


def unknown_operator(op_type: str, domain: str, opset: int | None) -> Misuse:
    where = f"domain {domain!r}" if domain else "the default domain"
    if (first := first_version(op_type, domain)) is not None:
        message = f"{op_type} does not exist in opset {opset} of {where}: it came with opset {first}."
        return Misuse("operator-too-new", message, f"Use opset {first} or later.")
    homes = [repr(home) for home, names in operator_names().items() if op_type in names and home != domain]
    hint = (
        f"It is in domain {' and '.join(homes)}."
        if homes
        else suggestion(op_type, operator_names().get(domain, ()))
    )
    advice = hint.strip() or "Check its name, or give a custom operator a domain of its own."
    return Misuse("unknown-operator", f"There is no operator {op_type!r} in {where}.", advice)


def unknown_attribute(name: str, schema: Schema) -> Misuse:
    hint = suggestion(name, schema.attributes).strip()
    if not hint and any(formal.name == name for formal in schema.inputs):
        hint = f"In this opset {name!r} is an input."
    elif (
        not hint
        and (newest := standard_schema(schema.name, schema.domain, None))
        and name in newest.attributes
    ):
        hint = "It came with a later opset."
    return Misuse(
        "unknown-attribute",
        f"{schema.name} has no attribute {name!r}.",
        f"{hint} The signature is {signature(schema)}.".strip(),
    )


def misuses(node: NodeProto, schema: Schema) -> Iterator[Misuse]:
    if schema.deprecated:
        yield Misuse(
            "deprecated-operator",
            f"{schema.name} was withdrawn in opset {schema.since_version}.",
            "Use its successor, or an older opset.",
        )
    yield from _ends(
        node.input, schema.inputs, range(schema.min_input, schema.max_input + 1), "input", schema
    )
    yield from _ends(
        node.output, schema.outputs, range(schema.min_output, schema.max_output + 1), "output", schema
    )
    declared, names = schema.attributes, Counter(text(each.name) for each in node.attribute)
    for name, count in names.items():
        if count > 1:
            yield Misuse("repeated-attribute", f"Attribute {name!r} is given {count} times.", "Keep one.")
        if name not in declared and not name.startswith(_TOLERATED_PREFIX):
            yield unknown_attribute(name, schema)
    for attribute in node.attribute:
        if wanted := declared.get(text(attribute.name)):
            yield from _kind(attribute, kind_wanted(wanted), schema)
    missing = [name for name, each in declared.items() if each.required and name not in names]
    # A misspelt name is one fault, not two.
    for name in missing if set(names) <= set(declared) else ():
        yield Misuse(
            "missing-attribute",
            f"{schema.name} needs the attribute {name!r}.",
            f"Set it. The signature is {signature(schema)}.",
        )


def _ends(
    names: Sequence[str], formals: Sequence[Schema.FormalParameter], allowed: range, side: str, schema: Schema
) -> Iterator[Misuse]:
    if len(names) not in allowed:
        limit = f"at least {allowed.start}" if len(names) < allowed.start else f"at most {allowed[-1]}"
        message = f"This {schema.name} has {plural(len(names), side)}, and must have {limit}."
        yield Misuse(f"{side}-count", message, f"The signature is {signature(schema)}.")
        return
    for position, name in enumerate(names):
        formal = None if name else formal_at(formals, position)
        may_skip = (
            formal and formal.option == Option.Variadic and (side == "output" or not formal.is_homogeneous)
        )
        if formal and formal.option != Option.Optional and not may_skip:
            message = f"{side.capitalize()} {position} ({formal.name}) of {schema.name} is left out, and is not optional."
            yield Misuse(
                f"{side}-omitted", message, f"Give it a value. The signature is {signature(schema)}."
            )


def _kind(attribute: AttributeProto, wanted: str, schema: Schema) -> Iterator[Misuse]:
    name, kind = text(attribute.name), kind_of(attribute)
    held = [field.name for field, _ in attribute.ListFields() if field.name in FIELDS.values()]
    if kind != wanted:
        yield Misuse(
            "attribute-kind",
            f"Attribute {name!r} of {schema.name} is {kind}, and must be {wanted}.",
            "Give it as that kind.",
        )
    elif held not in ([], [FIELDS[kind]]):
        yield Misuse(
            "attribute-kind",
            f"Attribute {name!r} is declared {kind}, but its value is in {', '.join(held)}.",
            f"Put it in {FIELDS[kind]}.",
        )

"""Add and remove the inputs of an operator that takes any number, so that the example still runs."""

import dataclasses

from onnx import AttributeProto, helper

from onnx_explorer.model.schemas import Option, Schema
from onnx_explorer.operators.examples import Example
from onnx_explorer.wording import text

_MOST_INPUTS = 32
_IN_GROUPS_OF = {"QLinearConcat": 3}  # a tensor, its scale and its zero point


def can_add(example: Example, schema: Schema) -> bool:
    return bool(_groups(example, schema)) and len(example.inputs) < min(schema.max_input, _MOST_INPUTS)


def removable(example: Example, schema: Schema) -> list[range]:
    """The positions of each input that may go, with those that must go with it."""
    groups = _groups(example, schema)
    if len(groups) < 2:
        return []
    return groups


def _groups(example: Example, schema: Schema) -> list[range]:
    """None where the inputs differ in meaning, as those of a Loop must match its body's."""
    if not schema.inputs or schema.inputs[-1].option != Option.Variadic or example.types:
        return []
    if not schema.inputs[-1].is_homogeneous and schema.name not in _IN_GROUPS_OF:
        return []
    size = _IN_GROUPS_OF.get(schema.name, 1)
    starts = range(len(schema.inputs) - 1, len(example.inputs) - size + 1, size)
    return [range(start, start + size) for start in starts]


def with_one_more(example: Example, schema: Schema) -> Example:
    """The new input is a copy of the last."""
    positions = [*range(len(example.inputs)), *_groups(example, schema)[-1]]
    return _with_inputs_at(positions, example, schema)


def without(unwanted: range, example: Example, schema: Schema) -> Example:
    positions = [at for at in range(len(example.inputs)) if at not in unwanted]
    return _with_inputs_at(positions, example, schema)


def _with_inputs_at(positions: list[int], example: Example, schema: Schema) -> Example:
    """An attribute that has a part for each input follows them."""
    attributes = dict(example.attributes)
    if schema.name == "Einsum" and "equation" in attributes:
        attributes["equation"] = _equation(attributes["equation"], positions, len(example.inputs))
    widths = attributes.get("inputdimensions")
    if widths and len(widths.ints) == len(example.inputs):
        attributes[widths.name] = helper.make_attribute(widths.name, [widths.ints[at] for at in positions])
    inputs = [example.inputs[at] for at in positions]
    return dataclasses.replace(example, inputs=inputs, attributes=attributes)


def _equation(equation: AttributeProto, positions: list[int], input_count: int) -> AttributeProto:
    left, arrow, result = text(equation.s).replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != input_count:
        return equation  # It was rewritten first, in readiness.
    left = ",".join(terms[at] for at in positions)
    result = "".join(letter for letter in result if letter in left)
    return helper.make_attribute(equation.name, left + arrow + result)

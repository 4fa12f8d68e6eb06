"""The playground's boxes: one for each attribute, and two for each input."""

from dataclasses import dataclass
from enum import Enum, auto

from onnx_explorer.model.schemas import Schema, formal_at, kind_wanted
from onnx_explorer.operators import typed_text
from onnx_explorer.operators.attribute_choices import choices_of
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import MOST_CELLS
from onnx_explorer.operators.trial_model import input_names
from onnx_explorer.tensors.dtypes import Array, category


class Role(Enum):
    """What a box sets."""

    ATTRIBUTE = auto()
    SHAPE = auto()
    VALUES = auto()
    OUTPUT_COUNT = auto()


@dataclass(eq=False)
class TextBox:
    """A box to type in, or to pick from if it has `choices`. An attribute's has the attribute's name."""

    role: Role
    label: str
    tooltip: str
    text: str = ""
    placeholder: str = ""
    position: int | None = None  # of the input whose shape or values it holds
    choices: tuple[str, ...] = ()  # The empty one leaves the attribute unset.
    refusal: str = ""  # why its text is not in the example


def boxes_for(operator: Operator, example: Example) -> list[TextBox]:
    schema = operator.schema
    boxes = [
        _attribute_box(name, example, schema)
        for name, declared in sorted(schema.attributes.items())
        if kind_wanted(declared) in typed_text.TYPEABLE
    ]
    for position, name in enumerate(input_names(operator, len(example.inputs))):
        if position in example.types:
            continue  # Only a tensor can be typed.
        formal = formal_at(schema.inputs, position)
        tooltip = formal.description if formal else ""
        for role, what in ((Role.SHAPE, "shape"), (Role.VALUES, "values")):
            box = TextBox(role, f"{name} {what}", tooltip, position=position)
            show_array(box, example.array_at(position))
            boxes.append(box)
    if schema.max_output != schema.min_output:
        boxes.append(
            TextBox(Role.OUTPUT_COUNT, "outputs", "How many outputs the node has", str(example.outputs))
        )
    return boxes


def _attribute_box(name: str, example: Example, schema: Schema) -> TextBox:
    declared = schema.attributes[name]
    text = typed_text.attribute_text(example.attributes.get(name))
    placeholder = typed_text.attribute_text(declared.default_value) or "not set"
    choices = choices_of(name, schema)
    if choices:
        if not declared.required:
            choices = ("", *choices)
        if text not in choices:  # A model's own node may hold anything.
            choices = (*choices, text)
        if declared.default_value.type:
            placeholder = f"default ({placeholder})"
    return TextBox(Role.ATTRIBUTE, name, declared.description, text, placeholder, choices=choices)


def show_array(box: TextBox, array: Array | None) -> None:
    """Put an input's shape or values in its box. Indices, and values that were typed so, keep their brackets."""
    box.refusal = ""
    if array is None:
        box.text = ""
        box.placeholder = "omitted"
    elif box.role is Role.SHAPE:
        box.text = ", ".join(map(str, array.shape))
        box.placeholder = "scalar"
    elif array.size > MOST_CELLS:
        box.text = ""
        box.placeholder = "too many to show"
    else:
        has_rows = array.ndim > 1 and category(array.dtype) != "float"
        box.text = typed_text.values_text(array, in_brackets=has_rows or box.text.startswith("["))
        box.placeholder = "omitted" if array.size else "none"

"""The sizes that a small input holds, such as the target of a Reshape that was worked out before a cut.

`ox.extract` stores them in the input's metadata, so that a feed can be generated for it, also after saving.
"""

import contextlib
import json
from collections.abc import Sequence

from onnx import TensorProto, ValueInfoProto

from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.formulas import Formula, parsed_formula
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.wording import text

_KEY = "onnx_explorer.holds"
_MOST_ELEMENTS = 8


def computed_sizes(frame: Frame) -> dict[str, list[sizes.Size]]:
    """In the worker: by name, the small integer values that follow from the inputs' sizes alone."""
    found = {}
    for value, known in frame.known.items():
        elements = known.contents or ()
        if known.element in (TensorProto.INT32, TensorProto.INT64) and 0 < len(elements) <= _MOST_ELEMENTS:
            plain = [
                each for each in elements if isinstance(each, int | str) and not sizes.depends_on_data(each)
            ]
            if len(plain) == len(elements):
                found[value.name] = plain
    return found


def store_held_sizes(info: ValueInfoProto, elements: Sequence[sizes.Size], whole: Model) -> None:
    """`elements` are among the `computed_sizes` of the `whole` model."""
    names = sizes.Names()
    for dimension in dimension_names(input_shapes(whole)):
        names.symbol(dimension)
    info.metadata_props.add(key=_KEY, value=json.dumps(list(map(names.public, elements))))


@once_per_model
def held_sizes(model: Model) -> dict[str, list[Formula]]:
    """By input. Metadata that does not read as sizes is passed over."""
    plain_names = [name for name in dimension_names(input_shapes(model)) if not parsed_formula(name)]
    found = {}
    for info in model.skeleton.graph.input:
        for entry in info.metadata_props:
            if entry.key == _KEY:
                with contextlib.suppress(ValueError, TypeError, RecursionError):
                    formulas = [parsed_formula(each, plain_names) for each in json.loads(entry.value)]
                    if all(formulas):
                        found[text(info.name)] = [each for each in formulas if each]
    return found

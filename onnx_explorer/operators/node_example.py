"""A node of a model as an example for the playground, with its values cut down to fit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.operators import typed_text
from onnx_explorer.operators.cut_layers import LAYER_RULES
from onnx_explorer.operators.cut_layouts import LAYOUT_RULES
from onnx_explorer.operators.cutting import Cut
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.operators.trial import MOST_CELLS, try_out
from onnx_explorer.operators.trial_model import input_names
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing

_RULES = LAYOUT_RULES | LAYER_RULES
_READABLE_CELLS = 100  # A node with no more than this in any tensor is left as it is.
_MOST_UNCUT = 2_000_000  # elements of one tensor
_LONGEST_SIZES = (4, 3, 2)
_PLACES = (0, 0.5, 0.25, 0.75, 1)  # along the axes
# Other rules count on the first cells.
_CUT_ANYWHERE = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "Reshape")


class NodeExample(NamedTuple):
    """`notes` are sentences on all that is not as in the model."""

    example: Example
    notes: list[str]


def fitting(operands: Operands) -> Steps[NodeExample]:
    """The largest cut that runs and can be read, or else the smallest that runs.

    A node that failed in its run stays whole if it can, since a cut may mend the fault or make another.
    """
    is_small = operands.most_cells <= _READABLE_CELLS and operands.has_results
    can_stay_whole = operands.most_cells <= _MOST_UNCUT
    if can_stay_whole and (is_small or operands.has_failed or operands.node.bodies):
        return _whole(operands)
    tried: list[tuple[float, NodeExample]] = []
    for candidate in _candidates(operands):
        cells = _most_cells(operands, candidate.example)
        if cells <= _READABLE_CELLS:
            return candidate
        tried.append((cells, candidate))
        if len(tried) >= len(_LONGEST_SIZES) and min(cells for cells, _ in tried) <= MOST_CELLS:
            break
        yield 0.0
    if not tried:
        raise Error(
            f"The inputs of this {operands.node.op_type} are too large for the playground, and do not suit it "
            "once they are cut down. Use ox.extract to run the node alone."
        )
    cells, best = min(tried, key=lambda pair: pair[0])
    if cells < math.inf:
        return best
    if can_stay_whole:
        return _whole(operands)
    return NodeExample(
        best.example, [*best.notes, "A fault below may come from that, and not from the model."]
    )


def _whole(operands: Operands) -> NodeExample:
    notes = []
    if any(body.captured for body in operands.node.bodies):
        notes.append("The outer values that its body uses are fixed inside it.")
    return NodeExample(operands.example(operands.inputs, operands.attributes()), notes)


def _candidates(operands: Operands) -> Iterator[NodeExample]:
    for longest in _LONGEST_SIZES:
        try:
            yield _example_of(_lively_cut(operands, longest), operands)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            break  # A rule takes the node to be valid, and a model's need not be.
    # For an operator with no rule: its weights or attributes may fix the last sizes.
    for kept_axes in (1, 2):
        cut = Cut(operands, 2)
        kept = {size for position in cut.shapes for size in cut.real(position)[-kept_axes:]}
        for position in cut.shapes:
            cut.resize(position, [size if size in kept else cut.small(size) for size in cut.real(position)])
        if all(math.prod(shape) <= _MOST_UNCUT for shape in cut.shapes.values()):
            yield _example_of(cut, operands)


def _lively_cut(operands: Operands, longest: int) -> Cut:
    """The first cells, unless they are all alike, as in a dead channel, and others are not."""
    op_type = operands.node.op_type
    rule = _RULES.get(op_type)
    cuts = []
    for along in _PLACES if rule is None or op_type in _CUT_ANYWHERE else _PLACES[:1]:
        cut = Cut(operands, longest, along)
        if rule:
            rule(cut)
        if not cut.has(0) or (cut.array(0) != cut.array(0).flat[0]).any():
            return cut
        cuts.append(cut)
    return cuts[0]


def _most_cells(operands: Operands, example: Example) -> float:
    """Of any input or output; infinity if the example does not run."""
    outputs = try_out(operands.operator, example, with_sources=False).outputs
    if outputs is None:
        return math.inf
    arrays = [each for each in (*example.inputs, *outputs.values()) if isinstance(each, np.ndarray)]
    return max((each.size for each in arrays), default=0)


def _example_of(cut: Cut, operands: Operands) -> NodeExample:
    example = operands.example(cut.inputs(), cut.attributes)
    names = input_names(operands.operator, len(example.inputs))
    shrunk = []
    for name, real, small in zip(names, operands.inputs, example.inputs, strict=True):
        if isinstance(real, Tensor) and isinstance(small, np.ndarray) and real.shape != small.shape:
            shrunk.append(f"{name} from {list(real.shape)}")
        elif isinstance(real, list):
            shrunk.append(f"each item of {name}")
    changed = [_with_real_values(names[at], operands.inputs[at]) for at in cut.changed_inputs()]
    for name, real_attribute in operands.attributes().items():
        if cut.attributes[name] == real_attribute:
            continue
        if real_attribute.HasField("t"):
            shrunk.append(f"{name} from {list(real_attribute.t.dims)}")
        else:
            changed.append(f"{name} (was {typed_text.attribute_text(real_attribute)})")
    notes = []
    if shrunk:
        kept = f"the cells {cut.along:.0%} along each axis" if cut.along else "their first cells"
        notes.append(f"Cut down to {kept}: {listing(shrunk, 12)}.")
    if changed:
        notes.append(f"Changed to suit: {listing(changed, 12)}.")
    if operands.has_failed:
        notes.append("The node failed in the run, and the cut may hide why.")
    return NodeExample(example, notes)


def _with_real_values(name: str, real: object) -> str:
    if isinstance(real, Tensor) and real.size <= 8:
        return f"{name} (was {real.numpy().tolist()})"
    return name

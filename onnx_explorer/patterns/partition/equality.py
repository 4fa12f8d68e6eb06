"""Whether blocks with the same operators are equal in all but the values of their weights."""

from onnx_explorer.model.graph import Node
from onnx_explorer.model.traversal import nodes_within
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.partition.part import Part, feeders_of
from onnx_explorer.patterns.small_constants import made_up_weight


def holds_equal_blocks(run: Part) -> bool:
    """Whether the blocks of a run have the same weight shapes, attributes and wiring."""
    size, spare = divmod(len(run.units), run.repeats)
    if spare:
        return False
    first = _form_of(run.units[:size])
    return all(
        _form_of(run.units[start : start + size]) == first for start in range(size, len(run.units), size)
    )


def _form_of(units: list[Unit]) -> list[object]:
    folded = [node for unit in units for node in unit.folded]
    return [
        [weight.constant.dims for unit in units for weight in unit.weights if weight.constant],
        [shape for node in folded for value in node.makes if (shape := made_up_weight(value))],
        [(unit.node.op_type, _settings(unit.node)) for unit in units],
        feeders_of([[unit] for unit in units]),
    ]


def _settings(node: Node) -> object:
    if node.bodies:  # Their names differ.
        return [inner.op_type for inner in nodes_within([node])]
    return node.proto.attribute

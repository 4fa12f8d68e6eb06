"""What a group adds up to."""

import math
from collections import Counter
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.settings import made_up_weight

_SMALL_FILL = 64


class Tally(NamedTuple):
    nodes: int  # with those in bodies and functions
    folded: int
    drawn: Counter[str]  # by operator
    operators: Counter[str]  # the folded ones too
    examples: dict[str, Node]  # of each operator
    weights: list[Value]  # the largest first
    parameters: int
    has_stand_ins: bool  # for weights, which would make a count of the stored ones mislead
    only_measured: set[Value]  # those of which it uses nothing but the shape


def tally_of(units: list[Unit], sizes: dict[Value, int]) -> Tally:
    """`sizes` has the parameters of each weight."""
    drawn = [unit.node for unit in units]
    folded = [node for unit in units for node in unit.folded]
    counts = Counter([node.op_type for node in drawn])
    weights = sorted(
        dict.fromkeys([each for unit in units for each in unit.weights]), key=sizes.__getitem__, reverse=True
    )
    fills = (value for node in folded if node.op_type == "ConstantOfShape" for value in node.outputs if value)
    measured = {value for unit in units for value in unit.measures}
    read = (value for unit in units for value in unit.takes if value not in unit.measures)
    return Tally(
        sum([unit.count for unit in units]),
        len(folded),
        counts,
        counts + Counter([node.op_type for node in folded]),
        {node.op_type: node for node in (*folded, *drawn)},
        weights,
        sum(map(sizes.__getitem__, weights)),
        any(math.prod(made_up_weight(value) or ()) > _SMALL_FILL for value in fills),
        measured.difference(read) if measured else measured,
    )

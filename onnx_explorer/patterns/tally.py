"""What a group adds up to."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from onnx_explorer.model.ensembles import tree_parameters
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import nodes_within
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.small_constants import made_up_weight

_SMALL_FILL = 64  # elements; a ConstantOfShape that gives no more is a setting, not a weight


class Tally(NamedTuple):
    nodes: int  # with those in bodies and functions
    folded: int
    unfolded_operators: Counter[str]
    operators: Counter[str]  # the folded ones too
    examples: dict[str, Node]  # of each operator
    weights: list[Value]  # the largest first
    parameters: int
    has_stand_ins: bool  # for weights, which would make a count of the stored ones mislead
    only_measured: set[Value]  # the values of which it uses nothing but the shape


def tally_of(units: list[Unit], sizes: Mapping[Value, int]) -> Tally:
    """`sizes` has the parameters of each weight."""
    unfolded = [unit.node for unit in units]
    folded = [node for unit in units for node in unit.folded]
    unfolded_operators = Counter([node.op_type for node in unfolded])
    weights = dict.fromkeys([weight for unit in units for weight in unit.weights])
    return Tally(
        nodes=sum([unit.count for unit in units]),
        folded=len(folded),
        unfolded_operators=unfolded_operators,
        operators=unfolded_operators + Counter([node.op_type for node in folded]),
        examples={node.op_type: node for node in (*folded, *unfolded)},
        weights=sorted(weights, key=sizes.__getitem__, reverse=True),
        parameters=sum(map(sizes.__getitem__, weights)) + _in_trees(unfolded),
        has_stand_ins=any(_stands_in(node) for node in folded if node.op_type == "ConstantOfShape"),
        only_measured=_only_measured(units),
    )


def _in_trees(nodes: list[Node]) -> int:
    """The parameters that tree ensembles hold in their attributes, also in bodies and functions."""
    inner = nodes_within([node for node in nodes if node.bodies or node.callee])
    return sum([tree_parameters(node) for node in (*nodes, *inner) if node.domain])


def _stands_in(fill: Node) -> bool:
    return any(math.prod(made_up_weight(value) or ()) > _SMALL_FILL for value in fill.makes)


def _only_measured(units: list[Unit]) -> set[Value]:
    measured = {value for unit in units for value in unit.measures}
    if not measured:
        return measured
    return measured.difference(value for unit in units for value in unit.takes if value not in unit.measures)

"""Totals of a whole model, worked out once: the overview shows them each time that nothing is selected."""

from collections import Counter
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import total_parameters


class Census(NamedTuple):
    operators: Counter[str]
    examples: dict[str, Node]  # of each operator
    domains: set[str]
    initializers: list[Value]
    parameters: int


def census_of(model: Model) -> Census:
    if model._census is None:
        nodes = model._index.nodes.values()
        stored = [value for graph in model._index.graphs for value in graph.initializers]
        constants = [value for node in nodes if node.op_type == "Constant" for value in node.outputs if value]
        operators, examples = (
            Counter([node.op_type for node in nodes]),
            {node.op_type: node for node in nodes},
        )
        model._census = Census(
            operators,
            examples,
            {node.domain for node in nodes},
            stored,
            total_parameters([*stored, *constants]),
        )
    found: Census = model._census
    return found

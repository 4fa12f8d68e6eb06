"""Totals of a whole model. The overview shows them each time that nothing is selected."""

from collections import Counter
from typing import NamedTuple

from onnx_explorer.model.ensembles import is_ensemble, tree_parameters
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.parameters import total_parameters


class Census(NamedTuple):
    operators: Counter[str]
    examples: dict[str, Node]  # of each operator
    domains: set[str]
    initializers: list[Value]
    ensembles: list[Node]  # of trees
    parameters: int


@once_per_model
def census_of(model: Model) -> Census:
    nodes = model.nodes_by_id.values()
    initializers = [value for graph in model.graphs for value in graph.initializers]
    constants = [value for node in nodes if node.op_type == "Constant" for value in node.makes]
    ensembles = list(filter(is_ensemble, nodes))
    return Census(
        operators=Counter([node.op_type for node in nodes]),
        examples={node.op_type: node for node in nodes},
        domains={node.domain for node in nodes},
        initializers=initializers,
        ensembles=ensembles,
        parameters=total_parameters([*initializers, *constants]) + sum(map(tree_parameters, ensembles)),
    )

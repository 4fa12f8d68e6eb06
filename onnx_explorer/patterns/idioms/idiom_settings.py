"""The settings of an idiom by their names in its standard operator, wherever a spelling keeps them."""

from collections.abc import Sequence

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.idioms.by_behaviour import reduced_axes
from onnx_explorer.patterns.idioms.idiom import NORMS, Idiom
from onnx_explorer.patterns.idioms.operands import (
    is_fixed,
    number_for,
    only_converts,
    operands,
    operator_of,
    unconverted,
)

_PLAIN_NORMS = ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
_MEANS = ("ReduceMean", "GlobalAveragePool")


def settings_of(idiom: Idiom, rank: int | None) -> dict[str, object]:
    """`rank` is that of its input. A setting that cannot be told for sure is left out."""
    if idiom.name == "GELU":
        return _of_gelu(idiom.nodes)
    if idiom.name not in NORMS:
        return {}
    if len(idiom.nodes) == 1:
        return _of_norm_operator(idiom.nodes[0])
    return _weights(idiom.nodes) | _epsilon(idiom.nodes) | _axis(idiom.nodes, rank)


def _of_gelu(nodes: Sequence[Node]) -> dict[str, object]:
    operators = set(map(operator_of, nodes))
    if "Gelu" in operators and not nodes[0].domain:
        return {"approximate": nodes[0].attribute("approximate")}
    is_exact = not operators.isdisjoint(("Erf", "Gelu", "BiasGelu"))
    return {"approximate": "none" if is_exact else "tanh"}


def _of_norm_operator(node: Node) -> dict[str, object]:
    if node.op_type not in _PLAIN_NORMS:
        return {}
    weights = {"scale": node.input_at(1), "bias": node.input_at(2)}
    return {**weights, "epsilon": node.attribute("epsilon"), "axis": node.attribute("axis")}


def _weights(nodes: Sequence[Node]) -> dict[str, object]:
    """None for one that the norm does without."""
    found: dict[str, object] = {"scale": None, "bias": None}
    for node in nodes:
        if only_converts(node) or node.op_type in _MEANS:
            continue
        for value in operands(node):
            if is_fixed(value) and number_for(node, value) is None:
                found["scale" if operator_of(node) == "Mul" else "bias"] = value
    return found


def _epsilon(nodes: Sequence[Node]) -> dict[str, object]:
    """The number that is added to the mean square. Some add theirs to its root, which is not the same."""
    roots = [node for node in nodes if operator_of(node) in ("Sqrt", "Pow") and _follows_a_mean(node)]
    if len(roots) != 1:
        return {}
    before = _source(operands(roots[0])[0])
    added = [
        (node, number)
        for node in nodes
        if operator_of(node) in ("Add", "Sum")
        for number in (number_for(node, value) for value in operands(node))
        if number
    ]
    if len(added) == 1 and added[0][0] is before:
        return {"epsilon": added[0][1]}
    return {}


def _follows_a_mean(node: Node) -> bool:
    """Whether it takes the sum of a mean and something else."""
    before = _source(operands(node)[0])
    if before and operator_of(before) in ("Add", "Sum"):
        return any(each and each.op_type in _MEANS for each in map(_source, operands(before)))
    return False


def _source(value: Value) -> Node | None:
    return unconverted(value).producer


def _axis(nodes: Sequence[Node], rank: int | None) -> dict[str, object]:
    """The standard operators reduce every axis from this one on, so other means have none."""
    if any(node.op_type == "Transpose" for node in nodes):
        return {}
    axes = reduced_axes(next(node for node in nodes if node.op_type in _MEANS))
    if rank:
        axes = sorted(axis % rank - rank for axis in axes)
    if axes and axes == list(range(-len(axes), 0)):
        return {"axis": axes[0]}
    return {}

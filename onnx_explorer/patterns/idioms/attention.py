"""Find attention by its structure: two products of data around a Softmax, with the splitting of heads."""

from collections.abc import Container
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.idioms.operands import (
    is_fixed,
    is_size,
    only_converts,
    operands,
    operator_of,
    readers,
    unconverted,
)

_PRODUCTS = ("MatMul", "MatMulInteger", "MatMulIntegerToFloat", "FusedMatMul", "Einsum")
_ARRANGING = ("Reshape", "Transpose", "Unsqueeze", "Squeeze", "Expand", "Tile")
# What scales, masks, biases or caps the scores, and what masks the probabilities.
_ON_SCORES = ("Add", "Sub", "Mul", "Div", "Where", "Tanh", "Max", "Clip", "Reshape")
_ON_PROBABILITIES = ("Mul", "Where", "Reshape", "Transpose")
_LONGEST_WAY = 24  # nodes, with conversions
_MOST_SEEN = 64


class Attention(NamedTuple):
    nodes: set[Node]
    sources: tuple[Value, ...]  # query, key and value, as they enter those nodes
    scoring: Node  # the product of query and key
    result: Value


def attention_at(softmax: Node, free: Container[Node], kept: Container[Value]) -> Attention | None:
    """The attention around a Softmax. It takes in no arranging of a `kept` value that would hide it."""
    before, after = _way_to_scores(softmax), _way_to_mixing(softmax)
    if not before or not after:
        return None
    scoring, mixing = before[-1], after[-1]
    nodes = {*before, *after}
    result = mixing.first_output
    values = [value for value in operands(mixing) if value.producer not in nodes]
    if result is None or len(values) != 1:
        return None
    sources = tuple(_take_in_arranging(each, nodes, free, kept) for each in (*operands(scoring), *values))
    nodes.update(_side_steps(nodes))
    if not _is_over_keys(softmax, scoring, after, nodes):
        return None
    return Attention(nodes, sources, scoring, _take_in_merging(result, nodes, free, kept))


def _multiplies_data(node: Node) -> bool:
    if operator_of(node) not in _PRODUCTS:
        return False
    taken = operands(node)
    return len(taken) == 2 and not any(map(is_fixed, taken))


def _way_to_scores(softmax: Node) -> list[Node]:
    """The shortest, from the Softmax back to a product."""
    ways = [[softmax]]
    for way in ways:  # It grows as it goes.
        taken = operands(way[-1])
        for value in taken[:1] if way[-1].op_type in ("Reshape", "Div") else taken:
            node = value.producer
            if node is None or len(ways) > _MOST_SEEN:
                continue
            if _multiplies_data(node):
                return [*way, node]
            if operator_of(node) in _ON_SCORES or only_converts(node):
                ways.append([*way, node])
    return []


def _way_to_mixing(softmax: Node) -> list[Node]:
    ways = [[softmax]]
    for way in ways:
        output = way[-1].first_output
        for node in readers(output) if output else ():
            if _multiplies_data(node):
                return [*way, node]
            if len(ways) < _MOST_SEEN and (operator_of(node) in _ON_PROBABILITIES or only_converts(node)):
                ways.append([*way, node])
    return []


def _side_steps(nodes: set[Node]) -> list[Node]:
    """The nodes that leave the way and come straight back, such as the IsNaN before a Where."""
    feeding = {value.producer for node in nodes for value in node.needs if value.producer} - nodes
    return [
        node
        for node in feeding
        if node.op_type != "Shape" and any(value.producer in nodes for value in operands(node))
    ]


def _is_over_keys(softmax: Node, scoring: Node, after: list[Node], nodes: set[Node]) -> bool:
    """Whether the Softmax runs along the axis that the second product sums over."""
    if "Einsum" in (scoring.op_type, after[-1].op_type):
        return True
    is_left = operands(after[-1])[0].producer is after[-2]
    is_turned = any(node.op_type == "Transpose" for node in after)
    from_end = 1 if is_left != is_turned else 2
    axis = softmax.int_attribute("axis", -1 if (softmax.opset or 1) >= 13 or softmax.domain else 1)
    if axis < 0:
        return axis == -from_end
    shape = softmax.needs[0].shape
    if shape is not None:
        return axis == len(shape) - from_end
    ranks = {len(node.ints_attribute("perm")) for node in nodes if node.op_type == "Transpose"} - {0}
    if any(node.op_type == "Reshape" for node in after):
        ranks.add(2)  # Before opset 13, exporters flatten the scores.
    return not ranks or axis + from_end in ranks


def _arranged(node: Node) -> Value | None:
    """The input that a node only rearranges, converts or scales."""
    taken = operands(node)
    operator = operator_of(node)
    if taken and (operator in _ARRANGING or only_converts(node)):
        return taken[0]
    if operator in ("Mul", "Div") and len(taken) == 2:
        for data, factor in (taken, taken[::-1]):
            if _is_plain_factor(factor):
                return data
    return None


def _is_plain_factor(value: Value) -> bool:
    stored = unconverted(value).constant
    if stored is not None:
        return all(size == 1 for size in stored.dims)
    return is_size(value)


def _take_in_arranging(
    value: Value, nodes: set[Node], free: Container[Node], kept: Container[Value]
) -> Value:
    """Add the nodes that arrange an operand for the attention alone. Gives the value that they start from."""
    converting: list[Node] = []  # They belong to what comes before, unless more arranging does.
    source = value
    for _ in range(_LONGEST_WAY):
        node = value.producer
        if node is None or node not in free or value in kept:
            break
        earlier = _arranged(node)
        if earlier is None or not nodes.union(converting).issuperset(readers(value)):
            break
        converting.append(node)
        value = earlier
        if not only_converts(node) or node.op_type == "DynamicQuantizeLinear":  # Its scale is used later.
            nodes.update(converting)
            source = value
    return source


def _take_in_merging(value: Value, nodes: set[Node], free: Container[Node], kept: Container[Value]) -> Value:
    """Add the nodes that put the heads together again. Gives the value that they end in."""
    passed: list[Node] = []
    result = value
    is_transposed = False
    for _ in range(_LONGEST_WAY):
        users = readers(value)
        if len(users) != 1 or value in kept or users[0] not in free:
            break
        node, output = users[0], users[0].first_output
        if output is None or node.inputs[0] is not value:
            break
        passed.append(node)
        value = output
        if only_converts(node):
            continue
        if operator_of(node) not in ("Reshape", "Transpose"):
            break
        nodes.update(passed)
        result = value
        if is_transposed and node.op_type == "Reshape":
            break
        is_transposed = is_transposed or node.op_type == "Transpose"
    return result

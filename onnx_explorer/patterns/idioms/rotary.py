"""Find a rotary embedding: the pairs (a, b) of a value become (a cos − b sin, b cos + a sin)."""

import itertools
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import reachable
from onnx_explorer.patterns.idioms.operands import (
    integers_in,
    is_fixed,
    number_in,
    operands,
    operator_of,
    readers,
    unconverted,
)

_JOINING = ("Add", "Sub", "Mul", "Concat")
_LONGEST_WAY = 8  # nodes, from a Cos or Sin to where its table is used


class Rotation(NamedTuple):
    source: Value
    cos: Value
    sin: Value
    result: Value


def rotation_at(concat: Node) -> Rotation | None:
    """The rotation whose two halves this node puts together."""
    halves, joined = operands(concat), concat.first_output
    if len(halves) != 2 or joined is None:
        return None
    first, second = (_before(half, "Unsqueeze") for half in halves)
    if _arguments(unconverted(halves[0]), "Unsqueeze"):  # The pairs are interleaved.
        joined = _only_result(joined, "Reshape") or joined
    found = _by_swapping(first, second, joined) or _by_halves(first, second, joined)
    if found is None or found.cos is found.sin or _wave(found.cos) == "Sin" or _wave(found.sin) == "Cos":
        return None
    return found


def nodes_of(rotation: Rotation) -> list[Node]:
    """Without those that only convert its inputs or work out its sizes."""

    def step(node: Node) -> list[Node]:
        taken = operands(node) if operator_of(node) in _JOINING else operands(node)[:1]
        inner = [value for value in taken if unconverted(value) not in rotation[:3] and not is_fixed(value)]
        return [value.producer for value in inner if value.producer]

    return reachable([rotation.result.producer] if rotation.result.producer else [], step)


def _by_swapping(first: Value, second: Value, swapped: Value) -> Rotation | None:
    """x cos + concat(−b, a) sin"""
    negated = _negated(first)
    source = negated and _split_source(second, negated)
    turned = source and _only_result(swapped, "Mul")
    result = turned and _only_result(turned, "Add")
    if not (source and turned and result):
        return None
    sin = _other(_arguments(turned, "Mul"), swapped)
    straight = _other(_arguments(result, "Add"), turned)
    cos = straight and _other(_arguments(straight, "Mul"), source)
    return Rotation(source, cos, sin, result) if cos and sin else None


def _by_halves(first: Value, second: Value, result: Value) -> Rotation | None:
    """concat(a cos − b sin, b cos + a sin)"""
    difference, total = _arguments(first, "Sub"), _arguments(second, "Add")
    if len(difference) != 2 or len(total) != 2:
        return None
    products = [_arguments(term, "Mul") for term in (*difference, *total)]
    if any(len(product) != 2 for product in products):
        return None
    summed = {frozenset(product) for product in products[2:]}
    for (a, cos), (b, sin) in itertools.product(*map(itertools.permutations, products[:2])):
        if summed == {frozenset((b, cos)), frozenset((a, sin))} and (source := _split_source(a, b)):
            return Rotation(source, cos, sin, result)
    return None


def _split_source(a: Value, b: Value) -> Value | None:
    """The value of which these are the first and second halves, or the even and odd elements."""
    a, b = _before(a, "Squeeze"), _before(b, "Squeeze")
    one, other = a.producer, b.producer
    if one is None or other is None or one.op_type != other.op_type or not one.needs or not other.needs:
        return None
    source = unconverted(one.needs[0])
    if source is not unconverted(other.needs[0]):
        return None
    match operator_of(one):
        case "Split":
            are_halves = one.outputs == (a, b)
        case "Gather":
            are_halves = (integers_in(one.input_at(1)), integers_in(other.input_at(1))) == ([0], [1])
        case "Slice":
            are_halves = _are_halves(one, other)
        case _:
            are_halves = False
    return source if are_halves else None


def _are_halves(one: Node, other: Node) -> bool:
    start, end, axes, steps = (integers_in(one.input_at(position)) for position in range(1, 5))
    next_start, _, next_axes, next_steps = (integers_in(other.input_at(position)) for position in range(1, 5))
    if start is None or any(start) or axes != next_axes or steps != next_steps:
        return False
    if steps and steps[-1] == 2:
        return bool(next_start) and sum(next_start or []) == 1
    if end and next_start:
        return end[-1] == next_start[-1]
    return end is None and next_start is None  # Both come from the shape.


def _negated(value: Value) -> Value | None:
    if found := _arguments(value, "Neg"):
        return found[0]
    factors = _arguments(value, "Mul")
    return next((_other(factors, each) for each in factors if number_in(each) == -1), None)


def _arguments(value: Value, operator: str) -> list[Value]:
    """What it is made from, if that operator makes it."""
    node = value.producer
    if node is None or operator_of(node) != operator:
        return []
    return [unconverted(each) for each in operands(node)]


def _before(value: Value, operator: str) -> Value:
    value = unconverted(value)
    return next(iter(_arguments(value, operator)), value)


def _other(pair: list[Value], one: Value) -> Value | None:
    if len(pair) != 2 or one not in pair:
        return None
    return pair[1 - pair.index(one)]


def _only_result(value: Value, operator: str) -> Value | None:
    """The output of its only user, past any conversion, if that is this operator."""
    for _ in range(_LONGEST_WAY):
        users = readers(value)
        output = users[0].first_output if len(users) == 1 else None
        if output is None or operator_of(users[0]) == operator:
            return output
        if unconverted(output) is output:
            break
        value = output
    return None


def _wave(table: Value) -> str:
    """`Cos` or `Sin`, if the graph computes the table with one."""
    for _ in range(_LONGEST_WAY):
        node = table.producer
        if node is None or not node.needs:
            break
        if node.op_type in ("Cos", "Sin"):
            return node.op_type
        table = node.needs[0]
    return ""

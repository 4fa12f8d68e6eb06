"""Find the idioms that have one input by what they compute, in whatever way it is spelt."""

import math
from collections.abc import Container

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.idioms import probes
from onnx_explorer.patterns.idioms.idiom import NORMS, Idiom
from onnx_explorer.patterns.idioms.operands import (
    float_attribute,
    integers_in,
    is_fixed,
    is_relu6,
    number_for,
    number_in,
    only_converts,
    operands,
    operator_of,
    readers,
)
from onnx_explorer.patterns.idioms.probes import Probe

_MOST_NODES = 64  # with a QuantizeLinear and a DequantizeLinear after each operator
_WEIGHT_ROLES = {"Mul": probes.SCALE, "Add": probes.BIAS, "Sub": probes.BIAS}


def idiom_from(source: Value, free: Container[Node], kept: Container[Value]) -> Idiom | None:
    """The largest idiom of `free` nodes that takes only `source`. No `kept` value is hidden inside it."""
    region = _Region(source, free)
    for end, probe in reversed(region.probes.items()):
        if not probe.name or end.producer is None or only_converts(end.producer):
            continue
        if end.producer.op_type == "Transpose" or (probe.name in NORMS and not region.reduces_features(end)):
            continue
        nodes = region.nodes_for(end)
        inner = [value for node in nodes[:-1] for value in node.makes]
        if all(value not in kept and set(readers(value)).issubset(nodes) for value in inner):
            return Idiom(probe.name, tuple(nodes), (source,), (end,))
    return None


class _Region:
    """The values that follow from one source and constants, each with what it would hold."""

    def __init__(self, source: Value, free: Container[Node]) -> None:
        self.probes = {source: probes.SOURCE}
        self._axes: list[int] = []  # of the source, which all of its reductions share
        # For each value that is transposed, the source's axes in the order in which it has them.
        self._orders: dict[Value, list[int]] = {}
        self._weights: dict[Probe, Value] = {}
        values = [source]
        for value in values:  # It grows as it goes.
            for node in value.consumers[:_MOST_NODES]:
                output = node.first_output
                if node not in free or output is None or output in self.probes:
                    continue
                order = self._order_after(node)
                if order is not None and (probe := self._evaluate(node, order)):
                    self.probes[output] = _saturated(probe) if is_relu6(node) else probe
                    self._orders[output] = order
                    values.append(output)
            if len(values) > _MOST_NODES:
                break

    def nodes_for(self, end: Value) -> list[Node]:
        """Those that compute it, in running order."""
        needed, nodes = {end}, []
        for value in list(self.probes)[:0:-1]:
            if value in needed and value.producer:
                nodes.append(value.producer)
                needed.update(operands(value.producer))
        return nodes[::-1]

    def reduces_features(self, end: Value) -> bool:
        """Whether its means are a layer's: not a batch's, nor those of each channel of an image."""
        axes = self._axes
        if order := self._orders[end]:
            reduced = {axis % len(order) for axis in axes}
            axes = [place for place, axis in enumerate(order) if axis in reduced]
        if len(axes) == 1:
            return axes != [0]
        return axes in (list(range(-len(axes), 0)), list(range(1, len(axes) + 1)))

    def _order_after(self, node: Node) -> list[int] | None:
        """Optimisers push a Transpose into the middle of an idiom. None if the operands do not line up."""
        orders = [self._orders.get(value, []) for value in operands(node) if value in self.probes]
        if not orders or orders[0] != orders[-1]:
            return None
        if node.op_type != "Transpose":
            return orders[0]
        moved = node.ints_attribute("perm")
        before = orders[0] or list(range(len(moved)))
        if not moved or sorted(moved) != list(range(len(before))):
            return None
        after = [before[axis] for axis in moved]
        return [] if after == sorted(after) else after

    def _evaluate(self, node: Node, order: list[int]) -> Probe | None:
        operation = operator_of(node)
        if operation not in probes.OPERATIONS:
            first = node.inputs[0]
            keeps_numbers = only_converts(node) or operation == "Transpose"
            return self.probes.get(first) if first and keeps_numbers else None
        taken = operands(node)
        settings: list[float | None] = []
        if operation in ("ReduceMean", "GlobalAveragePool"):
            taken = taken[:1]
            axes = reduced_axes(node)
            if order:
                axes = sorted(order[axis % len(order)] for axis in axes)
            self._axes = self._axes or axes
            if not axes or axes != self._axes:
                return None
        elif operation == "HardSigmoid":
            settings = [float_attribute(node, "alpha", 0.2), float_attribute(node, "beta", 0.5)]
        elif operation == "Clip":
            taken = taken[:1]
            settings = [_bound(node, 1, "min", -math.inf), _bound(node, 2, "max", math.inf)]
        arguments = [self.probes.get(value) or self._stand_in(value, node) for value in taken]
        arguments += [None if number is None else probes.constant(number) for number in settings]
        if None in arguments:
            return None
        return probes.applied(operation, *arguments)

    def _stand_in(self, value: Value, user: Node) -> Probe | None:
        """For a number, or for the one scale and the one bias that a normalisation may have."""
        if not is_fixed(value):
            return None
        number = number_for(user, value)
        if number is not None:
            return probes.constant(number)
        role = _WEIGHT_ROLES.get(operator_of(user))
        if role is None or not self._axes:
            return None
        is_table = value.constant and sum(size > 1 for size in value.constant.dims) > len(self._axes)
        if is_table or self._weights.setdefault(role, value) is not value:
            return None
        return role


def _saturated(probe: Probe) -> Probe:
    return probes.applied("Clip", probe, probes.constant(0), probes.constant(6)) or probe


def reduced_axes(mean: Node) -> list[int]:
    """Empty unless they are known, and are kept with a size of 1."""
    if mean.op_type != "ReduceMean":  # tf2onnx writes a mean over the last of three axes as a pool.
        shape = mean.needs[0].shape
        return [2] if shape is None or len(shape) == 3 else []
    if not mean.int_attribute("keepdims", 1):
        return []
    return sorted(mean.ints_attribute("axes") or integers_in(mean.input_at(1)) or [])


def _bound(clip: Node, position: int, attribute: str, default: float) -> float | None:
    given = clip.input_at(position)
    return number_in(given) if given else float_attribute(clip, attribute, default)

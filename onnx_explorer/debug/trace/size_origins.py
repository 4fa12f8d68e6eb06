"""Follow a size back to the input or constant that it came from, through the values of a real run."""

from typing import Literal, NamedTuple

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import reachable
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import category

_SHAPE_INPUTS = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0}
_LONGEST_SHAPE = 64


class SizeOrigin(NamedTuple):
    """A "constant" is a number that is written in the model, and a "node" computed the size."""

    kind: Literal["constant", "input", "node", "weight"]
    words: str
    value: Value


class _Clue(NamedTuple):
    """Where a size stands: it is that of one of a value's axes, or else one of its elements."""

    value: Value
    at: int
    is_axis: bool


def _axis(value: Value, at: int) -> _Clue:
    return _Clue(value, at, is_axis=True)


def _element(value: Value, at: int) -> _Clue:
    return _Clue(value, at, is_axis=False)


class SizeOrigins:
    """Of the sizes that a node sees at one place in a run."""

    def __init__(self, recorded: Recorded, place: Place) -> None:
        self._recorded = recorded
        self._place = place

    def shape(self, value: Value | None) -> tuple[int, ...]:
        tensor = self._recorded.tensor(value, self._place)
        return tensor.shape if tensor else ()

    def numbers(self, value: Value | None) -> list[int]:
        """The elements of a value that is small enough to be a shape."""
        tensor = self._recorded.tensor(value, self._place)
        if tensor is None or tensor.size > _LONGEST_SHAPE or category(tensor.dtype) not in ("int", "float"):
            return []
        finite = np.nan_to_num(tensor.numpy().astype(np.float64)).clip(-(2**53), 2**53)
        return list(map(int, finite.flat))

    def of_axis(self, value: Value, axis: int) -> SizeOrigin:
        return self._follow(_axis(value, axis))

    def of_element(self, value: Value, index: int) -> SizeOrigin:
        return self._follow(_element(value, index))

    def _follow(self, start: _Clue) -> SizeOrigin:
        return _origin(reachable([start], lambda clue: filter(None, [self._before(clue)]))[-1])

    def _before(self, clue: _Clue) -> _Clue | None:
        node = clue.value.producer
        if clue.value.is_constant:
            return None
        if node is None:
            return self._passed_in(clue)
        return self._axis_before(node, clue) if clue.is_axis else self._element_before(node, clue)

    def _passed_in(self, clue: _Clue) -> _Clue | None:
        """From the input of a function with one call, or of a loop's body, to what was passed for it."""
        graph = clue.value.graph
        if len(graph.hosts) != 1 or clue.value not in graph.inputs:
            return None
        given = graph.hosts[0].input_at(graph.inputs.index(clue.value))
        if given is None or self.shape(given) != self.shape(clue.value):
            return None
        return clue._replace(value=given)

    def _axis_before(self, node: Node, clue: _Clue) -> _Clue | None:
        shape = self.shape(clue.value)
        inputs = [value for value in node.inputs if value]
        size, from_end = shape[clue.at], clue.at - len(shape)
        if node.op_type in _SHAPE_INPUTS and (target := node.input_at(_SHAPE_INPUTS[node.op_type])):
            sizes = self.numbers(target)
            if -from_end <= len(sizes) and sizes[from_end] == size:
                return _element(target, len(sizes) + from_end)
        if node.op_type == "Transpose":
            order = node.ints_attribute("perm") or range(len(shape))[::-1]
            return _axis(inputs[0], order[clue.at])
        if node.op_type == "Gather" and self.shape(inputs[0]):
            return self._gathered_axis(node, inputs[0], inputs[1], clue.at)
        if "MatMul" in node.op_type and from_end == -1:
            inputs.reverse()
        return self._equal_axis(inputs, size, clue.at, from_end) or self._equal_element(node, inputs, size)

    def _gathered_axis(self, node: Node, table: Value, indices: Value, at: int) -> _Clue:
        axis = node.int_attribute("axis", 0) % len(self.shape(table))
        added = len(self.shape(indices))
        if at < axis:
            return _axis(table, at)
        if at < axis + added:
            return _axis(indices, at - axis)
        return _axis(table, at - added + 1)

    def _equal_axis(self, inputs: list[Value], size: int, at: int, from_end: int) -> _Clue | None:
        """Best the same place counted from the end, as broadcasting does; then data; then the same from the start."""

        def unlikeliness(axis: _Clue) -> tuple[bool, bool, bool]:
            return axis.at - len(self.shape(axis.value)) != from_end, axis.value.is_constant, axis.at != at

        axes = [
            _axis(value, axis)
            for value in inputs
            for axis, each in enumerate(self.shape(value))
            if each == size
        ]
        if not axes or (size == 1 and len(axes) > 1):
            return None
        return min(axes, key=unlikeliness)

    def _equal_element(self, node: Node, inputs: list[Value], size: int) -> _Clue | None:
        arguments = inputs if node.op_type == "Range" else inputs[1:]
        for value in arguments:
            numbers = self.numbers(value)
            if size in numbers:
                return _element(value, numbers.index(size))
        return None

    def _element_before(self, node: Node, clue: _Clue) -> _Clue | None:
        inputs = [value for value in node.inputs if value]
        numbers = self.numbers(clue.value)
        if not inputs or clue.at >= len(numbers):
            return None
        first_shape = self.shape(inputs[0])
        if node.op_type == "Shape":
            axes = range(len(first_shape))[node.int_attribute("start", 0) :]
            return _axis(inputs[0], axes[clue.at])
        if node.op_type == "Concat" and len(self.shape(clue.value)) == 1:
            elements = [_element(value, at) for value in inputs for at in range(len(self.numbers(value)))]
            return elements[clue.at]
        if node.op_type == "Gather" and len(first_shape) == 1 and self.numbers(inputs[1]):
            return _element(inputs[0], self.numbers(inputs[1])[clue.at] % first_shape[0])
        size = numbers[clue.at]
        for value in inputs:
            before = self.numbers(value)
            if before[clue.at : clue.at + 1] == [size]:
                return _element(value, clue.at)
            if size in before:
                return _element(value, before.index(size))
        return None


def _origin(clue: _Clue) -> SizeOrigin:
    """For the place where the trail ends."""
    value, node = clue.value, clue.value.producer
    if value.is_constant:
        name = f"{node.id!r} (value {value.id!r})" if node else repr(value.id)
        if clue.is_axis:
            return SizeOrigin("weight", f"axis {clue.at} of the weight {name}", value)
        return SizeOrigin("constant", f"the constant {name}", value)
    if node:
        return SizeOrigin("node", f"{node.op_type} {node.id!r}, which computed it", value)
    if not clue.is_axis:
        return SizeOrigin("input", f"the values of input {value.id!r}", value)
    words = f"axis {clue.at} of input {value.id!r}"
    declared = value.shape or ()
    if clue.at < len(declared) and isinstance(declared[clue.at], str):
        words += f" ({declared[clue.at]})"
    return SizeOrigin("input", words, value)

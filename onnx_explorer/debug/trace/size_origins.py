"""Follow a size back to the input or constant that it came from, through the values of a real run."""

from typing import Literal, NamedTuple

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.traversal import reachable, upstream
from onnx_explorer.runtime.input_needs import PASSING_ON
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import category

_SHAPE_INPUTS = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0}
_LONGEST_SHAPE = 64
BROADCASTING = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Max", "Min", "Sum", "Mean", "PRelu", "Where"),
    *("And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
)
# These compute a size for each axis in its place, so an equal size on another axis is chance.
_AXES_STAY = (
    *("Concat", "Pad", "Resize", "Slice", "Split", "Tile", "TopK", "Upsample"),
    *("AveragePool", "LpPool", "MaxPool", "Conv", "ConvTranspose", "DepthToSpace", "SpaceToDepth"),
)
# The input that may state a size of the output.
_STATED_SIZES = {"Resize": 3, "Slice": 2, "Split": 1, "Tile": 1, "TopK": 1}


class SizeOrigin(NamedTuple):
    """A "constant" is a number that is written in the model, and a "node" computed the size."""

    kind: Literal["constant", "input", "node", "weight"]
    words: str
    value: Value
    is_free: bool = False  # Other feeds may give another size.


class _Clue(NamedTuple):
    """Where a size stands: it is that of one of a value's axes, or else one of its elements."""

    value: Value
    at: int
    is_axis: bool


def _axis(value: Value, at: int) -> _Clue:
    return _Clue(value, at, is_axis=True)


def _element(value: Value, at: int) -> _Clue:
    return _Clue(value, at, is_axis=False)


def _has_a_free_axis(value: Value) -> bool:
    if value.origin != "input":
        return False
    return value.shape is None or not all(isinstance(size, int) for size in value.shape)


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

    def of_contents(self, value: Value) -> SizeOrigin:
        """Where a value's numbers came from as a whole."""

        def before(each: Value) -> list[Value]:
            if self._is_from_an_override(_element(each, 0)):
                return []
            if each.producer:
                return each.producer.needs[:1] if each.producer.op_type in PASSING_ON else []
            passed = self._passed_in(_element(each, 0))
            return [passed.value] if passed else []

        return self._origin(_element(reachable([value], before)[-1], 0))

    def _follow(self, start: _Clue) -> SizeOrigin:
        def before(clue: _Clue) -> list[_Clue]:
            earlier = None if self._is_from_an_override(clue) else self._before(clue)
            return [earlier] if earlier else []

        return self._origin(reachable([start], before)[-1])

    def _is_from_an_override(self, clue: _Clue) -> bool:
        """An axis's size is so only if the override has another shape than the value that it replaced."""
        tally = self._recorded.overridden.get(clue.value)
        return tally is not None and (not clue.is_axis or bool(tally.other_shapes or tally.failure))

    def _origin(self, clue: _Clue) -> SizeOrigin:
        """For the place where the trail ends."""
        value, node = clue.value, clue.value.producer
        if self._is_from_an_override(clue):
            return SizeOrigin("node", f"the override for {value.id!r}", value)
        is_fed = value in self._recorded.places and value not in self._recorded.overridden
        if value.is_constant and not is_fed:
            name = f"{node.id!r} (value {value.id!r})" if node else repr(value.id)
            if clue.is_axis:
                return SizeOrigin("weight", f"axis {clue.at} of the weight {name}", value)
            return SizeOrigin("constant", f"the constant {name}", value)
        if node:
            is_free = any(map(_has_a_free_axis, upstream([value]).values))
            return SizeOrigin("node", f"{node.op_type} {node.id!r}, which computed it", value, is_free)
        if not value.graph.is_main:
            return SizeOrigin("node", f"{value.id!r}, which its body or function is given", value)
        if not clue.is_axis:
            return SizeOrigin("input", f"the values of input {value.id!r}", value, is_free=True)
        words = f"axis {clue.at} of input {value.id!r}"
        declared = value.shape or ()
        size = declared[clue.at] if clue.at < len(declared) else None
        if isinstance(size, str):
            words += f" ({size})"
        return SizeOrigin("input", words, value, is_free=not isinstance(size, int))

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
        if node.op_type in _AXES_STAY:
            return self._axis_in_place(node, clue.at, size)
        if "MatMul" in node.op_type and from_end == -1:
            inputs.reverse()
        return self._equal_axis(inputs, size, clue.at, from_end) or self._equal_element(node, inputs, size)

    def _axis_in_place(self, node: Node, at: int, size: int) -> _Clue | None:
        data, kernels = node.input_at(0), node.input_at(1)
        if node.op_type == "Conv" and at == 1 and kernels:
            return _axis(kernels, 0)
        if data and self.shape(data)[at : at + 1] == (size,):
            return _axis(data, at)
        stated = node.input_at(_STATED_SIZES[node.op_type]) if node.op_type in _STATED_SIZES else None
        numbers = self.numbers(stated)
        return _element(stated, numbers.index(size)) if stated and size in numbers else None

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
        if node.op_type in ("Div", "Mod", "Sub"):  # 4 / 2 is not the divisor handed on.
            inputs = inputs[:1]
        size = numbers[clue.at]
        for value in inputs:
            before = self.numbers(value)
            if before[clue.at : clue.at + 1] == [size]:
                return _element(value, clue.at)
            if size in before:
                return _element(value, before.index(size))
        return None

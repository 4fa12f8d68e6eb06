"""Follow a size back to the input or constant that it came from, through the values of a real run."""

from typing import NamedTuple

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.runtime.records import Place
from onnx_explorer.tensors.dtypes import category

_SHAPE_INPUTS = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0}
_LONGEST_SHAPE = 64


class Origin(NamedTuple):
    """`kind` is "input", "weight", "constant" (a number written in the model) or "node" (which computed it)."""

    kind: str
    words: str
    value: Value


class _Step(NamedTuple):
    value: Value
    at: int
    is_axis: bool  # otherwise, an element of the value


class Origins:
    def __init__(self, recorded: Recorded, place: Place) -> None:
        self._recorded, self._place = recorded, place

    def shape(self, value: Value | None) -> tuple[int, ...]:
        tensor = self._recorded.tensor(value, self._place)
        return tensor.shape if tensor else ()

    def numbers(self, value: Value | None) -> list[int]:
        tensor = self._recorded.tensor(value, self._place)
        if tensor is None or tensor.size > _LONGEST_SHAPE or category(tensor.dtype) not in ("int", "float"):
            return []
        return (
            np.nan_to_num(tensor.numpy().astype(np.float64))
            .clip(-(2**53), 2**53)
            .astype(np.int64)
            .reshape(-1)
            .tolist()
        )

    def of_axis(self, value: Value, axis: int) -> Origin:
        return self._follow(_Step(value, axis, is_axis=True))

    def of_element(self, value: Value, index: int) -> Origin:
        return self._follow(_Step(value, index, is_axis=False))

    def _follow(self, step: _Step) -> Origin:
        seen = set()
        while step not in seen:
            seen.add(step)
            value, node = step.value, step.value.producer
            if value.is_constant:
                name = f"{node.id!r} (value {value.id!r})" if node else repr(value.id)
                if step.is_axis:
                    return Origin("weight", f"axis {step.at} of the weight {name}", value)
                return Origin("constant", f"the constant {name}", value)
            earlier = (
                self._passed_in(step)
                if node is None
                else self._axis_before(node, step)
                if step.is_axis
                else self._element_before(node, step)
            )
            step = earlier or step
        value, node = step.value, step.value.producer
        if node:
            return Origin("node", f"{node.op_type} {node.id!r}, which computed it", value)
        label = next(iter((value.shape or ())[step.at :]), None) if step.is_axis else None
        words = (
            f"axis {step.at} of input {value.id!r}" if step.is_axis else f"the values of input {value.id!r}"
        )
        return Origin("input", words + (f" ({label})" if isinstance(label, str) else ""), value)

    def _passed_in(self, step: _Step) -> _Step | None:
        """From the input of a function with one call, or of a loop's body, to what was passed for it."""
        graph = step.value.graph
        calls = [graph.owner] if graph.owner else getattr(graph, "calls", [])
        if (
            len(calls) == 1
            and step.value in graph.inputs
            and (at := graph.inputs.index(step.value)) < len(calls[0].inputs)
        ):
            given = calls[0].inputs[at]
            return (
                step._replace(value=given) if given and self.shape(given) == self.shape(step.value) else None
            )
        return None

    def _axis_before(self, node: Node, step: _Step) -> _Step | None:
        shape, inputs = self.shape(step.value), [value for value in node.inputs if value]
        size, from_end = shape[step.at], step.at - len(shape)
        if (position := _SHAPE_INPUTS.get(node.op_type, len(inputs))) < len(inputs):
            target = self.numbers(inputs[position])
            if -from_end <= len(target) and target[from_end] == size:
                return _Step(inputs[position], len(target) + from_end, is_axis=False)
        if node.op_type == "Transpose":
            return _Step(
                inputs[0], (node.attributes.get("perm") or range(len(shape))[::-1])[step.at], is_axis=True
            )
        if node.op_type == "Gather" and (rank := len(self.shape(inputs[0]))):
            axis, added = node.attributes.get("axis", 0) % rank, len(shape) - rank + 1
            if axis <= step.at < axis + added:
                return _Step(inputs[1], step.at - axis, is_axis=True)
            return _Step(inputs[0], step.at if step.at < axis else step.at - added + 1, is_axis=True)
        if "MatMul" in node.op_type and from_end == -1:
            inputs.reverse()
        axes = [
            (value, axis) for value in inputs for axis, each in enumerate(self.shape(value)) if each == size
        ]
        # The same place counted from the end, as broadcasting does; then from the start; then any.
        axes.sort(
            key=lambda pair: (
                pair[1] - len(self.shape(pair[0])) != from_end,
                pair[0].is_constant,
                pair[1] != step.at,
            )
        )
        if axes and (size != 1 or len(axes) == 1):
            return _Step(*axes[0], is_axis=True)
        holders = ((value, self.numbers(value)) for value in inputs[node.op_type != "Range" :])
        return next(
            (
                _Step(value, numbers.index(size), is_axis=False)
                for value, numbers in holders
                if size in numbers
            ),
            None,
        )

    def _element_before(self, node: Node, step: _Step) -> _Step | None:
        inputs, numbers = [value for value in node.inputs if value], self.numbers(step.value)
        if not inputs or step.at >= len(numbers):
            return None
        if node.op_type == "Shape":
            return _Step(
                inputs[0],
                range(len(self.shape(inputs[0])))[node.attributes.get("start", 0) :][step.at],
                is_axis=True,
            )
        if node.op_type == "Concat" and len(self.shape(step.value)) == 1:
            return [
                _Step(value, at, is_axis=False) for value in inputs for at in range(len(self.numbers(value)))
            ][step.at]
        if (
            node.op_type == "Gather"
            and len(self.shape(inputs[0])) == 1
            and (indices := self.numbers(inputs[1]))
        ):
            return _Step(inputs[0], indices[step.at] % self.shape(inputs[0])[0], is_axis=False)
        for value in inputs:
            before = self.numbers(value)
            if numbers[step.at] in before:
                same_place = before[step.at : step.at + 1] == [numbers[step.at]]
                return _Step(value, step.at if same_place else before.index(numbers[step.at]), is_axis=False)
        return None

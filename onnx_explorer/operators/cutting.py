"""A node's inputs on their way to being cut down: the sizes that each will have, and the settings to match."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, helper

from onnx_explorer.model.schemas import formal_at
from onnx_explorer.operators.node_operands import Operands
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor

# Inputs that say what to do, with an entry for each axis or part. No corner of them means anything.
_SETTINGS = (
    *("axes", "shape", "starts", "ends", "steps", "pads", "split", "repeats", "sizes", "roi"),
    *("image_shape", "block_shape", "output_shape", "size"),
)
_SETTING_OF = {"ConstantOfShape": "input", "Resize": "scales", "Upsample": "scales", "OneHot": "values"}
_LONGEST_SETTING = 4096


class Cut:
    """At first every size is cut by `small`. A rule then mends what the operator needs otherwise."""

    def __init__(self, operands: Operands, longest: int, along: float = 0) -> None:
        """`longest` is what the largest size becomes. `along` is where on each axis the kept cells lie, from 0 to 1."""
        self.node = operands.node
        self.longest = longest
        self.along = along
        self.attributes = operands.attributes()
        self._schema = operands.operator.schema
        self._inputs = operands.inputs
        self._replaced: dict[int, Array] = {}
        self._taken: dict[int, Array] = {}
        data = {at: each for at, each in enumerate(self._inputs) if not self._is_setting(at)}
        self._sizes = _smaller_sizes(
            (tensor.shape for each in data.values() for tensor in _tensors(each)), longest
        )
        # By position. What has no entry stays whole.
        self.shapes = {at: self._small_shape(each) for at, each in data.items() if isinstance(each, Tensor)}

    def _is_setting(self, position: int) -> bool:
        formal = formal_at(self._schema.inputs, position)
        return formal is not None and formal.name in (*_SETTINGS, _SETTING_OF.get(self._schema.name))

    def _small_shape(self, tensor: Tensor) -> list[int]:
        return [self.small(size) for size in tensor.shape]

    def small(self, size: int) -> int:
        """Equal sizes stay equal, and 1 stays 1, so broadcasting and products go on working."""
        return self._sizes.get(size, min(size, self.longest))

    # Reading.

    def real(self, position: int) -> tuple[int, ...]:
        """The shape that an input has in the model. Empty for one that is omitted."""
        tensor = self._tensor_at(position)
        return tensor.shape if tensor else ()

    def has(self, position: int) -> bool:
        tensor = self._tensor_at(position)
        return tensor is not None and tensor.size > 0

    def _tensor_at(self, position: int) -> Tensor | None:
        held = self._inputs[position] if position < len(self._inputs) else None
        return held if isinstance(held, Tensor) else None

    def position_of(self, name: str) -> int:
        """Of the input that the schema calls so; past the last if there is none."""
        names = [formal.name for formal in self._schema.inputs]
        return names.index(name) if name in names else len(names) + len(self._inputs)

    def attribute(self, name: str, default: Any = None) -> Any:
        proto = self.attributes.get(name)
        return default if proto is None else helper.get_attribute_value(proto)

    def setting(self, name: str) -> list[int]:
        """The numbers of an input or an attribute, whichever this opset has. Empty if it is left out."""
        tensor = self._tensor_at(self.position_of(name))
        if tensor and tensor.size <= _LONGEST_SETTING:
            return [int(number) for number in tensor.numpy().flat]
        return [int(number) for number in np.ravel(self.attribute(name, ()))]

    def array(self, position: int) -> Array:
        """An input as it would now be cut."""
        tensor = self._tensor_at(position)
        assert tensor
        if position in self._replaced:
            return self._replaced[position]
        if position in self._taken:
            return self._taken[position]
        return _corner(tensor, self.shapes.get(position, tensor.shape), self.along)

    # Changing.

    def resize(self, position: int, shape: Sequence[int]) -> None:
        """Nothing happens to an input that is omitted."""
        if self._tensor_at(position):
            self.shapes[position] = list(shape)

    def resize_axis(self, position: int, axis: int, size: int) -> None:
        if self.shapes.get(position):
            self.shapes[position][axis] = size

    def take(self, position: int, values: Array) -> None:
        """Use some of an input's own values other than its corner."""
        self._taken[position] = values

    def replace(self, position: int, values: Array) -> None:
        """Use numbers that the model does not have."""
        self._replaced[position] = values

    def set_attribute(self, name: str, value: object) -> None:
        """One that the node does not have stays unset."""
        if name in self.attributes:
            self.attributes[name] = helper.make_attribute(name, value, attr_type=self.attributes[name].type)

    def set_setting(self, name: str, numbers: Sequence[int]) -> None:
        position = self.position_of(name)
        tensor = self._tensor_at(position)
        if tensor:
            self.replace(position, np.array(numbers, tensor.dtype).reshape(-1 if tensor.shape else ()))
        elif name in self.attributes and self.attributes[name].type == AttributeProto.INT:
            self.set_attribute(name, numbers[0])
        else:
            self.set_attribute(name, list(numbers))

    # The result.

    def inputs(self) -> list[object]:
        inputs: list[object] = []
        for position, held in enumerate(self._inputs):
            if isinstance(held, Tensor):
                inputs.append(ArrayTensor(self.array(position)))
            elif isinstance(held, list):
                inputs.append([_corner(each, self._small_shape(each)) for each in _tensors(held)])
            else:
                inputs.append(held)
        return inputs

    def changed_inputs(self) -> list[int]:
        """The positions of those whose numbers are not the model's own."""
        changed = []
        for position, values in self._replaced.items():
            tensor = self._tensor_at(position)
            assert tensor
            if not np.array_equal(
                values, _corner(tensor, self.shapes.get(position, tensor.shape), self.along)
            ):
                changed.append(position)
        return changed


def _tensors(held: object) -> list[Tensor]:
    items = held if isinstance(held, list) else [held]
    return [each for each in items if isinstance(each, Tensor)]


def _smaller_sizes(shapes: Iterable[Sequence[int]], longest: int) -> Mapping[int, int]:
    """Sizes that differ go on differing where there is room, so that the axes can be told apart."""
    sizes = sorted({size for shape in shapes for size in shape}, reverse=True)
    return {size: min(size, max(2, longest - rank)) for rank, size in enumerate(sizes)}


def _corner(tensor: Tensor, shape: Sequence[int], along: float = 0) -> Array:
    """A run of cells on each axis, by default the first. They are repeated if a rule asks for more than there are."""
    if len(shape) != len(tensor.shape):
        raise ValueError(f"{list(tensor.shape)} has no corner of shape {list(shape)}")
    window = []
    for wanted, size in zip(shape, tensor.shape, strict=True):
        length = min(wanted, size)
        start = int((size - length) * along)
        window.append(range(start, start + length))
    corner = np.array(tensor.read(tuple(window)))
    return corner if corner.size == math.prod(shape) else np.resize(corner, shape)

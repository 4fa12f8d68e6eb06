"""What inference knows of one value."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto, TensorShapeProto, TypeProto, helper, numpy_helper

from onnx_explorer.model.value_types import Dim, Shape, ValueType, read_type
from onnx_explorer.shapes.sizes import Number
from onnx_explorer.tensors.dtypes import Array, category, dtype_of

Contents: TypeAlias = tuple[Number | None, ...]

# The limits of a tensor whose elements are followed.
_MOST_ELEMENTS = {"int": 512, "bool": 512, "float": 8}
_MOST_AXES = 8


class Known(NamedTuple):
    """A value's type, as far as it is known. `Known()` says nothing.

    `container` is the serialised type of anything but a tensor. `contents` are a small tensor's elements.
    """

    element: int = 0
    shape: Shape | None = None
    container: bytes = b""
    contents: Contents | None = None

    @classmethod
    def of_type(cls, proto: TypeProto | None) -> "Known":
        if proto is None:
            return cls()
        found = read_type(proto)
        if found is None:
            return cls()
        if found.container:
            return cls(container=proto.SerializeToString())
        return cls(found.element, found.shape)

    @property
    def is_typed(self) -> bool:
        return bool(self.element or self.container)

    @property
    def is_concrete(self) -> bool:
        """Whether every element is known as a number."""
        return self.contents is not None and all(isinstance(each, int | float) for each in self.contents)

    @property
    def container_kind(self) -> str | None:
        """The field of `TypeProto` that it fills, such as "sequence_type". None for a tensor."""
        if not self.container:
            return None
        return str(self.type_proto().WhichOneof("value"))

    @property
    def is_optional(self) -> bool:
        return self.container_kind == "optional_type"

    def type_proto(self) -> TypeProto:
        if self.container or not self.element:
            return TypeProto.FromString(self.container)
        return helper.make_tensor_type_proto(self.element, self.shape)

    def value_type(self) -> ValueType | None:
        return read_type(self.type_proto())

    def objects(self) -> Array:
        """The elements as Python objects, with None for each that is unknown."""
        count = math.prod(self.static_shape)
        return np.array(self.contents or [None] * count, object).reshape(self.static_shape)

    def tensor_proto(self) -> TensorProto:
        """The elements of one that `is_concrete`."""
        elements = np.array(self.contents, dtype_of(self.element))
        return numpy_helper.from_array(elements.reshape(self.static_shape))

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The sizes that are numbers. That is the whole shape only if it `is_static`."""
        return tuple(size for size in self.shape or () if isinstance(size, int))

    @property
    def is_static(self) -> bool:
        """Whether the rank is known, and every size is a number."""
        return self.shape == self.static_shape

    @property
    def is_small(self) -> bool:
        """Whether its elements are worth following: it may be a shape, an axis or a scale."""
        dtype = dtype_of(self.element)
        shape = self.static_shape
        if dtype is None or shape != self.shape or len(shape) > _MOST_AXES:
            return False
        most = _MOST_ELEMENTS.get(category(dtype))
        if most is None:
            return False
        return all(0 <= size <= most for size in shape) and math.prod(shape) <= most

    def with_sizes(self, change: Callable[[Dim], Dim]) -> "Known":
        """With `change` applied to each size, also to those of the tensors in a container."""
        if self.container:
            proto = self.type_proto()
            for shape in shapes_in(proto):
                sizes = [change(_size_as_written(dim)) for dim in shape.dim]
                shape.CopyFrom(helper.make_tensor_type_proto(0, sizes).tensor_type.shape)
            return Known(container=proto.SerializeToString())
        if self.shape is None:
            return self
        return self._replace(shape=tuple(map(change, self.shape)))


# What is known of each input of a node, with None for one that is omitted.
Inputs: TypeAlias = Sequence[Known | None]


def input_at(inputs: Inputs, position: int) -> Known | None:
    """None for one that is omitted, or past the last."""
    return inputs[position] if position < len(inputs) else None


def _size_as_written(dim: TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return dim.dim_value
    return dim.dim_param or None


def _tensor_types(proto: TypeProto) -> Iterator[TypeProto.Tensor]:
    match proto.WhichOneof("value"):
        case "tensor_type":
            yield proto.tensor_type
        case "sequence_type":
            yield from _tensor_types(proto.sequence_type.elem_type)
        case "optional_type":
            yield from _tensor_types(proto.optional_type.elem_type)
        case "map_type":
            yield from _tensor_types(proto.map_type.value_type)


def shapes_in(proto: TypeProto) -> list[TensorShapeProto]:
    return [each.shape for each in _tensor_types(proto) if each.HasField("shape")]


def without_shapes(known: Known) -> Known:
    proto = known.type_proto()
    for each in _tensor_types(proto):
        each.ClearField("shape")
    return Known.of_type(proto)


def either(a: Known, b: Known) -> Known:
    """What is sure of a value that is sometimes `a` and sometimes `b`."""
    if a == b:
        return a
    if a.container or b.container:
        # An If or Loop may pass an optional where the other side passes what is in it.
        if a.is_optional or without_shapes(a) == without_shapes(b):
            return without_shapes(a)
        if b.is_optional:
            return without_shapes(b)
        return Known()
    element = a.element or b.element
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Known(element)
    return Known(element, tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)))

"""What inference knows of one value."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto, TensorShapeProto, TypeProto, helper, numpy_helper

from onnx_explorer.model.value_types import Dim, Shape, ValueType, read_type
from onnx_explorer.shapes.sizes import Number
from onnx_explorer.tensors.dtypes import Array, category, dtype_of

Contents: TypeAlias = tuple[Number | None, ...]

_MOST_INTEGERS = 512
_MOST_FLOATS = 8


class Known(NamedTuple):
    """`container` is the serialised type of anything but a tensor. `contents` are a small tensor's elements."""

    element: int = 0
    shape: Shape | None = None
    container: bytes = b""
    contents: Contents | None = None

    @classmethod
    def of_type(cls, proto: TypeProto | None) -> "Known":
        found = None if proto is None else read_type(proto)
        if proto is None or found is None:
            return cls()
        return (
            cls(container=proto.SerializeToString()) if found.container else cls(found.element, found.shape)
        )

    @property
    def is_typed(self) -> bool:
        return bool(self.element or self.container)

    @property
    def is_concrete(self) -> bool:
        """Whether every element is known as a number."""
        return self.contents is not None and all(isinstance(each, int | float) for each in self.contents)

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
        return numpy_helper.from_array(
            np.array(self.contents, dtype_of(self.element)).reshape(self.static_shape)
        )

    @property
    def static_shape(self) -> tuple[int, ...]:
        return tuple(size for size in self.shape or () if isinstance(size, int))

    @property
    def is_small(self) -> bool:
        """Whether its elements are worth following: it may be a shape, an axis or a scale."""
        dtype = dtype_of(self.element)
        if (
            self.shape is None
            or dtype is None
            or len(self.static_shape) < len(self.shape)
            or len(self.shape) > 8
        ):
            return False
        most = {"int": _MOST_INTEGERS, "bool": _MOST_INTEGERS, "float": _MOST_FLOATS}.get(category(dtype), -1)
        return all(0 <= size <= most for size in self.static_shape) and math.prod(self.static_shape) <= most

    def with_sizes(self, change: Callable[[Dim], Dim]) -> "Known":
        if not self.container:
            return self if self.shape is None else self._replace(shape=tuple(map(change, self.shape)))
        proto = self.type_proto()
        for shape in shapes_in(proto):
            sizes = [
                change(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None)
                for dim in shape.dim
            ]
            shape.CopyFrom(helper.make_tensor_type_proto(0, sizes).tensor_type.shape)
        return Known(container=proto.SerializeToString())


def _tensor_types(proto: TypeProto) -> Iterator[TypeProto.Tensor]:
    kind = proto.WhichOneof("value")
    if kind == "tensor_type":
        yield proto.tensor_type
    elif kind in ("sequence_type", "optional_type", "map_type"):
        yield from _tensor_types(
            proto.map_type.value_type if kind == "map_type" else getattr(proto, kind).elem_type
        )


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
        plain = without_shapes(a)
        if plain == without_shapes(b):
            return plain
        # An If or Loop may pass an optional where the other side passes what is in it.
        optionals = [each for each in (a, b) if each.type_proto().HasField("optional_type")]
        return without_shapes(optionals[0]) if optionals else Known()
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Known(a.element or b.element)
    return Known(
        a.element or b.element, tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True))
    )

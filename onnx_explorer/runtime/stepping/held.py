"""A value while a model runs."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from onnx import TypeProto, helper

from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.tensors.ort_values import type_from_words


class Held(NamedTuple):
    """A sequence, map or optional brings its serialised type as `kind`, since its contents may not show it."""

    data: Any
    kind: bytes = b""

    @classmethod
    def of_feed(cls, data: Any, declared: TypeProto) -> "Held":
        return cls(data) if declared.HasField("tensor_type") else cls(data, declared.SerializeToString())

    @classmethod
    def of_output(cls, data: Any, type_words: str | None) -> "Held":
        if not type_words or type_words.startswith("tensor"):
            return cls(data)
        return cls(data, type_from_words(type_words).SerializeToString())

    @property
    def signature(self) -> Hashable:
        """Equal for two values that one session can take."""
        if self.kind:
            return self.kind
        if isinstance(self.data, np.ndarray):
            return self.data.dtype, self.data.ndim
        return _type_of(self.data).SerializeToString()

    def as_optional(self) -> "Held":
        kind = self.type_proto()
        if kind.HasField("optional_type"):
            return self
        return Held(self.data, helper.make_optional_type_proto(kind).SerializeToString())

    @property
    def shape(self) -> tuple[int, ...] | None:
        """None unless it is a tensor."""
        return self.data.shape if isinstance(self.data, np.ndarray) and not self.kind else None

    def type_proto(self, with_sizes: bool = False) -> TypeProto:
        if with_sizes and self.shape is not None:
            return helper.make_tensor_type_proto(code_of(self.data.dtype) or 0, self.shape)
        return TypeProto.FromString(self.kind) if self.kind else _type_of(self.data)


def _type_of(data: Any) -> TypeProto:
    if isinstance(data, np.ndarray):
        # Sizes are left open: a conflict then shows when the node runs, with the real shapes.
        return helper.make_tensor_type_proto(code_of(data.dtype) or 0, [None] * data.ndim)
    if isinstance(data, list) and data and isinstance(data[0], np.ndarray):
        item = helper.make_tensor_type_proto(code_of(data[0].dtype) or 0, None)
        return helper.make_sequence_type_proto(item)
    return TypeProto()

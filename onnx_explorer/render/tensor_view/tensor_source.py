"""A tensor with what a reader should know about it."""

from dataclasses import dataclass

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.model.value_types import shape_text
from onnx_explorer.patterns.quantisation import real_values
from onnx_explorer.tensors.difference import Subtracted
from onnx_explorer.tensors.dtypes import category, dtype_name, packed_size
from onnx_explorer.tensors.tensor import SparseTensor, Tensor
from onnx_explorer.wording import byte_size, plural


@dataclass(frozen=True)
class Reading:
    """One way to read a tensor, such as its stored integers or its real values."""

    label: str
    tensor: Tensor
    note: str = ""

    @property
    def summary(self) -> str:
        tensor = self.tensor
        words = [dtype_name(tensor.dtype) + shape_text(tensor.shape), plural(tensor.size, "element")]
        if isinstance(tensor, SparseTensor):
            words.append(f"sparse, {tensor.stored_count:,} stored")
        elif tensor.dtype.kind not in "OUST":
            words.append(byte_size(packed_size(tensor.dtype, tensor.size)))
        return " · ".join(words)


@dataclass(frozen=True)
class TensorSource:
    readings: tuple[Reading, ...]

    @classmethod
    def of(cls, tensor: Tensor, note: str = "") -> "TensorSource":
        return cls((Reading("Values", tensor, note),))

    @classmethod
    def of_pair(cls, a: Tensor, b: Tensor, first: str, second: str, note: str = "") -> "TensorSource":
        """Both, and their difference if they have one."""
        readings = Reading(first, a, note), Reading(second, b, note)
        if a.shape != b.shape or "string" in (category(a.dtype), category(b.dtype)):
            return cls(readings)
        return cls(
            (Reading("Difference", Subtracted(a, b), f"{second} − {first.lower()}. {note}"), *readings)
        )

    @classmethod
    def of_weight(cls, weight: Value) -> "TensorSource":
        stored = weight.tensor()
        try:
            real = real_values(weight)
        except Error as error:
            return cls.of(stored, str(error))
        if real is None:
            return cls.of(stored)
        return cls((Reading("Stored", stored, real.rule), Reading("Real values", real, real.rule)))

"""A tensor with what a reader should know about it."""

from dataclasses import dataclass, field

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import as_tensor
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.value_types import shape_text
from onnx_explorer.patterns.quantisation import real_values
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels, AxisNames
from onnx_explorer.tensors.difference import Subtracted
from onnx_explorer.tensors.dtypes import category, dtype_name, packed_size
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import SparseTensor, Tensor
from onnx_explorer.wording import byte_size, plural


@dataclass(frozen=True)
class Reading:
    """One way to read a tensor, such as its stored integers or its real values."""

    label: str
    tensor: Tensor
    note: str = ""

    @property
    def type_text(self) -> str:
        return dtype_name(self.tensor.dtype) + shape_text(self.tensor.shape)

    @property
    def summary(self) -> str:
        tensor = self.tensor
        words = [self.type_text, plural(tensor.size, "element")]
        if isinstance(tensor, SparseTensor):
            words.append(f"sparse, {tensor.stored_count:,} stored")
        elif category(tensor.dtype) != "string":
            words.append(byte_size(packed_size(tensor.dtype, tensor.size)))
        return " · ".join(words)


@dataclass(frozen=True)
class TensorSource:
    """What one tensor view shows: readings to switch between, of which it opens on the first."""

    readings: tuple[Reading, ...]
    labels: AxisLabels = field(default_factory=AxisLabels)
    value: Value | None = None  # of a model, whose dimensions say where the labels go

    def labels_of(self, reading: Reading) -> dict[int, AxisNames]:
        return self.labels.on(reading.tensor.shape, self.value)

    @classmethod
    def of(cls, tensor: Tensor, note: str = "") -> "TensorSource":
        return cls((Reading("Values", tensor, note),))

    @classmethod
    def of_data(cls, thing: object) -> "TensorSource":
        """Of one tensor, in any form that `ox.to_numpy` takes."""
        if isinstance(thing, Value):
            return cls.of_weight(thing)
        return cls.of(as_tensor(thing))

    @classmethod
    def of_pair(cls, a: Tensor, b: Tensor, a_label: str, b_label: str) -> "TensorSource":
        """Both, after their difference if they have one."""
        both = Reading(a_label, a), Reading(b_label, b)
        if a.shape != b.shape or "string" in (category(a.dtype), category(b.dtype)):
            return cls(both)
        difference = Reading("Difference", Subtracted(a, b), f"{b_label} − {a_label.lower()}. ")
        return cls((difference, *both))

    @classmethod
    def of_quantised(cls, stored: Tensor, real: Dequantised) -> "TensorSource":
        return cls((Reading("Stored", stored, real.rule), Reading("Real values", real, real.rule)))

    @classmethod
    def of_packed(cls, stored: Tensor, real: Dequantised) -> "TensorSource":
        """Opens on the real values, since the bytes in the file say little."""
        readings = [
            Reading("Real values", real, real.rule),
            Reading("Codes", real.stored, f"Unpacked, one for each element. {real.rule}"),
            Reading("Scales", real.scale, real.rule),
        ]
        if real.zero and real.zero.size > 1:
            readings.append(Reading("Zero points", real.zero, real.rule))
        if real.stored.shape == stored.shape:
            readings[1] = Reading("Codes", stored, real.rule)
        else:
            readings.append(Reading("Bytes", stored, "As the file has them, with the codes packed."))
        return cls(tuple(readings))

    @classmethod
    def of_weight(cls, weight: Value, user: Node | None = None) -> "TensorSource":
        """`user` is the node for which to unpack it."""
        stored = weight.tensor()
        try:
            real = real_values(weight, user)
        except Error as error:
            return cls.of(stored, str(error))
        if real is None:
            return cls.of(stored)
        if real.is_in_blocks:
            return cls.of_packed(stored, real)
        return cls.of_quantised(stored, real)

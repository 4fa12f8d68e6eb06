"""Why a node made NaN or infinity. A cause is named only if the traced values show it."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto

from onnx_explorer.debug.trace.ranges import Ranges
from onnx_explorer.debug.trace.recorded import Recorded, seen_from
from onnx_explorer.model.graph import Node
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import Tensor

_MOST_READ = 20_000_000  # elements of one input, as evidence
_ELEMENTWISE = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Sum", "Mean", "Reciprocal", "Sqrt", "Exp", "Log", "Cast"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Sinh", "Cosh", "Acosh", "Atanh", "Softsign"),
)
# They are finite wherever their inputs are, so only the type's range can make them infinite.
_WITHOUT_POLES = (
    *("Add", "Sub", "Mul", "Sum", "Mean", "Sinh", "Cosh", "Tan", "PRelu", "LeakyRelu", "Selu", "Softplus"),
    *("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "Det", "CumSum", "CumProd", "DequantizeLinear"),
    *("ReduceSum", "ReduceSumSquare", "ReduceProd", "ReduceMean", "ReduceL1", "ReduceL2", "CastLike"),
    *("AveragePool", "GlobalAveragePool", "LpPool", "GlobalLpPool"),
)


class Evidence(NamedTuple):
    """A node whose inputs were all traced. `first_bad` is an index into its output, if one is known."""

    recorded: Recorded
    ranges: Ranges
    node: Node
    place: Place
    first_bad: tuple[int, ...] | None
    is_nan: bool

    def tensor(self, position: int) -> Tensor | None:
        return self.recorded.tensor(self.node.input_at(position), self.place)

    def array(self, position: int) -> Array | None:
        tensor = self.tensor(position)
        return as_real(tensor.numpy()) if tensor and tensor.size <= _MOST_READ else None

    def setting(self, name: str) -> AttributeProto | None:
        """None also for one that a function's call decides."""
        found = self.node.attributes_in_force().get(name)
        return None if found is None or found.ref_attr_name else found


class Cause(NamedTuple):
    words: str
    is_overflow: bool = False


_OVERFLOW = Cause("Its result is too large for its type.", is_overflow=True)
_UNKNOWN = Cause(
    "The traced values do not show why. trace.reproduce(folder, node) writes this node as a model."
)


def cause_of(evidence: Evidence) -> Cause:
    return next(filter(None, _candidates(evidence)), _UNKNOWN)


def _candidates(evidence: Evidence) -> Iterator[Cause | None]:
    """The most exact first."""
    node = evidence.node
    is_standard = _is_standard(node)
    if operands := operands_of(evidence):
        numbers = list(map(float, operands))
        yield _of_nan(node.op_type, numbers) if evidence.is_nan else _of_infinity(node.op_type, numbers)
    if is_standard and node.op_type in _RULES:
        yield _RULES[node.op_type](evidence)
    yield _empty_reduction(evidence)
    yield _nonfinite_attribute(node)
    if evidence.is_nan:
        yield _infinite_input(evidence)
    elif is_standard and node.op_type in _WITHOUT_POLES:
        yield _OVERFLOW


def _is_standard(node: Node) -> bool:
    return not node.domain and not node.callee


def element_at(tensor: Tensor, index: tuple[int, ...]) -> np.generic:
    """`index` may be into a larger shape that the tensor broadcasts to."""
    own = index[len(index) - len(tensor.shape) :]
    positions = (min(position, size - 1) for position, size in zip(own, tensor.shape, strict=True))
    element: np.generic = tensor.read(tuple(range(each, each + 1) for each in positions)).flat[0]
    return element


def operands_of(evidence: Evidence) -> list[np.generic]:
    """The numbers that made the first bad element. Empty unless the node works element by element."""
    node, index = evidence.node, evidence.first_bad
    if index is None or not _is_standard(node) or node.op_type not in _ELEMENTWISE:
        return []
    if "axis" in node.written_attributes():  # Old opsets do not broadcast from the last axis.
        return []
    operands = []
    for position in range(len(node.inputs)):
        tensor = evidence.tensor(position)
        if (
            tensor is None
            or len(tensor.shape) > len(index)
            or category(tensor.dtype) in ("string", "complex")
        ):
            return []
        operands.append(element_at(tensor, index))
    return operands


def _of_nan(operator: str, operands: list[float]) -> Cause | None:
    first, last = operands[0], operands[-1]
    match operator:
        case "Div" if first == last == 0:
            return Cause("It divides zero by zero. Add a small epsilon to the divisor.")
        case "Div" if math.isinf(first) and math.isinf(last):
            return Cause("inf / inf is NaN.")
        case "Mul" if 0 in operands and any(map(math.isinf, operands)):
            return Cause("0 × inf is NaN. To mask, choose with Where, or use a large finite number.")
        case "Add" | "Sum" | "Mean" if math.inf in operands and -math.inf in operands:
            return Cause("inf − inf is NaN.")
        case "Sub" if math.isinf(first) and first == last:
            return Cause("inf − inf is NaN.")
        case "Mod" if last == 0:
            return Cause("A division by zero has no remainder. Keep the divisor off zero.")
        case "Pow" if first < 0 and not last.is_integer():
            return Cause("It takes a fractional power of a negative number. Clip the base at zero.")
        case "Sqrt" if first < 0:
            return Cause("A negative number has no square root. Clip its input at zero.")
        case "Log" if first < 0:
            return Cause("A negative number has no logarithm. Clip its input from below.")
        case "Acos" | "Asin" | "Atanh" if abs(first) > 1:
            return Cause(f"{operator} is defined only between -1 and 1. Clip its input to that range.")
        case "Acosh" if first < 1:
            return Cause("Acosh is defined only from 1 up. Clip its input from below.")
    return None


def _of_infinity(operator: str, operands: list[float]) -> Cause | None:
    first, last = operands[0], operands[-1]
    match operator:
        case "Div" | "Reciprocal" if last == 0:
            return Cause("It divides by zero. Add a small epsilon to the divisor.")
        case "Div" | "Reciprocal":
            return Cause("The quotient is too large for its type.", is_overflow=True)
        case "Log" if first == 0:
            return Cause("The logarithm of zero is -inf. Clip its input from below.")
        case "Atanh" if abs(first) == 1:
            return Cause("Atanh is infinite at -1 and 1. Clip its input to just inside them.")
        case "Pow" if first == 0 and last < 0:
            return Cause("A negative power of zero divides by zero. Add a small epsilon to the base.")
        case "Pow":
            return _OVERFLOW
        case "Exp":
            return Cause("It overflows. In a softmax, subtract the maximum first.", is_overflow=True)
        case "Cast":
            return Cause("The number is too large for the type that it is cast to.", is_overflow=True)
    return None


def _float8_cast(evidence: Evidence) -> Cause | None:
    """Some float8 types have no infinity, so without saturation NaN stands for a number that is too large."""
    saturate, operands = evidence.setting("saturate"), operands_of(evidence)
    if saturate and not saturate.i and operands and abs(float(operands[0])) > 1:
        return Cause("The number is too large for the type that it is cast to. Set saturate to 1.")
    return None


def _variance(evidence: Evidence) -> Cause | None:
    node, index = evidence.node, evidence.first_bad
    value, variances, epsilon = node.input_at(4), evidence.array(4), evidence.setting("epsilon")
    is_training = len(node.makes) > 1 or node.int_attribute("training_mode", 0)  # Then it uses the batch's.
    if value is None or variances is None or variances.ndim != 1 or not epsilon or not index or is_training:
        return None
    channel = index[1] if len(index) > 1 else 0
    variance = variances[channel]
    if variance < 0 and variance + epsilon.f <= 0:
        return Cause(
            f"The variance {value.id!r} is negative in channel {channel} ({variance:.6g}), and its square root "
            "is taken. Check that the inputs are in the order scale, bias, mean, variance."
        )
    if variance + epsilon.f == 0:
        return Cause(f"In channel {channel}, the variance {value.id!r} plus epsilon is zero. Raise epsilon.")
    return None


def _row(evidence: Evidence) -> Array | None:
    """The inputs that were normalised together with the first bad element."""
    node, tensor, index = evidence.node, evidence.tensor(0), evidence.first_bad
    if tensor is None or not index or len(index) != len(tensor.shape):
        return None
    if node.op_type == "InstanceNormalization":
        axes = range(2, len(index))
    elif axis := evidence.setting("axis"):
        axes = range(axis.i % len(index), len(index))
        if node.op_type.endswith("Softmax") and (node.opset or 0) >= 13:
            axes = axes[:1]
    else:
        return None
    window = [range(at, at + 1) for at in index]
    for each in axes:
        window[each] = range(tensor.shape[each])
    return as_real(tensor.read(tuple(window)))


def _softmax(evidence: Evidence) -> Cause | None:
    row = _row(evidence)
    if row is not None and (row == -np.inf).all():
        return Cause("A row that is all -inf has no softmax. Mask with a large finite number.")
    if row is not None and (row == np.inf).any():
        return Cause("A row that holds inf has no softmax. Keep its input finite.")
    return None


def _normalisation(evidence: Evidence) -> Cause | None:
    row, epsilon = _row(evidence), evidence.setting("epsilon")
    if row is None or not epsilon or epsilon.f > 0 or not np.isfinite(row).all():
        return None
    with np.errstate(all="ignore"):
        spread = np.square(row).mean() if evidence.node.op_type == "RMSNormalization" else row.var()
    if spread + epsilon.f <= 0:
        return Cause(
            f"Its input's variance is {spread:.6g} there, and epsilon is {epsilon.f:.6g}. Raise epsilon."
        )
    return None


def _log_of_sum(evidence: Evidence) -> Cause | None:
    data, given, written = evidence.array(0), evidence.array(1), evidence.setting("axes")
    if data is None or not np.isfinite(data).all():
        return None
    if written is None and "axes" in evidence.node.written_attributes():
        return None
    axes = tuple(written.ints) if written else ()
    if given is not None:
        axes = tuple(given.reshape(-1).tolist())
    if not axes and not evidence.node.int_attribute("noop_with_empty_axes", 0):
        axes = tuple(range(data.ndim))
    sums = data.sum(tuple({axis % data.ndim for axis in axes}), np.float64)
    if evidence.is_nan and (sums < 0).any():
        return Cause(
            f"A sum is negative ({sums.min():.6g}), and has no logarithm. Clip its input from below."
        )
    if not evidence.is_nan and (sums == 0).any():
        return Cause("A sum is zero, and the logarithm of zero is -inf. Add a small epsilon to its input.")
    return None


def _empty_reduction(evidence: Evidence) -> Cause | None:
    data = evidence.tensor(0)
    if evidence.node.op_type.startswith("Reduce") and data and not data.size:
        return Cause(f"It reduces no elements, since its input has the shape {list(data.shape)}.")
    return None


def _nonfinite_attribute(node: Node) -> Cause | None:
    for name, written in node.written_attributes().items():
        numbers = [written.f, *written.floats]
        if node.op_type == "ConstantOfShape" and written.HasField("t"):
            numbers += as_real(node.attribute(name)).reshape(-1).tolist()
        if not all(map(math.isfinite, numbers)):
            return Cause(f"Its attribute {name!r} is not finite.")
    return None


def _infinite_input(evidence: Evidence) -> Cause | None:
    operands = operands_of(evidence)
    for position, value in enumerate(evidence.node.inputs):
        if value is None or (operands and not math.isinf(float(operands[position]))):
            continue
        try:
            found = seen_from(evidence.place, evidence.ranges[value])
        except KeyError:
            continue
        if found.infinities:
            return Cause(f"Its input {value.id!r} holds infinity, which can turn into NaN. Look there first.")
    return None


_RULES: dict[str, Callable[[Evidence], Cause | None]] = {
    "BatchNormalization": _variance,
    "Cast": _float8_cast,
    "ReduceLogSum": _log_of_sum,
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("InstanceNormalization", "LayerNormalization", "RMSNormalization"), _normalisation),
}

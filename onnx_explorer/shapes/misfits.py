"""Fixed sizes that make a node fail in every run, and that onnx's inference does not look at."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.use import Conflict, Fault, Settings

# From a node's attributes, inputs and first output to the reasons why it cannot run.
Rule: TypeAlias = Callable[[Settings, Inputs, Known], Iterator[str]]


def _shape(inputs: Inputs, position: int | None) -> Shape:
    """An input's shape. Empty if it is omitted or unknown."""
    if position is None:
        return ()
    known = input_at(inputs, position)
    if known is None or known.shape is None:
        return ()
    return known.shape


def _differ(a: Dim, b: Dim) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def _stretches_to(shape: Shape, target: Shape) -> bool:
    return not any(a != 1 and _differ(a, b) for a, b in zip(shape[::-1], target[::-1], strict=False))


def _convolution(weight_at: int, bias_at: int | None, is_transposed: bool = False) -> Rule:
    def misfits(settings: Settings, inputs: Inputs, output: Known) -> Iterator[str]:
        data = _shape(inputs, 0)
        weight = _shape(inputs, weight_at)
        bias = _shape(inputs, bias_at)
        result = output.shape or ()
        if min(len(data), len(weight), len(result)) < 3:
            return
        if is_transposed:
            per_group, groups = weight[0], 1
        else:
            per_group, groups = weight[1], settings.get("group", 1)
        if isinstance(per_group, int) and _differ(data[1], per_group * groups):
            yield f"The input has {data[1]} channels on axis 1, and the weight is for {per_group * groups}"
        if len(bias) == 1 and _differ(bias[0], result[1]):
            yield f"The bias has {bias[0]} elements for {result[1]} output channels"
        if not is_transposed and 0 in result[2:] and 0 not in data:
            yield "The kernel is larger than the padded input"

    return misfits


def _gemm(settings: Settings, inputs: Inputs, output: Known) -> Iterator[str]:
    a, b = _shape(inputs, 0), _shape(inputs, 1)
    if len(a) == len(b) == 2:  # onnx 1.20 does not compare them.
        columns = a[0] if settings.get("transA") else a[1]
        rows = b[1] if settings.get("transB") else b[0]
        if _differ(columns, rows):
            yield f"The inner sizes of A and B differ: {columns} and {rows}"
    if not _stretches_to(_shape(inputs, 2), output.shape or ()):
        yield "C does not broadcast to the product"


def _layer_normalization(_: Settings, inputs: Inputs, output: Known) -> Iterator[str]:
    for position, name in ((1, "Scale"), (2, "B")):
        if not _stretches_to(_shape(inputs, position), output.shape or ()):
            yield f"{name} does not broadcast to X"


def _gather(settings: Settings, inputs: Inputs, _: Known) -> Iterator[str]:
    data = _shape(inputs, 0)
    indices = inputs[1]
    axis = settings.get("axis", 0)
    if indices is None or not -len(data) <= axis < len(data):
        return
    size = data[axis]
    if not isinstance(size, int):
        return
    for index in indices.contents or ():
        if isinstance(index, int) and not -size <= index < size:
            yield f"The index {index} is outside axis {axis}, whose size is {size}"


_RULES: dict[str, Rule] = {
    "Conv": _convolution(weight_at=1, bias_at=2),
    "ConvInteger": _convolution(weight_at=1, bias_at=None),
    "ConvTranspose": _convolution(weight_at=1, bias_at=2, is_transposed=True),
    "QLinearConv": _convolution(weight_at=3, bias_at=8),
    "Gemm": _gemm,
    "LayerNormalization": _layer_normalization,
    "Gather": _gather,
}


def misfit(op_type: str, settings: Settings, inputs: Inputs, output: Known) -> Conflict | None:
    """Why a standard node cannot run on these inputs; None if nothing says so."""
    # ONNX Runtime's optimiser moves the channels of a QLinearConv to the end.
    if op_type not in _RULES or "channels_last" in settings:
        return None
    reason = next(_RULES[op_type](settings, inputs, output), None)
    if reason is None:
        return None
    return Conflict(reason, Fault.INDEX if op_type == "Gather" else Fault.SHAPE)

"""Fixed sizes that make a node fail in every run, and that onnx's inference does not look at."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from onnx_explorer.model.value_types import Dim, Shape
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.library_rules import Inputs

Attributes = Mapping[str, Any]


def _shape(inputs: Inputs, position: int) -> Shape:
    """Empty if it is omitted or unknown."""
    known = inputs[position] if position < len(inputs) else None
    return (known.shape if known else None) or ()


def _differ(a: Dim, b: Dim) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def _stretches_to(shape: Shape, target: Shape) -> bool:
    return not any(a != 1 and _differ(a, b) for a, b in zip(shape[::-1], target[::-1], strict=False))


def _convolution(
    weight: int, bias: int, is_transposed: bool = False
) -> Callable[[Attributes, Inputs, Known], Iterator[str]]:
    def misfits(attributes: Attributes, inputs: Inputs, output: Known) -> Iterator[str]:
        data, kernel, offsets = (_shape(inputs, at) for at in (0, weight, bias))
        result = output.shape or ()
        if min(len(data), len(kernel), len(result)) < 3:
            return
        each, groups = (kernel[0], 1) if is_transposed else (kernel[1], attributes.get("group", 1))
        if isinstance(each, int) and _differ(data[1], each * groups):
            yield f"The input has {data[1]} channels on axis 1, and the weight is for {each * groups}"
        if len(offsets) == 1 and _differ(offsets[0], result[1]):
            yield f"The bias has {offsets[0]} elements for {result[1]} output channels"
        if not is_transposed and 0 in result[2:] and 0 not in data:
            yield "The kernel is larger than the padded input"

    return misfits


def _gemm(_: Attributes, inputs: Inputs, output: Known) -> Iterator[str]:
    if not _stretches_to(_shape(inputs, 2), output.shape or ()):
        yield "C does not broadcast to the product"


def _layer_normalization(_: Attributes, inputs: Inputs, output: Known) -> Iterator[str]:
    for position, name in ((1, "Scale"), (2, "B")):
        if not _stretches_to(_shape(inputs, position), output.shape or ()):
            yield f"{name} does not broadcast to X"


def _gather(attributes: Attributes, inputs: Inputs, _: Known) -> Iterator[str]:
    data, axis = _shape(inputs, 0), attributes.get("axis", 0)
    if -len(data) <= axis < len(data) and isinstance(size := data[axis], int) and inputs[1]:
        for index in inputs[1].contents or ():
            if isinstance(index, int) and not -size <= index < size:
                yield f"The index {index} is outside axis {axis}, whose size is {size}"


_RULES = {
    "Conv": _convolution(1, 2),
    "ConvInteger": _convolution(1, 4),  # It has no bias.
    "ConvTranspose": _convolution(1, 2, is_transposed=True),
    "QLinearConv": _convolution(3, 8),
    "Gemm": _gemm,
    "LayerNormalization": _layer_normalization,
    "Gather": _gather,
}


def misfit(op_type: str, attributes: Attributes, inputs: Inputs, output: Known) -> str:
    """Why a standard node cannot run on these inputs; empty if nothing says so."""
    rule = _RULES.get(op_type)
    # ONNX Runtime's optimiser moves the channels of a QLinearConv to the end.
    return next(rule(attributes, inputs, output), "") if rule and "channels_last" not in attributes else ""

"""Operators and their versions."""

from onnx_explorer.course.answer_kinds import as_number, as_shape
from onnx_explorer.course.exercise import Wrong, exercise, expect


@exercise("conv size", hint="Type 2, 2 for strides and 1, 1, 1, 1 for pads in the playground.")
def conv_size(answer: object) -> None:
    shape = as_shape(answer)
    if len(shape) != 4:
        raise Wrong("The output has four axes, as the input has: batch, channels, height and width.")
    mistakes: dict[tuple[int, ...], str] = {
        (1, 1, 2, 2): "That is the size without the padding, which adds a row or column on every side.",
        (1, 1, 5, 5): "That is the size for strides of 1. With 2, the kernel skips every other place.",
        (1, 1, 4, 4): "The kernel has to fit inside the padded input, so it cannot start in the last row.",
        (1, 1, 7, 7): "That is the padded input, over which the kernel has yet to slide.",
    }
    expect(shape, (1, 1, 3, 3), mistakes)


@exercise("axes as input", hint="ox.op('ReduceMax').changes says what each version changed.")
def axes_as_input(answer: object) -> None:
    opset = as_number(answer)
    if opset == 13:
        raise Wrong("ReduceSum changed in 13, but ReduceMax kept its attribute for longer.")
    if opset < 18:
        raise Wrong(f"In opset {opset:g}, axes is still an attribute.")
    expect(opset, 18, {}, f"axes was an input before opset {opset:g}. Find the first that has it so.")

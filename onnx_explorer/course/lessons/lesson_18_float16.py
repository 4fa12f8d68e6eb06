"""The rules of "What overflows in float16?"."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_name, as_number
from onnx_explorer.course.behaviour import output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.debug.run import run

_ARROWS = np.array([(3, 4), (300, 400), (-36000, 48000), (60000, 0), (0, 0), (1e-4, -2e-4)], np.float16)


@exercise("largest square", hint="The square may be at most 65,504. Try np.float16(n) ** 2.")
def largest_square(answer: object) -> None:
    number = as_number(answer)
    if 255 < number < 256:
        raise Wrong("That is the root itself. Which whole number is just below it?")
    mistakes: dict[float, str] = {
        256: "256 × 256 is 65,536, which is just too large.",
        65504: "That is the largest float16. It is its square that has to fit.",
        65025: "That is the square. Which number is it the square of?",
        2048: "Up to there, float16 holds every whole number. But it is the square that has to fit.",
    }
    expect(number, 255, mistakes)


@exercise("first overflow", hint="Trace the model on scores, and ask the trace for float16_overflows().")
def first_overflow(answer: object) -> None:
    mistakes = {
        "sharpen": "Its largest result is 10.8.",
        "grow": "Its largest result is about 49,000, which just fits. What is done with those numbers next?",
        "share": "It would divide by an infinity, but an earlier node makes that.",
        "sum": "That is the value. Answer with the node that makes it.",
        "ReduceSum": "That is the operator. Answer with the node's id, which stands in square brackets.",
    }
    expect(as_name(answer), "total", mistakes)


@exercise("safe length", hint="Cast both inputs to float32, and go back to float16 only after the Sqrt.")
def safe_length(answer: object) -> None:
    model = as_model(answer)
    if [value.dtype for value in model.inputs] != [np.float16, np.float16]:
        raise Wrong("The model should take two inputs, both float16.")
    feeds = {value.name: column for value, column in zip(model.inputs, _ARROWS.T, strict=True)}
    on_a_cpu = output_of(model, feeds)
    if on_a_cpu.dtype != np.float16:
        raise Wrong(f"The output is {on_a_cpu.dtype}, and should be float16.")
    if on_a_cpu.shape != (len(_ARROWS),):
        raise Wrong(f"For {len(_ARROWS)} arrows, the output has the shape {list(on_a_cpu.shape)}.")

    (lengths,) = run(model, feeds, exact_float16=True).values()
    for (x, y), found in zip(_ARROWS.tolist(), lengths.tolist(), strict=True):
        right = np.hypot(x, y)
        if not np.isclose(found, right, rtol=5e-3, atol=0):
            raise Wrong(
                f"Rounded as on a GPU, ({x:.5g}, {y:.5g}) gets the length {found:.5g}, not {right:.5g}. "
                f"{_cause_of(found)}".rstrip()
            )


def _cause_of(wrong_length: float) -> str:
    if np.isinf(wrong_length):
        return "A value that is too large is still held in float16."
    if np.isnan(wrong_length):
        return "Is 0 divided by 0, or infinity by infinity?"
    if wrong_length == 0:
        return "A small value underflows to 0."
    return ""

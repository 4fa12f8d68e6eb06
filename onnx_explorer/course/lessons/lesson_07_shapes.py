"""Shapes and their inference."""

from onnx_explorer.course.answer_kinds import as_shape, as_word
from onnx_explorer.course.exercise import Wrong, exercise, expect


@exercise(
    "attention shape",
    hint="Infer with shapes={'batch': 3, 'seq': 10}, and read the shape of that node's output.",
)
def attention_shape(answer: object) -> None:
    shape = as_shape(answer)
    if len(shape) != 4:
        raise Wrong(f"It has four axes, and you gave {len(shape)}: texts, heads, and the tokens twice.")
    if shape == (10, 4, 3, 3):
        raise Wrong("That is for 10 texts of 3 tokens. batch counts the texts, and seq the tokens.")
    if shape[0] != 3:
        raise Wrong(f"The first axis counts the texts, and there are 3, not {shape[0]}.")
    if shape[2:] != (10, 10):
        raise Wrong("Every token weighs every token, so the last two axes both count tokens.")
    expect(shape[1], 4, {}, f"The second axis counts the heads, and this model does not have {shape[1]}.")


@exercise("unknowable size", hint="Which one's output grows and shrinks with the values that come in?")
def unknowable_size(answer: object) -> None:
    mistakes = {
        "argmax": "The values decide what ArgMax's output holds, but it always has one index for each row.",
        "flatten": "Flatten only multiplies sizes that are known.",
    }
    expect(as_word(answer), "nonzero", mistakes, "Choose one of ArgMax, NonZero and Flatten.")

"""Loops and branches."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_array, as_model, as_number
from onnx_explorer.course.behaviour import expect_array, output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect_number
from onnx_explorer.model.model import Model

_X = np.array([-2, 0.5, 3], np.float32)


@exercise("double n times", hint="The body takes (iteration, going, value), and returns (going, value * 2).")
def double_n_times(answer: object) -> None:
    model = as_model(answer)
    x_name, n_name = _input_names(model)
    # With n = 1 or 2, adding and doubling give the same, so they come after a telling count.
    for n, x in ((3, _X), (5, _X + 1), (1, _X), (0, _X)):
        found = output_of(model, {x_name: x, n_name: n})
        if found.shape == (n, 3):
            raise Wrong("That is the value after every pass, stacked. Give only the one that is carried on.")
        mistakes = {
            "That doubles x only once. Each pass has to double the last pass's value, and not x.": x * 2,
            "That multiplies x by 2n. Doubling n times multiplies it by 2 to the power of n.": x * 2 * n,
            "That adds x in each pass. Add the value to itself.": x * (n + 1),
            "That doubles once too often.": x * 2.0 ** (n + 1),
            "That doubles once too seldom.": x * 2.0 ** (n - 1),
            "That gives x back unchanged.": x,
        }
        try:
            expect_array(found, x * 2**n, mistakes if n == 3 else None)
        except Wrong as mistake:
            raise Wrong(f"It was given x = {x.tolist()} and n = {n}. {mistake}") from None


def _input_names(model: Model) -> tuple[str, str]:
    """What the model calls x and n. The count is the input that holds an integer."""
    counts = [value.name for value in model.inputs if str(value.type).startswith("int")]
    others = [value.name for value in model.inputs if value.name not in counts]
    if len(counts) == len(others) == 1:
        return others[0], counts[0]
    return "x", "n"


@exercise(
    "third guess",
    hint="In a trace, a value inside a Loop is a list with an entry for each pass, counted from 0.",
)
def third_guess(answer: object) -> None:
    if as_array(answer, "a number").size > 1:
        raise Wrong("Those are several guesses. Pick the third.")
    mistakes = {
        9: "That is x, before any pass.",
        5: "That is the guess after the first pass.",
        3.4: "That is the guess after the second pass.",
        3: "That is the root itself, or a later guess. The third pass, which is entry 2, is still a little above it.",
        1.41422: "That is a guess for x = [2]. Run it again with x = [9].",
    }
    expect_number(as_number(answer), 3.02353, mistakes, within=0.005)

"""Checking and mending."""

import numpy as np

from onnx_explorer.analysis.check.check import check
from onnx_explorer.course.answer_kinds import as_model, as_word, only_item
from onnx_explorer.course.behaviour import expect_result
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.course.plain_faults import in_plain_words
from onnx_explorer.findings import Finding
from onnx_explorer.wording import plural

_TABLES = (np.array([[-2, 0.5, 3], [4, -5, 6]], np.float32), np.array([[7, -1, -3], [-4, 90, 0]], np.float32))


@exercise(
    "mend the model",
    hint="ox.check(puzzle) lists two faults. Write the text again without them, and parse it.",
)
def mend_the_model(answer: object) -> None:
    model = as_model(answer)
    faults = [each for each in check(model).findings if each.severity == "error"]
    if faults:
        left = " ".join(map(in_plain_words, faults[:2]))
        raise Wrong(f"It still has {plural(len(faults), 'fault')}. {left}")
    for x in _TABLES:
        positive = np.maximum(x, 0)
        mistakes = {
            "It is valid, but the negative numbers get through: the Relu's result is not used.": x.T,
            "It is valid, but it reshapes. That keeps the numbers' order, and a transpose changes it.": (
                positive.reshape(3, 2)
            ),
            "It is valid, but the axes are not swapped.": positive,
        }
        expect_result(model, x, positive.T, mistakes)


@exercise("harmless finding", hint="Look at the .code of each of the report's findings.")
def harmless_finding(answer: object) -> None:
    answer = only_item(answer)
    if isinstance(answer, Finding):
        answer = answer.code
    about_the_place = "That is where the finding is. Its code says what kind of finding it is."
    mistakes = {
        "warning": "That is its severity. Its code says what kind of finding it is.",
        "spare": about_the_place,
        "exp": about_the_place,
        "exp0": about_the_place,
        "unusedweight": "That code is for a weight, and what goes unused here is a node.",
        "unusedinput": "That code is for an input, and what goes unused here is a node.",
    }
    expect(as_word(answer), "deadnode", mistakes)

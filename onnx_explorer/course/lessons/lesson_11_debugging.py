"""Where a NaN is born."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_word, only_item
from onnx_explorer.course.behaviour import is_close, output_of
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.findings import Finding

# Exp overflows float32 from 89 and float64 from 710. The small sizes catch a short cut that is taken too early.
_SIZES = np.array([0.5, 1, 3, 6, 12, 30, 80, 90, 200, 1000, 1e9], np.float32)
_X = np.concatenate([np.zeros(1, np.float32), _SIZES, -_SIZES])


@exercise("first nan", hint="The first of trace.nonfinite() is the likeliest cause. Answer with its .node.")
def first_nan(answer: object) -> None:
    answer = only_item(answer)
    if isinstance(answer, Finding):
        answer = answer.node
    name = as_word(answer)
    if name in ("root", "sqrt"):  # The model has only one Sqrt.
        return
    if name in ("invert", "reciprocal", "y"):
        raise Wrong("The NaN comes out there, but it was a NaN already when it went in.")
    if name in ("protect", "safe"):
        raise Wrong(
            "That is the cause, as it makes a negative number. But a negative number is not yet a NaN."
        )
    if name in ("average", "centre", "square", "variance"):
        raise Wrong(f"All that {name} makes is still finite. Look further on.")
    if name == "size":
        raise Wrong("That is the first value that holds a NaN. Which node makes it?")
    raise Wrong("No node has that id. The ids stand in square brackets.")


@exercise(
    "stable softplus",
    hint="Exp(200) overflows. ox.op('Softplus') does not, and nor does Relu(x) + Log(1 + Exp(-Abs(x))).",
)
def stable_softplus(answer: object) -> None:
    found, expected = output_of(as_model(answer), _X), np.logaddexp(0, _X)
    if found.shape != expected.shape:
        raise Wrong(
            f"It should give a number for each of {len(_X)}, and gives the shape {list(found.shape)}."
        )
    for x, result, right in zip(_X.tolist(), found, expected, strict=True):
        if not is_close(result, right):
            gives = (
                f"For x = {x:g} it gives {float(result):.6g}, and should give {round(float(right), 5):.6g}."
            )
            raise Wrong(f"{gives} {_likely_cause(x, float(result))}".rstrip())


def _likely_cause(x: float, result: float) -> str:
    if not np.isfinite(result):
        return "Something still overflows: Exp is safe only for numbers that are not large and positive."
    if x == 0 and result == 0:
        return "Relu is near the answer only far from 0."
    if x > 20 and 0 < result < x:
        return "Clipping x stops the overflow, but the result has to go on growing."
    return ""

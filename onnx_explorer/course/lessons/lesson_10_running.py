"""Running, and the order of axes."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_array, as_integers, wrong_kind
from onnx_explorer.course.behaviour import expect_array
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.tensors.ort_values import is_ort_value

_AXES = ("batch", "height", "width", "channel")
_TABLE = np.array([[0, 1, 2], [3, 4, 5]], np.float32)


@exercise("channels first", hint="Entry i of perm is the old axis that becomes axis i.")
def channels_first(answer: object) -> None:
    perm = tuple(axis + 4 if axis < 0 else axis for axis in as_integers(answer))
    if sorted(perm) != [0, 1, 2, 3]:
        raise Wrong("A permutation of four axes names each of 0, 1, 2 and 3 once.")
    gives = f"That gives [{', '.join(_AXES[axis] for axis in perm)}]."
    if perm == (0, 2, 3, 1):
        raise Wrong(f"{gives} It is the way back, from channels first to last.")
    if perm != (0, 3, 1, 2):
        raise Wrong(gives)


@exercise(
    "swapped value",
    hint="ox.transpose gives back the kind that it was given. Start from ox.to_ort_value(table).",
)
def swapped_value(answer: object) -> None:
    if isinstance(answer, np.ndarray):
        raise Wrong("That is still an array. ox.to_ort_value makes an OrtValue of it.")
    if not is_ort_value(answer):
        raise wrong_kind(answer, "an OrtValue")
    mistakes = {
        "It has the right shape, but the numbers are in their old order, as after a reshape.": _TABLE.reshape(
            3, 2
        ),
        "It holds table as it was, with its axes not swapped.": _TABLE,
    }
    expect_array(as_array(answer), _TABLE.T, mistakes)

"""The rules of "Why does it run, and give nonsense?"."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_shape
from onnx_explorer.course.behaviour import expect_array, output_of
from onnx_explorer.course.exercise import exercise, expect
from onnx_explorer.tensors.dtypes import Array

_MEANS = np.array([0.5, 0.4, 0.3], np.float32)
_TO_NCHW = (0, 3, 1, 2)


def _numbered(*shape: int) -> Array:
    """No two elements are equal, so a wrong layout shows."""
    return np.linspace(0, 1, int(np.prod(shape)), dtype=np.float32).reshape(shape)


@exercise("broadcast shape", hint="Write one shape under the other, with their right ends in line.")
def broadcast_shape(answer: object) -> None:
    mistakes = {
        (4, 3, 1, 5): "You lined the shapes up from the left.",
        (4, 3, 5): "The result has as many axes as the longer shape.",
        (2, 1, 1, 5): "Both sides can be repeated: the 1s of the first shape grow too.",
        (2, 4, 3, 1): "Both sides can be repeated: the 1 of the second shape grows too.",
        (2, 5, 4, 6): "The values are added, but the sizes are not: a 1 takes the other side's size.",
    }
    expect(as_shape(answer), (2, 4, 3, 5), mistakes)


@exercise("prepare pictures", hint="A [3] lines up with the last axis. Subtract while that is the channels.")
def prepare_pictures(answer: object) -> None:
    model = as_model(answer)
    # With a width of 3, means on the wrong axis still run, so that the mistake can be named.
    for pictures in (_numbered(2, 4, 3, 3), _numbered(1, 2, 5, 3)):
        centred = pictures - _MEANS
        right = centred.transpose(_TO_NCHW)
        moved = pictures.transpose(_TO_NCHW)
        mistakes = {
            "The means are right, but the channels are still last.": centred,
            "The layout is right, but the means are not subtracted.": moved,
            "Reshape mixes the channels up. Only Transpose moves numbers.": centred.reshape(right.shape),
            "Height and width have changed places.": right.swapaxes(2, 3),
            "That perm goes the other way, from NCHW to NHWC.": centred.transpose(0, 2, 3, 1),
        }
        if moved.shape[-1] == len(_MEANS):
            mistakes["After the Transpose, the means line up with the width."] = moved - _MEANS
        expect_array(output_of(model, pictures), right, mistakes)


@exercise("merge heads", hint="Undo the two steps in the opposite order. In a Reshape, 0 keeps a size.")
def merge_heads(answer: object) -> None:
    model = as_model(answer)
    for batch, seq in ((3, 5), (1, 7)):
        heads = _numbered(batch, 2, seq, 4)
        pieces = heads.transpose(0, 2, 1, 3)
        right = pieces.reshape(batch, seq, 8)
        only_reshaped = heads.reshape(right.shape)
        interleaved = pieces.swapaxes(2, 3).reshape(right.shape)
        mistakes = {
            "Reshape alone joins pieces of different words. Put seq before the heads first.": only_reshaped,
            "The order is right. Now join the last two axes.": pieces,
            "The two heads are interleaved. The axis of size 4 must stay last.": interleaved,
        }
        expect_array(output_of(model, heads), right, mistakes)

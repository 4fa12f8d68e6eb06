import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.viewer.playground_state import PlaygroundState


def boxes_of(state):
    return {box.label: box for box in state.boxes}


def typed(operator, *entries):
    state = PlaygroundState(ox.op(operator))
    for label, text in entries:
        state.type_into(boxes_of(state)[label], text)
    return state


def test_the_boxes_say_what_the_example_has():
    boxes = boxes_of(typed("Conv"))
    assert (boxes["strides"].text, boxes["X shape"].text) == ("1, 1", "1, 1, 5, 5")
    assert (boxes["group"].text, boxes["group"].placeholder) == ("", "1")
    assert (boxes["B values"].text, boxes["B values"].placeholder) == ("", "omitted")
    assert "outputs" not in boxes


def test_an_attribute_can_be_set_and_unset():
    matrix = np.arange(1, 7).reshape(2, 3)
    assert typed("Transpose", ("perm", "[0, 1]")).trial.outputs["transposed"].tolist() == matrix.tolist()
    unset = typed("Transpose", ("perm", "0 1"), ("perm", ""))
    assert unset.trial.outputs["transposed"].tolist() == matrix.T.tolist()


def test_a_new_shape_counts_floats_anew_and_repeats_indices():
    state = typed("Gather", ("data shape", "4, 1"), ("indices shape", "3"))
    assert (boxes_of(state)["data values"].text, boxes_of(state)["indices values"].text) == (
        "1, 2, 3, 4",
        "2, 0, 2",
    )
    assert state.trial.outputs["output"].tolist() == [[3], [1], [3]]


def test_one_value_fills_a_matrix_and_an_omitted_input_gets_an_allowed_type():
    state = typed("Slice", ("data values", "7"), ("steps values", "1, 2"))
    assert state.trial.outputs["output"].tolist() == np.full((4, 5), 7)[1:3, 0:5:2].tolist()


def test_the_number_of_outputs_can_change():
    assert list(typed("MaxPool", ("outputs", "2")).trial.outputs) == ["Y", "Indices"]


@pytest.mark.parametrize(
    ("label", "text", "words"),
    [
        ("group", "1, 2", "takes one value, not 2"),
        ("group", ",", "takes one value, not 0"),
        ("X shape", "2000, 2000", "product of at most"),
        ("X values", "one", "not a number"),
    ],
)
def test_text_that_cannot_be_read_stays_and_is_explained(label, text, words):
    state = typed("Conv", (label, text))
    assert (state.trial.outputs, boxes_of(state)[label].text) == (None, text)
    assert words in state.trial.findings[0].message


def test_choosing_an_example_again_undoes_the_changes():
    state = typed("Conv", ("X shape", "1, 1, 3, 3"), ("strides", "2, 2"))
    state.choose_example(state.example_position)
    assert state.trial.outputs["Y"].shape == (1, 1, 3, 3)

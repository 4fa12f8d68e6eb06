import pytest
from onnx import helper

import onnx_explorer as ox
from onnx_explorer.scene.shape_text import ShapeText
from tests.support.markup import card_text
from tests.support.models import assemble, value

PADDLE = [f"p2o.DynamicDimension.{number}" for number in range(3)]


def taking(shape):
    return ox.load(
        assemble([helper.make_node("Relu", ["x"], ["y"])], [value("x", shape)], [value("y", shape)])
    )


@pytest.mark.parametrize(
    ("shape", "written"),
    [
        (PADDLE, "[d0, d1, d2]"),
        (["batch_size", "past_sequence_length", "sequence_length"], "[batch, past_seq, seq]"),
        (["batch_size", "batch"], "[batch_size, batch]"),
        (["unk__6", "unk__7", "d6"], "[u6, d7, d6]"),
        (["number_of_audio_samples", "number_of_video_samples"], "[samples, novs]"),
        (["长" * 20, "短" * 20], "[d0, d1]"),
    ],
)
def test_long_dimension_names_get_short_ones_that_differ(shape, written):
    assert ShapeText(taking(shape)).as_list(tuple(shape)) == written


def test_names_are_shortened_inside_sizes_and_the_panel_has_the_key():
    model = taking(PADDLE)
    shape = (f"floor(({PADDLE[1]})/2)", "unk__3", "p2o.DynamicDimension.57")
    assert ShapeText(model).as_list(shape) == "[floor(d1/2), ?, d57]"
    assert f"d1{PADDLE[1]}" in card_text(model)


def test_an_output_too_narrow_for_a_formula_shows_the_other_inferred_sizes():
    made_up = [f"Concatlast_hidden_state_dim_{number}" for number in range(3)]
    lengths = ["first_part", "second_part", "third_part", "fourth_part"]
    inputs = [value(length, ["batch", length, 384]) for length in lengths]
    model = assemble([helper.make_node("Concat", lengths, ["y"], axis=1)], inputs, [value("y", made_up)])
    assert "float32[batch, d1, 384]" in ox.draw(model).svg

"""What an explorer shows of a run: its shapes, its passes, and the inputs that the reader set."""

import json

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.render.results.subject_choice import static_subject
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support import models
from tests.support.markup import Parsed
from tests.support.panels import handles, press, type_in

SETTINGS = """
settings (float[n] x, bool flag, int64 rate, uint8[1] level, float[2] scales) => (float[n] y, int64 picked) {
    y = Relu(x)
    negative = Neg(rate)
    picked = Where(flag, rate, negative)
}"""


def state_of(thing):
    return ExplorerState(static_subject(thing))


def cells(state, value, count=1):
    finish(state.answering(commands.Select(value=value)))
    (handle, *_) = handles(state.panel, "tensor")
    facts = finish(state.answering(commands.TensorFacts(handle, 0, "")))
    position = [0] * len(facts["axes"])
    rows = finish(
        state.answering(commands.TensorCells(handle, 0, "", facts["shown"], position, [0, 0, count, 1]))
    )
    return [row[0] for row in rows]


@pytest.mark.parametrize(("flag", "picked"), [("True", "16000"), (" 0 ", "-16000")])
def test_run_takes_the_scalar_inputs_that_were_typed(flag, picked):
    state = state_of(models.parse(SETTINGS))
    type_in(state, "flag", flag)
    type_in(state, "rate", "16000")
    type_in(state, "scales", "[0.5, −2]")
    press(state, "Run")
    assert "rate = 16000; scales = 0.5, -2.0" in Parsed(state.panel).text
    assert cells(state, "picked") == [picked]
    assert cells(state, "scales", 2) == ["0.5", "-2.0"]


def test_an_emptied_input_is_generated_again():
    state = state_of(models.parse(SETTINGS))
    type_in(state, "rate", "16000")
    press(state, "Run")
    type_in(state, "rate", "")
    press(state, "Run")
    assert "Set by you" not in Parsed(state.panel).text


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("flag", "maybe", "true or false"),
        ("rate", "1.5", "a whole number"),
        ("rate", "16,000", "takes 1 value"),
        ("rate", "9" * 30, "cannot hold"),
        ("rate", str(2**63), "'rate'"),
        ("level", "256", "'level'"),
        ("level", "-1", "'level'"),
        ("scales", "1", "takes 2 values"),
        ("scales", "1e60, 1", "'scales'"),
    ],
)
def test_a_value_that_an_input_cannot_hold_is_refused(name, typed, message):
    with pytest.raises(ox.Error, match=message):
        type_in(state_of(models.parse(SETTINGS)), name, typed)


@pytest.mark.parametrize(
    "result",
    [
        ox.trace,
        lambda model, feeds: ox.trace(model, feeds, values=["logits"]),
        lambda model, feeds: ox.profile(model, feeds, runs=1),
        lambda model, feeds: ox.compare(model, model, feeds),
    ],
    ids=["trace", "partial trace", "profile", "comparison"],
)
def test_edges_have_the_shapes_of_the_run(result):
    model = ox.sample("transformer")
    feeds = {each.name: np.ones((3, 7), each.dtype) for each in model.inputs}
    found = result(model, feeds)
    state = state_of(found)
    finish(state.answering(commands.InferShapes()))
    for picture in (str(json.loads(state.picture)), Parsed(ox.draw(found).svg).text):
        assert "3×7×32" in picture
        assert "batch" not in picture


def test_a_single_pass_has_no_slider():
    model = models.parse(
        """
        looped (int64 count, float[1] x) => (float[1] y) {
            y = Loop(count, "", x) <body = body (int64 i, bool go, float[1] a) => (bool again, float[1] b) {
                again = Identity(go)
                b = Neg(a)
            }>
        }"""
    )
    for count, words in [(1, "in pass 0, its only one"), (3, "pass 0 (3 in all)")]:
        state = state_of(ox.trace(model, {"count": np.array(count), "x": np.float32([1])}))
        cells(state, "b")
        assert words in Parsed(state.panel).text
        assert ('type="range"' in state.panel) == (count > 1)

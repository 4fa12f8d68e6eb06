import json

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.render import controls
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support import models
from tests.support.markup import Parsed
from tests.support.panels import handles, press, type_in

SOFTMAX = "/layers.1/attention/Softmax"


def state_of(thing):
    return ExplorerState(subject_of(thing))


@pytest.fixture
def state():
    return state_of(ox.sample("transformer"))


def do(state, command):
    return finish(state.answering(command))


def picture(state):
    return json.loads(state.picture)


def boxes(state):
    return {box["texts"][0][3]: box for box in picture(state)["boxes"]}


def key(state, title):
    return boxes(state)[title]["key"]


def labels(state):
    return {edge["label"] for edge in picture(state)["edges"] if "label" in edge}


def panel_text(state):
    return Parsed(state.panel).text


def first_cell(state):
    (handle, *_) = handles(state.panel, "tensor")
    return do(state, commands.TensorCells(handle, 0, "", [0, None], [0], [0, 0, 1, 1]))[0][0]


def test_a_group_opens_and_closes_with_the_camera_where_it_was(state):
    first = picture(state)
    do(state, commands.Toggle(key(state, "layers.0")))
    assert (boxes(state)["layers.0"]["kind"], "attention" in boxes(state)) == ("frame", True)
    do(state, commands.Toggle(key(state, "layers.0")))
    assert picture(state) == first


def test_reset_restores_the_first_picture(state):
    first = set(boxes(state))
    do(state, commands.StepInto(key(state, "layers.1")))
    do(state, commands.Fold(on=False))
    do(state, commands.Select(node=SOFTMAX, reveal=True))
    do(state, commands.Highlight(["upstream"]))
    do(state, commands.Reset())
    assert (set(boxes(state)), state.selected_id, picture(state)["fold"]) == (first, None, True)
    assert state.selection["directions"] == []


def test_going_to_a_node_steps_out_no_further_than_it_must(state):
    do(state, commands.StepInto(key(state, "layers.1")))
    do(state, commands.StepInto(key(state, "feed_forward")))
    do(state, commands.Select(node=SOFTMAX, reveal=True))
    assert [name for _, name in picture(state)["trail"]] == ["transformer.onnx", "layers.1"]


def test_only_a_group_can_be_opened_or_stepped_into(state):
    first = state.picture
    do(state, commands.Toggle(key(state, "logits")))
    do(state, commands.StepInto(key(state, "logits")))
    assert state.picture == first


def test_stepping_in_reframes_and_a_selection_outside_steps_out_again(state):
    do(state, commands.StepInto(key(state, "layers.0")))
    inside = picture(state)
    assert [title for _, title in inside["trail"]] == ["transformer.onnx", "layers.0"]
    do(state, commands.Select(node=SOFTMAX, reveal=True))
    assert len(picture(state)["trail"]) == 1
    assert 0 < inside["framing"] < picture(state)["framing"]


def test_a_hidden_selection_is_shown_by_the_group_around_it(state):
    do(state, commands.Select(node=SOFTMAX))
    assert (state.selection["key"], state.selection["reveal"]) == (key(state, "layers.1"), 0)
    do(state, commands.Select(node=SOFTMAX, reveal=True))
    assert (state.selection["key"], state.selection["reveal"]) == (key(state, "Softmax"), 1)
    do(state, commands.Collapse())
    assert (state.selection["key"], state.selected_id) == (key(state, "layers.1"), SOFTMAX)


def test_a_group_a_value_and_nothing_each_have_their_panel(state):
    do(state, commands.Select(key=key(state, "layers.0")))
    assert state.selected_id in ox.groups(state.model)
    assert not state.selection["isEmpty"]
    assert "Step into" in panel_text(state)
    do(state, commands.Select(value="head.weight"))
    assert state.selection["value"] == "head.weight"
    assert "Used by" in panel_text(state)
    do(state, commands.Select())
    assert state.selection["isEmpty"]
    assert "IR version" in panel_text(state)


def test_showing_every_node_keeps_the_selection(state):
    do(state, commands.Select(node=SOFTMAX, reveal=True))
    do(state, commands.Fold(on=False))
    assert (picture(state)["fold"], state.selection["key"]) == (False, key(state, "Softmax"))
    do(state, commands.Expand())
    drawn = [box for box in picture(state)["boxes"] if box["kind"] == "node"]
    assert len(drawn) == len(state.model.nodes)


def test_a_highlight_follows_the_selection_and_a_spotlight_overrides_it(state):
    def lit():
        return {title for title, box in boxes(state).items() if box["key"] in state.selection["lit"]}

    do(state, commands.Highlight(["upstream"]))
    assert state.selection["lit"] is None
    do(state, commands.Select(key=key(state, "mask")))
    assert lit() == {"attention_mask", "mask"}
    panel = state.panel
    do(state, commands.Spotlight([SOFTMAX]))
    assert (lit(), state.panel) == ({"Softmax"}, panel)
    do(state, commands.Select(key=key(state, "input_ids")))
    assert lit() == {"input_ids"}


@pytest.mark.parametrize("stale", [-1, 10**6])
def test_a_key_that_is_not_in_the_picture_is_refused(state, stale):
    with pytest.raises(ox.Error, match="picture has changed"):
        do(state, commands.Toggle(stale))


def test_hits_come_a_page_at_a_time_and_each_can_be_selected(state):
    first = do(state, commands.Find("/"))
    hits = []
    while len(hits) < first["total"]:
        hits += do(state, commands.Find("/", len(hits)))["hits"]
    assert len(first["hits"]) == 50 < len(hits) == len({hit["name"] for hit in hits})
    do(state, commands.Select(**hits[-1]["target"]))
    assert state.selected_id == hits[-1]["name"]


def test_a_search_says_when_it_was_read_as_a_pattern(state):
    found = [do(state, commands.Find(query)) for query in ("softmax", "zzz", "max$", "zzz$")]
    assert [(each["total"], each["asPattern"]) for each in found] == [
        (2, False),
        (0, False),
        (2, True),
        (0, True),
    ]


def test_shapes_arrive_without_disturbing_the_view_of_a_weight(state):
    do(state, commands.Select(value="head.weight"))
    panel = state.panel
    assert "batch×seq×32" not in labels(state)
    do(state, commands.InferShapes())
    assert "batch×seq×32" in labels(state)
    assert state.panel == panel


def test_a_question_about_a_replaced_panel_is_refused(state):
    (handle, *_) = handles(state.panel, "later")
    assert "embed.tokens" in do(state, commands.Fragment(handle, 0))
    do(state, commands.Select(node=SOFTMAX))
    assert handle not in handles(state.panel, "later")
    with pytest.raises(ox.Error, match="out of date"):
        do(state, commands.Fragment(handle, 0))


def test_a_typed_size_reaches_the_edges_and_can_be_taken_back(state):
    type_in(state, "seq", " 17 ")
    assert "batch×17×32" in labels(state)
    with pytest.raises(ox.Error, match="not a size"):
        type_in(state, "seq", "-1")
    type_in(state, "seq", "")
    assert "batch×seq×32" in labels(state)


def test_a_run_keeps_its_controls_whatever_a_dimension_is_called():
    proto = models.parse("g (float[n] x) => (float[?] y) { [first] a = Neg(x) \n [second] y = Abs(a) }")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = 'pass:"<run>'
    state = state_of(ox.load(proto))
    for size in ("3", "5"):
        type_in(state, "pass:", size)
        press(state, "Run")
        assert f"float32[{size}]" in panel_text(state)
    visited = []
    for button in ("Step through the run", "Next ›", "‹ Previous"):
        press(state, button)
        visited.append(state.selected_id)
    assert visited == ["first", "second", "first"]


def test_a_failed_trace_opens_on_its_node():
    state = state_of(ox.trace(models.baked_dimension(), np.ones((5, 2, 2), "f")))
    assert state.selected_id == "reshape"
    assert boxes(state)["Reshape"]["badge"][2] == "failed"


def test_a_slider_chooses_the_pass():
    trace = ox.trace(ox.sample("control_flow"), ox.sample_feeds("control_flow"))
    state = state_of(trace)
    do(state, commands.Select(value="quotient"))
    for position in (2, 0):
        type_in(state, "pass", str(position))
        assert first_cell(state) == str(trace["quotient"][position][0])


def test_a_measure_recolours_the_graph_and_a_foreign_control_is_refused():
    state = state_of(ox.summary(ox.sample("digits")))
    press(state, "Parameters")
    assert (picture(state)["legend"][0], boxes(state)["Gemm"]["badge"][2]) == ("Share of parameters", "650")
    for control in (controls.ChooseMeasure("Error added"), controls.Run()):
        with pytest.raises(ox.Error, match="out of date"):
            do(state, control)


def test_the_static_card_shows_the_selection_with_no_controls(state):
    assert "data-control" in state.panel
    assert "data-control" not in state.static_card()
    do(state, commands.Select(node=SOFTMAX))
    assert SOFTMAX in Parsed(state.static_card()).text

import pytest

import onnx_explorer as ox
from onnx_explorer.viewer import commands
from tests.support import models
from tests.support.cached_layers import cached_layers
from tests.support.stack import stack
from tests.viewer.test_explorer_state import do, key, picture, state_of

TRANSFORMER = ox.sample("transformer")


def find(state, query):
    return do(state, commands.Find(query, 0))


def go_to(state, hit):
    do(state, commands.Select(**hit["target"], reveal=True))


@pytest.mark.parametrize("make", [lambda: TRANSFORMER, lambda: stack(100, flat=True), cached_layers])
@pytest.mark.parametrize("fold", [True, False])
def test_every_title_on_screen_is_found(make, fold):
    state = state_of(ox.load(make()))
    find(state, "x")  # What this prepares must not outlive a change of folding.
    do(state, commands.Fold(fold))
    do(state, commands.Expand())
    titles = {box["texts"][0][3] for box in picture(state)["boxes"]}
    assert len(titles) > 5
    assert [title for title in titles if not find(state, title.partition("…")[0])["total"]] == []


def test_words_are_found_in_any_order():
    state = state_of(TRANSFORMER)
    for query in ("softmax layers.1", "LAYERS.1   Softmax"):
        (hit,) = find(state, query)["hits"]
        assert hit["target"] == {"node": "/layers.1/attention/Softmax"}
        assert sorted(hit["matched"]) == ["layers.1", "softmax"]


def test_a_group_is_a_hit_that_can_be_gone_to():
    state = state_of(TRANSFORMER)
    go_to(state, find(state, "layers.1 feed_forward")["hits"][0])
    assert state.selected_id == "layers.1/feed_forward"
    assert state.selection["key"] == key(state, "feed_forward")


def test_the_first_hit_to_go_to_is_in_the_group_stepped_into():
    state = state_of(TRANSFORMER)
    do(state, commands.StepInto(key(state, "layers.1")))
    before = picture(state)
    found = find(state, "softmax")
    go_to(state, found["hits"][found["nearest"]])
    assert state.selected_id == "/layers.1/attention/Softmax"
    assert [picture(state)[field] for field in ("trail", "framing")] == [before["trail"], before["framing"]]


def calls_around(state):
    box = state.diagram.outline.items[state.selection["key"]]
    return [outer.node.id for outer in box.ancestors() if outer.node]


@pytest.mark.parametrize("call", ["first", "second"])
@pytest.mark.parametrize("inner_call", ["early", "late"])
def test_links_stay_in_the_call_that_they_are_followed_in(call, inner_call):
    state = state_of(ox.load(models.nested_calls()))
    do(state, commands.Expand())
    (neg,) = [
        box.item
        for box in state.scene.boxes
        if box.item.node
        and [each.node.id for each in (box.item, *box.item.ancestors()) if each.node]
        == ["neg", inner_call, call]
    ]
    do(state, commands.Select(key=neg.key))
    for link in [{"node": "abs"}, {"value": "negated"}, {"value": "p"}, {"node": "neg"}]:
        do(state, commands.Select(**link, reveal=True))
        assert calls_around(state) == [inner_call, call]
    do(state, commands.Fold(on=False))
    assert calls_around(state) == [inner_call, call]

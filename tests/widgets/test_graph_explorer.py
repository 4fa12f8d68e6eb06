import gc
import json
import weakref
from random import Random

import pytest

import onnx_explorer as ox
from onnx_explorer.render import edit_controls
from onnx_explorer.scene.levels import Levels
from onnx_explorer.scene.scene import Scene
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.bookmark import Bookmark
from tests.support import models
from tests.support.markup import Parsed


@pytest.fixture
def explorer():
    """Its `sent` collects the messages to the browser."""
    widget = ox.explore(ox.sample("transformer"))
    widget.sent = []
    widget._send = lambda message, buffers=None: widget.sent.append(message)
    return widget


def request(explorer, method, **arguments):
    explorer._handle_custom_msg({"id": "view-1", "method": method, "arguments": arguments}, [])


def test_a_node_or_value_can_be_assigned_and_reads_back_as_its_id(explorer):
    heard = []
    explorer.observe(lambda change: heard.append(change.new), "selected")
    (node, _), value = explorer.model.find("Softmax"), explorer.model.value("head.weight")
    for given in (node, node.id, value, None):
        explorer.selected = given
    assert heard == [node.id, "head.weight", None]
    assert len(explorer.sent) == 3


def test_a_node_of_an_equal_model_stands_for_its_id(explorer):
    explorer.selected = ox.sample("transformer").find("Gelu")[0]
    assert explorer.selected == "/layers.0/feed_forward/Gelu"


def test_a_value_is_told_from_a_node_with_the_same_id():
    model = ox.load(models.parse("g (float x) => (float y) { [y] y = Neg(x) }"))
    explorer = ox.explore(model)
    for given, is_value in (("y", False), (model.value("y"), True), ("y", True), (model.node("y"), False)):
        explorer.selected = given
        assert (explorer.selected, explorer._selection["value"] == "y") == ("y", is_value)


@pytest.mark.parametrize("wrong", ["nowhere", 3, ox.sample("digits").node("conv1")])
def test_a_wrong_selection_changes_nothing(explorer, wrong):
    explorer.selected = "logits"
    with pytest.raises(ox.Error, match=r"has no node|is not an id"):
        explorer.selected = wrong
    assert (explorer.selected, len(explorer.sent)) == ("logits", 1)


def test_a_change_reaches_the_browser_in_one_update_before_its_reply(explorer):
    request(explorer, "select", node="/layers.0/feed_forward/Gelu", reveal=True)
    update, reply = explorer.sent
    assert set(update["state"]) == {"_picture", "_selection"}
    assert reply["content"] == {"id": "view-1", "result": None}
    assert explorer.selected == "/layers.0/feed_forward/Gelu"


def test_a_question_sends_only_its_answer(explorer):
    request(explorer, "search", query="gelu")
    (reply,) = explorer.sent
    assert reply["content"]["result"]["total"] == 2


def test_a_selected_group_gives_its_id(explorer):
    explorer.selected = "logits"
    group = next(box for box in json.loads(explorer._picture)["boxes"] if box["kind"] == "group")
    request(explorer, "select", key=group["key"])
    assert explorer.selected in ox.groups(explorer.model)
    assert explorer._selection["key"] == group["key"]


def test_every_group_opens_and_closes_from_python(explorer):
    def kinds():
        return {box["kind"] for box in json.loads(explorer._picture)["boxes"]} & {"group", "frame"}

    explorer.expand_all()
    assert kinds() == {"frame"}
    explorer.collapse_all()
    assert kinds() == {"group"}


def test_it_leaves_a_card_for_where_there_is_no_widget(explorer):
    data, _ = explorer._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert "IR version" in Parsed(data["text/html"]).text


def test_it_can_be_closed_twice(explorer):
    explorer.close()
    explorer.close()
    assert (explorer._picture, repr(explorer)) == ("", "<GraphExplorer of 'a closed explorer'>")


def alive(kind):
    gc.collect()
    return sum(type(each) is kind for each in gc.get_objects())


def test_only_the_last_few_keep_their_scenes_and_an_old_one_still_works(explorer):
    group = next(box for box in json.loads(explorer._picture)["boxes"] if box["kind"] == "group")
    before = alive(Scene), alive(Levels)
    others = [ox.explore(explorer.model) for _ in range(12)]
    assert alive(Scene) <= before[0] + 2
    assert alive(Levels) <= before[1] + 2
    for each in (explorer, others[-1]):
        request(each, "toggle", key=group["key"])
    assert explorer._picture == others[-1]._picture


def test_a_view_that_leaves_frees_the_scene_and_the_search(explorer):
    request(explorer, "search", query="gelu")
    held = [weakref.ref(each) for each in (explorer._state.diagram.levels, explorer._state.navigator.search)]
    explorer._handle_custom_msg({"id": "view-", "leave": True}, [])
    gc.collect()
    assert [each() for each in held] == [None, None]
    request(explorer, "search", query="gelu")
    assert explorer.sent[-1]["content"]["result"] == explorer.sent[0]["content"]["result"]


def test_its_drawing_is_what_it_shows_and_changes_nothing(explorer):
    model = explorer.model
    explorer.expand_all()
    assert ox.draw(explorer).svg == ox.draw(model, expand=True).svg
    assert ox.draw(explorer, expand=False).svg == ox.draw(model, expand=False).svg
    assert ox.draw(explorer).svg == ox.draw(model, expand=True).svg
    assert ox.draw(ox.explore(model, fold=False)).svg == ox.draw(model, fold=False).svg
    explorer.close()
    with pytest.raises(ox.Error, match="closed"):
        ox.draw(explorer)


def crowd_out():
    for _ in range(3):
        ox.explore(models.parse("g (float[1] x) => (float[1] y) { y = Relu(x) }"))
    gc.collect()


def test_one_that_is_not_shown_frees_its_boxes_and_the_model_that_it_loaded(explorer):
    loader = ox.explore(explorer.model.to_proto())
    request(explorer, "search", query="gelu")
    users_model = explorer.model
    held = [weakref.ref(each) for each in (loader.model, loader._state.diagram.outline)]
    on_screen = weakref.ref(explorer._state.diagram.outline)
    crowd_out()
    assert "GraphExplorer" in repr(loader)
    assert [each() for each in held] == [None, None]
    assert on_screen() is not None
    explorer._handle_custom_msg({"id": "view-", "leave": True}, [])
    gc.collect()
    assert on_screen() is None
    assert explorer.model is users_model
    assert ox.draw(loader).svg == ox.draw(users_model).svg


@pytest.mark.parametrize("sample", ["transformer", "control_flow"])
@pytest.mark.parametrize("seed", range(3))
def test_one_that_was_put_away_comes_back_as_it_was_left(sample, seed):
    random = Random(seed)
    explorer = ox.explore(ox.sample(sample).to_proto())
    finish(explorer._answering(commands.Fold(seed > 0)))
    for kind in (commands.Toggle, commands.StepInto, commands.Toggle, commands.Select):
        boxes = json.loads(explorer._picture)["boxes"]
        groups = [box for box in boxes if box["kind"] == "group" and kind is not commands.Select]
        finish(explorer._answering(kind(key=random.choice(groups or boxes)["key"])))

    def look():
        state = explorer._state
        return ox.draw(explorer).svg, state.selected_id, state.static_card()

    before = look()
    crowd_out()
    assert isinstance(explorer._kept, Bookmark)
    assert look() == before
    assert explorer._picture == explorer._state.picture


def test_edits_are_in_its_model_and_outlive_being_put_away():
    original = ox.sample("transformer")
    softmax = original.find("Softmax")[0].id
    explorer = ox.explore(original)
    explorer.selected = softmax
    finish(explorer._answering(edit_controls.Rename("node", softmax, "attend")))
    assert explorer.selected == "attend"
    finish(explorer._answering(edit_controls.Bypass("attend", 0)))
    crowd_out()
    assert isinstance(explorer._kept, Bookmark)
    assert explorer.model.to_proto() == ox.edit.bypass_node(original, softmax).to_proto()
    assert explorer._picture == explorer._state.picture
    card = explorer._static_html()
    assert "ox.edit.bypass_node(edited, &#39;attend&#39;)" in card
    assert str(original.source.path) not in card
    for _ in range(2):
        finish(explorer._answering(edit_controls.Undo()))
    assert explorer.model is original

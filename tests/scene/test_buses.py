import random

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnx_explorer as ox
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.reach import Reach
from onnx_explorer.shapes.infer import Types
from tests.scene.test_geometry import check_geometry
from tests.support.cached_layers import cached_layers


def with_layers_closed(proto):
    diagram = Diagram(ox.load(proto))
    diagram.opened = {group for group in diagram.outline.groups_under(diagram.focus) if group.group.repeats}
    return diagram


def pills(scene):
    return [box.item.name for box in scene.boxes if box.item.values]


def as_a_branch(proto):
    """The form of a merged decoder: an If, whose results are the model's outputs."""
    graph = proto.graph
    branch = helper.make_graph(graph.node, "branch", [], graph.output)
    outputs = [helper.make_value_info(f"out_{each.name}", each.type) for each in graph.output]
    node = helper.make_node(
        "If", ["use"], [each.name for each in outputs], then_branch=branch, else_branch=branch
    )
    inputs = [*graph.input, helper.make_tensor_value_info("use", TensorProto.BOOL, [])]
    return helper.make_model(helper.make_graph([node], "merged", inputs, outputs))


@pytest.mark.parametrize("seed", range(8))
def test_each_member_is_carried_to_its_own_nodes_whatever_is_open(seed):
    model, chance = ox.load(cached_layers()), random.Random(seed)
    diagram = Diagram(model)
    outline = diagram.outline
    openable = [*outline.groups_under(outline.root), *(each for each in outline.items if each.family)]
    diagram.opened = {item for item in openable if chance.random() < 0.7}
    scene = diagram.scene(Types())
    check_geometry(scene)
    arrivals = {(value, edge.target) for edge in scene.edges for value in edge.values}
    departures = {(value, edge.source) for edge in scene.edges for value in edge.values}
    for value in model.inputs[3:]:
        assert (value, diagram.visible(outline.item_of(value.consumers[0]))) in arrivals
    for value in model.outputs[1:]:
        assert (value, diagram.visible(outline.item_of(value.producer))) in departures


@pytest.mark.parametrize("form", [lambda proto: proto, as_a_branch])
def test_more_layers_make_the_picture_no_wider(form):
    def width(layers):
        diagram = Diagram(ox.load(form(cached_layers(layers))))
        groups = diagram.outline.groups_under(diagram.focus)
        diagram.opened = {group for group in groups if group.count > 20}
        scene = diagram.scene(Types())
        check_geometry(scene)
        return scene.width

    assert width(30) < width(8) + 60


def test_masks_and_rotary_tables_share_their_way():
    scene = with_layers_closed(cached_layers()).scene(Types())
    last = [edge for edge in scene.edges if edge.target.name == "layers.5"]
    ends = {value.name: edge.points[-1] for edge in last for value in edge.values}
    assert ends["bias"] == ends["cos"] == ends["sin"] != ends["past_key_values.5.key"]


def test_a_layer_shows_its_own_cache():
    diagram = with_layers_closed(cached_layers())
    ends = {"x", "mask", "positions", "past_key_values.*", "logits", "present.*"}
    own = {"past_key_values.2.key", "past_key_values.2.value", "present.2.key", "present.2.value"}
    assert set(pills(diagram.scene(Types()))) == ends
    (layer,) = (item for item in diagram.outline.items if item.name == "layers.2")
    diagram.toggle(layer)
    assert set(pills(diagram.scene(Types()))) == ends | own
    diagram.step_into(layer)
    assert {name for name in pills(diagram.scene(Types())) if name.startswith("p")} == own


def test_selecting_a_member_opens_its_family():
    explorer = ox.explore(cached_layers())
    for name in ("past_key_values.3.value", "present.*", None):
        explorer.selected = name
        assert explorer.selected == name
    diagram = with_layers_closed(cached_layers())
    item = diagram.outline.item_for(diagram.outline.model.value("past_key_values.3.value"))
    assert diagram.visible(item).name == "past_key_values.*"
    diagram.reveal(item)
    assert item in [box.item for box in diagram.scene(Types()).boxes]
    downstream = Reach(item, item.value, upstream=False)
    lit = {box.item.name for box in diagram.scene(Types()).boxes if downstream.includes(box.item)}
    assert {"layers.3", "present.*"} <= lit
    assert not lit & {"layers.2", "past_key_values.3.key"}


def test_a_closed_family_carries_its_members_mark():
    model = ox.load(cached_layers())
    feeds = {value.name: np.ones((1, 4), np.float32) for value in model.inputs}
    feeds["past_key_values.5.key"] = np.full((1, 4), 777, np.float32)
    drawing = ox.draw(ox.trace(model, feeds), expand=False).svg
    (pill,) = (line for line in drawing.splitlines() if ">past_key_values.*</text>" in line)
    assert ">777<" in pill

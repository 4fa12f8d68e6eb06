"""`ox.groups`, and a group's id in every call that takes one."""

import copy

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support.markup import Parsed
from tests.support.stack import stack

HEAD = '<ir_version: 10, opset_import: ["": 21, "my": 1]>'
MODELS = {
    "named": lambda: ox.sample("transformer"),
    "nameless": lambda: ox.load(stack(400, flat=True)),
    "bodies": lambda: ox.sample("control_flow"),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_they_are_the_groups_of_the_picture_whatever_is_opened_first(model):
    groups = ox.groups(model)
    outline = Diagram(model).outline
    items = list(outline.groups_under(outline.root))[::-1]
    assert {item.group_id: (item.title, item.count) for item in items} == {
        name: (group.title, len(group.nodes)) for name, group in groups.items()
    }
    assert len(items) == len(groups) > 4
    for group in groups.values():
        for child in group.children:
            assert child.parent is group
            assert set(child.nodes) <= set(group.nodes)
    assert repr(copy.deepcopy(groups)) == repr(groups)


@pytest.mark.parametrize("fold", [True, False])
def test_an_id_finds_and_selects(model, fold):
    state = ExplorerState(ModelSubject(model), fold)
    for name, group in ox.groups(model).items():
        assert set(model.find(group=name)) == set(model.find(group=group)) == set(group.nodes)
        state.navigator.choose_unless_selected(name)
        if fold:
            assert state.selected_id == name
    state.navigator.choose_unless_selected(None)
    assert state.selection["isEmpty"]


def test_an_id_is_a_key_of_the_tables(model):
    costs, times = ox.summary(model).groups, ox.profile(model, runs=1, warmup=0).groups
    for name, group in ox.groups(model).items():
        assert costs[name].nodes == len(group.nodes)
        assert name in times
    assert any(times.values())


def test_a_nameless_group_is_traced_extracted_and_drawn_open():
    model = MODELS["nameless"]()
    whole = ox.trace(model)
    group = [each for each in ox.groups(model).values() if each.parent and len(each.nodes) > 8][-1]
    made = {value.id for node in group.nodes for value in node.outputs}
    assert made <= set(ox.trace(model, values=group.id)) < set(whole)
    part = ox.extract(model, group=group.id)
    outputs = ox.run(part, {value.name: whole[value.name] for value in part.inputs})
    assert set(outputs) <= made
    for name, array in outputs.items():
        np.testing.assert_allclose(array, whole[name], atol=1e-6)
    assert len(ox.draw(model, expand=[group.id]).svg) > len(ox.draw(model).svg)
    assert ox.draw(model, expand=[]).svg == ox.draw(model).svg


def test_a_module_that_is_no_group_is_taken_too():
    model = ox.sample("transformer")
    assert "layers.0/norm1" not in ox.groups(model)
    (norm,) = model.find("LayerNormalization", group="layers.0/norm1")
    assert ox.summary(model).groups["layers.0/norm1"].parameters
    state = ExplorerState(ModelSubject(model))
    state.navigator.choose_unless_selected("layers.0/norm1")
    assert state.part is norm


def test_a_wrapper_that_is_not_drawn_stays_in_the_ids(real_model):
    model = ox.load(real_model("kokoro"))
    groups = ox.groups(model)
    assert "encoder/bert" in groups
    for name in list(groups)[::10]:
        assert set(model.find(group=name)) == set(groups[name].nodes)


def test_a_wrong_id_gets_the_nearest():
    model = ox.sample("transformer")
    with pytest.raises(ox.Error, match=r"Did you mean 'layers\.0'"):
        ox.draw(model, expand=["layer.0"])
    with pytest.raises(ox.Error, match="More than one group"):
        model.find(group="attention")


def test_a_module_named_like_a_node_has_an_id_of_its_own():
    body = '["a/x"] p = Relu(x) ["a/y"] q = Neg(p) [a] r = Abs(q) ["b/x"] s = Relu(r) ["b/y"] y = Neg(s)'
    model = ox.parse(f"{HEAD} g (float[2] x) => (float[2] y) {{ {body} }}")
    assert list(ox.groups(model)) == ["a/", "b"]
    assert model.find(group="a/") == model.find(group="a") == list(model.nodes[:2])


def test_a_groups_operator_table_has_those_of_its_bodies():
    model = ox.parse(
        f"""{HEAD} g (float[2] x, bool c) => (float[2] y) {{ ["a/x"] p = Relu(x)
        ["a/if"] q = If(c) <then_branch = t () => (float[2] u) {{ u = Cosh(p) }},
                            else_branch = e () => (float[2] v) {{ v = Sinh(p) }}>
        ["b/x"] y = Neg(q) }}"""
    )
    state = ExplorerState(ModelSubject(model))
    state.navigator.choose_unless_selected("a")
    assert "Cosh" in Parsed(state.panel).text


def test_groups_show_as_cards():
    groups = ox.groups(ox.sample("transformer"))
    for thing in (groups, groups["layers.0"]):
        assert "layers.0/attention" in Parsed(thing._repr_mimebundle_()["text/html"]).text


def test_a_finding_says_the_module_of_a_node_whose_id_does_not():
    text = f"{HEAD} g (float[2] x, float[3] z) => (float[2] y) {{ [node_Add_3] y = Add(x, z) }}"
    proto = ox.parse(text).to_proto()
    namespace = ": Net/blocks.0: Block/blocks.0.attn: Attention/add: aten.add"
    onnx.helper.set_metadata_props(proto.graph.node[0], {"namespace": namespace})
    report = ox.check(proto)
    assert "'node_Add_3' in blocks.0/attn" in repr(report)
    assert "in blocks.0/attn" in " ".join(Parsed(report._repr_mimebundle_()["text/html"]).text.split())

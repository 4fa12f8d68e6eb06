"""The first picture fits one screen, shows the real blocks, and treats siblings alike."""

import pytest
from onnx import helper

import onnx_explorer as ox
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.shapes.infer import Types
from tests.support import models
from tests.support.cached_layers import cached_layers
from tests.support.first_screens import LIGHT_MODELS, first_screen
from tests.support.random_graphs import chain
from tests.support.stack import stack


def modules(sizes):
    """A chain in which each module, by its path, has so many nodes."""
    nodes = []
    for path, size in sizes.items():
        for _ in range(size):
            at = len(nodes)
            nodes.append(helper.make_node("Tanh", [f"v{at}"], [f"v{at + 1}"], f"/{path}/Tanh_{at}"))
    return models.assemble(nodes, [models.value("v0", [4])], [models.value(f"v{len(nodes)}", [4])])


def closed_boxes(source):
    scene = Diagram(ox.load(source)).scene(Types())
    return [box.item for box in scene.boxes if box.item.units and not box.is_open]


def titles(source):
    return [item.title or item.node.op_type for item in closed_boxes(source)]


SOURCES = {name: lambda path=path: path for name, path in LIGHT_MODELS.items()}
SOURCES |= {f"{n} layers": lambda n=n: stack(50 * n) for n in (5, 6, 24)}
SOURCES |= {f"{n} nameless layers": lambda n=n: stack(50 * n, flat=True) for n in (5, 12)}
SOURCES |= {f"chain of {n}": lambda n=n: chain(n) for n in (21, 40, 300)}
SOURCES |= {
    "caches": lambda: cached_layers(30),
    "unrelated modules": lambda: modules({f"{letter}_part": 3 for letter in "abcdefghijklmnop"}),
}


@pytest.mark.parametrize("name", SOURCES)
def test_it_fits_and_has_every_node_once(name):
    model = ox.load(SOURCES[name]())
    screen = first_screen(model)
    assert screen.fits, screen
    assert sum(item.count for item in closed_boxes(model)) == len(model.graph.nodes)


def test_kokoro_opens_past_its_wrappers(real_model):
    model = ox.load(real_model("kokoro"))
    shown = {title.removesuffix(" + more") for title in titles(model)}
    assert {"bert", "text_encoder", "predictor", "encode", "decode.0–3", "generator"} < shown
    assert first_screen(model).fits


def test_stages_of_different_sizes_are_all_closed():
    stages = {
        f"net/stages.{stage}/layers.{layer}": 4
        for stage, layers in enumerate((2, 2, 14, 2))
        for layer in range(layers)
    }
    assert titles(modules(stages)) == [f"stages.{stage}" for stage in range(4)]


@pytest.mark.parametrize("layers", [12, 30])
def test_a_first_layer_that_differs_is_in_the_stack_which_claims_no_equality(layers):
    sizes = {"gpt2/embed": 2, **{f"gpt2/layers.{n}": 4 + (n == 0) for n in range(layers)}, "head": 2}
    assert titles(modules(sizes)) == ["embed", f"layers.0–{layers - 1}", "head"]
    inside = ox.groups(modules(sizes))
    (whole,) = [group for group in inside.values() if group.title == f"layers.0–{layers - 1}"]
    assert len(whole.children) == layers


def test_a_module_between_numbered_ones_is_not_hidden_in_their_stack():
    sizes = {f"layers.{n}": 3 for n in range(10)} | {"bridge": 30} | {f"layers.{n}": 3 for n in range(10, 20)}
    shown = titles(modules(sizes))
    assert shown == ["layers.0–9 × 10", "bridge", "layers.10–19 × 10"]


def test_a_nameless_first_layer_that_does_more_is_in_the_stack():
    proto = stack(600, flat=True)
    at, softmax = next((at, node) for at, node in enumerate(proto.graph.node) if node.op_type == "Softmax")
    proto.graph.node.insert(at, helper.make_node("Identity", [softmax.input[0]], ["more"]))
    softmax.input[0] = "more"
    assert [title[-9:] for title in titles(proto) if "attention" in title] == ["12 blocks"]


def test_a_fused_node_belongs_where_its_outputs_do():
    proto = modules({"left": 2, "right": 2})
    fused = helper.make_node(
        "Split", ["x"], ["/left/Slice_0", "/right/Slice_0"], "/right/Slice/Fusion/", num_outputs=2
    )
    proto.graph.node.insert(0, fused)
    proto.graph.input[0].name = "x"
    proto.graph.node[1].input[0], proto.graph.node[3].input[0] = fused.output
    assert {group.title: len(group.nodes) for group in ox.groups(proto).values()} == {"left": 2, "right": 2}


def test_a_wrapper_of_nothing_but_layers_holds_one_stack():
    sizes = {"embeddings": 3, **{f"encoder/layer.{n}": 8 for n in range(12)}, "norm": 3}
    assert titles(modules(sizes)) == ["embeddings", "layer.0–11 × 12", "norm"]


def test_halves_that_lose_their_frames_keep_their_names_where_those_differ():
    steps = ("embed", "mix", "attend", "norm")
    sizes = {f"{half}/{step}": 8 for half in ("encoder", "decoder") for step in steps}
    sizes["decoder/head"] = 8
    model = modules(sizes)
    assert titles(model) == [*list(sizes)[:-1], "head"]
    assert set(sizes) <= set(ox.groups(model))

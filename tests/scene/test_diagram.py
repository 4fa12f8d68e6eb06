import pytest

import onnx_explorer as ox
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.reach import Reach
from onnx_explorer.scene.search import Search
from onnx_explorer.shapes.infer import Types
from tests.support import models


def titles(diagram):
    return [box.face.texts[0].words for box in diagram.scene(Types()).boxes]


def links(diagram):
    def name(item):
        return item.node.id if item.node else item.name

    return {(name(edge.source), name(edge.target)) for edge in diagram.scene(Types()).edges}


def test_minilm_opens_as_embeddings_and_six_layers(real_model):
    diagram = Diagram(ox.load(real_model("minilm")))
    assert {"embeddings", *(f"layer.{i}" for i in range(6))} < set(titles(diagram))
    assert len(titles(diagram)) < 16
    layer = next(box.item for box in diagram.scene(Types()).boxes if box.item.name == "layer.0")
    assert [child.name for child in diagram.outline.children(layer)] == ["attention", "feed-forward"]


def test_a_small_model_opens_fully():
    assert {"Loop", "Div", "Blend", "Sub", "then_branch", "ReduceL2"} < set(
        titles(Diagram(ox.sample("control_flow")))
    )


def test_shape_arithmetic_folds_and_one_switch_brings_it_back():
    folded = Diagram(ox.sample("transformer"))
    folded.expand(folded.focus)
    assert not {"Shape", "Constant", "Concat"} & set(titles(folded))
    assert titles(folded.refolded(False)).count("Constant") == len(folded.outline.model.find("Constant"))


def test_no_edge_runs_through_an_omitted_name():
    assert links(Diagram(ox.load(models.omitted_optional()))) == {
        ("x", "drop"),
        ("drop", "clip"),
        ("clip", "y"),
    }


def test_a_value_that_a_body_captures_is_an_edge():
    diagram = Diagram(ox.load(models.outer_value_in_branch()))
    assert ("n1", "neg") in links(diagram)
    diagram.opened.clear()
    assert ("n1", "branch") in links(diagram)


def test_broken_graphs_draw():
    assert links(Diagram(ox.load(models.unsorted()))) == {("x", "n1"), ("n1", "n2"), ("n2", "y")}
    assert any(title.startswith("↺") for title in titles(Diagram(ox.load(models.cycle()))))
    dangling = ox.load(models.parse("g (float x) => (float y) { y = NoSuchOp(x, nowhere) }"))
    assert "not defined" in ox.draw(dangling).svg


def test_dynamo_metadata_gives_groups():
    proto = models.parse("g (float x) => (float y) { a = Relu(x) \n b = Neg(a) \n y = Abs(b) }")
    for node, module in zip(proto.graph.node, ("block: Block/", "block: Block/", ""), strict=True):
        node.metadata_props.add(key="namespace", value=f": Net/{module}op: aten.op")
    assert "block" in titles(Diagram(ox.load(proto)))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("conv", ["conv1", "conv2"]),
        (" POOL ", ["pool1", "pool2"]),
        ("conv2.w", ["conv2.weight"]),
        ("logits", ["logits"]),
        (r"^(relu|pool)2$", ["relu2", "pool2"]),
        ("nothing", []),
    ],
)
def test_search_takes_operators_names_and_patterns(query, expected):
    assert [
        part.id for part in Search(Diagram(ox.sample("digits")).outline).find(query, 0, 50).page
    ] == expected


def test_a_bad_pattern_is_explained():
    with pytest.raises(ox.Error, match="not a regular expression"):
        Search(Diagram(ox.sample("digits")).outline).find("conv(", 0, 50)


@pytest.mark.parametrize(
    ("start", "upstream", "expected"),
    [("neg", True, {"x", "c", "n1", "neg", "branch"}), ("n1", False, {"n1", "neg", "abs", "branch", "y"})],
)
def test_reach_passes_through_bodies(start, upstream, expected):
    model = ox.load(models.outer_value_in_branch())
    diagram = Diagram(model)
    reach = Reach(diagram.outline.item_of(model.node(start)), model.node(start), upstream)
    items = [box.item for box in diagram.scene(Types()).boxes if not box.is_open and reach.includes(box.item)]
    assert {item.node.id if item.node else item.name for item in items} == expected

import inspect

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import hub, models, oracles


def outputs(model, feeds):
    proto = model.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    return oracles.run(proto, {value.name: feeds[value.name] for value in model.inputs})


def assert_same_results(edited, name):
    feeds = ox.sample_feeds(name)
    for actual, expected in zip(
        outputs(edited, feeds).values(), outputs(ox.sample(name), feeds).values(), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.fixture
def digits():
    model = ox.sample("digits")
    yield model
    assert model.to_proto() == ox.sample("digits").to_proto(), "an edit changed its argument"


def test_extract_cuts_anywhere_without_stored_shapes(digits):
    values = oracles.capture(digits.to_proto(), ox.sample_feeds("digits"))
    part = ox.extract(digits, "pool1_output", ["relu2_output", "logits"])
    assert [(v.name, v.shape) for v in part.inputs] == [("pool1_output", ("batch", 8, 4, 4))]
    assert not {"conv1.weight", "conv1.bias"} & {value.name for value in part.initializers}
    for name, actual in outputs(part, values).items():
        np.testing.assert_array_equal(actual, values[name])


def test_extract_keeps_what_bodies_capture():
    assert [node.id for node in ox.extract(models.outer_value_in_branch(), outputs=["y"]).nodes] == [
        "n1",
        "branch",
    ]
    inside = ox.extract(models.outer_value_in_branch(), outputs=["a"])
    assert [node.id for node in inside.nodes] == ["n1", "neg"]


def test_extract_can_feed_one_output_of_a_node_that_stays():
    part = ox.extract(
        models.parse("g (float[4] x) => (float[2] y) { a, b = Split(x) \n y = Sub(a, b) }"), ["b"]
    )
    assert outputs(part, {"x": np.float32([1, 2, 3, 4]), "b": np.float32([1, 1])})["y"].tolist() == [0, 1]


def test_extract_takes_a_group(real_model):
    values = oracles.capture(real_model("minilm"), hub.feeds("minilm", 5))
    layer = ox.extract(real_model("minilm"), group="layer.2")
    assert (len(layer.inputs), len(layer.find("Softmax"))) == (2, 1)
    ((name, actual),) = outputs(layer, values).items()
    np.testing.assert_array_equal(actual, values[name])


def test_rename_reaches_into_bodies_and_refuses_a_clash():
    model = ox.sample("control_flow")
    renamed = ox.edit.rename(
        model, {"positive": "root", "root": "positive", "divide": "halve", "n": "length", "a": "start"}
    )
    assert (renamed.node("halve").inputs[0].name, renamed.inputs[0].shape) == ("root", ("length",))
    assert_same_results(renamed, "control_flow")
    for names in ({"positive": "root"}, {"quotient": "x"}, {"magnitude": "newton"}):
        with pytest.raises(ox.Error, match="already in use"):
            ox.edit.rename(model, names)


def test_input_shapes_can_be_fixed_and_freed(digits):
    fixed = ox.edit.set_input_shapes(digits, {"batch": 10})
    assert fixed.outputs[0].shape == (10, 10)
    assert ox.edit.set_input_shapes(fixed, {"image": ["n", 1, 8, 8]}).outputs[0].shape == ("n", 10)
    assert [each.node for each in ox.edit.set_input_shapes(digits, {"image": [1, 1, 16, 16]}).findings] == [
        "classify"
    ]


def test_a_weight_or_constant_can_be_replaced(digits):
    flat = ox.edit.replace_weight(
        ox.edit.replace_weight(digits, "classify.weight", np.zeros((10, 64), "f")), "classify.bias", [0] * 10
    )
    np.testing.assert_allclose(outputs(flat, ox.sample_feeds("digits"))["probabilities"], 0.1)
    mended = ox.edit.replace_weight(models.baked_dimension(), "n", [-1])
    assert outputs(mended, {"x": np.ones((5, 2, 2), "f")})["y"].shape == (5, 4)
    with pytest.raises(ox.Error, match="astype"):
        ox.edit.replace_weight(digits, "conv1.bias", np.zeros(8))


def test_an_attribute_is_set_by_its_schema(digits):
    assert (
        ox.edit.set_attribute(digits, "classify", "alpha", 2).node("classify").attribute("alpha", float) == 2
    )
    assert (
        "transB" not in ox.edit.set_attribute(digits, "classify", "transB", None).node("classify").attributes
    )
    with pytest.raises(ox.Error, match="Did you mean 'strides'"):
        ox.edit.set_attribute(digits, "conv1", "stride", [2, 2])
    with pytest.raises(ox.Error, match="must be INTS"):
        ox.edit.set_attribute(digits, "conv1", "strides", 2)


def test_removing_and_bypassing(digits):
    feeds = ox.sample_feeds("digits")
    logits = oracles.capture(digits.to_proto(), feeds)["logits"]
    np.testing.assert_array_equal(outputs(ox.edit.remove_node(digits, "softmax"), feeds)["logits"], logits)
    np.testing.assert_array_equal(
        outputs(ox.edit.bypass_node(digits, "softmax"), feeds)["probabilities"], logits
    )
    assert [value.name for value in ox.edit.remove_node(digits, "conv1").inputs] == ["image", "conv1_output"]
    captured = ox.edit.bypass_node(models.outer_value_in_branch(), "n1")
    assert outputs(captured, {"x": np.float32([-1, 2]), "c": np.array(True)})["y"].tolist() == [1, -2]


def test_prune_follows_dead_ends_out_of_bodies():
    pruned = ox.edit.prune(
        models.parse("""g (float x, bool c) => (float y) <float w = {1}> {
        [only_for_dead] t = Add(x, w)
        [branch] y = If(c) <then_branch = a () => (float p) { [dead] d = Neg(t) \n [neg] p = Neg(x) },
                            else_branch = b () => (float q) { [abs] q = Abs(x) }> }""")
    )
    assert ([node.id for node in pruned.walk()], pruned.initializers) == (["branch", "neg", "abs"], ())


def test_sort():
    assert [node.id for node in ox.edit.sort(models.unsorted()).nodes] == ["n1", "n2"]
    with pytest.raises(ox.Error, match="cycle"):
        ox.edit.sort(models.cycle())


def test_inlining_keeps_results_and_defaults():
    inlined = ox.edit.inline_functions(ox.sample("control_flow"))
    assert (inlined.functions, inlined.opsets) == ((), {"": 21})
    assert_same_results(inlined, "control_flow")
    proto = models.function_attribute()
    proto.functions[0].attribute_proto.append(proto.graph.node[0].attribute.pop())
    del proto.functions[0].attribute[:]
    assert outputs(ox.edit.inline_functions(proto), {"x": np.float32([-4, 2])})["y"].tolist() == [-1, 2]


@pytest.mark.parametrize("operator", ["LayerNormalization", "Gelu", "Softmax"])
def test_an_operator_expands_into_its_definition(operator):
    expanded = ox.edit.expand_operator(ox.sample("transformer"), operator)
    assert not expanded.find(operator)
    assert_same_results(expanded, "transformer")


@pytest.mark.parametrize("external", [False, True])
def test_the_opset_converts_with_the_weights_left_on_disk(digits, tmp_path, external):
    converted = ox.edit.convert_opset(ox.save(digits, tmp_path / "m.onnx", external), 23)
    assert (converted.opsets, dict(converted.metadata)) == ({"": 23}, dict(digits.metadata))
    assert len(converted.skeleton.SerializeToString()) < 3000
    assert_same_results(converted, "digits")
    with pytest.raises(ox.Error, match="cannot convert from opset 21 to 11"):
        ox.edit.convert_opset(ox.sample("transformer"), 11)


@pytest.mark.parametrize("names", [{"conv1.bias": "image"}, {"image": "conv1.bias"}])
def test_an_input_and_a_weight_cannot_get_one_name(names):
    with pytest.raises(ox.Error, match="already in use"):
        ox.edit.rename(ox.sample("digits"), names)


def test_a_loop_is_a_group_to_extract():
    part = ox.extract(ox.sample("control_flow"), group="newton")
    assert "Loop" in {node.op_type for node in part.nodes} <= {"Loop", "Constant"}


def test_a_swap_of_names_between_a_body_and_its_graph_keeps_results():
    swapped = ox.edit.rename(ox.sample("control_flow"), {"guess": "positive", "positive": "guess"})
    assert_same_results(swapped, "control_flow")


def test_a_node_or_value_stands_for_its_id(digits):
    node, weight, image = digits.node("relu1"), digits.value("conv1.bias"), digits.inputs[0]
    edits = [
        lambda part: ox.edit.rename(digits, {part(node): "first", part(weight): "bias"}),
        lambda part: ox.edit.set_input_shapes(digits, {part(image): [3, 1, 8, 8]}),
        lambda part: ox.edit.replace_weight(digits, part(weight), [0] * 8),
        lambda part: ox.edit.set_attribute(digits, part(digits.node("softmax")), "axis", 0),
        lambda part: ox.edit.bypass_node(digits, part(node)),
        lambda part: ox.edit.remove_node(digits, part(node)),
        lambda part: ox.edit.expand_operator(digits, part(node)),
        lambda part: ox.extract(digits, part(node.inputs[0]), part(node.outputs[0])),
    ]
    for edit in edits:
        assert (
            edit(lambda part: part).to_proto() == edit(lambda part: part.id).to_proto() != digits.to_proto()
        )
    looping = ox.sample("control_flow")
    assert ox.diff(
        ox.extract(looping, group=looping.node("newton")), ox.extract(looping, group="newton")
    ).same


def test_a_node_means_itself_where_its_id_means_more():
    model = ox.load(
        models.parse("g (float x) => (float y) { [t] t = Relu(x) \n [Relu] y = Relu(t) }", opset=18)
    )
    renamed = ox.edit.rename(model, {model.node("t"): "first"})
    assert (renamed.nodes[0].name, renamed.nodes[0].outputs[0].name) == ("first", "t")
    assert [node.id for node in ox.edit.expand_operator(model, model.node("Relu")).find("Relu")] == ["t"]


def test_a_list_for_a_single_attribute_is_explained(digits):
    with pytest.raises(ox.Error, match="must be INT,"):
        ox.edit.set_attribute(digits, "softmax", "axis", [1, 1])


def test_tab_completion_offers_exactly_the_edits():
    edits = [name for name, each in vars(ox.edit).items() if inspect.isfunction(each) and name[0] != "_"]
    assert dir(ox.edit) == sorted(edits)

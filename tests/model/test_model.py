import re

import pytest
from onnx import TensorProto, helper

import onnx_explorer as ox
from tests.support import models
from tests.support.random_graphs import random_model


def test_a_model_tells_its_parts():
    model = ox.sample("digits")
    assert [(v.name, v.type, v.shape) for v in model.inputs] == [
        ("image", "float32[batch, 1, 8, 8]", ("batch", 1, 8, 8))
    ]
    assert (model.opsets, model.ir_version) == ({"": 21}, 10)
    assert [node.id for node in model.find(op_type="Conv")] == ["conv1", "conv2"]
    assert [node.id for node in model.find(name=re.compile(r"[ul]2$"))] == ["relu2", "pool2"]
    assert model.value("logits").producer is model.node("classify")
    assert model.value("logits").consumers == (model.node("softmax"),)
    assert dict(model.node("pool1").attributes) == {"kernel_shape": [2, 2], "strides": [2, 2]}


def test_an_omitted_input_is_none_and_links_nothing():
    model = ox.load(models.omitted_optional())
    assert [value and value.name for value in model.node("clip").inputs] == ["d", None, "top"]
    assert model.node("drop").outputs[1] is None


def test_an_input_with_a_default_need_not_be_fed():
    model = ox.load(models.parse("g (float x, float k = {2}) => (float y) { y = Mul(x, k) }"))
    assert [value.name for value in model.inputs] == ["x"]


def test_names_resolve_by_scope():
    model = ox.load(
        models.parse("""g (float x, bool c) => (float y) { [branch] y = If(c) <
            then_branch = a () => (float t) { [step] t = Neg(x) },
            else_branch = b () => (float t) { [step] t = Abs(x) }> }""")
    )
    assert [node.id for node in model.walk()] == [
        "branch",
        "branch/then_branch/step",
        "branch/else_branch/step",
    ]
    assert model.value("branch/else_branch/t").producer.op_type == "Abs"
    assert [node.op_type for node in model.value("x").consumers] == ["Neg", "Abs"]


def test_repeated_names_get_distinct_ids():
    model = ox.load(models.repeated_node_name())
    assert [node.id for node in model.nodes] == ["n1#0", "n1#1"]
    with pytest.raises(ox.Error, match="More than one node is named 'n1'"):
        model.node("n1")


@pytest.mark.parametrize("seed", range(20))
def test_ids_are_unique_and_repeatable(seed):
    first, second = (ox.load(random_model(seed, broken=True)) for _ in range(2))
    ids = [node.id for node in first.walk()]
    assert len(set(ids)) == len(ids)
    assert ids == [node.id for node in second.walk()]
    for node in first.walk():
        assert first.node(node.id) is node
        assert all(first.value(value.id) is value for value in (*node.inputs, *node.outputs) if value)


def test_a_failed_look_up_suggests():
    model = ox.sample("digits")
    with pytest.raises(ox.Error, match="Did you mean 'conv1'"):
        model.node("Conv_1")
    with pytest.raises(ox.Error, match=r"Use model\.value"):
        model.node("logits")
    with pytest.raises(ox.Error, match="not a weight"):
        model.value("logits").numpy()


def test_container_types_read_as_text():
    scores = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    given = helper.make_value_info("x", helper.make_sequence_type_proto(scores))
    (value,) = ox.load(models.assemble([], [given], [given])).inputs
    assert (value.type, value.dtype, value.shape) == ("sequence<map<string, float32[]>>", None, None)

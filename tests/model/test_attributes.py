import numpy as np
import pytest

import onnx_explorer as ox
from tests.support import models
from tests.support.markup import card_text


def test_all_fourteen_kinds_are_python_values():
    attributes = ox.load(models.every_attribute_kind()).node("plugin").attributes
    assert (attributes["f"], attributes["i"], attributes["s"]) == (
        np.float32(0.1),
        2**63 - 1,
        b"\xff\x00\xfe",
    )
    assert (attributes["t"].tolist(), attributes["sparse"][1, 2], attributes["type"]) == (
        [[2**53 + 1, 2]],
        7,
        "int8[2]",
    )
    assert [graph.nodes[0].id for graph in attributes["g_list"]] == [
        f"plugin/g_list[{i}]/inner" for i in (0, 1)
    ]
    for name in ("f", "s", "t", "sparse", "type"):
        np.testing.assert_array_equal(attributes[f"{name}_list"], [attributes[name]] * 2)


def test_defaults_follow_the_models_opset():
    old, new = (
        ox.load(models.parse("g (float[2] x) => (float[2] y) { y = Softmax(x) }", opset)).nodes[0]
        for opset in (11, 13)
    )
    assert (old.attribute("axis"), new.attribute("axis", int), dict(new.attributes)) == (1, -1, {})
    assert "axis-1 defaultDescribes the dimension" in card_text(new)


def test_int32_lists_saturate():
    node = ox.load(models.int64_attribute()).node("cut")
    assert node.attribute("ends", list[int]) == [2**63 - 1]
    assert node.attribute("ends", list[np.int32]) == [2**31 - 1]
    assert [type(each) for each in node.attribute("axes", list[np.int32])] == [np.int32]


def test_a_wrong_kind_names_the_node_the_attribute_and_both_kinds():
    node = ox.load(models.every_attribute_kind()).node("plugin")
    with pytest.raises(ox.Error, match=r"'i_list' of node 'plugin'.* is INTS, but float \(FLOAT\)"):
        node.attribute("i_list", float)
    with pytest.raises(ox.Error, match="Ask for bytes"):
        node.attribute("s", str)
    assert node.attribute("s_list", list[bytes]) == [b"\xff\x00\xfe"] * 2


def test_a_reference_shows_what_it_refers_to():
    model = ox.load(models.function_attribute())
    assert model.node("call").attribute("slope", float) == 0.25
    assert "alpha@slope reference0.25 at call" in card_text(model.node("leaky"))


def test_an_element_type_reads_as_its_name():
    assert "to1 FLOAT" in card_text(
        ox.load(models.parse("g (int8 x) => (float y) { y = Cast<to = 1>(x) }")).nodes[0]
    )

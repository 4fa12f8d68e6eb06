from xml.etree import ElementTree

import pytest
from PIL import Image

import onnx_explorer as ox
from tests.support import models
from tests.support.markup import Parsed, card_text
from tests.support.models import HOSTILE


def test_cards_say_the_main_facts():
    model = ox.sample("digits")
    assert "Parameters1,898" in card_text(model)
    assert "data:image/svg+xml" in model._repr_mimebundle_()["text/html"]
    assert "kernel_shape[3, 3]" in card_text(model.node("conv1"))
    assert f"max{model.value('conv2.weight').numpy().max()!s}" in card_text(model.value("conv2.weight"))


def test_inputs_are_labelled_by_the_schema():
    assert "minomittedmaxtop" in card_text(ox.load(models.omitted_optional()).node("clip"))


def test_a_card_explains_a_weight_that_cannot_be_read():
    assert "model.onnx_data" in card_text(ox.load(models.with_external_weight()[0]).value("w"))


def test_text_from_a_model_stays_text_on_cards():
    model = ox.load(models.hostile_names())
    for thing in (model, *model.nodes, model.initializers[0]):
        parsed = Parsed(thing._repr_mimebundle_()["text/html"])
        assert HOSTILE in parsed.text
        assert not parsed.tags & {"b", "i", "u", "s", "em", "script", "n", "key"}
        assert "onerror" not in parsed.attributes


def test_text_from_a_model_stays_text_in_the_svg():
    proto = models.hostile_names()
    proto.graph.node[1].name = "bell\x07"
    root = ElementTree.fromstring(ox.draw(proto).svg)
    assert {HOSTILE, "<b>输入\"'", "<i>算子", "bell\\x07"} < set(root.itertext())
    assert {element.tag.partition("}")[2] for element in root.iter()} == {
        "svg",
        "style",
        "g",
        "title",
        "rect",
        "text",
        "path",
    }


@pytest.mark.parametrize(("theme", "paper"), [("light", 255), ("dark", 17)])
def test_a_picture_saves_as_svg_and_png(tmp_path, theme, paper):
    picture = ox.draw(ox.sample("digits"), theme=theme)
    picture.save(tmp_path / "a.svg")
    picture.save(tmp_path / "a.PNG")
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert "batch×16×2×2" in root.itertext()
    with Image.open(tmp_path / "a.PNG") as image:
        assert (image.width, image.getpixel((0, 0))[0]) == (2 * int(root.get("width")), paper)
        assert len(image.getcolors(1 << 20)) > 100
    with pytest.raises(ox.Error, match=r"\.svg or \.png"):
        picture.save(tmp_path / "a.jpg")


def test_a_picture_offers_only_its_interface():
    assert dir(ox.draw(ox.sample("digits"))) == ["save", "svg"]

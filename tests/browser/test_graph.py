import re

import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support import models
from tests.support.cached_layers import cached_layers
from tests.support.first_screens import LIGHT_MODELS
from tests.support.models import HOSTILE


@pytest.fixture
def view(show):
    return show(ox.explore(ox.sample("transformer"))).shapes()


def camera(view):
    transform = view.drawing().get_attribute("transform")
    return [float(number) for number in re.findall(r"-?[\d.]+(?:e-?\d+)?", transform)]


def test_a_group_opens_in_place_and_closes(view):
    before = view.box("layers.1").bounding_box()
    view.click("layers.1", 2)
    assert {"attention", "feed_forward"} < set(view.titles())
    after = view.box("layers.1").bounding_box()
    # It moves up only as far as it must to be seen whole.
    surface = view.surface.bounding_box()
    assert after["x"] == pytest.approx(before["x"], abs=1)
    assert surface["y"] < after["y"] <= before["y"]
    assert 0 <= surface["y"] + surface["height"] - after["y"] - after["height"] < 60
    view.box("layers.1").locator(".toggle-area").click()
    assert "attention" not in view.settle().titles()


def test_stepping_into_a_group_leaves_a_breadcrumb(view):
    view.click("layers.0").press("Step into")
    assert view.root.locator(".trail button").all_text_contents() == ["transformer.onnx", "layers.0"]
    assert "embed" not in view.titles()
    assert "embed" in view.press("transformer.onnx").titles()


def test_search_opens_the_way_to_each_hit(view):
    view.type("Search", "softmax")
    assert view.widget.selected == "/layers.0/attention/Softmax"
    view.page.keyboard.press("Enter")
    expect(view.root.locator(".status")).to_have_text("2 of 2 matches")
    assert view.settle().widget.selected == "/layers.1/attention/Softmax"
    expect(view.root.locator(".box.selected")).to_be_in_viewport(ratio=1)


def test_a_pattern_in_the_search_box_lights_each_match(view):
    view.type("Search", "MatMul(Softmax(scores), _)")
    expect(view.root.locator(".status")).to_have_text("1 of 2 matches")
    assert len(view.settle().widget._selection["lit"]) == 2


def test_selection_goes_both_ways(view):
    heard = []
    view.widget.observe(lambda change: heard.append(change.new), "selected")
    view.click("LayerNorm")
    view.widget.selected = "/layers.1/feed_forward/Gelu"
    expect(view.sync().root.locator(".box.selected")).to_contain_text("GELU")
    view.panel.get_by_role("button", name="MatMul", exact=True).click()
    view.settle().surface.click(position={"x": 3, "y": 3})
    expect(view.settle().panel).to_contain_text("IR version")
    assert heard == [
        "/norm/LayerNormalization",
        "/layers.1/feed_forward/Gelu",
        "/layers.1/feed_forward/down/MatMul",
        None,
    ]
    with pytest.raises(ox.Error, match="Did you mean"):
        view.widget.selected = "input_id"


def test_the_panel_shows_documentation_and_weights(show):
    view = show(ox.explore(ox.sample("digits"))).shapes().click("Gemm")
    view.panel.get_by_text("Documentation").click()
    expect(view.panel.locator(".ox-markdown")).to_contain_text("General Matrix multiplication")
    weight = view.widget.model.value("classify.weight").numpy()
    expect(view.panel.locator('[data-figure="max"] dd')).to_have_text(str(weight.max()))
    expect(view.panel.locator('[data-cell="1,1"]')).to_have_text(str(weight[1, 1]))
    view.root.locator('.chip-box[data-value="conv1.bias"]').click()
    assert view.settle().widget.selected == "conv1.bias"


def test_upstream_and_downstream_dim_the_rest(view):
    def lit():
        return set(view.root.locator(".box:not(.dim) text.title").all_text_contents())

    view.click("mask").press("↑ Upstream")
    assert lit() == {"attention_mask", "mask"}
    view.press("↑ Upstream").press("↓ Downstream")
    assert lit() == {"mask", "layers.0", "layers.1", "LayerNorm", "head", "logits"}


def test_one_switch_shows_every_node(view):
    view.click("embed", 2)
    assert "Shape" not in view.titles()
    assert "Shape" in view.press("Every node").titles()


def test_the_wheel_is_the_pages_until_the_graph_has_focus(view):
    start = camera(view)
    view.surface.hover()
    view.page.mouse.wheel(0, 60)
    view.page.wait_for_function("scrollY >= 60")
    assert camera(view) == start
    view.surface.click(position={"x": 3, "y": 200})
    view.page.mouse.wheel(0, 50)
    expect(view.root.locator(".drawing > g")).not_to_have_attribute(
        "transform", re.compile(f" {start[1]}\\)")
    )
    assert view.page.evaluate("scrollY") == 60


def test_zoom_minimap_fit_and_full_screen(view):
    expect(view.root.locator(".minimap")).to_be_hidden()
    view.press("Zoom in").press("Zoom in").press("Zoom in")
    expect(view.root.locator(".minimap")).to_be_visible()
    view.root.locator(".minimap").click(position={"x": 50, "y": 8})
    expect(view.box("input_ids")).to_be_in_viewport()
    view.press("Fit")
    expect(view.root.locator(".minimap")).to_be_hidden()
    view.press("Full screen")
    expect(view.root.locator(".shell:fullscreen")).to_be_visible()


def test_it_works_by_keyboard_in_a_narrow_column(view):
    view.page.set_viewport_size({"width": 700, "height": 800})
    view.surface.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        view.page.keyboard.press(key)
        view.settle()
    assert "attention" in view.titles()
    assert view.root.locator(".toolbar").bounding_box()["height"] < 40
    assert view.page.evaluate("document.documentElement.scrollWidth") <= 700


def test_text_from_a_model_stays_text(show):
    view = show(ox.explore(models.hostile_names())).shapes()
    assert {"<b>输入\"'", "<i>算子"} < set(view.titles())
    expect(view.panel).to_contain_text(f"model{HOSTILE}")
    view.type("Search", "<img")
    expect(view.root.locator(".hits")).to_contain_text(HOSTILE)
    expect(view.panel).to_contain_text(f"doc{HOSTILE}")
    assert view.widget.selected == HOSTILE
    assert view.root.locator("img[src=x], i, u, s, em").count() == 0


def test_a_busy_or_lost_kernel_shows_and_the_picture_still_moves(view):
    view.page.evaluate("window.isKernelBusy = true")
    view.box("embed").click()
    expect(view.root.locator(".notice")).to_contain_text("Waiting for the kernel")
    expect(view.root).to_have_attribute("data-ox-state", "busy")
    view.page.evaluate("emit('comm_live_update')")
    expect(view.root.locator(".notice")).to_contain_text("restarted")
    view.press("Zoom in").press("Zoom in")
    expect(view.root.locator(".minimap")).to_be_visible()


def test_a_click_on_a_bus_selects_its_family_and_enter_opens_it(show):
    view = show(ox.explore(cached_layers())).shapes()
    view.root.locator("[data-family] .arrow").last.click(force=True)
    expect(view.settle().panel).to_contain_text("Members")
    view.page.keyboard.press("Enter")
    expect(view.settle().box("present.5.value")).to_be_attached()


def test_the_first_picture_is_whole_and_no_text_is_under_nine_pixels(show):
    view = show(ox.explore(LIGHT_MODELS["light_squeezenet"])).shapes()
    sizes = view.root.locator(".drawing text").evaluate_all(
        "all => all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
    )
    assert min(sizes) >= 9
    surface, last = view.surface.bounding_box(), view.box("softmaxout_1").bounding_box()
    assert last["y"] + last["height"] < surface["y"] + surface["height"]

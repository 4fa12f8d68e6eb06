import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support.harness import View

SOFTMAX = "/layers.1/attention/Softmax"


@pytest.fixture
def view(show):
    explorer = ox.explore(ox.sample("transformer"))
    explorer.selected = SOFTMAX
    return show(explorer).shapes().press("Edit")


def test_an_edit_leaves_the_selected_box_in_place_and_keys_undo_it(view):
    before = view.box("Softmax").bounding_box()
    view.type("axis", "0").shapes()
    after = view.box("Softmax").bounding_box()
    assert (after["x"], after["y"]) == pytest.approx((before["x"], before["y"]), abs=1)
    assert view.widget.model.node(SOFTMAX).attribute("axis", int) == 0
    expect(view.root.get_by_label("axis", exact=True)).to_be_focused()
    view.page.keyboard.press("Control+z")
    expect(view.root.get_by_label("axis", exact=True)).to_have_value("-1")
    view.page.keyboard.press("Control+y")
    expect(view.root.get_by_label("axis", exact=True)).to_have_value("0")


def test_only_enter_or_the_button_sends_a_box_and_refused_text_stays(view):
    name = view.root.get_by_label("name", exact=True)
    name.fill("attend")
    view.type("axis", "last")
    assert "rename" not in view.asked
    expect(view.root.locator(".notice")).to_contain_text("axis")
    expect(view.root.get_by_label("axis", exact=True)).to_have_value("last")
    view.press("Rename: name").shapes()
    assert view.widget.selected == "attend"


def test_an_exported_page_has_the_edits_and_no_way_to_make_more(view, tmp_path):
    view.press("Bypass").shapes()
    view.widget.selected = None
    ox.export(view.widget, tmp_path / "page.html")
    view.page.goto((tmp_path / "page.html").as_uri())
    page = View(view.page.locator("main")).shapes()
    expect(page.panel).to_contain_text(f"ox.edit.bypass_node(model, '{SOFTMAX}')")
    expect(page.root.get_by_role("button", name="Edit", exact=True)).to_be_hidden()

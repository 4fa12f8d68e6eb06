"""The camera, pinned titles, the breadcrumb and the focus."""

import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support.harness import View


@pytest.fixture
def view(show):
    return show(ox.explore(ox.sample("transformer"), height=480)).shapes()


def transform(view):
    return view.drawing().get_attribute("transform")


def smallest_text(view):
    texts = view.drawing().locator("text")
    return texts.evaluate_all(
        "all => Math.min(...all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"
    )


def keys(view, *names):
    for name in names:
        view.page.keyboard.press(name)
        view.settle()


def test_an_opened_group_is_readable_and_keeps_its_title_in_sight(view):
    first = transform(view), set(view.titles())
    assert smallest_text(view.press("Fit").press("Zoom out")) < 9
    view.click("layers.1", 2)
    assert smallest_text(view) >= 9
    for title in ("attention", "feed_forward"):
        expect(view.box(title)).to_be_in_viewport(ratio=1)

    view.click("attention", 2)
    keys(view, "Shift+ArrowDown", "Shift+ArrowDown")
    pins = view.root.locator(".pin")
    expect(pins).to_have_text(["layers.1", "attention"])
    outer, inner = (pin.bounding_box() for pin in pins.all())
    assert outer["x"] + outer["width"] <= inner["x"]
    pins.last.dblclick()
    expect(view.settle().box("attention")).to_have_attribute("data-kind", "group")
    expect(view.box("attention")).to_be_in_viewport(ratio=1)

    view.press("Every node").press("Back to the first picture")
    assert (transform(view), set(view.titles())) == first


def test_a_title_under_a_pin_is_pinned_beside_it(view):
    view.click("layers.0", 2).click("attention", 2)
    title, stage = view.box("attention").bounding_box(), view.surface.bounding_box()
    view.surface.hover()
    view.page.mouse.wheel(title["x"] - stage["x"] - 8, title["y"] - stage["y"] - 8)
    expect(view.root.locator(".pin")).to_have_text(["layers.0", "attention"])


def test_the_breadcrumb_is_whole_in_a_narrow_column(view):
    view.press("Fit").click("layers.1", 2, modifiers=["Shift"]).click("attention", 2, modifiers=["Shift"])
    view.page.set_viewport_size({"width": 700, "height": 800})
    crumbs = view.root.locator(".trail button")
    expect(crumbs).to_have_text(["transformer.onnx", "layers.1", "attention"])
    assert crumbs.evaluate_all("all => all.every(crumb => crumb.scrollWidth <= crumb.clientWidth)")
    keys(view, "Backspace", "Backspace")
    expect(view.box("layers.1")).to_be_in_viewport(ratio=1)


def test_no_key_leaves_the_view_whatever_was_clicked(view):
    view.page.evaluate(
        "() => { window.heard = []; addEventListener('keydown', ({key}) => heard.push(key)); }"
    )
    view.press("Zoom in")  # for the minimap to show
    for part in (".minimap", ".divider", ".rule"):
        view.page.evaluate("document.activeElement.blur()")
        view.root.locator(part).first.click()
        expect(view.surface).to_be_focused()
    keys(view, "Escape", "Escape", "x")
    expect(view.surface).to_have_css("outline-style", "solid")

    keys(view, "ArrowDown")
    view.root.get_by_role("button", name="↑ Upstream").focus()
    view.widget.selected = None  # which disables the button
    expect(view.sync().surface).to_be_focused()
    view.panel.focus()
    keys(view, "a", "Escape")
    expect(view.surface).to_be_focused()
    assert view.page.evaluate("heard") == []


def test_quick_arrows_lose_no_step_to_a_late_answer(view):
    view.click("layers.0", 2)
    keys(view, "Escape", "ArrowDown")
    start = view.widget.selected
    keys(view, *["ArrowDown"] * 4)
    patiently = view.widget.selected

    view.widget.selected = start
    view.sync()
    view.page.evaluate(
        """() => {
            window.ask = toPython;
            window.held = [];
            window.toPython = message => new Promise(answer => held.push(() => answer(ask(message))));
        }"""
    )
    for key in ("ArrowDown",) * 3:
        view.page.keyboard.press(key)
    before = view.panel.inner_text()
    view.page.evaluate("held.shift()()")
    expect(view.panel).not_to_have_text(before, use_inner_text=True)
    view.page.keyboard.press("ArrowDown")
    view.page.evaluate("() => { toPython = ask; held.forEach(answer => answer()); }")
    assert view.settle().widget.selected == patiently != start


def test_keys_go_into_a_group_and_out_again_and_never_scroll_the_page(view):
    view.click("layers.0")
    group = view.widget.selected
    view.page.keyboard.press("Space")
    keys(view, "ArrowDown")  # without waiting for the group to open
    assert view.widget.selected != group
    keys(view, "Backspace")
    assert view.widget.selected == group

    keys(view, "End")
    expect(view.box("logits")).to_be_in_viewport(ratio=1)
    at_the_end = transform(view)
    keys(view, "PageUp")
    assert transform(view) != at_the_end
    keys(view, "PageDown", "?")
    expect(view.root.locator(".help")).to_be_visible()
    keys(view, "Escape", "Tab")
    expect(view.root.locator(".help")).to_be_hidden()
    expect(view.panel).to_be_focused()
    assert view.page.evaluate("scrollY") == 0


def test_an_exported_page_goes_home_and_lists_only_its_own_keys(page, tmp_path):
    ox.export(ox.sample("transformer"), tmp_path / "page.html", previews=False)
    page.goto((tmp_path / "page.html").as_uri())
    view = View(page.locator("main")).shapes()
    first = transform(view), set(view.titles())
    view.click("layers.0", 2)
    keys(view, "+", "Home")
    assert (transform(view), set(view.titles())) == first
    listed = view.press("Mouse and keys").root.locator(".help").inner_text()
    assert "step out" in listed
    assert "upstream" not in listed

"""The reader's place in a value: typed slices, jumps, and what a change of reading or pass keeps."""

import numpy as np
import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support import models

GROWING = """looped (int64 count, float[4, 6] x) => (float[4, 6] y) {
    y = Loop(count, "", x) <body = body (int64 i, bool go, float[4, 6] a) => (bool again, float[4, 6] b) {
        again = Identity(go)
        [doubling] b = Add(a, a)
    }>
}"""


def chosen(view):
    return view.root.locator("td[aria-selected]")


def select(view, name):
    view.widget.selected = name
    return view.sync()


@pytest.mark.parametrize(
    ("target", "text"), [("minimum", "-1234.5677"), ("first −inf", "-inf"), ("first +inf", "inf")]
)
def test_a_jump_brings_its_cell_into_view(show, target, text):
    array = np.zeros((3, 200, 300), np.float32)
    array[2, 199, 299], array[1, 100, 250], array[0, 7, 200] = -1234.5677, -np.inf, np.inf
    model = models.parse("same (float[3, 200, 300] x) => (float[3, 200, 300] y) { y = Identity(x) }")
    view = select(show(ox.explore(ox.trace(model, {"x": array}))), "x")
    view.root.get_by_title(f"Go to the {target}").click()
    expect(chosen(view.settle())).to_have_text(text)
    expect(chosen(view)).to_be_in_viewport(ratio=0.9)
    expect(view.root.locator(".grid tr").first.locator("th").nth(1)).to_be_in_viewport(ratio=0.9)


def test_another_pass_keeps_the_slice_and_the_cell(show):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    view = show(ox.explore(ox.trace(models.parse(GROWING), {"count": np.array(3), "x": x})))
    select(view, "b").type("Slice", "1:, ::2")
    view.root.locator('[data-cell="2,1"]').click()
    expect(chosen(view)).to_have_text(str(2 * x[3, 2]))
    view.panel.locator("[data-control][type=range]").fill("2")
    expect(chosen(view)).to_have_text(str(8 * x[3, 2]))
    expect(view.root.get_by_label("Slice")).to_have_value("1:, ::2")


def test_another_reading_keeps_the_slice_and_the_cell(show):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    model = models.parse("negated (float[4, 6] x) => (float[4, 6] y) { y = Neg(x) }")
    view = select(show(ox.explore(ox.compare(model, {"y": x}, {"x": x}))), "y").type("Slice", "1:")
    view.root.locator('[data-cell="2,1"]').click()
    expect(chosen(view.press("Reference"))).to_have_text("-19.0")
    expect(chosen(view.press("Difference"))).to_have_text("38.0")


def test_run_takes_what_was_typed_just_before_the_click(show):
    model = models.parse("rated (int64 rate) => (int64 y) { y = Neg(rate) }")
    view = show(ox.explore(model)).shapes()
    view.root.get_by_label("rate =").fill("8000")
    view.root.get_by_role("button", name="Run", exact=True).click(delay=200)
    expect(view.panel).to_contain_text("trace of 2 values")
    expect(select(view.settle(), "y").root.locator("td[data-cell]")).to_have_text("-8000")
    expect(view.press("Back to the overview").panel).to_contain_text("trace of 2 values")
    assert view.widget.selected is None

import numpy as np
from playwright.sync_api import expect

import onnx_explorer as ox

MODEL = """g (float[2, 3] x) => (float[3, 2] y) {
    [negate] a = Neg(x) \n [turn] b = Transpose(a) \n [size] y = Abs(b) }"""


def traced(show):
    return show(ox.explore(ox.trace(ox.parse(MODEL), np.arange(6, dtype="f").reshape(2, 3)))).shapes()


def test_keys_and_buttons_step_and_a_cell_lights_its_source(show):
    view = traced(show).press("Step through the run")
    for key in ("Enter", "n", "p"):  # Enter presses Next, which has kept the focus.
        view.page.keyboard.press(key)
        view.settle()
    assert view.widget.selected == "turn"
    view.panel.locator("td[data-from]").nth(1).hover()
    expect(view.panel.locator("td.lit")).to_have_text(["-3"])


def test_the_playground_opens_over_the_graph_and_gives_the_keys_back(show):
    view = traced(show).click("Transpose")
    view.root = view.root.first  # The playground has a root of its own inside.
    view.press("Try in the playground").type("perm", "0, 1")
    result = view.root.locator('.node-playground [data-operand="transposed"]')
    expect(result).to_contain_text("float32[2, 3]")
    view.page.keyboard.press("Escape")
    expect(view.surface).to_be_focused()
    view.page.keyboard.press("n")
    expect(view.panel).to_contain_text("Step 3 of 3")

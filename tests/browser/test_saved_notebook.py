"""What is left of a widget once its kernel is gone."""

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support.harness import View
from tests.support.jupyter import Notebook

_PATIENCE = 60_000
_SLOW_WORK = """
import time
from onnx_explorer import progress
progress._QUIET_SECONDS = 0
progress.with_progress((time.sleep(0.1) or 0.5 for _ in range(4)), "Working")
"""


def reopen(notebook, server):
    """Save, stop the kernel, and load the page again. Returns the file."""
    name = notebook.page.evaluate("async () => { await panel.context.save(); return panel.context.path; }")
    notebook.close()
    Notebook(notebook.page, server, name)
    return server[2] / name


def test_a_saved_notebook_shows_cards_in_place_of_its_widgets(notebook, server):
    page = notebook.page
    View(notebook.explore('ox.explore(ox.sample("digits"))')).shapes()
    notebook.explore("ox.explore(np.eye(3))")
    assert notebook.run(_SLOW_WORK).locator("progress").count() == 0
    cards = page.locator(".ox-saved")
    assert cards.evaluate_all("all => all.map(card => getComputedStyle(card).display)") == ["none"] * 2

    saved = reopen(notebook, server)
    expect(cards.first.locator("img")).to_be_visible(timeout=_PATIENCE)
    dead_widget = page.locator(".jp-Notebook").get_by_text("model not found").first
    expect(dead_widget).to_be_attached(timeout=_PATIENCE)
    expect(dead_widget).to_be_hidden()

    converted, _ = HTMLExporter(template_name="basic").from_notebook_node(nbformat.read(saved, 4))
    assert converted.count("This is a saved view") == 2
    assert converted.count('alt="Graph of') == 1
    assert "Working:" not in converted


def test_a_widget_from_saved_state_says_to_run_the_cell(page):
    page.evaluate(
        """async state => {
            const model = {
                get: name => state[name], on() {}, off() {}, send() {},
                widget_manager: {get_model: async () => ({comm_live: false})},
            };
            const loader = await import(URL.createObjectURL(new Blob([state._esm], {type: "text/javascript"})));
            await loader.default.render({model, el: document.body.appendChild(document.createElement("div"))});
        }""",
        ox.explore(ox.sample("digits")).get_state(),
    )
    expect(page.locator(".notice")).to_contain_text("Run the cell")

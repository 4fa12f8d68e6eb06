"""What is left of a widget once its kernel is gone."""

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.support.harness import View

_SLOW_WORK = """
import time
from onnx_explorer import progress
progress._QUIET_SECONDS = 0
progress.with_progress((time.sleep(0.1) or 0.5 for _ in range(8)), "Working")
"""


def reopen_with_no_kernel(notebook):
    page = notebook.page
    page.evaluate(
        """async () => {
            const path = panel.context.path;
            await panel.context.save();
            await panel.sessionContext.shutdown();
            panel.dispose();
            const kernelPreference = {shouldStart: false, canStart: false};
            window.panel = await jupyterapp.commands.execute("docmanager:open", {path, kernelPreference});
        }"""
    )


def test_a_saved_notebook_shows_cards_in_place_of_its_widgets(notebook, server):
    page = notebook.page
    View(notebook.explore('ox.explore(ox.sample("digits"))')).shapes()
    notebook.explore("ox.explore(np.eye(3))")
    notebook.explore('ox.explore(ox.op("Relu"))')
    cards = page.locator(".ox-saved")
    expect(cards).to_have_count(3)
    assert cards.evaluate_all("all => all.map(card => getComputedStyle(card).display)") == ["none"] * 3
    assert notebook.run(_SLOW_WORK).locator("progress").count() == 0

    reopen_with_no_kernel(notebook)
    expect(cards.locator("visible=true")).to_have_count(3)
    expect(cards.first.locator("img")).to_be_visible()
    shown = page.locator(".jp-Notebook").inner_text()
    assert "model not found" not in shown
    assert "Loading widget" not in shown

    saved = nbformat.read(server[2] / page.evaluate("panel.context.path"), 4)
    converted, _ = HTMLExporter(template_name="basic").from_notebook_node(saved)
    assert converted.count("This is a saved view") == 3
    assert converted.count('alt="Graph of') == 1
    assert "Working:" not in converted


def test_a_widget_from_saved_state_says_to_run_the_cell(notebook):
    page = notebook.page
    notebook.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    View(notebook.explore('ox.explore(ox.sample("transformer"))')).shapes()
    reopen_with_no_kernel(notebook)
    view = View(page.locator("[data-ox-state]")).settle()
    expect(view.root).to_contain_text("Run the cell")
    expect(view.click("layers.0", 2).root).not_to_contain_text("busy")
    expect(page.locator(".ox-saved")).to_be_hidden()

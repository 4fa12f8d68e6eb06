import onnx
from playwright.sync_api import expect

from tests.support import models
from tests.support.harness import View


def test_exploring_a_model(notebook):
    view = View(notebook.explore('explorer = ox.explore(ox.sample("transformer")); explorer')).shapes()
    assert "attention" in view.click("layers.0", 2).titles()
    view.find("gelu")
    assert notebook.evaluate("explorer.selected") == "'/layers.0/feed_forward/Gelu'"
    notebook.evaluate("setattr(explorer, 'selected', 'embed.tokens')")
    expect(view.panel).to_contain_text("float32[100, 32]")
    expect(view.panel.locator(".histogram")).to_be_visible()

    cells = notebook.page.locator(".jp-Cell").count()
    view.surface.focus()
    notebook.page.keyboard.type("abdd")
    assert notebook.page.locator(".jp-Cell").count() == cells

    shell = view.root.locator(".shell")
    expect(shell).to_have_css("background-color", "rgb(255, 255, 255)")
    notebook.set_theme("Dark")
    expect(shell).to_have_css("background-color", "rgb(17, 17, 17)")
    notebook.set_theme("Light")


def test_it_composes_with_other_widgets_and_notices_a_restart(notebook):
    root = notebook.explore(
        "import ipywidgets\n"
        'explorer, label = ox.explore(ox.sample("digits")), ipywidgets.Label()\n'
        'ipywidgets.dlink((explorer, "selected"), (label, "value"), lambda id: f"chosen: {id}")\n'
        "ipywidgets.VBox([label, explorer])"
    )
    View(root).shapes().click("Flatten")
    expect(notebook.page.get_by_text("chosen: flatten")).to_be_visible()
    notebook.page.evaluate("async () => { await panel.sessionContext.restartKernel(); }")
    expect(root.locator(".notice")).to_contain_text("restarted", timeout=20_000)


def test_the_kernel_keeps_its_variables_through_a_crash_and_an_interrupt(notebook, server):
    for name in ("kills_the_runtime", "endless_loop"):
        onnx.save(getattr(models, name)(), server[2] / f"{name}.onnx")
    notebook.run("precious = 42")
    expect(notebook.run("ox.run('kills_the_runtime.onnx')")).to_contain_text(
        "at node 'sum': The runtime crashed"
    )
    cell = notebook.add("print('started', flush=True); ox.run('endless_loop.onnx')")
    notebook.page.evaluate("() => { jupyterapp.commands.execute('notebook:run-cell'); }")
    expect(cell.locator(".jp-OutputArea")).to_contain_text("Running", timeout=30_000)
    notebook.command("notebook:interrupt-kernel")
    expect(cell).to_contain_text("KeyboardInterrupt")
    assert notebook.evaluate("precious, ox.run(ox.sample('digits')).engine") == "(42, 'onnxruntime')"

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
    view.press("Back to the first picture")
    notebook.page.locator(".jp-Cell .jp-InputPrompt").last.click()
    view.click("layers.1", 2, modifiers=["Shift"])
    expect(view.surface).to_be_focused()
    for key in ("d", "d", "Escape", "Escape", "a", "b", "x"):
        notebook.page.keyboard.press(key)
    assert notebook.page.locator(".jp-Cell").count() == cells
    assert notebook.page.evaluate("panel.model.dirty")
    notebook.page.keyboard.press("Control+s")
    notebook.page.wait_for_function("!panel.model.dirty", timeout=20_000)
    notebook.page.keyboard.press("Control+m")
    expect(notebook.page.locator(".jp-Cell").last).to_be_focused()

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


def test_changing_a_stride_changes_the_output_and_a_cell_lights_its_sources(notebook):
    root = notebook.explore('ox.explore(ox.op("Conv"))')
    output = root.locator('[data-operand="Y"]')
    expect(output).to_contain_text("float32[1, 1, 3, 3]")
    strides = notebook.page.get_by_label("strides")
    strides.fill("2, 2")
    strides.press("Enter")
    expect(output).to_contain_text("float32[1, 1, 2, 2]")
    output.locator("td").last.hover()
    expect(root.locator('[data-operand="X"] .lit')).to_have_text(
        ["13", "14", "15", "18", "19", "20", "23", "24", "25"]
    )


def test_the_cell_magic_draws_checks_and_binds(notebook):
    cell = notebook.run("%%onnx mine\ng (float[2] x) => (float[2] y) {\n  y = Rellu(x)\n}")
    expect(cell).to_contain_text("Did you mean 'Relu'")
    expect(cell.locator("img")).to_be_visible()
    assert notebook.evaluate("mine.nodes[0].op_type") == "'Rellu'"
    expect(notebook.run("%%onnx\ng (float[2] x) => (float[2] y) {\n  y = Relu(x;\n}")).to_contain_text(
        "line 3, column 13"
    )


def test_the_playground_adds_an_input_marks_refused_text_and_keeps_its_code_open(notebook):
    root = notebook.explore('ox.explore(ox.op("Concat"))')
    root.get_by_text("As Python").click()
    root.get_by_role("button", name="Add an input").click()
    expect(root.locator('[data-language="Python"] pre', has_text="inputs_2")).to_be_visible()
    values = root.get_by_label("inputs[2] values")
    values.fill("one")
    values.press("Enter")
    expect(values).to_have_attribute("aria-invalid", "true")
    expect(root).to_contain_text("Stale.")
    root.get_by_role("button", name="Discard refused text").click()
    expect(values).to_have_attribute("aria-invalid", "false")
    expect(root.locator('[data-language="Python"]')).to_be_visible()

"""The same cells in Notebook 7, Voila and marimo."""

import re
import secrets
import sys

import pytest
from playwright.sync_api import expect

from tests.hosts.cells import RUN_ALL, WHEN_KERNEL_IS_IDLE, write_marimo_app, write_notebook
from tests.hosts.servers import serving
from tests.support.harness import View

pytestmark = pytest.mark.hosts

HOSTS_OWN = re.compile("/static/notebook/|/@fortawesome/")
WHITE, DARK = "rgb(255, 255, 255)", "rgb(17, 17, 17)"
PATIENCE = 180_000  # milliseconds


def use_every_cell(page, paper):
    widgets = page.locator("[data-ox-state]")
    expect(widgets).to_have_count(3)

    explorer = View(widgets.first).shapes()
    expect(explorer.root.locator(".shell")).to_have_css("background-color", paper)
    assert "attention" in explorer.click("layers.0", 2).titles()
    expect(explorer.find("embed.tokens").panel).to_contain_text("float32[100, 32]")

    playground = View(widgets.nth(1)).settle().type("strides", "2, 2")
    expect(playground.root.locator('[data-operand="Y"]')).to_contain_text("float32[1, 1, 2, 2]")

    operators = View(widgets.last).type("Search", "gemm")
    expect(operators.panel).to_contain_text("Gemm(A, B, C?")

    card = page.locator(".ox-card", has=page.get_by_alt_text("Graph of digits"))
    expect(card).to_have_css("background-color", paper)
    expect(card.locator("img")).to_be_visible()
    expect(page.get_by_alt_text("Graph of transformer")).to_be_hidden()


@pytest.fixture
def tall_page(page):
    page.set_viewport_size({"width": 1200, "height": 2900})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    yield page
    expect.set_options(timeout=None)
    # Notebook throws as it starts, and Voila asks for its icons. All our scripts are blobs.
    page.problems[:] = [each for each in page.problems if "blob:" in each or not HOSTS_OWN.search(each)]


def test_notebook_7(tall_page, tmp_path):
    pytest.importorskip("notebook")
    write_notebook(tmp_path / "cells.ipynb")
    token = secrets.token_hex()
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--IdentityProvider.token={token}",
        "--JupyterNotebookApp.expose_app_in_browser=True",
    ]
    with serving(tmp_path, sys.executable, "-m", "notebook", *options) as address:
        tall_page.goto(f"{address}/notebooks/cells.ipynb?token={token}")
        tall_page.wait_for_function(WHEN_KERNEL_IS_IDLE)
        tall_page.evaluate(RUN_ALL)
        use_every_cell(tall_page, WHITE)
        tall_page.locator(".surface").focus()
        tall_page.keyboard.type("ddd")
        expect(tall_page.locator("[data-ox-state]")).to_have_count(3)


def test_voila(tall_page, tmp_path):
    pytest.importorskip("voila")
    write_notebook(tmp_path / "cells.ipynb")
    options = ["--no-browser", "--Voila.ip=127.0.0.1", "--theme=dark"]
    with serving(tmp_path, sys.executable, "-m", "voila", "cells.ipynb", *options) as address:
        tall_page.goto(address)
        use_every_cell(tall_page, DARK)


def test_marimo(tall_page, tmp_path):
    pytest.importorskip("marimo")
    write_marimo_app(tmp_path / "cells.py")
    (tmp_path / ".marimo.toml").write_text('[display]\ntheme = "dark"\n')
    options = ["--headless", "--host=127.0.0.1"]
    with serving(tmp_path, sys.executable, "-m", "marimo", "run", "cells.py", *options) as address:
        tall_page.goto(address)
        use_every_cell(tall_page, DARK)

"""The ways in that need no key: a double-click on a model's file, and `onnx-explorer view`."""

import itertools
import re
import shutil
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support.harness import View
from tests.support.jupyter import READY, lab_server

DIGITS = ox.sample("digits").source.path
_numbers = itertools.count()


class FileBrowser:
    """JupyterLab, showing a new folder."""

    def __init__(self, page, server):
        self.page = page
        self.address, self.token, root = server
        self.folder = root / f"models{next(_numbers)}"
        self.folder.mkdir()
        self.tab = page.locator(".jp-MainAreaWidget:has(.ox-tab)")

    def open(self, name):
        self.page.set_default_timeout(60_000)
        place = self.folder.name
        self.page.goto(f"{self.address}/lab/workspaces/{place}/tree/{place}?token={self.token}")
        self.page.locator(".jp-DirListing-item", has_text=name).dblclick()

    def press(self, label):
        self.tab.locator(".jp-ToolbarButtonComponent", has_text=label).click()

    def close(self, name):
        tab = self.page.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text=name)
        tab.locator(".lm-TabBar-tabCloseIcon").click()

    def wait_for_kernels(self, count):
        deadline = time.monotonic() + 30
        while len(self.page.request.get(f"{self.address}/api/kernels?token={self.token}").json()) != count:
            assert time.monotonic() < deadline, f"The server does not have {count} kernels"
            self.page.wait_for_timeout(100)


@pytest.fixture
def files(page, server):
    return FileBrowser(page, server)


@pytest.mark.slow
def test_a_broken_file_says_why_and_opens_once_mended(files):
    path = files.folder / "model.onnx"
    path.write_bytes(b"")
    files.open(path.name)
    files.tab.get_by_role("status").filter(has_text="is empty").wait_for()
    shutil.copy(DIGITS, path)
    files.press("Reload")
    files.tab.locator(READY).wait_for()
    files.close(path.name)
    files.wait_for_kernels(0)


def test_a_double_click_shows_the_model_and_a_click_gives_a_notebook(files, page):
    path = files.folder / 'it\'s "a" <img src=x> 模型 #1 🙂.onnx'
    shutil.copy(DIGITS, path)
    files.open(path.name)
    files.tab.locator(READY).wait_for()
    view = View(files.tab.locator(READY)).shapes().click("Flatten")
    expect(view.panel).to_contain_text("axis")
    page.keyboard.press("Control+s")

    files.press("Open in a notebook")
    page.locator(f".jp-Notebook {READY}").wait_for()
    files.wait_for_kernels(2)
    files.close(path.name)
    files.wait_for_kernels(1)

    assert path.read_bytes() == DIGITS.read_bytes()
    assert list(files.folder.rglob("*.onnx")) == [path]  # no checkpoint
    assert page.locator("img[src=x]").count() == 0


def test_the_address_that_view_prints_shows_the_picture_and_runs_nothing_else(page, tmp_path):
    with lab_server(tmp_path, (sys.executable, "-m", "onnx_explorer", "view", DIGITS)) as (_, token, folder):
        [path] = folder.glob("*.ipynb")
        notebook = nbformat.read(path, 4)
        notebook.cells.insert(0, nbformat.v4.new_code_cell("open('ran', 'w')"))
        nbformat.write(notebook, path)
        page.set_default_timeout(60_000)
        page.goto(printed_address(tmp_path / "server.log") + token)
        page.locator(f".jp-Notebook {READY}").wait_for()
        assert not (folder / "ran").exists()


def printed_address(log):
    """Up to the token, which JupyterLab leaves out when it was given one."""
    deadline = time.monotonic() + 30
    while not (found := re.search(r"http://127\.0\.0\.1:\d+/\S*token=", log.read_text())):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    return found[0]

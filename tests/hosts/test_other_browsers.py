"""JupyterLab and an exported page in Firefox and WebKit, as the system has them.

Playwright drives only its own builds of these, so this uses WebDriver. Firefox needs `geckodriver`.
WebKit needs `WebKitWebDriver` and a display, such as `xvfb-run` gives.
"""

import os
import shutil
import socket

import pytest

import onnx_explorer as ox
from tests.hosts.cells import RUN_ALL, WHEN_KERNEL_IS_IDLE, write_notebook
from tests.hosts.servers import home_in
from tests.support.jupyter import lab_server

pytestmark = pytest.mark.hosts
webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def firefox(folder, proxy):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", "firefox-esr")
    options.add_argument("--headless")
    options.proxy = webdriver.Proxy({"httpProxy": proxy, "sslProxy": proxy})
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"), env=home_in(folder)))


def webkit(folder, proxy):
    if not os.environ.get("DISPLAY"):
        pytest.skip("WebKit needs a display")
    options = webdriver.WebKitGTKOptions()
    options.proxy = webdriver.Proxy({"httpProxy": proxy, "sslProxy": proxy, "noProxy": ["127.0.0.1"]})
    service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=home_in(folder))
    return webdriver.WebKitGTK(options, service)


@pytest.fixture(params=[firefox, webkit])
def driver(request, tmp_path):
    """A browser that reaches only the loopback, since its proxy is a port of ours that takes no calls."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with request.param(tmp_path, f"127.0.0.1:{closed.getsockname()[1]}") as started:
            started.set_window_size(1300, 1000)
            yield started


def wait_for(driver, expression, *arguments):
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(driver, 180, 0.5).until(
        lambda _: driver.execute_script(f"return {expression}", *arguments), expression
    )


class Widget:
    """The widget at a position among those of the page."""

    def __init__(self, driver, position):
        self.driver = driver
        self.root = wait_for(driver, f"document.querySelectorAll('[data-ox-state]')[{position}]")
        self.settle()
        driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", self.root)

    def settle(self):
        wait_for(self.driver, "arguments[0].dataset.oxState === 'ready'", self.root)

    def part(self, selector, holding=""):
        """Waits for an element with this text in it."""
        shadow = "[...arguments[0].children].find(each => each.shadowRoot).shadowRoot"
        parts = f"{shadow}.querySelectorAll(arguments[1])"
        search = f"[...{parts}].find(each => each.textContent.includes(arguments[2]))"
        return wait_for(self.driver, search, self.root, selector, holding)

    def type(self, label, words):
        field = self.part(f'[aria-label="{label}"]')
        self.driver.execute_script("arguments[0].focus(); arguments[0].select()", field)
        self.act().send_keys(words, Keys.ENTER).perform()

    def act(self):
        return webdriver.ActionChains(self.driver)

    def point_at(self, part):
        """Actions that start over a part. By position, as WebKit's driver cannot aim inside a shadow root."""
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect().toJSON()", part)
        actions = self.act()
        actions.w3c_actions.pointer_action.move_to_location(
            box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        )
        return actions


def use_the_graph(explorer):
    wait_for(explorer.driver, "arguments[0].dataset.oxShapes === 'done'", explorer.root)
    explorer.settle()
    explorer.point_at(explorer.part(".box text.title", "layers.0")).double_click().perform()
    explorer.part(".box text.title", "attention")
    explorer.settle()
    drag = explorer.point_at(explorer.part(".box text.title", "attention")).click_and_hold()
    drag.move_by_offset(20, 40).move_by_offset(20, 40).release().perform()
    assert explorer.driver.execute_script("return getSelection().toString()") == ""
    explorer.type("Search", "embed.tokens")
    explorer.part(".panel", "float32[100, 32]")


def test_an_exported_page(driver, tmp_path):
    ox.export(ox.sample("transformer"), tmp_path / "page.html")
    driver.get((tmp_path / "page.html").as_uri())
    use_the_graph(Widget(driver, 0))


def test_jupyterlab(driver, tmp_path):
    with lab_server(tmp_path) as (address, token, folder):
        write_notebook(folder / "cells.ipynb")
        driver.get(f"{address}/lab/tree/cells.ipynb?token={token}")
        wait_for(driver, WHEN_KERNEL_IS_IDLE)
        driver.execute_script(RUN_ALL)
        wait_for(driver, "document.querySelector('img[alt^=\"Graph of digits\"]')?.naturalWidth")
        playground = Widget(driver, 1)
        playground.type("strides", "2, 2")
        playground.part('[data-operand="Y"]', "float32[1, 1, 2, 2]")
        operators = Widget(driver, 2)
        operators.type("Search", "gemm")
        operators.part(".panel", "Gemm(A, B, C?")
        use_the_graph(Widget(driver, 0))

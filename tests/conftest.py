import os
import signal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pytest

from tests.support import chromium, hub
from tests.support.harness import Harness
from tests.support.jupyter import Notebook, lab_server


def pytest_addoption(parser):
    parser.addoption("--no-real-models", action="store_true", help="Skip the tests of models from the hub.")


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_model(pytestconfig):
    """The path of a model from the hub, by its name in tests/support/hub.py."""

    def path(name):
        if pytestconfig.getoption("--no-real-models"):
            pytest.skip("--no-real-models")
        try:
            return hub.download(name)
        except Exception as error:  # noqa: BLE001  Each HTTP client has its own errors.
            pytest.skip(
                f"{name} is not in the Hugging Face cache and could not be downloaded: {error!r:.100}"
            )

    return path


@pytest.fixture(scope="module")
def browser():
    if not chromium.find_chromium():
        reason = "Chromium is not on PATH. Install it, or set CHROMIUM to a Chrome-like browser."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with chromium.launch() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with chromium.watched_page(browser, 1200, 800) as opened:
        opened.set_default_timeout(20_000)
        yield opened
        assert opened.problems == []


@pytest.fixture
def show(page):
    return lambda widget: Harness(page, widget)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with lab_server(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def notebook(page, server):
    page.set_viewport_size({"width": 1400, "height": 1000})
    opened = Notebook(page, server)
    opened.run("import numpy as np, onnx_explorer as ox")
    yield opened
    opened.close()

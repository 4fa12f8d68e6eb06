"""A headless Chromium that can reach only the loopback."""

import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# The resolver rule also stops preconnects, which a route cannot see.
ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
NOT_LOOPBACK = re.compile(r"^(?!(blob:)?http://127\.0\.0\.1[:/]|data:|blob:null|file:)")


def find_chromium():
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=ARGUMENTS, ignore_default_args=["--hide-scrollbars"]
        )
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1400, height=900, **options):
    """A page whose `problems` lists its script errors and its requests off the loopback."""
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        page = context.new_page()
        page.problems = []

        def refuse(route):
            page.problems.append(f"request to {route.request.url}")
            route.abort()

        context.route(NOT_LOOPBACK, refuse)
        page.on("pageerror", lambda error: page.problems.append(error.stack or error.message))
        yield page

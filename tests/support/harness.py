"""A widget in a bare page, which is many times quicker than JupyterLab."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect


class View:
    """Drives a widget's root element, in the harness or in JupyterLab."""

    def __init__(self, root):
        self.root, self.page = root, root.page
        self.panel, self.surface = root.locator(".panel"), root.locator(".surface")

    def settle(self):
        expect(self.root).to_have_attribute("data-ox-state", "ready", timeout=60_000)
        return self

    def shapes(self):
        expect(self.root).to_have_attribute("data-ox-shapes", "done", timeout=120_000)
        return self.settle()

    def drawing(self):
        """After the next frame. A move of the camera asks the kernel nothing, so `settle` does not wait for it."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.root.locator(".drawing > g")

    def box(self, title):
        words = self.page.locator("text", has_text=re.compile(f"^{re.escape(title)}$"))
        return self.root.locator(".box", has=words).first

    def click(self, title, count=1, **options):
        self.box(title).click(click_count=count, position={"x": 36, "y": 10}, **options)
        return self.settle()

    def press(self, button):
        self.root.get_by_role("button", name=button, exact=True).first.click()
        return self.settle()

    def type(self, label, words):
        field = self.root.get_by_label(label, exact=True)
        field.fill(words)
        field.press("Enter")
        return self.settle()

    def find(self, query):
        self.type("Search", query).page.keyboard.press("Escape")
        return self.settle()

    def titles(self):
        return self.root.locator(".box text.title").all_text_contents()


class Harness(View):
    """`sent` holds the size of every message to the browser, and `asked` each request's method."""

    def __init__(self, page, widget, settle=True):
        self.widget, self.sent, self.asked, self._outbox = widget, [], [], []
        widget._send = lambda message, buffers=None: self._outbox.append(message)
        page.expose_function("toPython", self._receive)
        page.route(
            "http://127.0.0.1/",
            lambda route: route.fulfill(body="<body style='height:3000px'>", content_type="text/html"),
        )
        page.goto("http://127.0.0.1/")
        page.evaluate(
            Path(__file__).with_suffix(".js").read_text().strip().removesuffix(";"),
            {"state": widget.get_state()},
        )
        super().__init__(page.locator("[data-ox-state]"))
        if settle:
            self.settle()

    def _receive(self, message):
        request = json.loads(message)
        self.asked.append(request.get("method"))
        self.widget._handle_custom_msg(request, [])
        return self._drain()

    def _drain(self):
        messages, self._outbox[:] = [json.dumps(each, allow_nan=False) for each in self._outbox], []
        self.sent += map(len, messages)
        assert not any('"traceback": "' in each for each in messages), messages
        return f"[{','.join(messages)}]"

    def sync(self):
        """Pass on what Python changed."""
        self.page.evaluate("messages => deliver(JSON.parse(messages))", self._drain())
        return self.settle()

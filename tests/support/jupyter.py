"""Real JupyterLab, started with the product's own command and driven through its command registry."""

import itertools
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

READY = '[data-ox-state="ready"]'
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_numbers = itertools.count()


@contextmanager
def lab_server(folder, command=(sys.executable, "-m", "onnx_explorer", "lab")):
    """Yields the server's address, its token and its notebooks' folder."""
    for name, settings in _SETTINGS.items():
        path = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    places = {
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    token = secrets.token_hex()
    environment = os.environ | {name: str(folder / place) for name, place in places.items()}
    environment["JUPYTER_TOKEN"] = token
    # An editable install holds only a copy of the extension, which may be stale.
    environment["JUPYTER_PATH"] = os.pathsep.join([str(Path(__file__).parents[2]), str(folder)])
    options = ["--no-browser", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen([*command, *options], cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not (infos := [path for path in folder.glob("runtime/jpserver-*.json") if path.stat().st_size]):
            assert server.poll() is None, (folder / "server.log").read_text()
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        info = json.loads(infos[0].read_text())
        yield f"http://127.0.0.1:{info['port']}", token, type(folder)(info["root_dir"])
    finally:
        server.terminate()
        server.wait(30)


class Notebook:
    """An open notebook with a running kernel. With no `name`, a new and empty one."""

    def __init__(self, page, server, name=None):
        address, token, folder = server
        self.page = page
        if name is None:
            name = f"scratch{next(_numbers)}.ipynb"
            kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
            nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": kernel}), folder / name)
        page.set_default_timeout(60_000)
        page.goto(f"{address}/lab/workspaces/w{next(_numbers)}/tree/{name}?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate(
            "() => { window.panel = jupyterapp.shell.currentWidget; jupyterapp.shell.collapseLeft(); }"
        )

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, given]) => { await jupyterapp.commands.execute(name, given); }", [name, arguments]
        )

    def add(self, code):
        """Add a cell at the end and make it the active one. Returns its locator."""
        index = self.page.evaluate(
            """source => {
                const index = panel.model.cells.length;
                panel.model.sharedModel.insertCell(index, {cell_type: "code", source, metadata: {trusted: true}});
                panel.content.activeCellIndex = index;
                return index;
            }""",
            code,
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def run(self, code):
        cell = self.add(code)
        self.command("notebook:run-cell")
        return cell

    def explore(self, code):
        """Run a cell that shows a widget, and return the widget's root once it is painted."""
        cell = self.run(code)
        cell.locator(
            f"{READY}, [data-mime-type='application/vnd.jupyter.stderr'] :text('Traceback')"
        ).first.wait_for()
        assert cell.locator("[data-ox-state]").count(), cell.inner_text()
        return cell.locator("[data-ox-state]").first

    def evaluate(self, expression):
        """The repr of a Python expression in the kernel."""
        reply = self.page.evaluate(
            """async it => {
                const request = {code: "", silent: true, user_expressions: {it}};
                for (;;) { // A kernel aborts what reaches it just after a cell's error.
                    const {content} = await panel.sessionContext.session.kernel.requestExecute(request).done;
                    if (!content.status.startsWith("abort")) return content;
                }
            }""",
            expression,
        )["user_expressions"]["it"]
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"]

    def set_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f'body[data-jp-theme-name="JupyterLab {name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        self.page.evaluate("async () => { await panel.sessionContext.shutdown(); }")

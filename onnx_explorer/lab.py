"""Start JupyterLab, and write the notebooks that it opens. `labextensions/` has the browser's side."""

import argparse
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import write_pieces
from onnx_explorer.resources import shipped

TOUR = "00_tour.ipynb"


def copy_notebooks(folder: Path) -> list[str]:
    """Copy those that the folder lacks, and return their names. A file that is there is never touched."""
    copied = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sorted(shipped("notebooks").glob("*.ipynb")):
            target = folder / source.name
            if not os.path.lexists(target):
                target.write_bytes(source.read_bytes())
                copied.append(source.name)
    except OSError as error:
        raise Error(f"Cannot write to {folder}: {error.strerror}. Choose another with --folder.") from None
    return copied


def write_viewer(source: str, folder: Path) -> Path:
    """A notebook that explores the model. One that was written for it before is used again, edits and all."""
    stem = re.sub(r"[^\w-]+", "_", Path(source).stem)[:60]
    digest = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:6]
    path = folder / f"view_{stem}_{digest}.ipynb"
    if not os.path.lexists(path):
        write_pieces(path, [_viewer_json(source).encode()])
    return path


def viewer_beside(name: str) -> dict[str, str]:
    """For the tab of a model's file, whose kernel runs in its folder: a notebook there, and the code to run."""
    return {"path": write_viewer(name, Path.cwd()).name, "code": viewer_code(name)}


def viewer_code(source: str) -> str:
    """The first cell of a model's notebook."""
    return f"import onnx_explorer as ox\n\nmodel = ox.load({source!r})\nox.explore(model)"


def _viewer_json(source: str) -> str:
    import nbformat

    v4: Any = nbformat.v4  # It has no type annotations.
    cells = [
        v4.new_code_cell(viewer_code(source)),
        v4.new_code_cell("ox.check(model)"),
        v4.new_code_cell("ox.summary(model)"),
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return json.dumps(v4.new_notebook(cells=cells, metadata=metadata), indent=1)


def open_lab(notebook: Path, options: Sequence[str], run: str | None = None) -> int:
    """Run JupyterLab in this Python environment until the user stops it. Returns its exit code.

    The notebook's cell that holds exactly the code `run` is run when the notebook opens.
    """
    root, options = _take_root(notebook, options)
    path = notebook.parent.resolve().relative_to(root).joinpath(notebook.name).as_posix()
    defaults = [
        f"--ServerApp.root_dir={root}",
        f"--LabApp.default_url=/lab/tree/{quote(path)}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        defaults.append("--allow-root")  # as in most containers
    overridden = {option.partition("=")[0] for option in options}
    defaults = [option for option in defaults if option.partition("=")[0] not in overridden]
    command = [sys.executable, "-P", "-m", "jupyterlab", *defaults, *options]
    with tempfile.TemporaryDirectory(prefix="onnx-explorer-") as config:
        environment = dict(os.environ)
        if run is not None:
            # A folder of its own adds to the user's settings, where an option would replace them.
            page_config = json.dumps({"onnxExplorerPath": path, "onnxExplorerCode": run})
            write_pieces(Path(config, "labconfig", "page_config.json"), [page_config.encode()])
            folders = [config, os.environ.get("JUPYTER_CONFIG_PATH")]
            environment["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, folders))
        return _serve(command, environment)


def _take_root(notebook: Path, options: Sequence[str]) -> tuple[Path, list[str]]:
    """The top folder of the file browser, which the notebook's address starts from, and the other options."""
    parser = argparse.ArgumentParser("onnx-explorer", add_help=False, allow_abbrev=False)
    parser.add_argument("--notebook-dir", "--ServerApp.root_dir", type=Path, default=notebook.parent)
    given, others = parser.parse_known_args(options)
    root = given.notebook_dir.expanduser().resolve()
    if not notebook.parent.resolve().is_relative_to(root):
        raise Error(
            f"The notebooks' folder, {notebook.parent}, is outside {root}, where JupyterLab would start. "
            "Choose one inside it with --folder."
        )
    return root, others


def _serve(command: list[str], environment: dict[str, str]) -> int:
    with subprocess.Popen(command, env=environment) as server:
        # Ctrl-C reaches JupyterLab too, which asks before it stops.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        return server.wait()

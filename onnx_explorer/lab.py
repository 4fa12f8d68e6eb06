"""Start JupyterLab on a copy of the notebooks."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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


def _viewer_json(source: str) -> str:
    import nbformat

    v4: Any = nbformat.v4  # It has no type annotations.
    cells = [
        v4.new_markdown_cell("Press **Shift+Enter** to run each cell."),
        v4.new_code_cell(f"import onnx_explorer as ox\n\nmodel = ox.load({source!r})\nox.explore(model)"),
        v4.new_code_cell("ox.check(model)"),
        v4.new_code_cell("ox.summary(model)"),
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return json.dumps(v4.new_notebook(cells=cells, metadata=metadata), indent=1)


def open_lab(notebook: Path, options: Sequence[str]) -> int:
    """Run JupyterLab in this Python environment until the user stops it. Returns its exit code."""
    defaults = [
        f"--ServerApp.root_dir={notebook.parent.absolute()}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        defaults.append("--allow-root")  # as in most containers
    overridden = {option.partition("=")[0] for option in options}
    defaults = [option for option in defaults if option.partition("=")[0] not in overridden]
    command = [sys.executable, "-P", "-m", "jupyterlab", str(notebook.absolute()), *defaults, *options]
    with subprocess.Popen(command) as server:
        # Ctrl-C reaches JupyterLab too, which asks before it stops.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        return server.wait()

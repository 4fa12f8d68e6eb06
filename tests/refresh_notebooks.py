"""Run the notebooks and store them with static outputs: python -m tests.refresh_notebooks [NAME ...]"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from onnx_explorer.display import NOTHING

FOLDER = Path(__file__).parent.parent / "notebooks"
_WIDGET = "application/vnd.jupyter.widget-view+json"
_PREPARE = f"import runpy; runpy.run_path({__file__!r})['prepare_kernel']()"


def prepare_kernel():
    """A browser would ask for the shapes. There is none here, so each picture waits for them."""
    from onnx_explorer.steps import finish
    from onnx_explorer.viewer.commands import InferShapes
    from onnx_explorer.widgets.graph_explorer import GraphExplorer

    plain = GraphExplorer._static_html

    def with_shapes(explorer):
        finish(explorer._state.answering(InferShapes()))
        return plain(explorer)

    GraphExplorer._static_html = with_shapes


def static_outputs(outputs):
    """Without widgets, which need their state, and without the ids that differ from run to run."""
    for output in outputs:
        data = output.get("data", {})
        data.pop(_WIDGET, None)
        if data.get("text/html") == NOTHING["text/html"]:
            continue
        if "text/html" in data:
            data["text/html"] = re.sub(r" ox-saved-[0-9a-f]{32}", "", data["text/html"])
        yield output


def execute(notebook):
    """Run every cell in an empty folder. A cell that raises is an error."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        arguments = [
            f"--IPKernelApp.code_to_run={_PREPARE}",
            "--HistoryManager.hist_file=:memory:",
            "--log-level=ERROR",
        ]
        resources = {"metadata": {"path": folder}}
        NotebookClient(
            notebook,
            timeout=300,
            record_timing=False,
            store_widget_state=False,
            resources=resources,
            extra_arguments=arguments,
        ).execute()
    notebook = nbformat.reads(nbformat.writes(notebook).replace(json.dumps(folder + os.sep)[1:-1], ""), 4)
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = list(static_outputs(cell.outputs))
    notebook.metadata.language_info = {"name": "python"}
    return notebook


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        if not sys.argv[1:] or any(name in path.name for name in sys.argv[1:]):
            nbformat.write(execute(nbformat.read(path, 4)), path)
            print(path.name, f"{path.stat().st_size / 1000:.0f} kB")

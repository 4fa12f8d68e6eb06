"""The cells that every host is tried on: three widgets and a card."""

import nbformat

_IMPORT = "import onnx_explorer as ox"
_CELLS = [
    'ox.explore(ox.sample("transformer"))',
    'ox.explore(ox.op("Conv"))',
    "ox.explore(ox.op())",
    'ox.sample("digits")',
]
# JavaScript, for JupyterLab and Notebook 7.
WHEN_KERNEL_IS_IDLE = (
    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
)
RUN_ALL = "void jupyterapp.commands.execute('notebook:run-all-cells')"


def write_notebook(path):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(code) for code in (_IMPORT, *_CELLS)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def write_marimo_app(path):
    lines = ["import marimo", "app = marimo.App(width='full')"]
    lines += ["@app.cell", "def _():", f"    {_IMPORT}", "    return (ox,)"]
    for code in _CELLS:
        lines += ["@app.cell", "def _(ox):", f"    {code}", "    return"]
    path.write_text("\n".join(lines) + "\n")

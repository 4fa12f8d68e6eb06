import re

import nbformat
import pytest

from onnx_explorer import course
from tests.refresh_notebooks import FOLDER, execute

NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))

# Mistakes that a learner might make, in the terms of the exercise's notebook.
WRONG = {
    "leaky node": 'helper.make_node("LeakyRelu", ["x"], ["y"], alpha=0.5)',
    "attribute kind": "onnx.AttributeProto.FLOAT",
    "weight users": '"Gemm"',
    "softmax count": "1",
    "centre rows": 'ox.parse("g (float[n, 3] x) => (float[n, 3] y) { m = ReduceMean(x) y = Sub(x, m) }")',
    "absolute in text": 'ox.parse("g (float[n, 3] x) => (float[n, 3] y) { y = Abs(x) }")',
    "bfloat16 tensor": "ox.to_tensor_proto(np.float16([1, 2, 3]))",
    "packed bytes": "4.5",
    "external data": 'ox.save(ox.sample("digits"), folder / "one.onnx")',
    "data location": '"renamed.onnx.data"',
    "mend the model": "puzzle",
    "harmless finding": '"warning"',
    "attention shape": "(3, 10, 10)",
    "unknowable size": '"ArgMax"',
    "conv size": "(1, 1, 2, 2)",
    "axes as input": "13",
    "double n times": 'ox.parse("g (float[3] x, int64 n) => (float[3] y) { y = Add(x, x) }")',
    "third guess": "3.4",
    "channels first": "(0, 2, 3, 1)",
    "swapped value": "ox.to_ort_value(table.reshape(3, 2))",
    "first nan": '"invert"',
    "stable softplus": 'ox.parse("g (float[n] x) => (float[n] y) { y = Relu(x) }")',
    "rounding error": "0.1",
    "spare a layer": "uneven",
    "most work": '"Gemm"',
    "fused nodes": '["conv1", "relu1", "pool1"]',
    "hub heads": "6",
}


def with_answers(notebook):
    """After each exercise: nothing, nonsense, a mistake, and the solution that the notebook gives."""
    cells = []
    for cell, following in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        cells.append(cell)
        if call := re.search(r'^grade\("(.*)", answer\)$', cell.source, re.MULTILINE):
            solution = re.search(r"```py\n(.*?)```", following.source, re.DOTALL)[1]
            checks = [
                f'assert "Not answered" in repr({call[0]})',
                f"for answer in (object(), 'nonsense', [1, [2]], {WRONG[call[1]]}):",
                f'    assert not {call[0]} and "Hint: " in repr({call[0]}), answer',
                f"{solution}assert {call[0]}, {call[0]}",
            ]
            cells.append(nbformat.v4.new_code_cell("\n".join(checks)))
    notebook.cells = cells
    return notebook


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_offline_and_its_exercises_tell_right_from_wrong(name, monkeypatch, real_model):
    if "needs_download" in name:
        real_model("minilm"), real_model("minilm_quantised")
    else:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cells = execute(with_answers(nbformat.read(FOLDER / name, 4))).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert any("text/html" in output.get("data", ()) for output in outputs)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_small_and_readable_without_a_kernel(name):
    stored = (FOLDER / name).read_text(encoding="utf-8")
    assert len(stored.encode()) < 500_000
    assert "jupyter.widget" not in stored
    assert all(cell.execution_count for cell in nbformat.reads(stored, 4).cells if cell.cell_type == "code")
    assert set(re.findall(r"\]\((\w+\.ipynb)\)", stored)) <= set(NOTEBOOKS)


def test_every_exercise_is_set_once():
    sources = "\n".join(cell.source for name in NOTEBOOKS for cell in nbformat.read(FOLDER / name, 4).cells)
    assert sorted(re.findall(r'grade\("(.*)", answer\)', sources)) == sorted(course._EXERCISES)

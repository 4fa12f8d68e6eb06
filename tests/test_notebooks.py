import importlib.util
import re

import nbformat
import pytest

from onnx_explorer.course.grading import all_exercises
from tests.course.marking import with_answers
from tests.refresh_notebooks import FOLDER, execute

NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_offline_and_its_exercises_tell_right_from_wrong(name, monkeypatch, real_model):
    if "needs_torch" in name and not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    if "needs_download" in name:
        real_model("minilm"), real_model("minilm_quantised")
    else:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cells = execute(with_answers(name)).cells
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
    assert sorted(re.findall(r'grade\("(.*)", answer\)', sources)) == sorted(
        each.name for each in all_exercises()
    )

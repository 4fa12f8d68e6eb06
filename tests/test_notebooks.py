import nbformat
import pytest

from tests.refresh_notebooks import FOLDER, execute

NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_offline(name, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    outputs = [
        output
        for cell in execute(nbformat.read(FOLDER / name, 4)).cells
        for output in cell.get("outputs", ())
    ]
    assert any("text/html" in output.get("data", ()) for output in outputs)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_small_and_readable_without_a_kernel(name):
    stored = (FOLDER / name).read_text(encoding="utf-8")
    assert len(stored.encode()) < 500_000
    assert "jupyter.widget" not in stored
    assert all(cell.execution_count for cell in nbformat.reads(stored, 4).cells if cell.cell_type == "code")

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(path, tmp_path, monkeypatch, real_model):
    page, names = path.read_text(encoding="utf-8"), {}
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page):
        assert (path.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if "hf://" in code:
            real_model("minilm"), real_model("minilm_quantised")
        exec(code, names)
        # A line such as `expression  # 256` states its value.
        for expression, value in re.findall(r"^(\S[^=\n]*)  # (\d+|\(.*\))$", code, re.MULTILINE):
            assert eval(expression, names) == ast.literal_eval(value)
    for command in re.findall(r"^onnx-explorer (.*)$", page, re.MULTILINE):
        subprocess.run([sys.executable, "-m", "onnx_explorer", *shlex.split(command)], check=True)


def test_every_finding_code_in_the_source_is_listed():
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")))
    makers = r'(?:Finding\(\s*"\w+",|Misuse\(|_error\((?:\w+,)?)\s*"([\w-]+)"'
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "onnx_explorer").rglob("*.py"))
    used = {code for source in sources for code in re.findall(makers, source)}
    assert len(used) > 40
    assert used <= listed

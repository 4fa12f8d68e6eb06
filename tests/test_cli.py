import ast
import json
import sys

import nbformat
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer import cli, lab
from tests.support import models

DIGITS = ox.sample("digits").source.path


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("unsorted", "repeated_node_name"):
        onnx.save(getattr(models, name)(), f"{name}.onnx")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["onnx-explorer", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run


@pytest.mark.parametrize(
    ("words", "code", "printed"),
    [
        (["check", DIGITS], 0, "no findings"),
        (["check", "repeated_node_name.onnx"], 0, "1 warning"),
        (["check", "unsorted.onnx"], 1, "'n2'"),
        (["diff", DIGITS, DIGITS], 0, "the same"),
        (["diff", DIGITS, "unsorted.onnx"], 1, "removed node"),
        (["summary", DIGITS, "--shape", "image=2x1x8x8"], 0, "47.4K MACs"),
        (["export", DIGITS, "--no-previews"], 0, "Wrote digits.html, without"),
        (["summary", DIGITS, "--shape", "batch"], 2, "batch=1"),
        (["summary", DIGITS, "--shape", "btch=1"], 2, "Did you mean 'batch'"),
        (["check", "unsortd.onnx"], 2, "Did you mean 'unsorted.onnx'"),
        (["view", "missing.onnx"], 2, "no file"),
        (["export", DIGITS, "page.pdf"], 2, ".html"),
        (["diff", DIGITS], 2, "Missing argument"),
        *(([name, "--help"], 0, "Usage") for name in cli.commands.commands),
    ],
)
def test_exit_codes_and_messages(command, words, code, printed):
    actual, output = command(*words)
    assert (actual, printed in output) == (code, True), output


def test_json(command):
    assert json.loads(command("summary", DIGITS, "--json", "--shape", "batch=2")[1])["macs"] == 2 * 23_680
    assert json.loads(command("check", "unsorted.onnx", "--json")[1])["findings"][0]["node"] == "n2"
    assert json.loads(command("diff", DIGITS, DIGITS, "--json")[1]) == {
        "same": True,
        "changes": [],
        "renamed": {},
    }


def test_view_writes_the_path_as_text_and_keeps_edits(command, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr(
        lab, "open_lab", lambda notebook, options, run: opened.append((notebook, options)) or 0
    )
    path = ox.save(DIGITS, tmp_path / "it's ');boom(' 模型.onnx").source.path
    command("view", path.name, "--no-browser")
    notebook = nbformat.read(opened[0][0], 4)
    nbformat.validate(notebook)
    assert (ast.parse(notebook.cells[0].source).body[1].value.args[0].value, opened[0][1]) == (
        str(path),
        ("--no-browser",),
    )
    opened[0][0].write_text("mine")
    command("view", path)
    assert opened[1][0].read_text() == "mine"

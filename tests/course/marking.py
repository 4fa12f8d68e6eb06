"""Tries each exercise's answers in its own notebook. `onnx_explorer.course` says how to add some."""

import ast
import importlib
import re
from typing import NamedTuple

import nbformat

from onnx_explorer.course import grade
from tests.refresh_notebooks import FOLDER

GRADE_CALL = re.compile(r'^grade\("(.*)", answer\)$', re.MULTILINE)
_IMPORT = f"import sys; sys.path.append({str(FOLDER.parent)!r}); import {__name__} as _marking"
NONSENSE = ["object()", "'nonsense'", "[1, [2]]"]


class Answers(NamedTuple):
    """Code for right answers, and code for wrong ones with words that the verdict must hold."""

    right: list[str]
    wrong: dict[str, str]


def answers_to(notebook_name):
    return importlib.import_module(f"tests.course.answers_{notebook_name.removesuffix('.ipynb')}").ANSWERS


def with_answers(notebook_name):
    """The notebook, with a cell after each exercise that marks its answers."""
    notebook = nbformat.read(FOLDER / notebook_name, 4)
    cells = []
    for cell, following in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        cells.append(cell)
        if call := GRADE_CALL.search(cell.source):
            solution = re.search(r"```py\n(.*?)```", following.source, re.DOTALL)[1]
            arguments = f"{notebook_name!r}, {call[1]!r}, {cell.source!r}, {solution!r}, globals()"
            code = f"{_IMPORT}\n_marking.mark({arguments})"
            cells.append(nbformat.v4.new_code_cell(code))
    notebook.cells = cells
    return notebook


def mark(notebook_name, exercise, cell, solution, names):
    """Runs in the notebook's kernel. The solution comes last, as later cells may build on it."""

    def verdict_on(code):
        exec(cell, names)  # A fresh start: an answer may use up the cell's builder.
        statements = ast.parse(code).body
        if len(statements) == 1 and isinstance(statements[0], ast.Expr):
            return grade(exercise, eval(code, names))
        exec(code, names)
        return grade(exercise, names["answer"])

    right, wrong = answers_to(notebook_name)[exercise]
    assert len(set(right)) >= 2, "Give two right answers."
    assert len(set(wrong.values()) - {""}) >= 2, "Give two wrong answers that get different words."
    assert "Not answered" in repr(verdict_on("..."))
    faults = []
    for code, words in {**dict.fromkeys(NONSENSE, "✗"), **wrong}.items():
        verdict = verdict_on(code)
        if verdict or words not in verdict.words:
            faults.append(f"{code}\nshould be refused with {words!r}, and got: {verdict}")
    for code in [*right, solution]:
        verdict = verdict_on(code)
        if not verdict:
            faults.append(f"{code}\nis right, and got: {verdict}")
    assert not faults, "\n\n".join(faults)

import pytest
from IPython.core.interactiveshell import InteractiveShell

import onnx_explorer as ox
from onnx_explorer import magics

OPENING = "g (float[2] x) => (float[2] y) {\n"


@pytest.fixture
def shown():
    """Runs a cell that fails, and gives the text of its traceback."""
    shell = InteractiveShell.instance()
    magics.register(shell)
    shell.user_ns["ox"] = ox
    yield lambda cell: "\n".join(shell.run_cell(cell).error_in_exec._render_traceback_())
    InteractiveShell.clear_instance()


def test_a_syntax_error_in_a_cell_shows_its_line_and_a_caret_and_nothing_else(shown):
    message, line, caret = shown(f"%%onnx\n{OPENING}  y = Relu(x;\n}}").splitlines()
    assert "the cell at line 3, column 13" in message
    assert line[caret.index("^")] == ";"


@pytest.mark.parametrize(("cell", "words"), [("%%onnx a b\ng", "cannot name"), ("%%onnx\n#\n", "is written")])
def test_other_faults_of_a_cell_have_no_traceback(shown, cell, words):
    assert words in shown(cell)
    assert "Traceback" not in shown(cell)


def test_an_error_from_the_worker_shows_only_the_users_line(shown):
    places = [line for line in shown("ox.parse('g (')").splitlines() if line.startswith("  line ")]
    assert places == ["  line 1: ox.parse('g (')"]

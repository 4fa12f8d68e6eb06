import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.page_state import PageState
from tests.support.markup import Parsed
from tests.support.panels import handles

ARRAY = np.arange(3 * 8 * 9).reshape(3, 8, 9)


def test_each_question_about_a_tensor_goes_through_its_slice():
    state = PageState.of_data(ARRAY)
    (handle,) = handles(state.markup, "tensor")

    def ask(question, *arguments):
        return finish(state.answering(question(handle, 0, ":, 2:", *arguments)))

    assert [axis["length"] for axis in ask(commands.TensorFacts)["axes"]] == [3, 6, 9]
    assert ("min", str(ARRAY[:, 2:].min())) in ask(commands.TensorStatistics)["figures"]
    cut = [1, 2], [1, 0, 0], [0, 0, 2, 3]
    assert ask(commands.TensorCells, *cut) == ARRAY[1, 2:4, :3].astype(str).tolist()
    assert ask(commands.TensorHeatmap, *cut, [9, 9])["high"] == str(ARRAY[1, 3, 2])
    assert ask(commands.TensorTiles, [1, 2], 0)["total"] == 3
    assert ask(commands.TensorImage, [0, 0, 0])["image"].startswith("data:image/png")


def test_a_long_map_is_paged():
    state = PageState.of_data({f"key{number}": float(number) for number in range(45)})
    (handle,) = handles(state.markup, "pages")
    assert "key20" not in state.markup
    last_page = Parsed(finish(state.answering(commands.Fragment(handle, 40)))).text
    assert "'key44'44.0" in last_page
    assert "41–45 of 45" in last_page
    assert "and 40 more" in state.static_card()


def test_a_command_for_a_graph_is_refused():
    with pytest.raises(ox.Error, match="no graph"):
        finish(PageState.of_data(ARRAY).answering(commands.Collapse()))

import gc
import weakref

import pytest

import onnx_explorer as ox
from onnx_explorer.steps import finish
from onnx_explorer.viewer.commands import Highlight
from tests.support.random_graphs import chain
from tests.support.stack import stack


def test_nothing_recurses_on_the_length_of_a_chain():
    model = ox.load(chain(5000))
    explorer = ox.explore(model)
    explorer.selected = "Neg#4000"
    finish(explorer._answering(Highlight(["upstream", "downstream"])))
    assert ox.check(model).findings == ()
    assert ox.diff(model, chain(5000)).same
    assert len(ox.extract(model, "v10").nodes) == 4990
    assert ox.trace(model, [1])["v4999"] == -1


def test_closing_a_view_frees_its_model():
    explorer = ox.explore(stack(200))
    model = weakref.ref(explorer.model)
    explorer.close()
    gc.collect()
    assert model() is None


def test_past_the_limits_comes_a_refusal(monkeypatch):
    monkeypatch.setattr("onnx_explorer.scene.diagram.MOST_OPEN_BOXES", 100)
    with pytest.raises(ox.Error, match="Step into a group"):
        ox.explore(stack(500)).expand_all()
    graph = b"\x0a\x00" * 2_000_000
    with pytest.raises(ox.Error, match="more than 2,000,000 nodes"):
        ox.load(b"\x08\x0a\x3a\x80\x92\xf4\x01" + graph)

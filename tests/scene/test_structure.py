import gc
import random
import weakref
from pathlib import Path

import onnx
import pytest
from onnx import helper

import onnx_explorer as ox
from onnx_explorer.patterns.blocks import MOST_CHILDREN
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.shapes.infer import Types
from tests.support import models
from tests.support.random_graphs import random_model
from tests.support.stack import stack

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def first_screen(source):
    return [box.face.texts[0].words for box in Diagram(ox.load(source)).scene(Types()).boxes]


def tangle(seed, count):
    """No names, no repeats and no narrow places."""
    chance = random.Random(seed)
    takes = ([f"v{chance.randint(max(0, i - 200), i)}" for _ in range(2)] for i in range(count))
    nodes = [
        helper.make_node(chance.choice(["Add", "Mul", "Max"]), inputs, [f"v{i + 1}"])
        for i, inputs in enumerate(takes)
    ]
    return models.assemble(nodes, [models.value("v0", [1])], [models.value(f"v{count}", [1])])


def chain(count):
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    return models.assemble(nodes, [models.value("v0", [1])], [models.value(f"v{count}", [1])])


def test_a_flat_stack_opens_as_its_layers():
    assert first_screen(stack(600, flat=True)).count("attention + feed-forward") == 12
    assert "attention + feed-forward × 32" in first_screen(stack(1600, flat=True))
    assert "layers.0–31 × 32" in first_screen(stack(1600))


def test_resnet_and_densenet_open_as_their_blocks():
    resnet, densenet = (first_screen(LIGHT / f"light_{name}.onnx") for name in ("resnet50", "densenet121"))
    assert [title for title in resnet if "residual" in title] == [
        each for n in (2, 3, 5, 2) for each in ("4 Conv, residual", f"3 Conv, residual × {n}")
    ]
    assert [title for title in densenet if "concatenated" in title] == [
        f"2 Conv, concatenated × {n}" for n in (6, 12, 24, 16)
    ]


SOURCES = {path.stem: lambda path=path: path for path in LIGHT.glob("*.onnx")}
SOURCES |= {f"random {seed}": lambda seed=seed: random_model(seed) for seed in range(25)}
SOURCES |= {
    "tangle": lambda: tangle(0, 2000),
    "stack": lambda: stack(3000, flat=True),
    "scoped": lambda: stack(3000),
    "chain": lambda: chain(2000),
}


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize("name", SOURCES)
def test_every_level_can_be_scanned_and_shows_no_cycle(name, fold):
    outline = Diagram(ox.load(SOURCES[name]()), fold).outline
    for group in (outline.root, *outline.groups_under(outline.root)):
        children = [child for child in outline.children(group) if child.units]
        assert len(children) <= MOST_CHILDREN + 1  # A body's group also holds the node that owns it.
        made_later = set()
        for child in reversed(children):
            assert made_later.isdisjoint(child.takes)
            made_later.update(child.gives)


def test_nothing_recurses_on_the_length_of_a_chain():
    model = ox.load(chain(5000))
    explorer = ox.explore(model)
    explorer.selected = "Neg#4000"
    explorer._answer("highlight", {"directions": ["upstream", "downstream"]})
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

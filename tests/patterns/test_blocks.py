"""Blocks are found from structure where names say nothing, and no group is crowded."""

from pathlib import Path

import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer.patterns.partition.part import MOST_CHILDREN
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.shapes.infer import Types
from tests.support.random_graphs import chain, random_model, tangle
from tests.support.stack import stack

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def first_screen(source):
    return [box.face.texts[0].words for box in Diagram(ox.load(source)).scene(Types()).boxes]


def test_a_flat_stack_opens_as_its_layers():
    assert first_screen(stack(200, flat=True)).count("attention + feed-forward") == 4
    assert "attention + feed-forward × 32" in first_screen(stack(1600, flat=True))
    assert "layers.0–31 × 32" in first_screen(stack(1600))


def test_resnet_and_densenet_open_as_their_blocks():
    resnet, densenet = (first_screen(LIGHT / f"light_{name}.onnx") for name in ("resnet50", "densenet121"))
    assert [title for title in resnet if "residual" in title] == [
        f"{3 * blocks + 1} Conv, residual" for blocks in (3, 4, 6, 3)
    ]
    assert [title for title in densenet if "concatenated" in title] == [
        f"2 Conv, concatenated · {n} blocks" for n in (6, 12, 24, 16)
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

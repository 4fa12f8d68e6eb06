"""The size of a model's first picture, and the room that it has."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import onnx

import onnx_explorer as ox

WIDTH, HEIGHT, MOST_CUT = 900, 760, 3
LIGHT_MODELS = {
    path.stem: path for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"))
}


class FirstScreen(NamedTuple):
    width: int
    height: int
    labels: list[str]

    @property
    def cut_short(self):
        """A title that names a first and a last, as `Gather … Add` does, is whole."""
        return [label for label in self.labels if "…" in label.replace(" … ", "")]

    @property
    def fits(self):
        return self.width <= WIDTH and self.height <= HEIGHT and len(self.cut_short) <= MOST_CUT


def first_screen(source):
    """As the SVG of `ox.draw` has it."""
    svg = ElementTree.fromstring(ox.draw(source).svg)
    labels = [text.text or "" for text in svg.iterfind(".//{*}text")]
    return FirstScreen(int(svg.get("width")), int(svg.get("height")), labels)

"""How a family of inputs or outputs looks: closed, one pill; open, a frame with a table of pills."""

import itertools
import math
from dataclasses import replace

from onnx_explorer.patterns.port_families import PortFamily
from onnx_explorer.scene.faces import HEADER_HEIGHT, Face, Text
from onnx_explorer.scene.layout.problem import Layout
from onnx_explorer.scene.level_problem import Level
from onnx_explorer.scene.metrics import fit, width
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.shape_text import ShapeText
from onnx_explorer.shapes.infer import Types
from onnx_explorer.wording import plural

_LEFT = 26  # past the open or close button
_PAD = 12
_GAP = 6
_LONGEST = 280
_TABLE_WIDTH = 760
_TITLE_Y, _NOTE_Y = 16.5, 29


def family_title(family: PortFamily) -> Text:
    return Text(_LEFT, _TITLE_Y, "title", fit(family.title, "title", _LONGEST, keep_end=True))


def family_face(family: PortFamily, shapes: ShapeText) -> Face:
    count, common = len(family.members), family.common_type(lambda value: value.stated_type)
    words = f"{count:,} × {shapes.of_type(common)}" if common else plural(count, "value")
    texts = [family_title(family), Text(_LEFT, _NOTE_Y, "note", fit(words, "note", _LONGEST))]
    widest = max(width(text.words, text.style) for text in texts)
    return Face(width=2 * math.ceil((_LEFT + widest + _PAD) / 2), height=36, texts=texts)


def with_common_type(face: Face, family: PortFamily, types: Types, shapes: ShapeText) -> Face:
    """A closed family's face with the inferred type in place of the stored one, if all its sizes are numbers."""
    common = family.common_type(types.of)
    if common is None or common.shape is None or not all(isinstance(size, int) for size in common.shape):
        return face
    words = fit(f"{len(family.members):,} × {shapes.of_type(common)}", "note", face.width - _LEFT - _GAP)
    return replace(face, texts=[face.texts[0], Text(_LEFT, _NOTE_Y, "note", words)])


def family_level(item: Item, pills: list[Item], faces: list[Face]) -> Level:
    """The bus still meets the frame at one place, so that opening it adds no edges."""
    assert item.family
    down = max(face.height for face in faces) + _GAP
    # An even number of columns keeps keys beside their values.
    columns = 4 if len(pills) > 8 and 4 * max(face.width for face in faces) <= _TABLE_WIDTH else 2
    widths = (max(face.width for face in faces[column::columns]) + _GAP for column in range(columns))
    lefts = [0, *itertools.accumulate(widths)]
    corners = [(lefts[index % columns], index // columns * down) for index in range(len(pills))]
    table = Layout(lefts[-1] - _GAP, math.ceil(len(pills) / columns) * down - _GAP, corners, [], [])
    size = max(_PAD + table.width, _LEFT + width(family_title(item.family).words, "title")) + _PAD
    level = Level(
        list(pills), {}, {}, table, size, HEADER_HEIGHT + table.height + _PAD, (_PAD, HEADER_HEIGHT)
    )
    level.entries = dict.fromkeys(item.takes, size / 2)
    level.exits = dict.fromkeys(item.gives, size / 2)
    return level

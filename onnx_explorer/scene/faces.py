"""What is written on each box, and so how large it is."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.patterns.families import Family, family_of
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.patterns.members import Group
from onnx_explorer.patterns.packed_weights import unpacked_shape
from onnx_explorer.patterns.small_constants import made_up_weight
from onnx_explorer.scene.metrics import fit, width
from onnx_explorer.scene.node_notes import clipping_note, has_telling_name, node_title, note
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.scene.shape_text import ShapeText, is_formula
from onnx_explorer.wording import plural, short_count

HEADER_HEIGHT = 24
_PAD = 10
_TOGGLE = 24  # room for the open or close button, at the left of a group's title
_LONGEST = 190
_RESHAPING = ("Reshape", "Expand")
_RESULT_ROOM = 122  # kept for the shape that a Reshape gives, which arrives after the layout
_MOST_CHIPS = 2
# An exporter's made-up name for an output's size, once shortened. Inference often gives a longer answer.
_NUMBERED_SIZE = re.compile(r"\bd\d+\b")
_SIZE_ROOM = 10
# Baselines.
_NODE_TITLE_Y, _NODE_CAPTION_Y = 17, 31
_GROUP_TITLE_Y, _GROUP_NOTE_Y = 16.5, 30
_PILL_TITLE_Y, _PILL_NOTE_Y = 15.5, 28


class Text(NamedTuple):
    x: float
    y: float
    style: str
    words: str


class Chip(NamedTuple):
    """A weight inside its node. `value` is its id."""

    x: float
    y: float
    width: float
    words: str
    value: str


@dataclass
class Face:
    """The size of a box and all that is on it. Positions are from its top left corner."""

    width: float
    height: float
    texts: list[Text]
    family: str = "other"
    chips: list[Chip] = field(default_factory=list)
    mix: list[tuple[Family, float]] = field(default_factory=list)  # a group's share of each family
    result_x: float | None = None  # where room is kept for the output's shape


def face_of(item: Item, folding: Folding, shapes: ShapeText) -> Face:
    """The face of a closed box, from what the file alone says."""
    if item.group:
        return _group_face(item.group)
    if item.node:
        return _node_face(item.node, item.name, folding, shapes)
    assert item.value
    return _pill_face(item, item.value, shapes)


def _even(size: float) -> int:
    """So that the middle of a box falls on a whole pixel."""
    return 2 * round(size / 2)


# Nodes.


def _node_face(node: Node, scope: str, folding: Folding, shapes: ShapeText) -> Face:
    title = fit(node_title(node, folding), "title", _LONGEST)
    face = Face(width=0, height=26, texts=[Text(_PAD, _NODE_TITLE_Y, "title", title)], family=family_of(node))
    x = _PAD + width(title, "title") + 7
    for words, value in _weights(node, folding, shapes):
        chip = Chip(x, 5.5, width(words, "chip") + 9, words, value.id)
        face.chips.append(chip)
        x += chip.width + 4
    words = fit(", ".join(filter(None, [note(node), clipping_note(node, folding)])), "note", _LONGEST)
    if words:
        face.texts.append(Text(x, _NODE_TITLE_Y, "note", words))
        x += width(words, "note") + 5
    elif node.op_type in _RESHAPING and not face.chips:
        face.result_x = x
        x += _RESULT_ROOM + 2
    face.width = max(64, x + _PAD - 5)

    caption = fit(_caption(node, scope), "note", max(_LONGEST, face.width - 2 * _PAD), keep_end=True)
    if caption:
        face.texts.append(Text(_PAD, _NODE_CAPTION_Y, "note", caption))
        face.width = max(face.width, width(caption, "note") + 2 * _PAD)
        face.height = 38
    face.width = _even(face.width)
    return face


def _caption(node: Node, scope: str) -> str:
    """The second line of a node's box: the scope that it has to itself, or else its name if that says anything."""
    if "/" in node.name and len(node.graph.nodes) == 1:  # No frame around it shows the path.
        return node.name
    if scope:
        return scope
    if has_telling_name(node):
        return node.name.rpartition("/")[2]
    return ""


def _weights(node: Node, folding: Folding, shapes: ShapeText) -> list[tuple[str, Value]]:
    """The first weights of different shapes, with their words. One that is only cast or transposed shows as stored."""
    if node.op_type == "Constant":
        held = node.makes
    else:
        held = [value for value in node.inputs if value and not folding.has_edge(value)]
    shown: dict[str, Value] = {}
    for value in held:
        stored = folding.weights_behind(value)
        if not stored:
            made_up = made_up_weight(value)
            if made_up:
                shown.setdefault(shapes.as_product(made_up), value)
        elif folding.is_fixed(value) and not _is_setting(node, value):
            shape = unpacked_shape(stored[0], node) or stored[0].shape
            if shape:
                shown.setdefault(fit(shapes.as_product(shape), "chip", _LONGEST), stored[0])
    return list(shown.items())[:_MOST_CHIPS]


def _is_setting(node: Node, value: Value) -> bool:
    return node.op_type in ("Resize", "Upsample") and value is not node.inputs[0]


def with_result(face: Face, known: ValueType | None, shapes: ShapeText) -> Face:
    """A node's face with the inferred shape of its output, if it has kept room for one."""
    if face.result_x is None or known is None or known.shape is None:
        return face
    words = fit(f"→ {shapes.as_list(known.shape)}", "note", _RESULT_ROOM)
    return replace(face, texts=[*face.texts, Text(face.result_x, _NODE_TITLE_Y, "note", words)])


# Groups.


def group_title(group: Group) -> Text:
    """Cut to fit: a path at its start, and a run before its count."""
    start = group.title_without_count
    words = fit(start, "title", _LONGEST, keep_end="/" in group.name) + group.title.removeprefix(start)
    return Text(_TOGGLE + 2, _GROUP_TITLE_Y, "title", words)


def header_width(group: Group) -> float:
    """The room that edges must leave to the title of an open group."""
    return _TOGGLE + width(group_title(group).words, "title") + _PAD


def _group_face(group: Group) -> Face:
    title = group_title(group)
    facts = Text(title.x, _GROUP_NOTE_Y, "note", " · ".join(_group_facts(group)))
    widest = max(width(title.words, "title"), width(facts.words, "note"))
    size = _even(max(150, _TOGGLE + widest + _PAD + 2))
    return Face(width=size, height=42, texts=[title, facts], mix=_family_shares(group))


def _group_facts(group: Group) -> list[str]:
    tally, node = group.tally, group.node
    facts = []
    if node and (group.name or has_telling_name(node)):
        facts.append(fit(group.name or node.name, "note", 120, keep_end=True))
    elif group.name and group.part and group.part.idiom and group.name != group.title:
        facts.append(fit(group.name, "note", 120, keep_end=True))
    if tally.parameters and not tally.has_stand_ins:
        facts.append(f"{short_count(tally.parameters)} params")
    inside = tally.nodes - 1 if node else tally.nodes
    return [*facts, plural(inside, "node")]


def _family_shares(group: Group) -> list[tuple[Family, float]]:
    counts: Counter[Family] = Counter()
    for operator, count in group.tally.unfolded_operators.items():
        counts[family_of(group.tally.examples[operator])] += count
    return [(family, round(counts[family] / len(group.units), 3)) for family in COLOURS if counts[family]]


# Pills.


def _pill_face(item: Item, value: Value, shapes: ShapeText) -> Face:
    title = fit(item.name or "(no name)", "title", _LONGEST, keep_end=True)
    words = _pill_note(item, value.stated_type, shapes)
    room = width(words, "note") + _SIZE_ROOM * len(_NUMBERED_SIZE.findall(words)) * (item.kind == "output")
    size = _even(max(width(title, "title"), room, 24) + 28)
    face = Face(width=size, height=23, texts=[_centred(title, "title", _PILL_TITLE_Y, size)])
    if words:
        face.texts.append(_centred(words, "note", _PILL_NOTE_Y, size))
        face.height = 35
    return face


def _pill_note(item: Item, known: ValueType | None, shapes: ShapeText) -> str:
    if item.kind == "missing":
        return "not defined"
    if item.kind == "stub" or known is None:
        return ""
    return fit(shapes.of_type(known), "note", _LONGEST + 30)


def _centred(words: str, style: str, y: float, room: float) -> Text:
    return Text((room - width(words, style)) / 2, y, style, words)


def with_type(pill: Face, known: ValueType | None, stated: ValueType | None, shapes: ShapeText) -> Face:
    """A pill's face with the inferred type in place of the stored one, unless that says less or has no room."""
    shows_a_type = len(pill.texts) > 1
    if not shows_a_type or known is None or known.shape is None or None in known.shape:
        return pill
    shorter = _without_formulas(known, stated)
    for words in (shapes.of_type(known), shapes.as_list(known.shape), shapes.of_type(shorter)):
        if width(words, "note") <= pill.width - 12:
            return replace(pill, texts=[pill.texts[0], _centred(words, "note", _PILL_NOTE_Y, pill.width)])
    return pill


def _without_formulas(known: ValueType, stated: ValueType | None) -> ValueType:
    """The inferred type, with the stored size wherever inference gave a formula."""
    if stated is None or not stated.shape or not known.shape or len(stated.shape) != len(known.shape):
        return known
    pairs = zip(known.shape, stated.shape, strict=True)
    return known._replace(shape=tuple(stored if is_formula(size) else size for size, stored in pairs))

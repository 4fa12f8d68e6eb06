"""What is written on each box, and so how large it is."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.patterns.families import Family, family_of
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.patterns.small_constants import made_up_weight
from onnx_explorer.scene import notes
from onnx_explorer.scene.metrics import fit, width
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.wording import plural, short_count

HEADER_HEIGHT = 24
_PAD = 10
_TOGGLE = 24  # room for the open or close button, at the left of a group's title
_LONGEST = 190
_RESULT_ROOM = 122  # kept for the shape that a Reshape gives, which arrives after the layout


class Text(NamedTuple):
    x: float
    y: float
    style: str
    words: str


class Chip(NamedTuple):
    """A weight inside its node."""

    x: float
    y: float
    width: float
    words: str
    value: str


@dataclass
class Face:
    width: float
    height: float
    texts: list[Text]
    family: str = "other"
    chips: list[Chip] = field(default_factory=list)
    mix: list[tuple[Family, float]] = field(default_factory=list)  # a group's share of each family
    result_at: tuple[float, float, float] | None = None  # x, y and room for the output's shape


def face_of(item: Item, folding: Folding, names: notes.DimensionNames) -> Face:
    if item.kind == "group":
        return _group_face(item)
    if item.node:
        return _node_face(item, item.node, folding, names)
    assert item.value
    return _pill_face(item, item.value, names)


def _node_face(item: Item, node: Node, folding: Folding, names: notes.DimensionNames) -> Face:
    title = fit(node.op_type or "(no operator)", "title", _LONGEST)
    face = Face(0, 26, [Text(_PAD, 17, "title", title)], family_of(node))
    x = _PAD + width(title, "title") + 7
    for words, value in _weights(node, folding, names):
        face.chips.append(Chip(x, 5.5, width(words, "chip") + 9, words, value.id))
        x += face.chips[-1].width + 4
    if note := fit(notes.note(node), "note", _LONGEST):
        face.texts.append(Text(x, 17, "note", note))
        x += width(note, "note") + 5
    elif node.op_type in notes.RESHAPING and not face.chips:
        face.result_at = x, 17, _RESULT_ROOM
        x += _RESULT_ROOM + 2
    face.width = max(64, x + _PAD - 5)
    caption = item.name or (node.name.rpartition("/")[2] if notes.is_telling(node) else "")
    if "/" in node.name and not node.graph.nodes[1:]:
        caption = node.name
    if caption := fit(caption, "note", max(_LONGEST, face.width - 2 * _PAD), keep_end=True):
        face.texts.append(Text(_PAD, 31, "note", caption))
        face.width, face.height = max(face.width, width(caption, "note") + 2 * _PAD), 38
    face.width = 2 * round(face.width / 2)
    return face


def _weights(node: Node, folding: Folding, names: notes.DimensionNames) -> list[tuple[str, Value]]:
    """The first two weights of different shapes. One that is only cast or transposed shows as stored."""
    shown: dict[str, Value] = {}
    for value in node.outputs if node.op_type == "Constant" else node.inputs:
        if not value or (folding.has_edge(value) and value.producer is not node):
            continue
        if behind := folding.weights_behind(value):
            if folding.is_fixed(value) and (shape := behind[0].shape) and not _is_setting(node, value):
                shown.setdefault(fit(names.product(shape), "chip", _LONGEST), behind[0])
        elif shape := made_up_weight(value):
            shown.setdefault(names.product(shape), value)
    return list(shown.items())[:2]


def _is_setting(node: Node, value: Value) -> bool:
    return node.op_type in ("Resize", "Upsample") and value is not node.inputs[0]


def _fitted_title(item: Item) -> str:
    """A path is cut at its start, and a run keeps its count."""
    assert item.group
    start = item.group.title_without_count
    count = item.group.title.removeprefix(start)
    return fit(start, "title", _LONGEST, keep_end="/" in item.name) + count


def _group_face(item: Item) -> Face:
    title = _fitted_title(item)
    tally = item.tally
    facts = (
        [f"{short_count(tally.parameters)} params"] if tally.parameters and not tally.has_stand_ins else []
    )
    if item.node and (item.name or notes.is_telling(item.node)):
        facts.insert(0, fit(item.name or item.node.name, "note", 120, keep_end=True))
    facts.append(plural(item.count - bool(item.node), "node"))
    note = " · ".join(facts)
    size = max(150, _TOGGLE + max(width(title, "title"), width(note, "note")) + _PAD + 2)
    face = Face(
        2 * round(size / 2),
        42,
        [Text(_TOGGLE + 2, 16.5, "title", title), Text(_TOGGLE + 2, 30, "note", note)],
    )
    families: Counter[str] = Counter()
    for operator, count in tally.unfolded_operators.items():
        families[family_of(tally.examples[operator])] += count
    face.mix = [
        (family, round(families[family] / len(item.units), 3)) for family in COLOURS if families[family]
    ]
    return face


def header_of(item: Item) -> tuple[Text, float]:
    """The title of an open group, and the width that edges must leave to it."""
    title = _fitted_title(item)
    return Text(_TOGGLE + 2, 16.5, "title", title), _TOGGLE + width(title, "title") + _PAD


def _type_words(known: ValueType, names: notes.DimensionNames) -> str:
    return str(known._replace(shape=None)) + (
        "" if known.shape is None else f"[{', '.join(names.sizes(known.shape))}]"
    )


def _centred(words: str, style: str, y: float, room: float) -> Text:
    return Text((room - width(words, style)) / 2, y, style, words)


def _pill_face(item: Item, value: Value, names: notes.DimensionNames) -> Face:
    title = fit(item.name or "(no name)", "title", _LONGEST, keep_end=True)
    known = value.stated_type
    note = "not defined" if item.kind == "missing" else ""
    if known and item.kind != "stub" and not note:
        note = fit(_type_words(known, names), "note", _LONGEST + 30)
    size = 2 * round((max(width(title, "title"), width(note, "note"), 24) + 28) / 2)
    texts = [_centred(title, "title", 15.5, size), *[_centred(note, "note", 28, size)] * bool(note)]
    return Face(size, 35 if note else 23, texts)


def with_type(pill: Face, known: ValueType | None, names: notes.DimensionNames) -> Face:
    """The inferred type in place of the stored one, unless it says less or has no room."""
    words = _type_words(known, names) if known and known.shape is not None and None not in known.shape else ""
    if not words or width(words, "note") > pill.width - 12:
        return pill
    return replace(pill, texts=[pill.texts[0], _centred(words, "note", 28, pill.width)])

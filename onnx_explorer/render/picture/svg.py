"""A scene as a self-contained SVG, with no script."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from markupsafe import Markup

from onnx_explorer.scene.faces import Chip, Face, Text
from onnx_explorer.scene.metrics import FONT, STYLES, printable
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.scene.scene import Badge, Box, Edge, Scene

Theme = Literal["light", "dark", "auto"]

_MARGIN = 14
_LONGEST_TOOLTIP = 1000

_PAGE = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    '<style>{style}</style><rect class="paper" width="{width}" height="{height}"/>'
    '<g transform="translate({margin} {margin})">{drawing}</g></svg>'
)
_BOX = Markup('<g transform="translate({:.1f} {:.1f})"><title>{}</title>{}</g>')
_OUTLINE = Markup('<rect width="{:.1f}" height="{:.1f}" rx="{}" class="{}"/>')
_TINT = Markup(
    '<rect width="{:.1f}" height="{:.1f}" rx="{}" fill="{colour}" stroke="{colour}" class="tint"/>'
)
_STRIP = Markup('<rect x="{:.1f}" y="{}" width="{:.1f}" height="2.5" fill="{}"/>')
_CHIP = Markup('<rect x="{:.1f}" y="{}" width="{:.1f}" height="15" rx="3" class="chip-box"/>')
_BADGE = Markup('<rect x="{:.1f}" y="-8" width="{:.1f}" height="13" rx="6.5" fill="{}"/>')
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>')
_ARROW = Markup('<path class="{}" d="{}"/><path class="arrow" d="M{:.1f} {:.1f}l-3.2-6h6.4z"/>')
_OPEN_SIGN = Markup('<path class="toggle" d="M9 10l4 4 4-4"/>')
_CLOSED_SIGN = Markup('<path class="toggle" d="M11 8l4 4-4 4"/>')


class _Palette(NamedTuple):
    paper: str
    ink: str


_LIGHT = _Palette("#ffffff", "#1c2128")
_DARK = _Palette("#111111", "#eceff3")


def to_svg(scene: Scene, theme: Theme) -> str:
    frames = [_box(box) for box in scene.boxes if box.is_open]
    edges = [_edge(edge) for edge in scene.edges]
    boxes = [_box(box) for box in scene.boxes if not box.is_open]
    drawing = Markup("\n").join([*frames, *edges, *boxes])
    width, height = size_of(scene)
    style = Markup(_style(theme))
    return str(_PAGE.format(width=width, height=height, style=style, margin=_MARGIN, drawing=drawing))


def size_of(scene: Scene) -> tuple[int, int]:
    """The width and height of its SVG."""
    return round(scene.width) + 2 * _MARGIN, round(scene.height) + 2 * _MARGIN


def tooltip(box: Box) -> str:
    part = box.item.node or box.item.value
    name = part.id if part else box.item.name
    return printable(name[:_LONGEST_TOOLTIP])


# Style.


def _style(theme: Theme) -> str:
    rules = [
        f"text{{font-family:{FONT};white-space:pre}}",
        ".edge,.toggle{fill:none;stroke-width:1.2}",
        ".bus{stroke-width:2.4}",
        ".stub,.missing,.measure{stroke-dasharray:4 3}",
    ]
    for name, (size, is_bold) in STYLES.items():
        weight = 600 if is_bold else 400
        rules.append(f".{name}{{font-size:{size}px;font-weight:{weight}}}")
    rules.append(_colour_rules(_DARK if theme == "dark" else _LIGHT))
    if theme == "auto":
        rules.append(f"@media(prefers-color-scheme:dark){{{_colour_rules(_DARK)}}}")
    return "".join(rules)


def _mix(colour: str, share: float, base: str) -> str:
    """`share` of `colour`, and the rest of `base`."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(base[1:]), strict=True)
    return "#" + bytes(round(a * share + b * (1 - share)) for a, b in pairs).hex()


def _colour_rules(palette: _Palette) -> str:
    """The widget's shapes.css makes the same mixes from the page's theme."""
    paper, ink = palette

    def grey(share: float) -> str:
        return _mix(ink, share, paper)

    rules = [
        f".paper{{fill:{paper}}}.title{{fill:{ink}}}.note,.label{{fill:{grey(0.68)}}}.chip{{fill:{grey(0.85)}}}",
        f".edge{{stroke:{grey(0.45)}}}.arrow{{fill:{grey(0.45)}}}.toggle{{stroke:{grey(0.65)}}}",
        f".frame{{fill:{paper};stroke:{grey(0.22)}}}.shaded{{fill:{grey(0.035)}}}",
        f".group{{fill:{grey(0.06)};stroke:{grey(0.38)}}}",
        f".input,.output,.weight,.stub,.missing{{fill:{paper};stroke:{grey(0.6)}}}.missing{{stroke:#e5484d}}",
        f".chip-box{{fill:{paper};fill-opacity:.75}}.tint{{fill-opacity:.16;stroke-width:1.5}}.badge{{fill:#fff}}",
    ]
    rules += [
        f".{name}{{fill:{_mix(hue, 0.17, paper)};stroke:{_mix(hue, 0.8, paper)}}}"
        for name, hue in COLOURS.items()
    ]
    return "".join(rules)


# Shapes.


def _box(box: Box) -> Markup:
    face, radius = box.face, _corner_radius(box)
    parts = [_OUTLINE.format(face.width, face.height, radius, _classes(box))]
    if box.badge:
        parts.append(_TINT.format(face.width, face.height, radius, colour=box.badge.colour))
    if box.item.opens:
        parts.append(_OPEN_SIGN if box.is_open else _CLOSED_SIGN)
    parts += _family_strips(face)
    parts += map(_chip, face.chips)
    if box.badge:
        parts.append(_badge(box.badge))
    parts += map(_text, face.texts)
    return _BOX.format(box.x, box.y, tooltip(box), Markup().join(parts))


def _classes(box: Box) -> str:
    kind: str = box.item.kind
    if box.is_open:
        kind = "frame"
    elif kind == "node":
        kind = box.face.family
    return f"{kind} shaded" if box.is_shaded else kind


def _corner_radius(box: Box) -> float:
    if box.is_open or box.item.kind == "group":
        return 7
    if box.item.values:
        return min(box.face.height / 2, 14)
    return 5


def _family_strips(face: Face) -> Iterator[Markup]:
    """Along the bottom of a closed group: the share of each family of operators in it."""
    x = 8.0
    for family, share in face.mix:
        length = share * (face.width - 16)
        yield _STRIP.format(x, face.height - 6.5, length, COLOURS[family])
        x += length


def _chip(chip: Chip) -> Markup:
    words = Text(chip.x + 4.5, chip.y + 11, "chip", chip.words)
    return _CHIP.format(chip.x, chip.y, chip.width) + _text(words)


def _badge(badge: Badge) -> Markup:
    words = Text(badge.x + 4.5, 1.7, "badge", badge.words)
    return _BADGE.format(badge.x, badge.width, badge.colour) + _text(words)


def _text(text: Text) -> Markup:
    return _TEXT.format(text.x, text.y, text.style, text.words)


def _edge(edge: Edge) -> Markup:
    classes = "edge measure" if edge.shape_only else "edge"
    if edge.is_bus:
        classes += " bus"
    arrow = _ARROW.format(classes, edge.path, *edge.points[-1])
    if not edge.label:
        return arrow
    x, y = edge.points[0]
    return arrow + _text(Text(x + 5, y + 11, "label", edge.label))

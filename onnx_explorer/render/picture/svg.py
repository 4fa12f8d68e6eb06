"""A scene as a self-contained SVG, with no script."""

from typing import Literal, NamedTuple

from markupsafe import Markup

from onnx_explorer.scene.faces import Text
from onnx_explorer.scene.metrics import FONT, STYLES, printable
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.scene.scene import Box, Edge, Scene

Theme = Literal["light", "dark", "auto"]

MARGIN = 14


class _Palette(NamedTuple):
    paper: str
    ink: str


_LIGHT, _DARK = _Palette("#ffffff", "#1c2128"), _Palette("#111111", "#eceff3")


def _mix(colour: str, share: float, base: str) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(base[1:]), strict=True)
    return "#" + bytes(round(a * share + b * (1 - share)) for a, b in pairs).hex()


def _colour_rules(palette: _Palette) -> str:
    """The widget's graph.css makes the same mixes from the page's theme."""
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


def _style(theme: Theme) -> str:
    sizes = "".join(
        f".{name}{{font-size:{size}px;font-weight:{600 if bold else 400}}}"
        for name, (size, bold) in STYLES.items()
    )
    style = f"text{{font-family:{FONT};white-space:pre}}.edge,.toggle{{fill:none;stroke-width:1.2}}"
    style += f".stub,.missing,.measure{{stroke-dasharray:4 3}}{sizes}{_colour_rules(_DARK if theme == 'dark' else _LIGHT)}"
    return style + (f"@media(prefers-color-scheme:dark){{{_colour_rules(_DARK)}}}" if theme == "auto" else "")


def _text(text: Text) -> Markup:
    return Markup('<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>').format(*text)


def tooltip(box: Box) -> str:
    item = box.item
    return printable((item.node.id if item.node else item.value.id if item.value else item.name)[:1000])


def _box(box: Box) -> Markup:
    item, face = box.item, box.face
    kind = "frame" if box.is_open else face.family if item.kind == "node" else item.kind
    kind += " shaded" * box.is_shaded
    radius = min(face.height / 2, 14) if item.value else 7 if item.kind == "group" else 5
    parts = [
        Markup('<rect width="{:.1f}" height="{:.1f}" rx="{}" class="{}"/>').format(
            face.width, face.height, radius, kind
        )
    ]
    if item.kind == "group":
        parts.append(
            Markup('<path class="toggle" d="{}"/>').format(
                "M9 10l4 4 4-4" if box.is_open else "M11 8l4 4-4 4"
            )
        )
    x = 8.0
    for family, share in face.mix:
        length = share * (face.width - 16)
        strip = Markup('<rect x="{:.1f}" y="{}" width="{:.1f}" height="2.5" fill="{}"/>')
        parts.append(strip.format(x, face.height - 6.5, length, COLOURS[family]))
        x += length
    for chip in face.chips:
        parts.append(
            Markup('<rect x="{:.1f}" y="{}" width="{:.1f}" height="15" rx="3" class="chip-box"/>').format(
                *chip[:3]
            )
        )
        parts.append(_text(Text(chip.x + 4.5, chip.y + 11, "chip", chip.words)))
    if badge := box.badge:
        tint = Markup(
            '<rect width="{:.1f}" height="{:.1f}" rx="{}" fill="{colour}" stroke="{colour}" class="tint"/>'
        )
        parts.insert(1, tint.format(face.width, face.height, radius, colour=badge.colour))
        parts.append(
            Markup('<rect x="{:.1f}" y="-8" width="{:.1f}" height="13" rx="6.5" fill="{}"/>').format(
                badge.x, badge.width, badge.colour
            )
        )
        parts.append(_text(Text(badge.x + 4.5, 1.7, "badge", badge.words)))
    parts += map(_text, face.texts)
    group = Markup('<g transform="translate({:.1f} {:.1f})"><title>{}</title>{}</g>')
    return group.format(box.x, box.y, tooltip(box), Markup().join(parts))


def _edge(edge: Edge) -> Markup:
    (x, y), end = edge.points[0], edge.points[-1]
    line = Markup('<path class="edge{}" d="{}"/><path class="arrow" d="M{:.1f} {:.1f}l-3.2-6h6.4z"/>')
    label = _text(Text(x + 5, y + 11, "label", edge.label)) if edge.label else Markup()
    return line.format(" measure" if edge.shape_only else "", edge.path, *end) + label


def size_of(scene: Scene) -> tuple[int, int]:
    return round(scene.width) + 2 * MARGIN, round(scene.height) + 2 * MARGIN


def to_svg(scene: Scene, theme: Theme) -> str:
    frames = [_box(box) for box in scene.boxes if box.is_open]
    boxes = [_box(box) for box in scene.boxes if not box.is_open]
    page = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}"><style>{2}</style>'
        '<rect class="paper" width="{0}" height="{1}"/><g transform="translate({3} {3})">{4}</g></svg>'
    )
    drawing = Markup("\n").join([*frames, *map(_edge, scene.edges), *boxes])
    return str(page.format(*size_of(scene), Markup(_style(theme)), MARGIN, drawing))

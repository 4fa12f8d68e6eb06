"""A scene as JSON for the browser. frontend/types.js describes the fields."""

from collections.abc import Iterable

from onnx_explorer.render.json_data import Json, JsonObject
from onnx_explorer.render.picture.svg import tooltip
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.scene.scene import Box, Edge, Scene


def scene_json(diagram: Diagram, scene: Scene) -> JsonObject:
    trail = reversed([diagram.focus, *diagram.focus.ancestors()])
    legend: Json = None
    if scene.overlay:
        legend = (scene.overlay.title, scene.overlay.legend)
    return {
        "width": scene.width,
        "height": scene.height,
        "colours": dict(COLOURS.items()),
        "legend": legend,
        "trail": [(item.key, _crumb(item)) for item in trail],
        "boxes": [_box(box) for box in scene.boxes],
        "edges": [_edge(edge) for edge in scene.edges],
    }


def _crumb(group: Item) -> str:
    """A group's title. One that is titled by what it does also gets its name, if a number in that tells it apart."""
    call = group.node
    if call and call.callee and len(call.callee.hosts) > 1:  # All calls of a function have one title.
        return f"{call.id} ({group.title})"
    is_numbered = any(map(str.isdigit, group.name))
    if group.parent and is_numbered and group.name not in group.title:
        return f"{group.name} ({group.title})"
    return group.title


def _box(box: Box) -> JsonObject:
    """What a box lacks is left out, to keep a large picture small."""
    item, face = box.item, box.face
    fields: JsonObject = {
        "key": item.key,
        "kind": "frame" if box.is_open else item.kind,
        "area": _rounded((box.x, box.y, face.width, face.height)),
        "texts": [_rounded(text) for text in face.texts],
        "tip": tooltip(box),
    }
    if item.kind == "node":
        fields["family"] = face.family
    if item.family:
        fields["opens"] = True
    if face.chips:
        fields["chips"] = [_rounded(chip) for chip in face.chips]
    if face.mix:
        fields["mix"] = face.mix
    if box.is_shaded:
        fields["shaded"] = True
    if box.badge:
        fields["badge"] = _rounded(box.badge)
    return fields


def _edge(edge: Edge) -> JsonObject:
    across = [x for x, _ in edge.points]
    fields: JsonObject = {
        "from": edge.source.key,
        "to": edge.target.key,
        "value": edge.values[0].id,
        "path": edge.path,
        "ends": _rounded((*edge.points[0], *edge.points[-1])),
        "across": _rounded((min(across), max(across))),
    }
    if edge.is_bus:
        fields["bus"] = [value.id for value in edge.values]
    for end in (edge.source, edge.target):
        if end.family and len(edge.values) > 1:
            fields["family"] = end.key
    if edge.label:
        fields["label"] = edge.label
    if edge.shape_only:
        fields["dashed"] = True
    return fields


def _rounded(fields: Iterable[float | str]) -> list[float | str]:
    return [round(each, 1) if isinstance(each, float) else each for each in fields]

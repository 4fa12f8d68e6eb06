"""A scene as JSON for the browser. frontend/types.js describes the fields."""

from typing import Any

from onnx_explorer.render.picture.svg import tooltip
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.scene.scene import Box, Edge, Scene


def _rounded(fields: tuple[Any, ...]) -> list[Any]:
    return [round(each, 1) if isinstance(each, float) else each for each in fields]


def _box(box: Box) -> dict[str, Any]:
    item, face = box.item, box.face
    fields = {
        "key": item.key,
        "kind": "frame" if box.is_open else item.kind,
        "area": _rounded((box.x, box.y, face.width, face.height)),
        "texts": list(map(_rounded, face.texts)),
        "tip": tooltip(box),
    }
    extras = {
        "family": item.kind == "node" and face.family,
        "chips": list(map(_rounded, face.chips)),
        "mix": face.mix,
        "shaded": box.is_shaded,
        "badge": box.badge and _rounded(box.badge),
    }
    return fields | {name: value for name, value in extras.items() if value}


def _edge(edge: Edge) -> dict[str, Any]:
    across = [x for x, _ in edge.points]
    fields = {
        "from": edge.source.key,
        "to": edge.target.key,
        "value": edge.values[0].id,
        "path": edge.path,
        "ends": _rounded((*edge.points[0], *edge.points[-1])),
        "across": _rounded((min(across), max(across))),
    }
    return fields | {
        name: value for name, value in (("label", edge.label), ("dashed", edge.shape_only)) if value
    }


def scene_data(diagram: Diagram, scene: Scene) -> dict[str, Any]:
    trail = [diagram.focus, *diagram.focus.ancestors()][::-1]
    return {
        "width": scene.width,
        "height": scene.height,
        "colours": COLOURS,
        "legend": scene.overlay and (scene.overlay.title, scene.overlay.legend),
        "trail": [(item.key, item.title) for item in trail],
        "boxes": list(map(_box, scene.boxes)),
        "edges": list(map(_edge, scene.edges)),
    }

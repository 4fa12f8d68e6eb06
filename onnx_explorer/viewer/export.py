"""`ox.export`: the explorer as one HTML file, with every answer that it may need worked out beforehand."""

import base64
import gzip
import json
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path, write_pieces
from onnx_explorer.formats.load import load
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.progress import with_progress
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import LinkedPage, name_of
from onnx_explorer.render.picture.scene_json import scene_data
from onnx_explorer.render.results.selection_panel import describe_selection
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.wording import byte_size

T = TypeVar("T")

MOST_NODES = 30_000
MOST_FILE_BYTES = 50_000_000
_MOST_PREVIEW_BYTES = 40_000_000  # before compression
_LONGER_LISTS = 10


class _ExportedPage(LinkedPage):
    def __init__(self, types: Types, previews: bool) -> None:
        super().__init__(types)
        self.shows_values, self._room = previews, _MOST_PREVIEW_BYTES

    def _tensor(self, source: TensorSource) -> Markup:
        if not self.shows_values or self._room <= 0:
            why = (
                "Its values are left out of this file."
                if not self.shows_values
                else "This file has no room for its preview."
            )
            return join([tag("div", source.readings[0].summary), muted(why)])
        preview = super()._tensor(source)
        self._room -= len(preview)
        return preview

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        return super().paged(items, size * _LONGER_LISTS, show)

    def group_actions(self, key: int) -> Markup:
        return tag("div.actions", tag("button", "Step into", data_action="step", data_key=key))


def export(thing: Any, path: str | os.PathLike[str], *, previews: bool = True) -> None:
    """Write a model, report, summary, diff, trace, comparison or profile as one HTML file that needs no kernel or network.

    It holds the statistics and first values of every weight and traced value, unless `previews` is False.
    """
    path = target_path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise Error(f"The export is a web page. End the name {path.name!r} in .html.")
    subject = subject_of(thing) or Subject(load(thing))
    contents = with_progress(_contents(subject, previews), "Exporting")
    packed = base64.b64encode(
        gzip.compress(json.dumps(contents, separators=(",", ":")).encode(), 6, mtime=0)
    ).decode()
    if len(packed) > MOST_FILE_BYTES:
        raise Error(
            f"The page would be {byte_size(len(packed))}, and the limit is {byte_size(MOST_FILE_BYTES)}. "
            "Use previews=False, or ox.extract a part."
        )
    notice = (
        "This file holds previews of weights and values."
        if previews
        else "Previews of weights and values are left out of this file."
    )
    page = Markup(frontend.source("page.html")).format(
        title=subject.model.title, notice=notice, contents=packed, script=Markup(frontend.source("page.js"))
    )
    write_pieces(path, [page.encode(errors="replace")])


def _contents(subject: Subject, previews: bool) -> Steps[dict[str, Any]]:
    """frontend/offline.js describes them."""
    model = subject.model
    too_many = Error(
        f"An export holds up to {MOST_NODES:,} nodes. Use ox.extract to export a part, or ox.explore."
    )
    if len(model.nodes_by_id) > MOST_NODES:
        raise too_many
    subject.types = types = subject.types_to_draw()
    diagram, page, overlay = Diagram(model), _ExportedPage(types, previews), subject.overlay
    outline, scenes = diagram.outline, {}
    pending = [outline.root]
    for group in pending:
        diagram.opened.clear()
        diagram.step_into(group)
        scenes[group.key] = scene_data(diagram, diagram.scene(types, overlay))
        pending += [child for child in outline.children(group) if child.kind == "group"]
        if len(outline.items) > 4 * MOST_NODES:  # Each call of a function shows all of it.
            raise too_many
    panels = {"": describe_selection(subject, None, None, page)}
    homes: dict[str, int] = {}
    parts: list[Node | Value] = [*model.inputs, *model.outputs, *model.walk(), *model.values_by_id.values()]
    for done, part in enumerate(dict.fromkeys(parts)):
        item = outline.item_of(part) if isinstance(part, Node) else outline.item_for(part)
        panels[_address(part)] = describe_selection(subject, item, part, page)
        homes |= {_address(part): item.key} if item else {}
        yield done / len(parts)
    panels |= {
        f"group:{item.key}": describe_selection(subject, item, None, page)
        for item in pending
        if not item.node
    }

    def address(item: Item) -> str:
        part = item.node or item.value
        return _address(part) if part else f"group:{item.key}"

    return {
        "loader": frontend.loader(),
        "bundle": frontend.bundle("offline.js"),
        "scenes": scenes,
        "panels": panels,
        "homes": homes,
        "items": [(item.parent.key if item.parent else None, address(item)) for item in outline.items],
        "names": [
            (_address(part), getattr(part, "op_type", "value"), name_of(part))
            for part in dict.fromkeys(parts)
        ],
        "start": _address(subject.start) if subject.start else "",
    }


def _address(part: Node | Value) -> str:
    return f"{'node' if isinstance(part, Node) else 'value'}:{part.id}"

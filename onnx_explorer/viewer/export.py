"""`ox.export`: the explorer as one HTML file, with every answer that it may need worked out beforehand."""

import base64
import gzip
import json
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from markupsafe import Markup

from onnx_explorer import frontend
from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path, write_pieces
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.progress import with_progress
from onnx_explorer.render.json_data import JsonObject
from onnx_explorer.render.markup import muted, tag
from onnx_explorer.render.page import LinkedPage
from onnx_explorer.render.panel.edit_log import describe_edits
from onnx_explorer.render.picture.scene_json import scene_json
from onnx_explorer.render.results.selection_panel import describe_selection
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels, Labels
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.render.view import View, Viewable, view_of
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.search import Search
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.search_json import rules_json
from onnx_explorer.wording import byte_size

T = TypeVar("T")

MOST_NODES = 30_000
MOST_FILE_BYTES = 50_000_000
_MOST_BOXES_PER_NODE = 4  # Each call of a function shows all of it, so boxes can far outnumber nodes.
_MOST_PREVIEW_BYTES = 40_000_000  # before compression
_LONGER_LISTS = 10


def export(
    thing: Viewable, path: str | os.PathLike[str], *, previews: bool = True, labels: Labels | None = None
) -> None:
    """Write a model, report, summary, diff, trace, comparison or profile as one HTML file that needs no kernel or network.

    The page of an explorer opens on what the explorer shows.
    It holds the statistics and first values of every weight and traced value, unless `previews` is False.
    `labels` is as for `ox.explore`. Without it, an explorer's own are used.
    """
    path = target_path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise Error(f"The export is a web page. End the name {path.name!r} in .html.")
    with view_of(thing) as view:
        names = view.subject.labels if labels is None else view.subject.checked_labels(labels)
        packed = _packed(with_progress(_contents(view, previews, names), "Exporting"))
    if previews:
        notice = "This file holds previews of weights and values."
    else:
        notice = "Previews of weights and values are left out of this file."
    page = Markup(frontend.source("page.html")).format(
        title=view.subject.model.title,
        notice=notice,
        contents=packed,
        script=Markup(frontend.source("page.js")),
    )
    write_pieces(path, [page.encode(errors="replace")])


def _packed(contents: JsonObject) -> str:
    """As frontend/page.js unpacks it."""
    text = json.dumps(contents, separators=(",", ":"))
    packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
    if len(packed) > MOST_FILE_BYTES:
        raise Error(
            f"The page would be {byte_size(len(packed))}, and the limit is {byte_size(MOST_FILE_BYTES)}. "
            "Use previews=False, or ox.extract a part."
        )
    return packed


def _contents(view: View, previews: bool, labels: AxisLabels) -> Steps[JsonObject]:
    """`Contents` in frontend/offline.js."""
    subject, diagram, model = view.subject, view.diagram, view.subject.model
    if len(model.nodes_by_id) > MOST_NODES:
        raise _too_many_nodes()
    types = subject.types_to_draw()
    focus = diagram.focus
    shown = {} if view.is_first else {focus: scene_json(diagram, diagram.scene(types, subject.overlay))}
    scenes = _scene_inside_each_group(diagram, subject, types) | shown

    page = _ExportedPage(types, previews, labels)
    selections = _Selections(subject, page)
    selections.add(
        None, None, tag("div.editing", describe_edits(view.edits, page)) if view.edits.done else ""
    )
    # The model's inputs and outputs come first, since the room for previews may run out.
    in_order: list[Node | Value] = [
        *model.inputs,
        *model.outputs,
        *model.walk(),
        *model.values_by_id.values(),
    ]
    parts = dict.fromkeys(in_order)
    for done, part in enumerate(parts):
        selections.add(diagram.outline.box_of(part), part)
        yield done / len(parts)
    for group in scenes:
        if not group.node:
            selections.add(group, None)

    position_of = selections.positions
    return {
        "loader": frontend.loader(),
        "bundle": frontend.bundle("offline.js"),
        "scenes": {str(group.key): scene for group, scene in scenes.items()},
        "selections": selections.as_json,
        "nodes": [(node.id, position_of[node]) for node in model.walk()],
        "values": [(value.id, position_of[value]) for value in model.values_by_id.values()],
        "items": [
            (item.parent.key if item.parent else None, position_of[item.node or item.value or item])
            for item in diagram.outline.items
        ],
        "start": position_of[view.part or view.item],
        "place": None if view.is_first else {"focus": focus.key, "key": view.item.key if view.item else None},
        "search": rules_json(Search(diagram.outline)),
    }


def _scene_inside_each_group(diagram: Diagram, subject: Subject, types: Types) -> dict[Item, JsonObject]:
    outline, overlay = diagram.outline, subject.overlay
    scenes = {}
    groups = [outline.root]
    for group in groups:  # It grows as it goes.
        diagram.opened.clear()
        diagram.step_into(group)
        scenes[group] = scene_json(diagram, diagram.scene(types, overlay))
        for family in [
            item for item in (*outline.children(group), *outline.border_families(group)) if item.family
        ]:
            diagram.toggle(family)
            scenes[family] = scene_json(diagram, diagram.scene(types, overlay))
            diagram.toggle(family)
        groups += [child for child in outline.children(group) if child.kind == "group"]
        if len(outline.items) > _MOST_BOXES_PER_NODE * MOST_NODES:
            raise _too_many_nodes()
    return scenes


def _too_many_nodes() -> Error:
    return Error(
        f"An export holds up to {MOST_NODES:,} nodes. Use ox.extract to export a part, or ox.explore."
    )


class _Selections:
    """All that can be selected, each with its panel."""

    def __init__(self, subject: Subject, page: LinkedPage) -> None:
        self.as_json: list[JsonObject] = []
        self.positions: dict[Node | Value | Item | None, int] = {}
        self._subject = subject
        self._page = page

    def add(self, item: Item | None, part: Node | Value | None, above: str = "") -> None:
        """A part with its box, a group with no part, or neither for the overview."""
        self.positions[part or item] = len(self.as_json)
        self.as_json.append(
            {
                "key": item.key if item else None,
                "value": part.id if isinstance(part, Value) else None,
                "panel": above + describe_selection(self._subject, item, part, self._page),
            }
        )


class _ExportedPage(LinkedPage):
    """Its links work, but it has no kernel to ask for more: so its lists are longer, and its tensors static."""

    def __init__(self, types: Types, previews: bool, labels: AxisLabels) -> None:
        super().__init__(types, labels=labels)
        self.shows_values = previews
        self._room_for_previews = _MOST_PREVIEW_BYTES

    def _tensor(self, source: TensorSource) -> Markup:
        summary = tag("div", source.readings[0].summary)
        if not self.shows_values:
            return summary + muted("Its values are left out of this file.")
        if self._room_for_previews <= 0:
            return summary + muted("This file has no room for its preview.")
        preview = super()._tensor(source)
        self._room_for_previews -= len(preview)
        return preview

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        return super().paged(items, size * _LONGER_LISTS, show)

    def group_actions(self, key: int) -> Markup:
        return tag("div.actions", tag("button", "Step into", data_action="step", data_key=key))

"""Keep the modules of two merged models apart in the picture: both may have an `encoder`."""

from pathlib import PurePath

from onnx import GraphProto, NodeProto, StringStringEntryProto

from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.scopes import MERGED_FROM, scopes
from onnx_explorer.wording import text


def labels_of(first: Model, second: Model) -> tuple[str, str]:
    """A group's title for each: its file's name, if those tell them apart."""
    ours, theirs = PurePath(first.source.name).stem, PurePath(second.source.name).stem
    if ours and theirs and ours != theirs:
        return ours, theirs
    return "first", "second"


def keep_scopes_apart(first: Draft, second: Draft, labels: tuple[str, str]) -> None:
    """Where groups would mix, each node notes its model. Names are left alone, as people know nodes by them."""
    were_merged = any(_note(draft.proto.graph) for draft in (first, second))
    if not were_merged and _outermost(first.original).isdisjoint(_outermost(second.original)):
        return
    for draft, label in zip((first, second), labels, strict=True):
        graph = draft.proto.graph
        parts: list[GraphProto | NodeProto] = [graph, *graph.node]
        for part in parts:
            earlier = _note(part)
            if earlier is None:
                part.metadata_props.add(key=MERGED_FROM, value=label)
            else:
                earlier.value = f"{label}/{text(earlier.value)}"


def _outermost(model: Model) -> set[str]:
    return {scope[0] for scope in scopes(running_order(model.graph)).values() if scope}


def _note(part: GraphProto | NodeProto) -> StringStringEntryProto | None:
    return next((entry for entry in part.metadata_props if entry.key == MERGED_FROM), None)

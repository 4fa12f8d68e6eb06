"""What a picture or an exported page starts from: a model's first view, or what an explorer shows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, runtime_checkable

from onnx_explorer.formats.load import ModelSource
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.panel.edit_log import EditLog
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.subject_choice import GraphResult, static_subject
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.outline import Item


@dataclass
class View:
    """Its holder may open and close the groups of `diagram`. `item` is the selection's box."""

    subject: Subject
    diagram: Diagram
    is_folded: bool
    part: Node | Value | None
    item: Item | None = None
    is_first: bool = True  # If so, nobody has yet opened the way to `part`.
    edits: EditLog = field(default_factory=EditLog)  # that were made in the explorer


@runtime_checkable
class Explorer(Protocol):
    def held_view(self) -> AbstractContextManager[View]:
        """What it shows. The browser's requests wait meanwhile."""


Viewable: TypeAlias = "ModelSource | GraphResult | Explorer"


@contextmanager
def view_of(thing: Viewable, fold: bool | None = None) -> Iterator[View]:
    """With no `fold`, an explorer's view is folded as the explorer is, and any other view is folded."""
    if not isinstance(thing, Explorer):
        subject = static_subject(thing)
        is_folded = fold is None or fold
        yield View(subject, Diagram(subject.model, is_folded), is_folded, subject.start)
        return
    with thing.held_view() as view:
        if fold is None or fold == view.is_folded:
            yield view
        else:
            yield View(view.subject, view.diagram.refolded(fold), fold, view.part)

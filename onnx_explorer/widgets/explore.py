"""`ox.explore`: the widget that suits a thing."""

from __future__ import annotations

import os
import sys
from pathlib import PurePath
from typing import TYPE_CHECKING, cast, overload

from onnx import ModelProto

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import background
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.render.results.subject_choice import GraphResult, subject_of
from onnx_explorer.render.tensor_view.axis_labels import Labels
from onnx_explorer.shapes.inference import get_ready
from onnx_explorer.viewer.explorer_state import ExplorerState
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.widgets.graph_explorer import GraphExplorer
from onnx_explorer.widgets.page_viewer import PageViewer
from onnx_explorer.widgets.served_widget import ServedWidget

if TYPE_CHECKING:
    from onnx_explorer.operators.definition import Operator
    from onnx_explorer.operators.reference import Catalogue
    from onnx_explorer.widgets.operator_browser import OperatorBrowser
    from onnx_explorer.widgets.playground import Playground

_LEAST_HEIGHT = 200
_USUAL_HEIGHT, _TALLEST = 640, 780
_LEAST_SCALE = 0.95  # at which the browser frames a picture
_AROUND_PICTURE = 80  # the toolbar and the margins


@overload
def explore(
    thing: Operator, *, fold: bool = True, height: int | None = None, labels: Labels | None = None
) -> Playground: ...
@overload
def explore(
    thing: Catalogue, *, fold: bool = True, height: int | None = None, labels: Labels | None = None
) -> OperatorBrowser: ...
@overload
def explore(
    thing: ModelSource | GraphResult,
    *,
    fold: bool = True,
    height: int | None = None,
    labels: Labels | None = None,
) -> GraphExplorer: ...
@overload
def explore(
    thing: object, *, fold: bool = True, height: int | None = None, labels: Labels | None = None
) -> ServedWidget: ...
def explore(
    thing: object, *, fold: bool = True, height: int | None = None, labels: Labels | None = None
) -> ServedWidget | Playground | OperatorBrowser:
    """An interactive view of a model, a result such as a report or trace, a tensor, or an operator.

    `fold=False` starts with constants and shape arithmetic shown as nodes. `height` is in pixels.
    Without one it is 640, or up to 780 if a graph's first picture needs that.
    `labels` names the positions along a dimension or axis in the tensor view, as in `{"seq": tokens}`.
    """
    if height is not None and (not isinstance(height, int) or height < _LEAST_HEIGHT):
        raise Error(
            f"height={height!r} will not do. Give a whole number of pixels, at least {_LEAST_HEIGHT}."
        )
    with collector_paused():
        subject = subject_of(thing) or subject_of(_loaded_model(thing))
        if subject:
            if subject.types is None:
                background.warm_up(get_ready)  # It starts while the picture is being made.
            subject.labels = subject.checked_labels(labels)
            state = ExplorerState(subject, fold)
            return GraphExplorer(state, height=height or _height_for(state))
    height = height or _USUAL_HEIGHT
    if isinstance(thing, Shown):
        widget = _operator_widget(thing, height)
        if widget is not None:
            return widget
    return PageViewer(PageState.of_data(thing, labels), height=height)


def prepare() -> None:
    """Spare a kernel's first picture this module's imports, and the start of the worker that infers its shapes."""
    background.warm_up(get_ready)


def _height_for(state: ExplorerState) -> int:
    """Enough to show the whole first picture at a size that can be read, if any reasonable height is."""
    needed = round(state.scene.height * _LEAST_SCALE) + _AROUND_PICTURE
    return min(max(needed, _USUAL_HEIGHT), _TALLEST)


def _operator_widget(thing: Shown, height: int) -> Playground | OperatorBrowser | None:
    # Imported here, so that a model's first picture does not wait for them.
    from onnx_explorer.operators.definition import Operator
    from onnx_explorer.operators.reference import Catalogue
    from onnx_explorer.widgets.operator_browser import OperatorBrowser
    from onnx_explorer.widgets.operator_opening import playground_for

    if isinstance(thing, Operator):
        return playground_for(thing, height)
    if isinstance(thing, Catalogue):
        return OperatorBrowser(thing, height)
    return None


def _loaded_model(thing: object) -> Model | None:
    """None for a thing that is not meant as a model."""
    if isinstance(thing, str | os.PathLike):
        return _model_at(thing)
    if _is_meant_as_model(thing):
        return load(cast("ModelSource", thing))
    return None


def _model_at(path: str | os.PathLike[str]) -> Model | None:
    """None for the file of a tensor."""
    suffix = PurePath(path).suffix.lower()
    if suffix == ".npy":
        return None
    try:
        return load(path)
    except Error:
        if suffix == ".pb":  # The suffix of models and tensors alike.
            return None
        raise


def _is_meant_as_model(thing: object) -> bool:
    """That includes a text file and a PyTorch module, for which `load` says what to do."""
    if isinstance(thing, ModelProto | bytes | bytearray):
        return True
    ir = sys.modules.get("onnx_ir")  # It is slow to import, and whoever has one of its models has done so.
    if ir and isinstance(thing, ir.Model):
        return True
    return any(hasattr(thing, method) for method in ("read", "readinto", "state_dict"))

"""`ox.explore`: the widget that suits a thing."""

import os
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from onnx import ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import is_list_of_values, unwrapped
from onnx_explorer.formats.load import load
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.operators.reference import Catalogue, Operator
from onnx_explorer.render.markup import heading, join
from onnx_explorer.render.panel.data_panel import describe_data, source_of
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.widgets.graph_explorer import GraphExplorer
from onnx_explorer.widgets.page_viewer import PageViewer
from onnx_explorer.widgets.playground import OperatorBrowser, Playground


def explore(thing: Any, *, fold: bool = True, height: int = 640) -> Any:
    """An interactive view of a model, a result such as a report or trace, a tensor, or an operator.

    `fold=False` starts with constants and shape arithmetic shown as nodes. `height` is in pixels.
    """
    if not isinstance(height, int) or height < 200:
        raise Error(f"height={height!r} will not do. Give a whole number of pixels, at least 200.")
    if isinstance(thing, Operator | Catalogue):
        return Playground(thing, height) if isinstance(thing, Operator) else OperatorBrowser(thing, height)
    with collector_paused():
        if subject := subject_of(thing) or subject_of(_as_model(thing)):
            return GraphExplorer(subject, fold, height=height)
    held = unwrapped(thing)
    if held is None or isinstance(held, Mapping) or is_list_of_values(thing, held):
        return PageViewer(lambda page: describe_data(thing, page), type(thing).__name__, height=height)
    source = source_of(held)
    name, summary = source.readings[0].tensor.name, source.readings[0].summary
    return PageViewer(
        lambda page: join([name and heading(name), page.tensor(lambda: source)]), summary, height=height
    )


def _as_model(thing: Any) -> Model | None:
    if isinstance(thing, str | os.PathLike):
        suffix = PurePath(thing).suffix.lower()
        try:
            return None if suffix == ".npy" else load(thing)
        except Error:
            if suffix != ".pb":  # The suffix of models and tensors alike.
                raise
            return None
    is_ir = isinstance(thing, getattr(sys.modules.get("onnx_ir"), "Model", ()))
    is_model = (
        is_ir or isinstance(thing, Model | ModelProto | bytes | bytearray) or hasattr(thing, "readinto")
    )
    is_other = hasattr(thing, "read") or hasattr(thing, "state_dict")  # `load` says what to do with these.
    return load(thing) if is_model or is_other else None

"""`ox.explore`: the widget that suits a thing."""

from typing import Any

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import load
from onnx_explorer.widgets.graph import GraphExplorer


def explore(thing: Any, *, fold: bool = True, height: int = 640) -> GraphExplorer:
    """An interactive view of a model, given as anything that `ox.load` takes.

    `fold=False` starts with constants and shape arithmetic shown as nodes. `height` is in pixels.
    """
    if not isinstance(height, int) or height < 200:
        raise Error(f"height={height!r} will not do. Give a whole number of pixels, at least 200.")
    return GraphExplorer(load(thing), fold, height=height)

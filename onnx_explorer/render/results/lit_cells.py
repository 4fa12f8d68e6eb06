"""A small tensor as tables of cells, in which an output cell lights the input cells that it depends on."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from markupsafe import Markup

from onnx_explorer.operators.trial import MOST_CELLS, Trial
from onnx_explorer.render.markup import muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.exact import exact

_LONGEST_NUMBER = 7  # characters

# The HTML attributes of each cell, by its flat index. frontend/page_viewer.js lights cells by them.
CellAttributes: TypeAlias = Mapping[int, Mapping[str, object]]


def input_attributes(position: int, page: Page) -> CellAttributes:
    if not page.is_live:
        return {}
    return {cell: {"data_source": _cell_name(position, cell)} for cell in range(MOST_CELLS)}


def output_attributes(trial: Trial, position: int, page: Page) -> CellAttributes:
    if not page.is_live or not trial.sources:
        return {}
    return {
        cell: {"data_from": " ".join(_cell_name(*source) for source in sources), "tabindex": 0}
        for cell, sources in trial.sources[position].items()
    }


def _cell_name(position: int, cell: int) -> str:
    return f"{position}:{cell}"


def cell_planes(array: Array, attributes: CellAttributes) -> Markup:
    """A table for each position on the axes before the last two."""
    cells_by_plane = np.arange(array.size).reshape(-1, *np.atleast_2d(array).shape[-2:]).tolist()

    def row(cells: list[int]) -> Markup:
        return tag("tr", *(_cell(array, cell, attributes.get(cell, {})) for cell in cells))

    def label(plane: int) -> Markup:
        if len(cells_by_plane) == 1:
            return Markup()
        index = ", ".join(map(str, np.unravel_index(plane, array.shape[:-2])))
        return muted(f"[{index}, :, :]")

    tables = [
        tag("div", label(plane), tag("table.cells", tag("tbody", *map(row, rows))))
        for plane, rows in enumerate(cells_by_plane)
    ]
    return tag("div.planes", *tables)


def _cell(array: Array, cell: int, attributes: Mapping[str, object]) -> Markup:
    in_full = exact(array.flat[cell]).removesuffix(".0")
    shown = in_full
    if len(in_full) > _LONGEST_NUMBER and category(array.dtype) == "float":
        shown = f"≈{float(array.flat[cell]):.3g}"
    return tag("td", shown, title=in_full, **attributes)

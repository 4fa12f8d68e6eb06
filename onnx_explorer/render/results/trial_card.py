"""A trial in the playground: its inputs and outputs cell by cell, with the cells that each depends on."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import MOST_CELLS, Trial
from onnx_explorer.render.markup import join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.tensors.dtypes import Array, category, described
from onnx_explorer.tensors.exact import exact
from onnx_explorer.wording import listing

_LONGEST_NUMBER = 7  # characters
_NOT_LIT = (
    f"No cells light up here. That needs tensors of at most {MOST_CELLS} elements, and an operator that is "
    "quick, is not random, has no body, and gives a shape that does not depend on its data."
)

# The HTML attributes of each cell, by its flat index. frontend/page_viewer.js lights cells by them.
_CellAttributes: TypeAlias = Mapping[int, Mapping[str, object]]


def describe_trial(example: Example, trial: Trial, page: Page) -> Markup:
    inputs = []
    for position, (name, data) in enumerate(zip(trial.names, example.inputs, strict=True)):
        if data is not None:
            inputs.append(_operand(name, data, _input_attributes(position, page), page))
    return join([tag("div.columns", *inputs), _outputs(trial, page), finding_list(trial.findings, page)])


def describe_stale_trial(
    example: Example, trial: Trial, refused: Sequence[str], refusals: Sequence[Finding], page: Page
) -> Markup:
    """The last trial, under a mark that it is not what the `refused` boxes now hold."""
    mark = tag("strong", "Stale."), f" This is the result from before you changed {listing(refused)}."
    reasons = [tag("div.muted", f"{each.message} {each.hint}") for each in refusals]
    return tag("div.finding.warning", *mark, *reasons) + tag(
        "div.stale", describe_trial(example, trial, page)
    )


def _outputs(trial: Trial, page: Page) -> Markup:
    if not trial.outputs:
        return Markup()
    operands = []
    for position, (name, data) in enumerate(trial.outputs.items()):
        inferred = trial.inferred[position]
        note = " · as inferred" if inferred == described(data) else f" · inferred: {inferred}"
        operands.append(_operand(name, data, _output_attributes(trial, position, page), page, note))
    parts = [tag("div.columns", *operands)]
    if page.is_live and any(trial.sources or ()):
        parts.append(tag("div.muted", "Point at an output cell to light the cells that it depends on."))
    elif page.is_live and trial.sources is None:
        parts.append(tag("div.muted", _NOT_LIT))
    return section("Outputs", *parts)


def _input_attributes(position: int, page: Page) -> _CellAttributes:
    if not page.is_live:
        return {}
    return {cell: {"data_source": _cell_name(position, cell)} for cell in range(MOST_CELLS)}


def _output_attributes(trial: Trial, position: int, page: Page) -> _CellAttributes:
    if not page.is_live or not trial.sources:
        return {}
    return {
        cell: {"data_from": " ".join(_cell_name(*source) for source in sources), "tabindex": 0}
        for cell, sources in trial.sources[position].items()
    }


def _cell_name(position: int, cell: int) -> str:
    return f"{position}:{cell}"


def _operand(name: str, data: object, attributes: _CellAttributes, page: Page, note: str = "") -> Markup:
    title = tag("div", tag("strong", name), " ", tag("span.type", described(data)), note and muted(note))
    if not isinstance(data, np.ndarray) or data.size > MOST_CELLS:
        contents = describe_data(data, page)
    elif data.size:
        contents = _planes(data, attributes)
    else:
        contents = muted("no elements")
    return tag("div.operand", title, contents, data_operand=name)


def _planes(array: Array, attributes: _CellAttributes) -> Markup:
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

"""A trial in the playground: its inputs and outputs cell by cell, with the cells that each depends on."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import MOST_CELLS, Trial
from onnx_explorer.render.markup import join, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.lit_cells import (
    CellAttributes,
    cell_planes,
    input_attributes,
    output_attributes,
)
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.wording import listing

_NOT_LIT = (
    f"No cells light up here. That needs tensors of at most {MOST_CELLS} elements, and an operator that is "
    "quick, is not random, has no body, and gives a shape that does not depend on its data."
)


def describe_trial(example: Example, trial: Trial, page: Page) -> Markup:
    inputs = []
    for position, (name, data) in enumerate(zip(trial.names, example.inputs, strict=True)):
        if data is not None:
            inputs.append(_operand(name, data, input_attributes(position, page), page))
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
        operands.append(_operand(name, data, output_attributes(trial, position, page), page, note))
    parts = [tag("div.columns", *operands)]
    if page.is_live and any(trial.sources or ()):
        parts.append(tag("div.muted", "Point at an output cell to light the cells that it depends on."))
    elif page.is_live and trial.sources is None:
        parts.append(tag("div.muted", _NOT_LIT))
    return section("Outputs", *parts)


def _operand(name: str, data: object, attributes: CellAttributes, page: Page, note: str = "") -> Markup:
    title = tag("div", tag("strong", name), " ", tag("span.type", described(data)), note and muted(note))
    if not isinstance(data, np.ndarray) or data.size > MOST_CELLS:
        contents = describe_data(data, page)
    elif data.size:
        contents = cell_planes(data, attributes)
    else:
        contents = muted("no elements")
    return tag("div.operand", title, contents, data_operand=name)

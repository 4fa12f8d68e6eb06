"""An operator's card, the list of all operators, and the cells of a trial."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from onnx_explorer import ort_info
from onnx_explorer.model.schemas import signature
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.reference import Catalogue, Operator, Parameter, short_type
from onnx_explorer.operators.trial import MOST_CELLS, Trial
from onnx_explorer.patterns.families import family_named
from onnx_explorer.render.draw import Picture
from onnx_explorer.render.markup import facts, heading, join, markdown, muted, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.node_panel import finding_list
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.shapes.infer import Types
from onnx_explorer.tensors.dtypes import category, described
from onnx_explorer.tensors.exact import exact


def _runtime(operator: Operator) -> str:
    runtime, kernels = f"ONNX Runtime {ort_info.version()}", ort_info.kernels_for(operator._schema)
    if not operator.runs:
        return f"{runtime} does not run this version."
    providers = sorted({each.provider.removesuffix("ExecutionProvider") for each in kernels})
    types = sorted(
        {
            short_type(t)
            for each in kernels
            for found in each.type_constraints.values()
            for t in found
            if t.startswith("tensor")
        }
    )
    return (
        f"{runtime} runs it on {' and '.join(providers)}, with {', '.join(types)}."
        if kernels
        else f"{runtime} runs it through simpler operators."
    )


def _parameters(parameters: Sequence[Parameter]) -> Markup:
    def about(each: Parameter) -> Markup:
        option = tag("span.badge", each.option) if each.option != "single" else None
        return join(
            [tag("span.type", short_type(each.type)), option, muted("·"), " ".join(each.description.split())],
            " ",
        )

    return facts((tag("strong", each.name), about(each)) for each in parameters)


def _body(operator: Operator) -> Markup:
    body, schema = operator.function_body, operator._schema
    varies = operator._has_body and not schema.function_opset_versions  # type: ignore[attr-defined]
    typical = " This is the body for a typical one, with float32 inputs and default attributes."
    note = f"It depends on the node.{typical * bool(body)} ox.edit.expand_operator(model, node) gives yours."
    drawing = body and Picture(Diagram(body).scene(Types()), operator.name)._repr_html_()
    return join([tag("p.muted", note) if varies else None, drawing and tag("div.drawing", drawing)])


def describe_operator(operator: Operator) -> Markup:
    attributes = [
        (
            tag("strong", name),
            join(
                [
                    tag("span.type", each.kind),
                    tag("span.badge", "required") if each.required else None,
                    None if each.default is None else tag("span.badge", f"default {each.default!r}"),
                    muted("·"),
                    " ".join(each.description.split()),
                ],
                " ",
            ),
        )
        for name, each in operator.attributes.items()
    ]
    versions = [
        (tag("strong", f"▸ {version}") if version == operator.since_version else version, " ".join(changes))
        for version, changes in operator.changes.items()
    ]
    inference = (
        "It has shape inference." if operator.has_shape_inference else "It has no shape inference of its own."
    )
    return join(
        [
            heading(
                operator.name,
                f"{operator.domain or 'ai.onnx'} · since opset {operator.since_version}",
                COLOURS[family_named(operator.name)],
            ),
            tag("div", tag("code", signature(operator._schema))),
            tag("p.problem", "Withdrawn in this opset.") if operator._schema.deprecated else None,
            markdown(operator.doc),
            tag("p.muted", f"{_runtime(operator)} {inference}"),
            section("Inputs", _parameters(operator.inputs)),
            section("Outputs", _parameters(operator.outputs)),
            section("Attributes", facts(attributes)),
            section(
                "Types",
                facts(
                    (name, ", ".join(map(short_type, types)))
                    for name, types in operator.type_constraints.items()
                ),
            ),
            section("Versions", facts(versions)),
            section("Function body", _body(operator)),
        ]
    )


def describe_catalogue(catalogue: Catalogue) -> Markup:
    domains = itertools.groupby(catalogue.values(), lambda operator: operator.domain or "ai.onnx")
    lists = ((domain, [each.name for each in operators]) for domain, operators in domains)
    sections = (
        section(
            join([domain, muted(f" {len(names)}")]), tag("p", ", ".join(names)), is_open=domain == "ai.onnx"
        )
        for domain, names in lists
    )
    return join([heading("Operators", "ox.explore(ox.op()) searches them"), *sections])


def _cells(data: Any, page: Page, marks: dict[int, dict[str, object]]) -> Markup:
    """`marks` has the attributes of each cell, by its flat index."""
    if not isinstance(data, np.ndarray) or not 0 < data.size <= MOST_CELLS:
        return (
            describe_data(data, page)
            if data is None or not isinstance(data, np.ndarray) or data.size
            else muted("no elements")
        )
    planes = np.arange(data.size).reshape(-1, *np.atleast_2d(data).shape[-2:])

    def cell(at: int) -> Markup:
        whole = exact(data.flat[at]).removesuffix(".0")
        is_rounded = len(whole) > 7 and category(data.dtype) == "float"
        return tag(
            "td", f"≈{float(data.flat[at]):.3g}" if is_rounded else whole, title=whole, **marks.get(at, {})
        )

    def plane(number: int) -> Markup:
        index = (
            ", ".join([*map(str, np.unravel_index(number, data.shape[:-2])), ":", ":"])
            if len(planes) > 1
            else ""
        )
        return tag(
            "div",
            index and muted(f"[{index}]"),
            tag(
                "table.cells", tag("tbody", *(tag("tr", *map(cell, row)) for row in planes[number].tolist()))
            ),
        )

    return tag("div.planes", *map(plane, range(len(planes))))


def describe_trial(example: Example, trial: Trial, page: Page) -> Markup:
    def block(name: str, data: Any, marks: dict[int, dict[str, object]], note: str = "") -> Markup:
        return tag(
            "div.operand",
            tag("div", tag("strong", name), " ", tag("span.type", described(data)), note and muted(note)),
            _cells(data, page, marks),
            data_operand=name,
        )

    def input_marks(position: int) -> dict[int, dict[str, object]]:
        return {at: {"data_source": f"{position}:{at}"} for at in range(MOST_CELLS)} if page.is_live else {}

    inputs = [
        block(name, data, input_marks(at))
        for at, (name, data) in enumerate(zip(trial.names, example.inputs, strict=True))
        if data is not None
    ]
    outputs = []
    for position, (name, data) in enumerate((trial.outputs or {}).items()):
        sources = trial.sources[position] if trial.sources and page.is_live else {}
        marks: dict[int, dict[str, object]] = {
            at: {"data_from": " ".join(f"{i}:{cell}" for i, cell in pairs), "tabindex": 0}
            for at, pairs in sources.items()
        }
        inferred = trial.inferred[position]
        outputs.append(
            block(
                name,
                data,
                marks,
                " · as inferred" if inferred == described(data) else f" · inferred: {inferred}",
            )
        )
    hint = (
        tag("div.muted", "Point at an output cell to light the cells that it depends on.")
        if page.is_live and any(trial.sources or ())
        else None
    )
    return join(
        [
            tag("div.columns", *inputs),
            section("Outputs", tag("div.columns", *outputs), hint) if outputs else None,
            finding_list(trial.findings, page),
        ]
    )

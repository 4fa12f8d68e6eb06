"""Descriptions of a node, a value and a group."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.parameters import parameter_count
from onnx_explorer.model.printing import protobuf_text
from onnx_explorer.model.schemas import Schema, documentation, first_sentence, parameter_name
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.render.markup import (
    facts,
    heading,
    join,
    markdown,
    muted,
    prose,
    section,
    source,
    table,
    tag,
)
from onnx_explorer.render.page import Page, name_of
from onnx_explorer.render.panel.attribute_list import attribute_list
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import plural, text

_ORIGINS = {"input": "input", "initializer": "initializer", "node": "value", "undefined": "undefined name"}
_MOST_USERS = 3


def finding_list(findings: Sequence[Finding], page: Page, model: Model | None = None) -> Markup:
    """With a `model`, each says where it is."""

    def place(finding: Finding) -> Markup | None:
        part = model and (
            model.nodes_by_id.get(finding.node or "") or model.values_by_id.get(finding.value or "")
        )
        return page.link(part) if part else None

    def show(some: Sequence[Finding], _start: int) -> Markup:
        return join(describe_finding(each, place(each)) for each in some)

    return page.paged(findings, 20 if page.is_live else 10, show)


def describe_finding(finding: Finding, place: Markup | None) -> Markup:
    label = tag("div", tag("span.badge", finding.severity), " ", muted(finding.code), " ", place)
    return tag(
        f"div.finding.{finding.severity}", label, tag("div", finding.message), tag("div.muted", finding.hint)
    )


def type_of(value: Value, page: Page) -> Markup:
    """With the values too, if it is a small constant."""
    known = page.types.of(value)
    words = (
        tag("span.type", str(known))
        if known
        else muted("type unknown" if page.types.are_inferred else "type not in the file")
    )
    if page.shows_values and (array := small_constant(value, 8 if value.dtype == "int64" else 4)) is not None:
        listed = ", ".join(exact_list(array))
        return join([words, " = ", tag("code", f"[{listed}]" if array.ndim else listed)])
    return words


def value_list(values: Sequence[Value], page: Page) -> Markup:
    def lines(some: Sequence[Value], _: int) -> Markup:
        return join(tag("div.entry", page.link(value), " ", type_of(value, page)) for value in some)

    return page.paged(values, 12, lines)


def node_list(nodes: Sequence[Node], page: Page) -> Markup:
    return page.paged(
        nodes, 12, lambda some, _: join(tag("div.entry", n.op_type, " ", page.link(n)) for n in some)
    )


def operator_table(counts: Counter[str], examples: Mapping[str, Node], page: Page) -> Markup:
    def rows(some: Sequence[tuple[str, int]], _: int) -> Markup:
        def label(operator: str) -> Markup:
            example = examples[operator]
            dot = tag("span.dot", style=f"background:{COLOURS[family_of(example)]}")
            return join([dot, page.search(operator), muted(f" {example.domain}")])

        return table(["Operator", "Nodes"], [(label(operator), f"{count:,}") for operator, count in some])

    return page.paged(counts.most_common(), 40, rows)


def metadata_list(entries: Sequence[tuple[str, str]], page: Page) -> Markup:
    return page.paged(
        entries, 20, lambda some, _: facts((key, prose(value) or muted("empty")) for key, value in some)
    )


def describe_node(node: Node, page: Page, remarks: Markup | None = None) -> Markup:
    """`remarks` are what a result has to say about it."""
    schema, callee = node.schema, node.callee
    opset = node.graph.opsets.get(node.domain)
    origin = "function" if callee else f"opset {opset}" if opset else ""
    written = documentation(schema) if schema else ""
    meaning = first_sentence(written) if schema else None
    if callee:
        meaning = (
            text(callee.proto.doc_string)
            or f"Calls the model's own function of {plural(len(callee.nodes), 'node')}."
        )
    weights = [v for v in (node.outputs if node.op_type == "Constant" else node.inputs) if v and v.constant]
    largest = max(weights, key=lambda value: math.prod(value.constant.dims), default=None)  # type: ignore[union-attr]
    shown = (
        largest
        if page.is_live and largest and small_constant(largest, 4) is None and largest.dtype != "int64"
        else None
    )
    return join(
        [
            heading(node.op_type, " · ".join(filter(None, (node.domain, origin))), COLOURS[family_of(node)]),
            tag("div.name", name_of(node)),
            remarks,
            tag(
                "p",
                meaning if meaning is not None else "Neither onnx nor ONNX Runtime defines this operator.",
            ),
            prose(text(node.proto.doc_string)),
            section("Inputs", _ports(node, page, schema.inputs if schema else [], inputs=True)),
            section("Attributes", attribute_list(node, page)),
            section("Outputs", _ports(node, page, schema.outputs if schema else [], inputs=False)),
            shown and section("Weight", page.link(shown), page.tensor(lambda: TensorSource.of_weight(shown))),
            written and page.later("Documentation", lambda: markdown(written)),
            section(
                "Metadata",
                metadata_list([(text(e.key), text(e.value)) for e in node.proto.metadata_props], page),
                is_open=False,
            ),
            page.later("Protobuf", lambda: source(protobuf_text(node.proto))) if page.shows_values else None,
        ]
    )


def _ports(node: Node, page: Page, formals: Sequence[Schema.FormalParameter], inputs: bool) -> Markup:
    callee = node.callee
    names = [value.name for value in (callee.inputs if inputs else callee.outputs)] if callee else []

    def port(position: int, value: Value | None) -> tuple[Markup, Markup]:
        label = (
            names[position] if position < len(names) else parameter_name(formals, position) or str(position)
        )
        about = formals[min(position, len(formals) - 1)].description if formals else None
        if value is None:
            return tag("span", label, title=about), muted("omitted")
        others = ([value.producer] if value.producer else []) if inputs else value.consumers
        links = [page.link(other, other.op_type) for other in others[:_MOST_USERS]]
        rest = f" and {len(others) - _MOST_USERS:,} more" if len(others) > _MOST_USERS else ""
        flow = muted(" · from " if inputs else " · to ", join(links, ", "), rest) if others else None
        if value.origin == "undefined":
            flow = tag("span.problem", " not defined")
        return tag("span", label, title=about), join(
            [page.link(value), tag("div", type_of(value, page), flow)]
        )

    values = node.inputs if inputs else node.outputs
    return page.paged(values, 16, lambda some, start: facts(port(start + i, v) for i, v in enumerate(some)))


def describe_value(value: Value, page: Page, remarks: Markup | None = None) -> Markup:
    is_stored = value.is_constant
    role = "weight" if parameter_count(value) else "constant" if is_stored else _ORIGINS[value.origin]
    if value in value.graph.outputs:
        role = "output" if role == "value" else f"{role} and output"
    return join(
        [
            heading(name_of(value), role),
            remarks,
            page.tensor(lambda: TensorSource.of_weight(value))
            if is_stored
            else tag("p", type_of(value, page)),
            tag("p.problem", "No input, weight or node defines this name.")
            if value.origin == "undefined"
            else None,
            prose(_doc_string(value)),
            section("Made by", node_list([value.producer] if value.producer else [], page)),
            section("Used by", node_list(value.consumers, page)),
        ]
    )


def _extraction(item: Item) -> Markup:
    """The call that makes a model of a group in the main graph."""
    if not item.gives or any(value.graph.owner or isinstance(value.graph, Function) for value in item.gives):
        return muted("Only a group of the main graph that gives something can be a model.")
    inputs, outputs = ([value.id for value in side] for side in (item.takes, item.gives))
    return source(f"ox.extract(\n    model,\n    inputs={inputs!r},\n    outputs={outputs!r},\n)")


def _doc_string(value: Value) -> str:
    proto = value.graph.proto
    described = [*getattr(proto, "initializer", ()), *proto.input, *proto.output, *proto.value_info]
    return next(
        (text(each.doc_string) for each in described if getattr(each, "name", None) == value.name), ""
    )


def describe_group(item: Item, page: Page, remarks: Markup | None = None) -> Markup:
    tally = item.tally
    path = "/".join(outer.name for outer in list(item.ancestors())[-2::-1] if outer.name)
    folded = tally.folded
    nodes = f"{item.count:,}" + (f", of which {folded:,} folded" if folded else "")
    return join(
        [
            heading(item.title, "group"),
            facts([("In", path), ("Nodes", nodes), ("Parameters", f"{tally.parameters:,}")]),
            remarks,
            section("Inputs", value_list(item.takes, page)),
            section("Outputs", value_list(item.gives, page)),
            section(
                "Operators",
                operator_table(tally.operators, tally.examples, page),
            ),
            section("Weights", value_list(tally.weights, page)),
            page.later("As a model of its own", lambda: _extraction(item)),
        ]
    )

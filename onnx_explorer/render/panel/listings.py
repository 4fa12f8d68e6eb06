"""Lists that several descriptions share: of findings, values, nodes, operators and metadata."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.port_families import PortFamily, with_families
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.render.controls import Button
from onnx_explorer.render.edit_controls import Fix, FixAll
from onnx_explorer.render.markup import badge, dot, facts, join, muted, prose, table, tag
from onnx_explorer.render.page import Page
from onnx_explorer.scene.metrics import printable
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import shorten

_LONGEST_TITLE = 200


def finding_list(findings: Sequence[Finding], page: Page, model: Model | None = None) -> Markup:
    """With a `model`, each finding says where it is."""

    def link_to_place(finding: Finding) -> Markup | None:
        if model is None:
            return None
        part = model.nodes_by_id.get(finding.node or "") or model.values_by_id.get(finding.value or "")
        return page.link(part) if part else None

    def describe(finding: Finding) -> Markup:
        return describe_finding(finding, link_to_place(finding), _fix_button(finding, page))

    return page.listed(findings, page.findings_at_once, describe)


def _fix_button(finding: Finding, page: Page) -> Markup | None:
    if not page.offers_fix(finding):
        return None
    control = Fix(finding.code, finding.message, finding.node, finding.value)
    return page.buttons([Button("Fix", control, tooltip="A repair that changes no result")])


def fix_all_button(findings: Sequence[Finding], page: Page) -> Markup:
    """Nothing unless several of them can be repaired."""
    if len(list(islice(filter(page.offers_fix, findings), 2))) < 2:
        return Markup()
    return page.buttons([Button("Fix all", FixAll(), tooltip="Every repair that changes no result")])


def describe_finding(finding: Finding, place: Markup | None, fix: Markup | None = None) -> Markup:
    label = tag("div", badge(finding.severity), " ", muted(finding.code), " ", place)
    return tag(
        f"div.finding.{finding.severity}",
        label,
        tag("div", finding.message),
        tag("div.muted", finding.hint.removesuffix(finding.line)),
        finding.line and tag("pre.source.offered", finding.line),
        fix,
    )


def type_of(value: Value, page: Page) -> Markup:
    """A value's type, and the contents of a small constant."""
    known = page.types.of(value)
    declared = value.stated_type
    if declared and _says_more(declared, known) and value in value.graph.outputs:
        words = tag("span.type", str(declared)) + muted(" as declared")
        if known and known.shape and _says_more(known, declared):
            words += muted(f"; inferred {known}")
    elif known:
        words = tag("span.type", str(known))
    elif page.types.are_inferred:
        words = muted("type unknown")
    else:
        words = muted("type not in the file")
    contents = _small_contents(value) if page.shows_values else None
    if contents is None:
        return words
    return join([words, " = ", tag("code", contents)])


def _says_more(one: ValueType, other: ValueType | None) -> bool:
    """Whether it has a size or a rank that the other lacks, and contradicts it nowhere."""
    if other is None:
        return True
    if one.shape is None or other.container or (one.element and other.element not in (0, one.element)):
        return False
    if other.shape is None:
        return True
    if len(one.shape) != len(other.shape):
        return False
    pairs = list(zip(one.shape, other.shape, strict=True))
    if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        return False
    return any(a is not None and b is None for a, b in pairs)


def _small_contents(value: Value) -> str | None:
    most = 8 if value.dtype == "int64" else 4  # Shapes and axes are worth more room.
    array = small_constant(value, most)
    if array is None:
        return None
    numbers = ", ".join(exact_list(array))
    return f"[{numbers}]" if array.ndim else numbers


def value_list(values: Sequence[Value], page: Page) -> Markup:
    return page.listed(values, 12, lambda value: _value_entry(value, page))


def port_list(values: Sequence[Value], page: Page) -> Markup:
    """Inputs or outputs. A family is one entry, which opens to its members."""

    def describe(end: Value | PortFamily) -> Markup:
        if isinstance(end, Value):
            return _value_entry(end, page)
        name = tag("span.name", printable(shorten(end.title, _LONGEST_TITLE)))
        label = tag("summary", name, " ", tag("span.type", end.in_words(page.types.of)))
        return tag("details.entry.family", label, value_list(end.members, page))

    return page.listed(with_families(values), 12, describe)


def _value_entry(value: Value, page: Page) -> Markup:
    return tag("div.entry", page.link(value), " ", type_of(value, page))


def node_list(nodes: Sequence[Node], page: Page) -> Markup:
    return page.listed(nodes, 12, lambda node: tag("div.entry", node.op_type, " ", page.link(node)))


def operator_table(counts: Counter[str], examples: Mapping[str, Node], page: Page) -> Markup:
    """`examples` has a node of each operator, which gives its colour and domain."""

    def row(operator: str, count: int) -> tuple[Markup, str]:
        example = examples[operator]
        label = join([dot(COLOURS[family_of(example)]), page.search(operator), muted(f" {example.domain}")])
        return label, f"{count:,}"

    def rows(some: Sequence[tuple[str, int]], _start: int) -> Markup:
        return table(["Operator", "Nodes"], [row(operator, count) for operator, count in some])

    return page.paged(counts.most_common(), 40, rows)


def metadata_list(entries: Sequence[tuple[str, str]], page: Page) -> Markup:
    def rows(some: Sequence[tuple[str, str]], _start: int) -> Markup:
        return facts((key, prose(value) or muted("empty")) for key, value in some)

    return page.paged(entries, 20, rows)

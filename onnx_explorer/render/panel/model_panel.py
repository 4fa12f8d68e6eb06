"""The description of a whole model."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.model.census import census_of
from onnx_explorer.model.ensembles import tree_count
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.optimizations import RuntimeOptimization
from onnx_explorer.model.printing import protobuf_text
from onnx_explorer.render.markup import badge, facts, heading, join, muted, prose, section, source, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import (
    finding_list,
    fix_all_button,
    metadata_list,
    operator_table,
    port_list,
    value_list,
)
from onnx_explorer.scene.metrics import printable
from onnx_explorer.scene.shape_text import ShapeText
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.wording import byte_size, listing, plural, short_count, text


def describe_model(model: Model, findings: Sequence[Finding], page: Page, controls: Markup) -> Markup:
    proto, census = model.skeleton, census_of(model)
    doc_strings = [text(each) for each in (proto.doc_string, proto.graph.doc_string) if each]
    faults = [each for each in findings if each.severity != "info"]
    notes = [each for each in findings if each.severity == "info"]
    parts = [
        heading(model.title, "model"),
        prose("\n\n".join(doc_strings)),
        _main_facts(model),
        controls,
        section("Findings", fix_all_button(faults, page), finding_list(faults, page, model)),
        section("Runtime optimisations", _optimization_list(model, page)),
        section("Inputs", port_list(model.inputs, page)),
        section("Outputs", port_list(model.outputs, page)),
        section("Short names in the picture", _dimension_key(model, page)),
        section("Trees", page.listed(census.ensembles, 12, lambda node: _ensemble_entry(node, page))),
        section("Operators", operator_table(census.operators, census.examples, page), is_open=page.is_live),
    ]
    if census.initializers:
        title = f"Initializers ({len(census.initializers):,})"
        parts.append(page.later(title, lambda: value_list(census.initializers, page)))
    parts += [
        section("Where inference stopped", finding_list(notes, page, model), is_open=False),
        section("Functions", _function_list(model, page), is_open=False),
        section("Metadata", metadata_list(list(model.metadata.items()), page), is_open=False),
    ]
    if page.shows_values:
        parts.append(page.later("Protobuf", lambda: source(protobuf_text(proto))))
    return join(parts)


def _main_facts(model: Model) -> Markup:
    proto = model.skeleton
    return facts(
        [
            ("Folder", _telling_folder(model)),
            ("Nodes", f"{len(model.nodes_by_id):,}"),
            ("Parameters", _long_and_short(census_of(model).parameters)),
            ("Size", _size(model)),
            ("Opsets", opset_list(model)),
            ("IR version", str(model.ir_version)),
            ("Producer", f"{text(proto.producer_name)} {text(proto.producer_version)}".strip()),
            ("Domain", text(proto.domain)),
            ("Version", str(proto.model_version or "")),
        ]
    )


def _telling_folder(model: Model) -> str:
    """The last folders of a file whose own name says nothing."""
    path = model.source.path
    if path is None or path.stem != "model" or path.name != model.source.name:
        return ""
    if path.parent.name == "onnx":
        return f"{path.parent.parent.name}/onnx"
    return path.parent.name


def _dimension_key(model: Model, page: Page) -> Markup:
    def rows(some: Sequence[tuple[str, str]], _start: int) -> Markup:
        return facts((short, tag("span.name", printable(name))) for short, name in some)

    return page.paged(list(ShapeText(model).key.items()), 12, rows)


def _ensemble_entry(node: Node, page: Page) -> Markup:
    return tag("div.entry", page.link(node), muted(f" {plural(tree_count(node), 'tree')}"))


def _long_and_short(count: int) -> Markup:
    parts = [f"{count:,}"]
    if count >= 10_000:
        parts.append(muted(f" ({short_count(count)})"))
    return join(parts)


def _size(model: Model) -> str:
    sizes = []
    if model.source.size:
        sizes.append(byte_size(model.source.size))
    files = [file for file in model.weights.files.values() if isinstance(file, FileSnapshot)]
    if files:
        sizes.append(f"{byte_size(sum(file.size for file in files))} in {plural(len(files), 'data file')}")
    return " + ".join(sizes)


def opset_list(model: Model) -> Markup:
    """The opsets in use. ONNX Runtime imports every domain that it knows into the models that it saves."""
    used = {"", *census_of(model).domains}
    shown = [f"{domain or 'ai.onnx'} {version}" for domain, version in model.opsets.items() if domain in used]
    parts = [listing(shown)]
    if len(shown) < len(model.opsets):
        parts.append(muted(f" and {len(model.opsets) - len(shown)} unused"))
    return join(parts)


def _function_list(model: Model, page: Page) -> Markup:
    def describe(function: Function) -> Markup:
        about = muted(f" {function.domain} · {plural(len(function.calls), 'call')}")
        return tag("div.entry", page.link(function.nodes[0], function.name), about)

    return page.listed([function for function in model.functions if function.nodes], 20, describe)


def _optimization_list(model: Model, page: Page) -> Markup:
    def slot(node: str | None) -> Markup:
        return page.link(model.node(node)) if node else muted("empty slot")

    def slots(nodes: Sequence[str | None], variadic: int) -> Markup:
        parts = [join(map(slot, nodes), ", ")]
        if variadic:
            parts.append(badge(f"last {variadic} variadic"))
        return join(parts, " ")

    def describe(record: RuntimeOptimization) -> Markup:
        rows = [
            ("Action", tag("code", record.action)),
            ("Inputs", slots(record.inputs, record.variadic_inputs)),
            ("Target", slot(record.target)),
            ("Outputs", slots(record.outputs, record.variadic_outputs)),
            ("Produces", ", ".join(each.removeprefix(":") for each in record.produced)),
        ]
        return tag("div.finding", page.spotlight(record.nodes, record.optimizer), facts(rows))

    return page.listed(model.runtime_optimizations, 10, describe)

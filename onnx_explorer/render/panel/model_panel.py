"""The description of a whole model."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.model.census import census_of
from onnx_explorer.model.model import Model
from onnx_explorer.model.optimizations import RuntimeOptimization
from onnx_explorer.model.printing import protobuf_text
from onnx_explorer.render.markup import facts, heading, join, muted, prose, section, source, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.node_panel import finding_list, metadata_list, operator_table, value_list
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.wording import byte_size, listing, plural, short_count, text


def _size(model: Model) -> str:
    files = [file for file in model.weights.files.values() if isinstance(file, FileSnapshot)]
    sizes = [byte_size(model.source.size)] if model.source.size else []
    if files:
        sizes.append(f"{byte_size(sum(file.size for file in files))} in {plural(len(files), 'data file')}")
    return " + ".join(sizes)


def opset_list(model: Model) -> Markup:
    """ONNX Runtime imports every domain that it knows into the models that it saves."""
    used = {"", *census_of(model).domains}
    shown = [f"{domain or 'ai.onnx'} {version}" for domain, version in model.opsets.items() if domain in used]
    unused = len(model.opsets) - len(shown)
    return join([listing(shown), muted(f" and {unused} unused") if unused else None])


def _optimizations(model: Model, page: Page) -> Markup:
    def slots(ids: Sequence[str | None], variadic: int = 0) -> Markup:
        links = join((page.link(model.node(each)) if each else muted("empty slot") for each in ids), ", ")
        return join([links, tag("span.badge", f"last {variadic} variadic") if variadic else None], " ")

    def one(record: RuntimeOptimization) -> Markup:
        rows = [
            ("Action", tag("code", record.action)),
            ("Inputs", slots(record.inputs, record.variadic_inputs)),
            ("Target", slots([record.target])),
            ("Outputs", slots(record.outputs, record.variadic_outputs)),
            ("Produces", ", ".join(each.removeprefix(":") for each in record.produced)),
        ]
        return tag("div.finding", page.spotlight(record.nodes, record.optimizer), facts(rows))

    return page.paged(model.runtime_optimizations, 10, lambda some, _: join(map(one, some)))


def describe_model(
    model: Model, findings: Sequence[Finding], page: Page, controls: Markup | None = None
) -> Markup:
    proto = model.skeleton
    census = census_of(model)
    stored, parameters = census.initializers, census.parameters
    rows = [
        ("Nodes", f"{len(model.nodes_by_id):,}"),
        (
            "Parameters",
            join([f"{parameters:,}", muted(f" ({short_count(parameters)})") if parameters > 9999 else None]),
        ),
        ("Size", _size(model)),
        ("Opsets", opset_list(model)),
        ("IR version", str(model.ir_version)),
        ("Producer", f"{text(proto.producer_name)} {text(proto.producer_version)}".strip()),
        ("Domain", text(proto.domain)),
        ("Version", str(proto.model_version or "")),
    ]
    functions = [each for each in model.functions if each.nodes]

    def function_list() -> Markup:
        return page.paged(
            functions,
            20,
            lambda some, _: join(
                tag(
                    "div.entry",
                    page.link(f.nodes[0], f.name),
                    muted(f" {f.domain} · {plural(len(f.calls), 'call')}"),
                )
                for f in some
            ),
        )

    return join(
        [
            heading(model.title, "model"),
            prose("\n\n".join(filter(None, map(text, (proto.doc_string, proto.graph.doc_string))))),
            facts(rows),
            controls,
            section(
                "Findings", finding_list([each for each in findings if each.severity != "info"], page, model)
            ),
            section("Runtime optimisations", _optimizations(model, page)),
            section("Inputs", value_list(model.inputs, page)),
            section("Outputs", value_list(model.outputs, page)),
            section(
                "Operators", operator_table(census.operators, census.examples, page), is_open=page.is_live
            ),
            page.later(f"Initializers ({len(stored):,})", lambda: value_list(stored, page))
            if stored
            else None,
            section(
                "Where inference stopped",
                finding_list([each for each in findings if each.severity == "info"], page, model),
                is_open=False,
            ),
            section("Functions", function_list(), is_open=False),
            section("Metadata", metadata_list(list(model.metadata.items()), page), is_open=False),
            page.later("Protobuf", lambda: source(protobuf_text(proto))) if page.shows_values else None,
        ]
    )

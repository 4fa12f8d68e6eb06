"""An operator's card, and the list of all operators."""

import itertools
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer import ort_info
from onnx_explorer.model.schemas import first_sentence, signature
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.history import Revision
from onnx_explorer.operators.reference import Catalogue
from onnx_explorer.operators.schema_facts import Attribute, Parameter, is_withdrawn, short_type
from onnx_explorer.patterns.families import family_named
from onnx_explorer.render.markup import badge, facts, flag, heading, join, markdown, muted, section, tag
from onnx_explorer.render.picture.static_picture import scene_image
from onnx_explorer.render.word_diff import word_diff
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.palette import COLOURS
from onnx_explorer.shapes.infer import Types

_LIST_STYLE = "margin:2px 0;padding-left:18px"


def describe_operator(operator: Operator) -> Markup:
    return join([_introduction(operator), _definition(operator)])


def describe_version(operator: Operator, with_diffs_open: bool) -> Markup:
    """An operator's card, led by what this version changed."""
    revision = operator.history[operator.since_version]
    if revision.previous is None:
        return describe_operator(operator)
    sentences = tag("ul", *(tag("li", each) for each in revision.sentences), style=_LIST_STYLE)
    title = f"Changes from version {revision.previous}"
    changes = section(title, sentences, _diffs(revision, with_diffs_open))
    return join([_introduction(operator), changes, tag("div.section", _definition(operator))])


def _introduction(operator: Operator) -> Markup:
    origin = f"{operator.domain_name} · since opset {operator.since_version}"
    parts = [
        heading(operator.name, origin, COLOURS[family_named(operator.name)]),
        tag("div", tag("code", signature(operator.schema))),
    ]
    if is_withdrawn(operator.schema):
        parts.append(tag("p.problem", "Withdrawn in this opset."))
    return join(parts)


def _definition(operator: Operator) -> Markup:
    attributes = [(tag("strong", name), _attribute(each)) for name, each in operator.attributes.items()]
    types = [
        (name, ", ".join(map(short_type, allowed))) for name, allowed in operator.type_constraints.items()
    ]
    parts = [
        markdown(operator.doc),
        tag("p.muted", f"{_runtime_support(operator)} {_inference_support(operator)}"),
        section("Inputs", _parameters(operator.inputs)),
        section("Outputs", _parameters(operator.outputs)),
        section("Attributes", facts(attributes)),
        section("Types", facts(types)),
        section("Versions", _versions(operator)),
        section("Function body", _function_body(operator)),
    ]
    return join(parts)


def operator_title(operator: Operator) -> Markup:
    """The three lines above a playground."""
    return join(
        [
            heading(operator.name, _opset_in_use(operator)),
            tag("div", first_sentence(operator.doc)),
            tag("div.type", signature(operator.schema)),
        ]
    )


def _opset_in_use(operator: Operator) -> str:
    """With the reason, where an older version stands in for the newest."""
    words = f"opset {operator.opset or operator.since_version}"
    if operator.domain:
        words = f"{operator.domain} · {words}"
    newest = operator.at_version(max(operator.changes))
    if operator.opset or newest.runs or newest.since_version == operator.since_version:
        return words
    if is_withdrawn(newest.schema):
        return f"{words}, since it is withdrawn in opset {newest.since_version}"
    return f"{words}, since ONNX Runtime {ort_info.version()} does not run version {newest.since_version}"


def _runtime_support(operator: Operator) -> str:
    runtime = f"ONNX Runtime {ort_info.version()}"
    if not operator.runs:
        return f"{runtime} does not run this version."
    kernels = ort_info.kernels_for(operator.schema)
    if not kernels:
        return f"{runtime} runs it through simpler operators."
    providers, types = set(), set()
    for kernel in kernels:
        providers.add(kernel.provider.removesuffix("ExecutionProvider"))
        for allowed in kernel.type_constraints.values():
            types |= {short_type(each) for each in allowed if each.startswith("tensor")}
    return f"{runtime} runs it on {' and '.join(sorted(providers))}, with {', '.join(sorted(types))}."


def _inference_support(operator: Operator) -> str:
    if operator.has_shape_inference:
        return "It has shape inference."
    return "It has no shape inference of its own."


def _parameters(parameters: Sequence[Parameter]) -> Markup:
    rows = []
    for each in parameters:
        badges = [] if each.option == "single" else [each.option]
        rows.append((tag("strong", each.name), _explained(short_type(each.type), badges, each.description)))
    return facts(rows)


def _attribute(attribute: Attribute) -> Markup:
    badges = []
    if attribute.required:
        badges.append("required")
    if attribute.default is not None:
        badges.append(f"default {attribute.default!r}")
    return _explained(attribute.kind, badges, attribute.description)


def _explained(kind: str, badges: list[str], description: str) -> Markup:
    return join([tag("span.type", kind), *map(badge, badges), muted("·"), " ".join(description.split())], " ")


def _versions(operator: Operator) -> Markup:
    def label(version: int) -> str:
        if version == operator.since_version:
            return tag("strong", f"▸ {version}")
        return str(version)

    return facts(
        (label(version), join([" ".join(revision.sentences), _diffs(revision, is_open=False)]))
        for version, revision in operator.history.items()
    )


def _diffs(revision: Revision, is_open: bool) -> Markup:
    if not revision.rewordings:
        return Markup()
    diffs = [
        tag("p", tag("strong", each.subject), muted(" · "), word_diff(each.before, each.after))
        for each in revision.rewordings
    ]
    return tag("details.family", tag("summary", muted("The changed words")), *diffs, open=flag(is_open))


def _function_body(operator: Operator) -> Markup:
    body = operator.function_body
    parts = []
    if operator.body_depends_on_node:
        sentences = ["It depends on the node."]
        if body:
            sentences.append(
                "This is the body for a typical one, with float32 inputs and default attributes."
            )
        sentences.append("ox.edit.expand_operator(model, node) gives yours.")
        parts.append(tag("p.muted", " ".join(sentences)))
    if body:
        parts.append(tag("div.drawing", scene_image(Diagram(body).scene(Types()), operator.name)))
    return join(parts)


def describe_catalogue(catalogue: Catalogue) -> Markup:
    parts = [heading("Operators", "ox.explore(ox.op()) searches them")]
    for domain, operators in itertools.groupby(catalogue.values(), lambda operator: operator.domain_name):
        names = [operator.name for operator in operators]
        title = join([domain, muted(f" {len(names)}")])
        parts.append(section(title, tag("p", ", ".join(names)), is_open=domain == "ai.onnx"))
    return join(parts)

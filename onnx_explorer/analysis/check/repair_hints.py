"""A finding's hint says what `ox.edit.fix` would do, or ends with a line of code that the user may choose to run.

Names come from the model, so a line has each only as its `repr`.
"""

from dataclasses import replace

from onnx_explorer import ort_info
from onnx_explorer.analysis.check.model_header import inferred_types
from onnx_explorer.analysis.check.offered_casts import cast_line
from onnx_explorer.edit.fixing.safe_repairs import safe_repair
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.wording import suggestion

_FIX = "ox.edit.fix(model, findings)"


def with_repair_hint(finding: Finding, model: Model) -> Finding:
    repair = safe_repair(model, finding)
    if repair is None:
        return finding
    sentence = f"{_FIX} {repair.words}." if repair.words else f"So does {_FIX}."
    return replace(finding, hint=f"{finding.hint} {sentence}")


def with_offers(findings: list[Finding], model: Model) -> list[Finding]:
    return [_with_offer(each, model) for each in findings]


def _with_offer(finding: Finding, model: Model) -> Finding:
    node = model.nodes_by_id.get(finding.node or "")
    line = None
    if finding.code == "type-conflict" and node:
        line = cast_line(node, inferred_types(model))
    elif finding.code == "stale-shape" and not safe_repair(model, finding):
        line = _output_cast(finding, model)
    elif finding.code == "unknown-attribute" and node:
        line = _attribute_removal(node)
    elif finding.code == "runtime-too-old" and finding.field_name == "default_opset":
        line = f"ox.edit.convert_opset(model, {ort_info.default_opset()})"
    if line is None:
        return finding
    return finding.offering("This may change results", line)


def _output_cast(finding: Finding, model: Model) -> str | None:
    """For an output that is declared with another element type than it has."""
    value = model.values_by_id.get(finding.value or "")
    if (
        value is None
        or value.consumers
        or value.dtype is None
        or inferred_types(model).known(value).container
    ):
        return None
    return f"ox.edit.insert(model, {value.id!r}, lambda b, x: b.op.Cast(x, to={value.dtype.name!r}))"


def _attribute_removal(node: Node) -> str | None:
    """Only for a node's one unknown attribute. One that looks misspelt should get its right name instead."""
    known = node.default_attributes()
    unknown = [name for name in node.written_attributes() if name not in known]
    if len(unknown) != 1 or suggestion(unknown[0], known):
        return None
    return f"ox.edit.set_attribute(model, {node.id!r}, {unknown[0]!r}, None)"

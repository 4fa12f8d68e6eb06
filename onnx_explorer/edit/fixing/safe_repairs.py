"""From findings to a repaired model."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol, runtime_checkable

from onnx_explorer.edit.fixing import dead_parts, header_repairs, missing_opsets, name_repairs, type_repairs
from onnx_explorer.edit.fixing.repair import Planner, Repair, Step
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.model import Model

_PLANNERS: dict[str, Planner] = {
    "node-order": name_repairs.for_order,
    "repeated-name": name_repairs.for_value_name,
    "repeated-node-name": name_repairs.for_node_name,
    "unnamed-graph": name_repairs.for_graph_name,
    "opset-missing": missing_opsets.for_missing_opset,
    "ir-version": header_repairs.for_ir_version,
    "runtime-too-old": header_repairs.for_old_runtime,
    "runtime-refuses": header_repairs.for_domain_spelling,
    "repeated-metadata": header_repairs.for_metadata,
    "stale-shape": type_repairs.for_stored_type,
    "frozen-shape": type_repairs.for_stored_type,
    "missing-type": type_repairs.for_missing_type,
    "negative-dimension": type_repairs.for_negative_size,
    "dead-node": dead_parts.for_dead_node,
    "unused-weight": dead_parts.for_unused_weight,
}


@runtime_checkable
class HasFindings(Protocol):
    """A report, or any other result."""

    @property
    def findings(self) -> Sequence[Finding]: ...


def safe_repair(model: Model, finding: Finding) -> Repair | None:
    """What `fix` would do about a finding. None if it would leave it alone."""
    planner = _PLANNERS.get(finding.code)
    return planner(model, finding) if planner else None


def fix(model: ModelSource, findings: Iterable[Finding] | Finding | HasFindings) -> Model:
    """Repair those of the findings that have one safe repair, and leave the others alone.

    `findings` are some or all of `ox.check(model).findings`, or the report itself. Check the result again:
    one fault can hide another.
    """
    model = load(model)
    targets: dict[Step, dict[Hashable, None]] = defaultdict(dict)
    for finding in _listed(findings):
        _check_belongs(finding, model)
        repair = safe_repair(model, finding)
        if repair:
            targets[repair.step][repair.target] = None
    if not targets:
        return model
    transaction = Transaction(model)
    for step, its_targets in targets.items():
        step(transaction, list(its_targets))
    return transaction.commit(infer_shapes=False).model


def _listed(findings: object) -> list[Finding]:
    if isinstance(findings, Finding):
        return [findings]
    if isinstance(findings, HasFindings) and not isinstance(findings, Model):
        findings = findings.findings
    given = [findings]
    if isinstance(findings, Iterable) and not isinstance(findings, str):
        given = list(findings)
    for each in given:
        if not isinstance(each, Finding):
            raise Error(
                f"fix takes findings, and was given one of type {type(each).__name__}. "
                "Pass ox.check(model).findings, or some of them."
            )
    return [each for each in given if isinstance(each, Finding)]


def _check_belongs(finding: Finding, model: Model) -> None:
    """An edited model may lack a finding's place because an earlier repair took it away."""
    if model.source.is_edited or finding.code not in _PLANNERS:
        return
    for place, parts in ((finding.node, model.nodes_by_id), (finding.value, model.values_by_id)):
        if place is not None and place not in parts:
            raise Error(
                f"The finding {finding.code} is at {place!r}, which this model does not have. "
                "Pass the findings of ox.check for this model."
            )

"""A finding's hint says what `ox.edit.fix` would do about it."""

from dataclasses import replace

from onnx_explorer.edit.fixing.safe_repairs import safe_repair
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model


def with_repair_hint(finding: Finding, model: Model) -> Finding:
    repair = safe_repair(model, finding)
    if repair is None:
        return finding
    return replace(finding, hint=f"{finding.hint} ox.edit.fix(model, findings) {repair.words}.".lstrip())

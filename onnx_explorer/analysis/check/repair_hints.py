"""A finding's hint says what `ox.edit.fix` would do about it."""

from dataclasses import replace

from onnx_explorer.edit.fixing.safe_repairs import safe_repair
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model

_FIX = "ox.edit.fix(model, findings)"


def with_repair_hint(finding: Finding, model: Model) -> Finding:
    repair = safe_repair(model, finding)
    if repair is None:
        return finding
    sentence = f"{_FIX} {repair.words}." if repair.words else f"So does {_FIX}."
    return replace(finding, hint=f"{finding.hint} {sentence}")

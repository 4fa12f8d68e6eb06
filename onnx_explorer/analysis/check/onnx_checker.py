"""The verdict of onnx's own checker, and how it changes our findings."""

from dataclasses import replace

import onnx
from onnx import GraphProto, ModelProto, TensorProto

from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.protos import all_bodies, spell_default_domain, value_infos
from onnx_explorer.runtime.messages import node_named_in
from onnx_explorer.shapes.explain import plain_reason

# Real faults that onnx's checker lets through.
_BEYOND_ONNX = ("tensor-data", "runtime-crash")


def weighed_against_onnx(model: Model, findings: list[Finding]) -> tuple[bool, list[Finding]]:
    """Whether onnx's full check accepts the model, and the findings in the light of that.

    It decides what is an error, except where it is known to be wrong.
    """
    findings = list(findings)
    complaint = _ask_onnx(for_onnx(model))
    if complaint:
        complaint, misjudged = _second_opinion(model, complaint)
        if complaint is None:
            message = (
                f"onnx's own checker rejects this model, wrongly: it misjudges {' and '.join(misjudged)}."
            )
            hint = "Tools that rely on it may refuse the model."
            findings.append(Finding("info", "checker-disagrees", message, hint))
    if complaint is None:
        return True, [_once_accepted(each) for each in findings]
    if not has_errors(findings):
        message = f"onnx's checker rejects the model: {plain_reason(complaint)}."
        rejection = Finding("error", "onnx-checker", message, "Correct that, or export the model again.")
        findings.append(rejection.at(node_named_in(model, complaint)))
    return False, findings


def _once_accepted(finding: Finding) -> Finding:
    """What a finding of ours becomes when onnx accepts the model."""
    # It was not shown the data files, so nothing is claimed about those.
    if finding.severity != "error" or finding.code == "external-data":
        return finding
    hint = f"{finding.hint} onnx's own checker does not notice this."
    if finding.code in _BEYOND_ONNX:
        return replace(finding, hint=hint)
    return replace(finding, severity="warning", hint=hint)


def _ask_onnx(proto: ModelProto) -> str | None:
    """Its complaint, if it has one."""
    try:
        return worker.call(_complaint_about, proto.SerializeToString())
    except CrashError as crash:
        return f"It crashed ({crash.cause})"


def _complaint_about(data: bytes) -> str | None:
    try:
        onnx.checker.check_model(data, full_check=True)
    except UnicodeDecodeError as error:  # The complaint quotes a name that is not UTF-8.
        return str(error.object)
    except Exception as error:  # noqa: BLE001  It raises whatever C++ did.
        return str(error)
    return None


def _second_opinion(model: Model, complaint: str) -> tuple[str | None, list[str]]:
    """Its complaint without what it is known to misjudge. If it then has none, also what it did misjudge."""
    proto = for_onnx(model)
    present = [what for what, remove in _MISJUDGED.items() if remove(proto)]
    remaining = _ask_onnx(proto) if present else complaint
    if remaining or len(present) == 1:
        return remaining, present
    return None, [what for what in present if _is_rejected_for(model, what)] or present


def _is_rejected_for(model: Model, kept: str) -> bool:
    proto = for_onnx(model)
    for what, remove in _MISJUDGED.items():
        if what != kept:
            remove(proto)
    return _ask_onnx(proto) is not None


def _clear_negative_sizes(proto: ModelProto) -> bool:
    infos = (info for body in all_bodies(proto) for info in value_infos(body))
    negative = [dim for info in infos for dim in info.type.tensor_type.shape.dim if dim.dim_value < 0]
    for dim in negative:
        dim.ClearField("dim_value")
    return bool(negative)


def _hide_sparse_initializers(proto: ModelProto) -> bool:
    graphs = [body for body in all_bodies(proto) if isinstance(body, GraphProto) and body.sparse_initializer]
    for graph in graphs:
        _pass_sparse_off_as_dense(graph)
    return bool(graphs)


def _pass_sparse_off_as_dense(graph: GraphProto) -> None:
    while graph.sparse_initializer:
        sparse = graph.sparse_initializer.pop()
        dense = graph.initializer.add(
            name=sparse.values.name,
            data_type=sparse.values.data_type,
            dims=sparse.dims,
            data_location=TensorProto.EXTERNAL,
        )
        dense.external_data.add(key="location", value="#")  # The checker does not look for this file.


# What onnx's checker misjudges, and a function that removes it and says whether there was any.
_MISJUDGED = {
    'the default domain spelled "ai.onnx"': spell_default_domain,
    "-1 for an unknown size": _clear_negative_sizes,
    "a sparse initializer used as a tensor": _hide_sparse_initializers,
}

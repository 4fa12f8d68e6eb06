"""`ox.check`: every fault that can be found without running the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import onnx
from onnx import GraphProto, ModelProto, TensorProto

from onnx_explorer import ort_info
from onnx_explorer.analysis.check.stored_tensors import tensor_faults, unused_parts
from onnx_explorer.analysis.check.structure import structural_faults
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.graph import Node
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.protos import all_bodies, spell_default_domain
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.messages import node_named_in
from onnx_explorer.runtime.narrowing import first_failing, first_nodes
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.sessions import refusal
from onnx_explorer.scratch import Folder
from onnx_explorer.shapes.explain import plain_reason
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.steps import Steps, finish
from onnx_explorer.wording import plural

_SEVERITIES = ("error", "warning", "info")
# Real faults that onnx's checker lets through.
_BEYOND_ONNX = ("external-data", "tensor-data", "runtime-crash")
_ONCE_PER_OPERATOR = ("runtime-operator", "custom-operator")
_MOST_LISTED = 30


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """`valid`: the model meets the ONNX standard. `loads`: the installed ONNX Runtime opens it."""

    model: Model
    valid: bool
    loads: bool
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        raise Error("A report is neither true nor false. Test its .valid, .loads or .findings.")

    @property
    def verdict(self) -> str:
        standard = "meets the ONNX standard" if self.valid else "does not meet the ONNX standard"
        runtime = f"ONNX Runtime {ort_info.version()} {'loads' if self.loads else 'does not load'} it"
        return f"It {standard}, {'and' if self.valid == self.loads else 'but'} {runtime}."

    @property
    def tally(self) -> str:
        counts = {name: sum(each.severity == name for each in self.findings) for name in _SEVERITIES}
        return (
            ", ".join(plural(n, "note" if name == "info" else name) for name, n in counts.items() if n)
            or "no findings"
        )

    def __repr__(self) -> str:
        rest = [f"and {len(self.findings) - _MOST_LISTED:,} more"] * (len(self.findings) > _MOST_LISTED)
        return "\n".join(
            [
                f"{self.model.title}: {self.tally}. {self.verdict}",
                *map(str, self.findings[:_MOST_LISTED]),
                *rest,
            ]
        )


def check(model: ModelSource) -> Report:
    """Find every fault of a model, each with its node, an explanation and a fix."""
    model = load(model)
    with collector_paused():
        findings = [
            each for each in model.findings if each.severity == "error" and not each.code.endswith("conflict")
        ]
        findings += _once_per_operator(structural_faults(model))
        findings += with_progress(tensor_faults(model), "Reading weights")
        # A wrong name or a cycle leaves nodes unused, and that is not another fault.
        if not any(each.code in ("undefined-name", "repeated-name", "cycle") for each in findings):
            findings += unused_parts(model)
    findings += _shape_faults(model, {each.node for each in findings if each.severity == "error"})
    is_accepted, findings = _weighed_against_onnx(model, findings)
    loads, refused = _ask_runtime(model, findings)
    findings += refused
    valid = is_accepted and not any(each.severity == "error" for each in findings)
    return Report(
        model, valid, loads, tuple(sorted(findings, key=lambda each: _SEVERITIES.index(each.severity)))
    )


def _once_per_operator(findings: Iterable[Finding]) -> list[Finding]:
    groups: dict[object, list[Finding]] = {}
    for number, each in enumerate(findings):
        groups.setdefault(each.message if each.code in _ONCE_PER_OPERATOR else number, []).append(each)
    return [
        replace(first, message=f"{first.message} {len(rest) + 1:,} nodes use it.") if rest else first
        for first, *rest in groups.values()
    ]


def _shape_faults(model: Model, faulty: set[str | None]) -> list[Finding]:
    try:
        found = infer_types(model).findings
    except Error as error:
        return [Finding.of_error(error, "inference-stopped")]
    faults = (
        each for each in found if each.severity != "info" and (each.node is None or each.node not in faulty)
    )
    return [replace(each, severity="error") if each.code == "stale-shape" else each for each in faults]


def _onnx_complaint(data: bytes) -> str | None:
    try:
        onnx.checker.check_model(data, full_check=True)
    except Exception as error:  # noqa: BLE001  It raises whatever C++ did.
        return str(getattr(error, "object", error))
    return None


def _ask_onnx(proto: ModelProto) -> str | None:
    try:
        return worker.call(_onnx_complaint, proto.SerializeToString())
    except CrashError as crash:
        return f"It crashed ({crash.cause})"


def _excuse(proto: ModelProto) -> list[str]:
    """Remove what onnx's checker is known to misjudge, and say what that was."""
    excuses = dict.fromkeys(['the default domain spelled "ai.onnx"'] * spell_default_domain(proto))
    for body in all_bodies(proto):
        is_graph = isinstance(body, GraphProto)
        for info in (*body.value_info, *(body.input if is_graph else ()), *(body.output if is_graph else ())):
            for dim in info.type.tensor_type.shape.dim:
                if dim.dim_value < 0:
                    dim.ClearField("dim_value")
                    excuses["-1 for an unknown size"] = None
        while isinstance(body, GraphProto) and body.sparse_initializer:
            sparse = body.sparse_initializer.pop()
            dense = body.initializer.add(
                name=sparse.values.name,
                data_type=sparse.values.data_type,
                dims=sparse.dims,
                data_location=TensorProto.EXTERNAL,
            )
            dense.external_data.add(key="location", value="#")
            excuses["a sparse initializer used as a tensor"] = None
    return list(excuses)


def _weighed_against_onnx(model: Model, findings: list[Finding]) -> tuple[bool, list[Finding]]:
    """onnx's full check decides what is an error, except where it is known to be wrong."""
    proto = for_onnx(model)
    complaint = _ask_onnx(proto)
    if complaint and (excuses := _excuse(proto)) and not (complaint := _ask_onnx(proto)):
        message = f"onnx's own checker rejects this model, wrongly: it misjudges {' and '.join(excuses)}."
        findings = [
            *findings,
            Finding("info", "checker-disagrees", message, "Tools that rely on it may refuse the model."),
        ]
    if complaint is None:
        # It was not shown the data files, so nothing is claimed about those.
        note = " onnx's own checker does not notice this."
        return True, [
            replace(
                each,
                severity="error" if each.code in _BEYOND_ONNX else "warning",
                hint=each.hint + note * (each.code != "external-data"),
            )
            if each.severity == "error"
            else each
            for each in findings
        ]
    if not any(each.severity == "error" for each in findings):
        node = node_named_in(model, complaint)
        message = f"onnx's checker rejects the model: {plain_reason(complaint)}."
        findings = [
            *findings,
            Finding(
                "error",
                "onnx-checker",
                message,
                "Correct that, or export the model again.",
                node.id if node else None,
            ),
        ]
    return False, findings


def _ask_runtime(model: Model, findings: list[Finding]) -> tuple[bool, list[Finding]]:
    scratch, runtime = Folder(), f"ONNX Runtime {ort_info.version()}"
    try:
        reason = worker.call(refusal, packaged(model, scratch))
    except CrashError as crash:
        node = finish(first_failing(model, lambda nodes: _crashes(model, nodes, scratch)))
        message = f"{runtime} crashes ({crash.cause}) when it loads this {node.op_type if node else 'model'}."
        return False, [
            Finding(
                "error",
                "runtime-crash",
                message,
                "Check the node's inputs and attributes.",
                node.id if node else None,
            )
        ]
    except Error:
        return False, []  # A weight cannot be read, and a finding says so.
    if reason is None:
        return True, []
    if any(
        each.severity == "error" or each.code in ("repeated-node-name", "custom-operator", "unknown-operator")
        for each in findings
    ):
        return False, []
    limits = [("IR version", model.ir_version, ort_info.newest_ir_version(), "Lower ir_version")]
    limits += [
        (
            f"{domain} opset".strip(),
            version,
            ort_info.newest_opset(domain) or version,
            "Convert it with ox.edit.convert_opset",
        )
        for domain, version in model.opsets.items()
    ]
    if newer := [(what, ours, theirs, fix) for what, ours, theirs, fix in limits if ours > theirs]:
        return False, [
            Finding(
                "warning",
                "runtime-too-old",
                f"The model has {what} {ours}, and {runtime} takes up to {theirs}.",
                f"{fix}, or upgrade onnxruntime.",
            )
            for what, ours, theirs, fix in newer
        ]
    node = node_named_in(model, reason)
    hint = (
        "It has no kernel for this operator with these types or this opset."
        if re.search("not find an implementation", reason)
        else "Other runtimes may load it."
    )
    return False, [
        Finding(
            "warning",
            "runtime-refuses",
            f"{runtime} refuses the model: {reason.rstrip('.')}.",
            hint,
            node.id if node else None,
        )
    ]


def _crashes(model: Model, nodes: list[Node], scratch: Folder) -> Steps[bool]:
    try:
        yield from worker.steps(refusal, packaged(model, scratch, first_nodes(model, nodes)))
    except CrashError:
        return True
    return False

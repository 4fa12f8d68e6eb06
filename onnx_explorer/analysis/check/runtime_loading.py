"""Whether the installed ONNX Runtime loads a model, and if not, why."""

from collections.abc import Iterator

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.messages import node_named_in
from onnx_explorer.runtime.narrowing import first_failing, first_nodes
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.sessions import refusal
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps, finish

# Warnings that are reason enough for a refusal.
_EXPLAIN_A_REFUSAL = ("repeated-node-name", "custom-operator", "unknown-operator")


def try_runtime(model: Model, findings: list[Finding]) -> tuple[bool, list[Finding]]:
    """Whether it loads the model, and new findings for a failure that `findings` do not explain."""
    scratch = Folder()
    try:
        reason = worker.call(refusal, packaged(model, scratch))
    except CrashError as crash:
        return False, [_crash(model, crash, scratch)]
    except Error:
        return False, []  # A weight cannot be read, and a finding says so.
    if reason is None:
        return True, []
    if has_errors(findings) or any(each.code in _EXPLAIN_A_REFUSAL for each in findings):
        return False, []
    return False, list(_versions_too_new(model)) or [_refused(model, reason)]


def _runtime_name() -> str:
    return f"ONNX Runtime {ort_info.version()}"


def _crash(model: Model, crash: CrashError, scratch: Folder) -> Finding:
    def crashes(nodes: list[Node]) -> Steps[bool]:
        try:
            yield from worker.steps(refusal, packaged(model, scratch, first_nodes(model, nodes)))
        except CrashError:
            return True
        return False

    node = finish(first_failing(model, crashes))
    culprit = node.op_type if node else "model"
    message = f"{_runtime_name()} crashes ({crash.cause}) when it loads this {culprit}."
    return Finding("error", "runtime-crash", message, "Check the node's inputs and attributes.").at(node)


def _versions_too_new(model: Model) -> Iterator[Finding]:
    def too_new(what: str, version: int, newest: int, fix: str) -> Finding:
        message = f"The model has {what} {version}, and {_runtime_name()} takes up to {newest}."
        return Finding("warning", "runtime-too-old", message, f"{fix}, or upgrade onnxruntime.")

    if model.ir_version > ort_info.newest_ir_version():
        yield too_new("IR version", model.ir_version, ort_info.newest_ir_version(), "Lower ir_version")
    for domain, version in model.opsets.items():
        newest = ort_info.newest_opset(domain)
        if newest is not None and version > newest:
            yield too_new(f"{domain} opset".strip(), version, newest, "Convert it with ox.edit.convert_opset")


def _refused(model: Model, reason: str) -> Finding:
    """`reason` is in ONNX Runtime's words."""
    message = f"{_runtime_name()} refuses the model: {reason.rstrip('.')}."
    hint = "Other runtimes may load it."
    if "not find an implementation" in reason:
        hint = "It has no kernel for this operator with these types or this opset."
    return Finding("warning", "runtime-refuses", message, hint).at(node_named_in(model, reason))

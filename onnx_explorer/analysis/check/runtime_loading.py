"""Whether the installed ONNX Runtime loads a model, and if not, why."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from onnx import ModelProto

from onnx_explorer import ort_info
from onnx_explorer.analysis.check.missing_kernels import missing_kernel
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import copy_of, spell_default_domain
from onnx_explorer.runtime.messages import node_named_in
from onnx_explorer.runtime.narrowing import first_failing, first_nodes
from onnx_explorer.runtime.optimiser_passes import find_cure
from onnx_explorer.runtime.options import Level, Options
from onnx_explorer.runtime.package import packaged
from onnx_explorer.runtime.sessions import refusal
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps, finish

_MOST_PREPACKED = 500_000_000  # weight elements. Past that, a check could run out of memory.
_UNREADABLE = ("external-data", "tensor-data")
_LOWER_LEVELS: tuple[Level, ...] = ("extended", "basic")


class _Failure(NamedTuple):
    reason: str  # in ONNX Runtime's words, or what killed the worker
    is_crash: bool = False


class _Loader:
    """Tries a model, or its first nodes, in the worker."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._scratch = Folder()
        stored = (value.constant for value in model.values_by_id.values())
        self._prepacks = sum(math.prod(each.dims) for each in stored if each) <= _MOST_PREPACKED

    def failure(
        self, level: Level, proto: ModelProto | None = None, disabled: tuple[str, ...] = ()
    ) -> _Failure | None:
        package = packaged(self._model, self._scratch, proto, respells=False)
        try:
            reason = worker.call(refusal, package, level, self._prepacks, disabled)
        except CrashError as crash:
            return _Failure(crash.cause, is_crash=True)
        return None if reason is None else _Failure(reason.rstrip("."))

    def loads(self, options: Options) -> Steps[bool]:
        yield 0
        return self.failure(options.optimization, disabled=options.disabled_optimizers) is None

    def culprit(self, level: Level, failure: _Failure) -> Node | None:
        """The first node with which it fails in this way. None if the nodes alone do not show it."""
        model = self._model

        def fails(nodes: list[Node]) -> Steps[bool]:
            yield 0
            return self.failure(level, first_nodes(model, nodes)) == failure

        if not finish(fails(list(model.nodes))) or finish(fails([])):
            return None
        return finish(first_failing(model, fails))


def try_runtime(model: Model, findings: list[Finding]) -> tuple[bool, list[Finding]]:
    """Whether a plain session loads the model, and new findings for a failure that `findings` do not explain."""
    loader = _Loader(model)
    try:
        optimised = loader.failure("all")
        if optimised is None:
            return True, []
        failure = loader.failure("none")
    except Error:
        if any(each.code in _UNREADABLE for each in findings):
            return False, []
        raise  # Such as a full temporary folder, which says nothing about the model.
    if failure is None:
        return False, [_only_unoptimised(model, loader, optimised)]
    if failure.is_crash:
        return False, [_crash(loader, failure)]
    respelled = copy_of(model.skeleton)
    if spell_default_domain(respelled) and loader.failure("none", respelled) is None:
        return False, [_misspelt_domain()]
    if has_errors(findings) or any(_explains(each, model, failure.reason) for each in findings):
        return False, []
    return False, list(_versions_too_new(model)) or [_refused(model, failure.reason)]


def _explains(warning: Finding, model: Model, reason: str) -> bool:
    """Whether ONNX Runtime's reason is the fault that a warning of ours names."""
    if warning.code == "repeated-node-name":
        return "same node name" in reason
    if warning.code in ("custom-operator", "unknown-operator") and warning.node:
        return model.node(warning.node).op_type in reason
    return False


def _runtime_name() -> str:
    return f"ONNX Runtime {ort_info.version()}"


def _only_unoptimised(model: Model, loader: _Loader, failure: _Failure) -> Finding:
    highest = next((level for level in _LOWER_LEVELS if loader.failure(level) is None), "none")
    how = f"crashes ({failure.reason})" if failure.is_crash else f"fails: {failure.reason}"
    message = (
        f"{_runtime_name()} loads the model only with less optimisation than its default, where it {how}."
    )
    hint = f'Run it with optimization="{highest}"; in a session of your own, set graph_optimization_level.'
    cure = finish(find_cure(Options(), loader.loads))
    if cure:
        message += f" The fault is in {cure.subject}."
        hint = f'{cure.hint} Or run it with optimization="{highest}".'
    node = node_named_in(model, failure.reason) or loader.culprit("all", failure)
    return Finding("warning", "optimiser-refuses", message, hint).at(node)


def _misspelt_domain() -> Finding:
    message = f'{_runtime_name()} refuses the model, because it spells the default domain "ai.onnx".'
    hint = 'Spell it "" in nodes and opset imports, as ox.run does before it loads the model.'
    return Finding("warning", "runtime-refuses", message, hint, field_name="domain")


def _crash(loader: _Loader, failure: _Failure) -> Finding:
    node = loader.culprit("none", failure)
    culprit = node.op_type if node else "model"
    message = f"{_runtime_name()} crashes ({failure.reason}) when it loads this {culprit}."
    hint = "Check the node's inputs and attributes." if node else ""
    return Finding("error", "runtime-crash", message, hint).at(node)


def _versions_too_new(model: Model) -> Iterator[Finding]:
    def too_new(what: str, version: int, newest: int, fix: str, field_name: str) -> Finding:
        message = f"The model has {what} {version}, and {_runtime_name()} takes up to {newest}."
        return Finding(
            "warning", "runtime-too-old", message, f"{fix}, or upgrade onnxruntime.", field_name=field_name
        )

    if model.ir_version > ort_info.newest_ir_version():
        yield too_new(
            "IR version", model.ir_version, ort_info.newest_ir_version(), "Lower ir_version", "ir_version"
        )
    for domain, version in model.opsets.items():
        newest = ort_info.newest_opset(domain)
        if newest is not None and version > newest:
            fix = "Export it with an older one" if domain else "Convert it with ox.edit.convert_opset"
            field_name = "opset_import" if domain else "default_opset"
            yield too_new(f"{domain} opset".strip(), version, newest, fix, field_name)


def _refused(model: Model, reason: str) -> Finding:
    """`reason` is in ONNX Runtime's words."""
    opening = f"{_runtime_name()} refuses the model"
    missing = missing_kernel(model, reason)
    if missing:
        message = f"{opening}: {missing.cause}."
        return Finding("warning", "runtime-refuses", message, missing.hint).at(missing.node)
    return Finding("warning", "runtime-refuses", f"{opening}: {reason}.").at(node_named_in(model, reason))

"""`ox.check`: every fault that can be found without running the model."""

from collections import Counter
from dataclasses import dataclass, replace

from onnx_explorer import ort_info
from onnx_explorer.analysis.check.model_header import header_faults
from onnx_explorer.analysis.check.onnx_checker import weighed_against_onnx
from onnx_explorer.analysis.check.pinned_dimensions import pinned_dimensions, suspects
from onnx_explorer.analysis.check.repair_hints import with_offers, with_repair_hint
from onnx_explorer.analysis.check.runtime_loading import try_runtime
from onnx_explorer.analysis.check.stored_tensors import tensor_faults
from onnx_explorer.analysis.check.structure import structural_faults
from onnx_explorer.analysis.check.unused_parts import unused_parts
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.module_paths import with_modules
from onnx_explorer.progress import with_progress
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.steps import finish
from onnx_explorer.wording import first_lines, plural

# The worst first, each with what a finding of it is called.
_SEVERITIES = {"error": "error", "warning": "warning", "info": "note"}
_ONCE_PER_OPERATOR = ("runtime-operator", "custom-operator")
# These leave nodes unused, and that is not another fault.
_BROKEN_LINKS = ("undefined-name", "repeated-name", "cycle")
_GAPS_IN_INFERENCE = ("inference-stopped", "data-dependent-shape")


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """`valid`: the model meets the ONNX standard. `loads`: a plain `InferenceSession` opens it."""

    INTERFACE = ("valid", "loads", "findings", "model")

    model: Model
    valid: bool
    loads: bool
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        raise Error("A report is neither true nor false. Test its .valid, .loads or .findings.")

    @property
    def verdict(self) -> str:
        """`valid` and `loads` as one sentence."""
        meets = "meets" if self.valid else "does not meet"
        loads = "loads" if self.loads else "does not load"
        link = "and" if self.valid == self.loads else "but"
        return f"It {meets} the ONNX standard, {link} ONNX Runtime {ort_info.version()} {loads} it."

    @property
    def tally(self) -> str:
        """How many findings it has of each severity, such as "1 error, 2 notes"."""
        counts = Counter[str](each.severity for each in self.findings)
        parts = [plural(counts[severity], noun) for severity, noun in _SEVERITIES.items() if counts[severity]]
        return ", ".join(parts) or "no findings"

    def __repr__(self) -> str:
        return "\n".join([f"{self.model.title}: {self.tally}. {self.verdict}", *first_lines(self.findings)])


def check(model: ModelSource) -> Report:
    """Find every fault of a model, each with its node, an explanation and a fix."""
    model = load(model)
    findings = [with_repair_hint(each, model) for each in _own_findings(model)]
    is_accepted, findings = weighed_against_onnx(model, findings)
    loads, refusals = try_runtime(model, findings)
    findings += [with_repair_hint(each, model) for each in refusals]
    findings = with_offers(findings, model)
    worst_first = list(_SEVERITIES)
    findings.sort(key=lambda each: worst_first.index(each.severity))
    return Report(model, is_accepted and not has_errors(findings), loads, with_modules(findings, model))


def _own_findings(model: Model) -> list[Finding]:
    """What we find before onnx and ONNX Runtime are asked."""
    # An edited model brings its conflicts along, and inference will find those again.
    findings = [each for each in model.findings if each.severity == "error" and not each.is_conflict]
    with collector_paused():
        findings += header_faults(model)
        findings += _once_per_operator(list(structural_faults(model)))
        findings += with_progress(tensor_faults(model), "Reading weights")
        if not any(each.code in _BROKEN_LINKS for each in findings):
            findings += unused_parts(model)
    faulty_nodes = {each.node for each in findings if each.severity == "error" and each.node}
    return findings + _shape_faults(model, faulty_nodes)


def _once_per_operator(findings: list[Finding]) -> list[Finding]:
    """A finding about an operator itself stays only at its first node, with the number of nodes."""
    node_counts = Counter(each.message for each in findings if each.code in _ONCE_PER_OPERATOR)
    kept = []
    for each in findings:
        if each.code not in _ONCE_PER_OPERATOR:
            kept.append(each)
            continue
        count = node_counts.pop(each.message, 0)
        if count == 1:
            kept.append(each)
        elif count > 1:
            kept.append(replace(each, message=f"{each.message} {count:,} nodes use it."))
    return kept


def _shape_faults(model: Model, faulty_nodes: set[str]) -> list[Finding]:
    """The faults that inference finds, except at nodes that have an error already."""
    try:
        inference = finish(inferring(model, input_shapes(model), visit=suspects))
        assert isinstance(inference.visited, list)
        found = [*inference.findings, *pinned_dimensions(model, inference.visited)]
    except Error as error:
        return [Finding.of_error(error, "inference-stopped")]
    faults = []
    for each in found:
        if each.code in _GAPS_IN_INFERENCE or each.node in faulty_nodes:
            continue
        if each.code == "stale-shape":  # Inference replaces one, but the standard forbids it.
            faults.append(replace(each, severity="error"))
        else:
            faults.append(each)
    return faults

"""Says why a learner's model fails, without the words of onnx's or ONNX Runtime's own errors."""

from collections.abc import Sequence

from onnx_explorer.findings import Finding

# Their messages quote a library from the start.
_IN_OUR_WORDS = {
    "onnx-checker": "onnx's checker rejects the model. ox.check(answer) says more.",
    "runtime-refuses": "ONNX Runtime does not load the model. ox.check(answer) says more.",
    "runtime-crash": "ONNX Runtime crashed on the model. ox.trace(answer) finds the node.",
}


def in_plain_words(finding: Finding) -> str:
    """One finding. A conflict or a failure names the node and its inputs in its first sentence, and then quotes."""
    if finding.code in _IN_OUR_WORDS:
        return _IN_OUR_WORDS[finding.code]
    opening = finding.message.partition(". ")[0].rstrip(".")
    if finding.code == "type-conflict":
        return f"{opening}: an element type does not fit. ox.op lists the types that an operator takes."
    if finding.code == "shape-conflict":
        return f"{opening}. Hold these inputs and the node's attributes against what ox.op says of it."
    if finding.code == "run-failed":
        if finding.node is None:
            return "The model fails when it runs. ox.trace(answer) says more."
        return f"{opening}. ox.trace(answer) shows what the node was given."
    if finding.code == "stale-shape":
        return f"{finding.message} Correct the type that you declared."
    if finding.code in ("shape-fault", "index-fault", "custom-operator"):
        return finding.message  # The hint is for somebody who chooses the feeds and the libraries.
    return f"{finding.message} {finding.hint}".rstrip()


def why_it_failed(failure: Finding, checked: Sequence[Finding]) -> str:
    """The clearest account, from what the run said and what `ox.check` found."""
    causes = [each for each in checked if each.severity == "error" or each.code == "custom-operator"]
    if failure.code in ("shape-fault", "index-fault") or not causes:
        causes = [failure]
    return f"Your model does not run. {in_plain_words(causes[0])}"

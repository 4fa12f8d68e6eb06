"""Add to a failed run's finding which sizes the model accepts."""

import dataclasses
from collections.abc import Sequence

from onnx_explorer.debug.accepted.free_sizes import FreeSizes, Sizes, free_sizes
from onnx_explorer.debug.accepted.size_survey import Question, Survey, survey
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.graph import Node
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.traversal import upstream
from onnx_explorer.runtime.runner import leased_package
from onnx_explorer.shapes.runtime_limits import Gap
from onnx_explorer.steps import Steps
from onnx_explorer.wording import all_of, plural


def with_accepted_sizes(finding: Finding, request: RunRequest, gaps: tuple[Gap, ...]) -> Steps[Finding]:
    """The finding as it is, unless the model runs at other sizes. `gaps` has the sizes that clashed."""
    if finding.node is None:
        return finding
    model = request.model
    free = free_sizes(model, request.feeds)
    suspects = _suspects(model.node(finding.node), free)
    if not suspects:
        return finding
    lease = leased_package(request.model_to_run, request.options)
    skeleton = for_onnx(model).SerializeToString()
    question = Question(
        skeleton, lease.package, request.options, request.feeds, free, suspects, finding.node, gaps
    )
    found = yield from _surveyed(question)
    if found is None:
        return finding
    rules = _rule_sentences(found, free)
    hints = [_nearest_sentence(found, free)]
    if rules:
        hints.append(_evidence(found))
    # A model that takes only one size may well have a mistake in it. One that takes a range is as it was meant.
    is_narrow = any(law.rule.few_members() for law in found.laws.values())
    if not rules or is_narrow or finding.code == "index-fault":
        hints.append(finding.hint)
    return dataclasses.replace(finding, message=" ".join([finding.message, *rules]), hint=" ".join(hints))


def _surveyed(question: Question) -> Steps[Survey | None]:
    for attempt in (question, question._replace(is_cautious=True)):
        try:
            return (yield from worker.steps(survey, attempt))
        except CrashError:
            continue  # ONNX Runtime crashes on some sizes that make no sense.
        except Error:
            break  # The model does not load as a whole.
    return None


def _suspects(node: Node, free: FreeSizes) -> list[int]:
    """The places of the sizes that reach the node. Later axes come first, as a batch is seldom at fault."""
    inputs = list(free.axes)
    if node.graph.is_main:
        inputs = [value.name for value in upstream(node.needs).values if value.name in free.axes]
    names = {axis for name in inputs for axis in free.axes[name]}
    for name, formula in reversed(list(free.followers.items())):
        if name in names:
            names.update(formula.dimensions)
    leading = {axes[0] for axes in free.axes.values() if len(axes) > 1}
    places = [place for place, name in enumerate(free.names) if name in names]
    return sorted(places, key=lambda place: free.names[place] in leading)


def _rule_sentences(found: Survey, free: FreeSizes) -> list[str]:
    """Sizes with the same rule share a clause, and rules with the same condition share a sentence."""
    clauses: dict[tuple[int, ...], list[str]] = {}
    for law in dict.fromkeys(found.laws[place] for place in sorted(found.laws)):
        places = sorted(place for place, each in found.laws.items() if each == law)
        words = law.rule.words(is_plural=len(places) > 1)
        if words and set(places) & set(found.at_fault):
            subject = all_of([free.labels[place] for place in places])
            clauses.setdefault(law.held, []).append(f"{subject} must be {words}")
    sentences = []
    for held, alike in clauses.items():
        conditions = [_settings(free, found.working, [place]) for place in held]
        if found.may_depend_on_values:
            conditions.append("values like yours")
        opening = f"With {all_of(conditions)}" if conditions else "For this model"
        sentences.append(f"{opening}, {'; '.join(alike)}.")
    return sentences


def _settings(free: FreeSizes, sizes: Sizes, places: Sequence[int]) -> str:
    return all_of([f"{free.labels[place]} = {sizes[place]}" for place in places])


def _nearest_sentence(found: Survey, free: FreeSizes) -> str:
    """Only what has run is said to run."""
    choices = ", or ".join(_settings(free, sizes, found.at_fault) for sizes in found.choices)
    has_run = all(map(found.ran.get, found.choices))
    if found.are_nearest:
        verb = "run" if has_run else "fit"
        if len(found.choices) == len(found.at_fault) == 1:
            return f"The nearest size that {verb}s: {choices}."
        return f"The nearest sizes that {verb}: {choices}."
    return f"{'It runs' if has_run else 'The shapes fit'} with {choices}."


def _evidence(found: Survey) -> str:
    runs = plural(len(found.ran), "run")
    if not found.inferred:
        return f"The rule comes from {runs}."
    if not found.ran:
        return f"The rule comes from the shapes at {found.inferred:,} sizes. Runs would have taken too long."
    return f"The rule comes from the shapes at {found.inferred:,} sizes, and held in {runs}."

"""The whole search for the sizes that a model accepts. This runs in the worker.

Inference tries hundreds of sizes, and a few runs then hold its answer against the runtime. Where inference
cannot see the fault, or a run contradicts it, the search is made again with runs alone.
"""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from onnx_explorer.debug.accepted.free_sizes import FreeSizes, Sizes, changed
from onnx_explorer.debug.accepted.rule_search import Line
from onnx_explorer.debug.accepted.size_judges import (
    Judge,
    by_inference,
    by_running,
    is_near_what_was_fed,
)
from onnx_explorer.debug.accepted.size_rule import SizeRule
from onnx_explorer.debug.accepted.working_sizes import working_sizes
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.engines import Engine, open_engine
from onnx_explorer.runtime.kept import kept, let_go
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.shapes.runtime_limits import Gap
from onnx_explorer.shapes.size_probe import SizeProbe

_SECONDS_TO_FIND_SIZES = 3
_SECONDS_TO_FIND_RULES = 6
_SECONDS_TO_CONFIRM = 4
_MOST_ELEMENTS = 30_000_000  # A run with a larger value is too slow for an error message to wait for.


class Question(NamedTuple):
    skeleton: bytes
    package: Package
    options: Options
    feeds: Mapping[str, Any]
    free: FreeSizes
    suspects: list[int]  # the places of the sizes that reach the failing node
    node: str
    gaps: tuple[Gap, ...]
    is_cautious: bool = False  # Then only the sizes to suggest are run.


class Law(NamedTuple):
    rule: SizeRule
    held: tuple[int, ...]  # the places of the other sizes that it depends on


@dataclass
class Survey:
    working: Sizes  # What a rule says holds with the other sizes at these.
    at_fault: list[int]  # the places where those are not what was fed
    choices: list[Sizes]  # to suggest
    are_nearest: bool = False
    may_depend_on_values: bool = True  # Runs alone cannot tell.
    laws: dict[int, Law] = field(default_factory=dict)  # by place
    inferred: int = 0  # how many sets of sizes inference tried
    ran: dict[Sizes, bool] = field(default_factory=dict)


def survey(question: Question) -> Survey | None:
    """None if no other sizes were found to work, or if the sizes are not the cause."""
    package, options = question.package, question.options
    try:
        engine = kept(package, "sizes", lambda: open_engine(package, options))
        found = _inferred(question, engine)
        if found or question.is_cautious:
            return found
        return _from_runs(question, engine)
    finally:
        let_go(package, "sizes")


def _inferred(question: Question, engine: Engine) -> Survey | None:
    model, free = Model.of_bytes(question.skeleton), question.free
    probe = SizeProbe(model, model.node(question.node))
    judge = by_inference(probe, free, _SECONDS_TO_FIND_SIZES)
    found = _search(judge, question, is_thorough=True)
    if found is None:
        return None
    judge.allow(math.inf)

    def is_affordable(sizes: Sizes) -> bool:
        verdict = judge(sizes)
        return verdict is not None and verdict.most_elements <= _MOST_ELEMENTS

    runs = by_running(engine, question.feeds, free, _SECONDS_TO_CONFIRM, is_affordable)
    borders = [] if question.is_cautious else _borders(found)
    with contextlib.suppress(TimeoutError):
        # The quickest first. One that fails ends early.
        for sizes in sorted([*found.choices, *borders], key=lambda each: (judge.fits(each), math.prod(each))):
            verdict = runs(sizes)
            if verdict and verdict.fits != judge.fits(sizes):
                return None
        if not question.is_cautious:
            _drop_false_exceptions(found, runs)
    found.may_depend_on_values = probe.depends_on_values
    found.inferred, found.ran = judge.count, _outcomes(runs)
    return found


def _from_runs(question: Question, engine: Engine) -> Survey | None:
    is_affordable = functools.partial(is_near_what_was_fed, question.free)
    runs = by_running(
        engine, question.feeds, question.free, _SECONDS_TO_FIND_SIZES, is_affordable, question.gaps
    )
    found = _search(runs, question, is_thorough=False)
    if found:
        found.ran = _outcomes(runs)
    return found


def _outcomes(runs: Judge) -> dict[Sizes, bool]:
    return {sizes: verdict.fits for sizes, verdict in runs.verdicts.items() if verdict}


def _search(judge: Judge, question: Question, is_thorough: bool) -> Survey | None:
    """Unless it `is_thorough`, a rule is taken to depend on all other sizes, untried."""
    fed = question.free.fed
    try:
        working = None if judge.fits(fed) else working_sizes(judge, question.free, question.suspects)
    except TimeoutError:
        return None
    if working is None:
        return None
    judge.allow(_SECONDS_TO_FIND_RULES)
    at_fault = [place for place, size in enumerate(fed) if size != working[place]]
    alike = [place for sides in question.free.sides() if set(sides) & set(at_fault) for place in sides]
    rules: dict[int, SizeRule] = {}
    with contextlib.suppress(TimeoutError):
        if len(at_fault) == 1:  # This much is of use even if time runs out.
            line = Line(judge, working, at_fault[0])
            working = line.at(line.edge(working[line.place], fed[line.place]))
        for place in dict.fromkeys([*at_fault, *alike]):
            if rule := Line(judge, working, place).rule(fed[place]):
                rules[place] = rule
    found = Survey(working, at_fault, [working])
    judge.allow(_SECONDS_TO_CONFIRM)
    with contextlib.suppress(TimeoutError):
        for place, rule in rules.items():
            others = tuple(other for other in range(len(fed)) if other != place)
            found.laws[place] = Law(rule, others)
            if is_thorough:
                found.laws[place] = _law(Line(judge, working, place), rules, fed[place])
        nearest = list(filter(judge.fits, _rounded(found, fed)))
        if nearest:
            found.choices, found.are_nearest = nearest, True
            if not any(law.held for law in found.laws.values()):
                found.working = nearest[0]  # The first sizes that were found may be far larger.
    return found


def _law(line: Line, rules: Mapping[int, SizeRule], fed: int) -> Law:
    """With a table of 1,024 patches, how high a picture may be depends on its width, and the step does not."""

    def law_of(rule: SizeRule) -> Law:
        others = (other for other in range(len(line.working)) if other != line.place)
        return Law(rule, tuple(each for each in others if line.depends_on(rule, each, rules.get(each), fed)))

    rule = rules[line.place]
    whole, steps = law_of(rule), rule.without_ends()
    if whole.held and rule.period > 1 and rule.least <= fed <= (rule.most or fed) and not law_of(steps).held:
        return Law(steps, ())
    return whole


def _rounded(found: Survey, fed: Sizes) -> list[Sizes]:
    """The sizes at fault, all rounded down and all rounded up. Empty unless each has a law of its own."""
    lower, upper = list(found.working), list(found.working)
    for place in found.at_fault:
        law = found.laws.get(place)
        if law is None or set(law.held) & set(found.at_fault):
            return []
        below, above = law.rule.below(fed[place]), law.rule.above(fed[place])
        lower[place] = below or above or lower[place]
        upper[place] = above or below or upper[place]
    return list(dict.fromkeys([tuple(lower), tuple(upper)]))


def _drop_false_exceptions(found: Survey, runs: Judge) -> None:
    """At tiny sizes, inference lets more pass than the runtime does."""
    for place, (rule, held) in found.laws.items():
        verdicts = {size: runs(changed(found.working, (place,), size)) for size in rule.exceptions}
        true = tuple(size for size, verdict in verdicts.items() if verdict is None or verdict.fits)
        found.laws[place] = Law(replace(rule, exceptions=true), held)


def _borders(found: Survey) -> Iterator[Sizes]:
    """Both sides of each, at the smallest sizes that show it."""
    smallest = found.working
    for place, law in found.laws.items():
        if not any(each.held for each in found.laws.values()):
            smallest = changed(smallest, (place,), law.rule.least)
    for place, (rule, _) in found.laws.items():
        least, period = rule.least, rule.period
        borders = [least, least - 1, least + period // 2, least + period, least + period - 1, least - period]
        if rule.most is not None:
            borders += [rule.most + period, rule.most]
        yield from (changed(smallest, (place,), size) for size in borders if size >= 1)

"""Find the rule for one size: take the simplest that fits the trials so far, and try to refute it."""

import random
from collections.abc import Iterator

from onnx_explorer.debug.accepted.free_sizes import Sizes, changed
from onnx_explorer.debug.accepted.size_judges import Judge
from onnx_explorer.debug.accepted.size_rule import FAR, SizeRule, simplest_rule
from onnx_explorer.debug.accepted.working_sizes import guesses

_NEAR = 4
_SAMPLES = 8
_LONGEST_SWEEP = 64


class Line:
    """The trials in which one size varies, and the others stay at sizes that work."""

    def __init__(self, judge: Judge, working: Sizes, place: int) -> None:
        self.working, self.place = working, place
        self._judge = judge
        self._trials: dict[int, bool] = {}

    def at(self, size: int) -> Sizes:
        return changed(self.working, (self.place,), size)

    def fits(self, size: int) -> bool | None:
        """None if it cannot be tried."""
        verdict = self._judge(self.at(size)) if size >= 1 else None
        if verdict is None:
            return None
        self._trials[size] = verdict.fits
        return verdict.fits

    def edge(self, inside: int, outside: int, step: int = 1) -> int:
        """A size that fits, one `step` from one that does not, between two such."""
        while abs(outside - inside) > step:
            middle = inside + (outside - inside) // step // 2 * step
            if self.fits(middle):
                inside = middle
            else:
                outside = middle
        return inside

    def rule(self, fed: int) -> SizeRule | None:
        start = self.working[self.place]
        for size in (start, fed, start + 1, start - 1, start + FAR, start + 2 * start, 2 * start):
            self.fits(size)
        rule = simplest_rule(self._trials)
        while rule and any(self._refutes(rule, size) for size in self._challenges(rule, fed)):
            rule = simplest_rule(self._trials, rule.period)
        return rule

    def _refutes(self, rule: SizeRule, size: int) -> bool:
        return self.fits(size) not in (None, rule.accepts(size))

    def _challenges(self, rule: SizeRule, fed: int) -> Iterator[int]:
        """The sizes at which the rule is likeliest to be wrong."""
        start, period = self.working[self.place], rule.period
        yield from (start + sign * step for step in range(1, _NEAR) for sign in (1, -1))
        yield from self._ends(rule)
        yield from rule.just_outside()
        yield from (start + sign * 2**power for power in range(1, 13) for sign in (1, -1))
        reach = min(max(_NEAR, period), _LONGEST_SWEEP)
        yield from range(rule.least, rule.least + period + reach + 1)
        marks = (1, fed, rule.below(fed), rule.above(fed), rule.least, rule.most, *rule.exceptions[-1:])
        for mark in filter(None, marks):
            yield from range(mark - reach, mark + reach + 1)
        yield from range(1, max(rule.exceptions, default=0))
        yield from (2**power for power in range(rule.least.bit_length()))
        if rule.most is not None:
            yield from self._other_islands(rule, fed)
        chance = random.Random(0)
        for _ in range(_SAMPLES):
            size = chance.randint(rule.least, rule.most or 8 * max(fed, rule.least, period))
            yield from (size, rule.above(size) or size, chance.randint(1, rule.least))

    def _ends(self, rule: SizeRule) -> Iterator[int]:
        """By halving, since going a period at a time could take thousands of trials."""
        period = rule.period
        if self.fits(rule.least - period):
            yield self.edge(rule.least, (rule.least - 1) % period + 1 - period, period)
        if rule.most is not None and self.fits(rule.most + period):
            inside, step = rule.most, period
            while inside <= FAR and self.fits(inside + step):
                inside, step = inside + step, 2 * step
            yield inside if inside > FAR else self.edge(inside, inside + step, period)

    def _other_islands(self, rule: SizeRule, fed: int) -> Iterator[int]:
        """A rule with an end may only be one stretch of a longer pattern."""
        assert rule.most
        yield from (rule.most * quarters // 4 for quarters in (1, 2, 3, 5, 6, 8, 12))
        for size in (fed, 2 * rule.most + 1, 5 * rule.most + 3):
            yield from guesses(self._judge(self.at(size)), size)
        if rule.most - rule.least < _LONGEST_SWEEP:
            yield from range(rule.least, rule.most + _LONGEST_SWEEP)

    def depends_on(self, rule: SizeRule, other: int, others_rule: SizeRule | None, fed: int) -> bool:
        """Whether a size that the rule forbids works once the size at the place `other` changes."""
        size, held = self.working[self.place], self.working[other]
        forbidden = [fed, size + 1, size + rule.period // 2, rule.least - rule.period]
        if rule.most is not None:
            forbidden.append(rule.most + rule.period)
        choices = [1, held + 1, 2 * held, max(held, 1) * max(rule.period, 3)]
        if others_rule:
            choices += [others_rule.least, others_rule.above(held) or held]
        elif not self._judge.fits(changed(self.working, (other,), held + 1)):
            return True  # It has a rule of its own, which is unknown, so there is nothing to try instead.
        for instead in dict.fromkeys(choices):
            moved = changed(self.working, (other,), instead)
            for each in (*forbidden, *guesses(self._judge(moved), size)):
                is_forbidden = each >= 1 and not rule.accepts(each)
                if is_forbidden and self._judge.fits(changed(moved, (self.place,), each)):
                    return True
        return False

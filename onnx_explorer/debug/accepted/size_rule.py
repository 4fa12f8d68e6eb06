"""A rule for one size, such as "a multiple of 32, at most 1024", and the simplest one that fits some trials."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

LONGEST_PERIOD = 4096
FAR = 2**12 * 3**2 * 5 * 7  # A step that nearly every period divides. A rule that holds so far has no end.
_MOST_LISTED = 4


@dataclass(frozen=True)
class SizeRule:
    period: int
    remainders: frozenset[int]
    least: int
    most: int | None
    # Tiny sizes that work against the rule, because an axis shrinks to 1 and then broadcasts.
    exceptions: tuple[int, ...] = ()

    def accepts(self, size: int) -> bool:
        is_within = self.least <= size and (self.most is None or size <= self.most)
        return size in self.exceptions or (is_within and size % self.period in self.remainders)

    def below(self, size: int) -> int | None:
        start = size - 1 if self.most is None else min(size - 1, self.most)
        return next(filter(self.accepts, range(start, self.least - 1, -1)), None)

    def above(self, size: int) -> int | None:
        start = max(size + 1, self.least)
        return next(filter(self.accepts, range(start, start + self.period)), None)

    def words(self, is_plural: bool) -> str | None:
        """What follows "must be". None if it says nothing, or is too irregular to say."""
        members = self.few_members()
        if members:
            return _one_of([str(each) for each in members])
        steps = self._steps(is_plural) if self.period > 1 else ""
        if steps is None:
            return None
        words = ", and ".join(filter(None, [steps, self._bounds()]))
        if words and len(self.exceptions) == 1:
            words += f", apart from {self.exceptions[0]}"
        elif words and self.exceptions:
            words += f", apart from some sizes up to {max(self.exceptions)}"
        return words or None

    def just_outside(self) -> list[int]:
        """The next size of the pattern past each end."""
        endless = self.without_ends()
        return [size for size in (endless.below(self.least), self.most and endless.above(self.most)) if size]

    def without_ends(self) -> "SizeRule":
        least = min(each or self.period for each in self.remainders)
        return SizeRule(self.period, self.remainders, least, None, self.exceptions)

    def few_members(self) -> list[int]:
        """All the sizes that it accepts. Empty if those are many."""
        if self.most is None or self.most - self.least > _MOST_LISTED * self.period:
            return []
        members = [*self.exceptions, *filter(self.accepts, range(self.least, self.most + 1))]
        return members if len(members) <= _MOST_LISTED else []

    def _bounds(self) -> str:
        smaller = range(max(self.exceptions, default=0) + 1, self.least)
        has_least = any(size % self.period in self.remainders for size in smaller)
        if self.most is None:
            return f"at least {self.least}" if has_least else ""
        return f"from {self.least} to {self.most}" if has_least else f"at most {self.most}"

    def _steps(self, is_plural: bool) -> str | None:
        period, remainders = self.period, sorted(self.remainders)
        multiple = f"multiples of {period}" if is_plural else f"a multiple of {period}"
        if remainders == [0]:
            return multiple
        starts = [each for each in remainders if (each - 1) % period not in self.remainders]
        spare = len(remainders) - 1
        if len(starts) == 1 and spare:
            if starts[0] == 0:
                return f"{multiple}, or up to {spare} more"
            if starts[0] + spare == period:
                return f"{multiple}, or up to {spare} less"
            return f"between {period}k + {starts[0]} and {period}k + {starts[0] + spare}"
        if len(remainders) > _MOST_LISTED:
            return None
        return "of the form " + _one_of([f"{period}k + {each}".removesuffix(" + 0") for each in remainders])


def _one_of(items: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def simplest_rule(trials: Mapping[int, bool], shortest_period: int = 1) -> SizeRule | None:
    """The one with the shortest period. `trials` says of each size whether it fits, and at least one does."""
    accepted = sorted(size for size, fits in trials.items() if fits)
    most = None if accepted[-1] > FAR else accepted[-1]
    downward = sorted((size for size in trials if most is None or size <= most), reverse=True)
    for period in range(shortest_period, LONGEST_PERIOD + 1):
        by_remainder: dict[int, bool] = {}
        floor = 0  # the largest size that departs from the pattern
        for size in downward:
            if by_remainder.setdefault(size % period, trials[size]) != trials[size]:
                floor = size
                break
        exceptions = list(itertools.takewhile(floor.__ge__, accepted))
        regular = accepted[len(exceptions) :]
        if not regular:
            continue
        tiny = 2 * period if most is None else max(2 * period, regular[0] // 16)
        if not exceptions or (exceptions[-1] <= tiny and _are_apart(exceptions, regular, period)):
            remainders = frozenset(size % period for size in regular)
            return SizeRule(period, remainders, regular[0], most, tuple(exceptions))
    return None


def _are_apart(exceptions: list[int], regular: list[int], period: int) -> bool:
    """Whether the first are too small to be part of a longer pattern: 2 and 4 are no exception and a rule."""
    return regular[-1] > FAR or period == 1 or regular[-1] >= 4 * exceptions[-1]

"""Where NaN and infinity are born, and whether they reach an output."""

import dataclasses
from collections.abc import Callable, Container, Iterator

from onnx_explorer.debug.trace.birth_report import Birth, Fate, described_birth, is_float16_overflow
from onnx_explorer.debug.trace.ranges import Range, Ranges, worst
from onnx_explorer.debug.trace.recorded import Recorded, seen_from
from onnx_explorer.findings import Finding
from onnx_explorer.model.ensembles import is_ensemble
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.traversal import downstream, next_values, reachable
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.wording import listing, plural


def births(recorded: Recorded, ranges: Ranges) -> list[Finding]:
    """The harmful ones first. An infinity does harm if it reaches an output, or turns into a NaN that does."""
    born = list(_births(ranges))
    spread = _Spread(ranges)
    outputs = list(recorded.model.outputs)
    harmful_nans = spread.leading_to(outputs, lambda found: found.nans)
    turning_into_nan = [
        earlier
        for birth in born
        if birth.is_nan and birth.value in harmful_nans
        for earlier in spread.before(birth.value)
    ]
    harmful_infinities = spread.leading_to([*outputs, *turning_into_nan], lambda found: found.infinities)
    is_whole = not recorded.is_limited and all(value in ranges for value in outputs)
    unfollowed = set() if is_whole else spread.leading_out_of(ranges)

    def is_harmful(birth: Birth) -> bool | None:
        if birth.value in harmful_infinities or (birth.is_nan and birth.value in harmful_nans):
            return True
        return None if birth.value in unfollowed else False

    dividers, choosers = spread.first_takers(_divides_by_infinity), spread.first_takers(_chooses_by_nan)
    fates = {
        birth: Fate(is_harmful(birth), _divider_of(birth, dividers), choosers.get(birth.value))
        for birth in born
    }
    born.sort(key=lambda birth: (not fates[birth].is_harmful, fates[birth].divider is None, birth.place))
    return [
        _with_repeats(described_birth(recorded, ranges, birth, fates[birth]), repeats)
        for birth, repeats in _repeated_overflows(born, fates, recorded, ranges).items()
    ]


def float16_births(recorded: Recorded, ranges: Ranges) -> list[Finding]:
    """Those of `births` where a value that is float16 already has overflowed."""
    overflowed = {birth.value.id for birth in _births(ranges) if is_float16_overflow(recorded, ranges, birth)}
    if not overflowed:
        return []
    return [finding for finding in births(recorded, ranges) if finding.value in overflowed]


def _divides_by_infinity(node: Node, value: Value, found: Range) -> bool:
    return found.infinities > 0 and node.op_type in ("Div", "Reciprocal") and node.inputs[-1] is value


def _chooses_by_nan(node: Node, _: Value, found: Range) -> bool:
    """These give an ordinary class or index whatever they are given."""
    return found.nans > 0 and (is_ensemble(node) or node.op_type in ("ArgMax", "ArgMin"))


def _divider_of(birth: Birth, dividers: dict[Value, Node]) -> Node | None:
    """None for an Exp: a sigmoid that is spelt out overflows there, and rightly gives 0."""
    node = birth.value.producer
    if birth.is_nan or node is None or node.op_type == "Exp":
        return None
    return dividers.get(birth.value)


def _repeated_overflows(
    born: list[Birth], fates: dict[Birth, Fate], recorded: Recorded, ranges: Ranges
) -> dict[Birth, list[Birth]]:
    """Each birth with its repeats: the same float16 overflow in each later norm is one fault."""
    grouped: dict[Birth, list[Birth]] = {}
    firsts: dict[tuple[str, bool | None, bool], tuple[Birth, set[Value]]] = {}
    for birth in born:
        node, fate = birth.value.producer, fates[birth]
        if node and (fate.divider or not fate.is_harmful) and is_float16_overflow(recorded, ranges, birth):
            kind = node.op_type, fate.is_harmful, fate.divider is None
            if kind not in firsts:
                firsts[kind] = birth, downstream([birth.value]).values
            elif birth.value in firsts[kind][1]:
                grouped[firsts[kind][0]].append(birth)
                continue
        grouped[birth] = []
    return grouped


def _with_repeats(finding: Finding, repeats: list[Birth]) -> Finding:
    nodes = [repr(birth.value.producer.id) for birth in repeats if birth.value.producer]
    if not nodes:
        return finding
    more = f"The same happens at {plural(len(nodes), 'later node')}: {listing(nodes, 2)}."
    return dataclasses.replace(finding, message=f"{finding.message} {more}")


class _Spread:
    """The values that hold NaN or infinity, and which of them flow into which."""

    def __init__(self, ranges: Ranges) -> None:
        summaries = {value: worst(places) for value, places in ranges.items()}
        self._ranges = {value: found for value, found in summaries.items() if not found.is_finite}
        self._before: dict[Value, list[Value]] = {}
        for value in self._ranges:
            for later in next_values(value):
                self._before.setdefault(later, []).append(value)

    def before(self, value: Value) -> list[Value]:
        return self._before.get(value, [])

    def first_takers(self, takes: Callable[[Node, Value, Range], bool]) -> dict[Value, Node]:
        """For each value whose trail leads to a node that `takes` holds of, the first such node."""
        found: dict[Value, Node] = {}

        def earlier(value: Value) -> list[Value]:
            return [each for each in self.before(value) if each not in found]

        for value, summary in self._ranges.items():
            for node in value.consumers:
                if takes(node, value, summary):
                    found.update(dict.fromkeys(reachable([value], earlier), node))
        return found

    def leading_out_of(self, traced: Container[Value]) -> set[Value]:
        """The values whose trail is lost, because it flows into a value that was not traced."""
        ends = [value for value in self._ranges if any(each not in traced for each in next_values(value))]
        return set(reachable(ends, self.before))

    def leading_to(self, ends: list[Value], count: Callable[[Range], int]) -> set[Value]:
        """The values from which an unbroken trail of what `count` counts leads to one of the ends."""

        def holds(value: Value) -> bool:
            return value in self._ranges and count(self._ranges[value]) > 0

        return set(reachable(filter(holds, ends), lambda value: filter(holds, self.before(value))))


def _births(ranges: Ranges) -> Iterator[Birth]:
    """For each value, the first pass in which it has NaN or infinity that its inputs do not explain."""
    traced = {value.graph for value in ranges}
    for value, places in ranges.items():
        if _is_only_passed_on(value, traced):
            continue
        for place, found in places.items():
            if not found.is_finite and _is_new(found, _input_ranges(ranges, value, place)):
                yield Birth(value, place, is_nan=found.nans > 0)
                break


def _is_only_passed_on(value: Value, traced: set[Graph]) -> bool:
    """Whether it was made in another graph, where the search will find it."""
    if value.producer is None:
        return value.origin == "input" and not value.graph.is_main
    return any(graph in traced for graph in value.producer.inner_graphs)


def _input_ranges(ranges: Ranges, value: Value, place: Place) -> Iterator[Range]:
    if value.producer is None:
        return
    for given in value.producer.needs:
        try:
            yield seen_from(place, ranges[given])
        except KeyError:
            continue


def _is_new(found: Range, inputs: Iterator[Range]) -> bool:
    """A NaN explains both kinds. An infinity explains only infinity."""
    if found.nans:
        return not any(each.nans for each in inputs)
    return all(each.is_finite for each in inputs)

"""Numbered inputs or outputs of one kind, such as the sixty tensors of a language model's cache."""

import bisect
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from onnx_explorer.model.graph import Value
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.wording import plural

LEAST_MEMBERS = 4
_MOST_NAMED_SERIES = 3
_NUMBER = re.compile(r"[0-9]+")
_COUNTER = re.compile(r"[_.]0")  # in a stem: what tells `state_1` from `state`


@dataclass(frozen=True, eq=False)
class PortFamily:
    """`title` is a name with `*` for what varies, such as `past_key_values.*`."""

    title: str
    members: tuple[Value, ...]

    def common_type(self, type_of: Callable[[Value], ValueType | None]) -> ValueType | None:
        """What holds of every member. A size in which they differ is left open."""
        types = list(dict.fromkeys(map(type_of, self.members)))
        known = [each for each in types if each]
        if len(known) < len(types) or len({each._replace(shape=None) for each in known}) > 1:
            return None
        shapes = [each.shape for each in known if each.shape is not None]
        if len(shapes) < len(known) or len(set(map(len, shapes))) > 1:
            return known[0]._replace(shape=None)
        sizes = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
        return known[0]._replace(shape=tuple(sizes))

    def in_words(self, type_of: Callable[[Value], ValueType | None]) -> str:
        """Such as `60 × float32[batch, 3, past, 64]`."""
        common = self.common_type(type_of)
        if common is None:
            return plural(len(self.members), "value")
        return f"{len(self.members):,} × {common}"


class _Names:
    """Those of all inputs or all outputs, to check that a title fits only its own family."""

    def __init__(self, values: list[Value]) -> None:
        self._sorted = sorted(value.name for value in values)
        self.stems = Counter(_NUMBER.sub("0", name) for name in self._sorted)

    def count_starting_with(self, words: str) -> int:
        end = bisect.bisect_right(self._sorted, words, key=lambda name: name[: len(words)])
        return end - bisect.bisect_left(self._sorted, words)


def with_families(values: Sequence[Value]) -> list[Value | PortFamily]:
    """The same values, with each family once, in the place of its first member."""
    if len(values) < LEAST_MEMBERS:
        return list(values)
    distinct = list(dict.fromkeys(values))
    # Series belong together if they count alike and hold alike: `h0 h1` and `c0 c1`.
    kin: dict[Hashable, list[list[Value]]] = {}
    for series in _series_in(distinct):
        numbers = frozenset(map(_numbers, series))
        kin.setdefault((numbers, frozenset(map(_form, series))), []).append(series)
    position = {value: index for index, value in enumerate(distinct)}
    names = _Names(distinct)
    family_of: dict[Value, PortFamily] = {}
    for all_series in kin.values():
        members = sorted((value for series in all_series for value in series), key=position.__getitem__)
        if len(members) >= LEAST_MEMBERS:
            family = PortFamily(_title(all_series, members, names), tuple(members))
            family_of.update(dict.fromkeys(members, family))
    listed: list[Value | PortFamily] = []
    seen = set()
    for value in values:
        if value not in family_of:
            listed.append(value)
        elif family_of[value] not in seen:
            seen.add(family_of[value])
            listed.append(family_of[value])
    return listed


def families_by_value(ends: Iterable[Value | PortFamily]) -> dict[Value, PortFamily]:
    """The family of each member, and of each result of a branch that an If hands on as a member."""
    found = {value: end for end in ends if isinstance(end, PortFamily) for value in end.members}
    for node in {value.producer for value in found}:
        if node and node.op_type == "If":
            for body in node.bodies:
                handed_on = zip(body.outputs, node.outputs, strict=False)
                found |= {inner: found[outer] for inner, outer in handed_on if outer and outer in found}
    return found


def _series_in(values: list[Value]) -> list[list[Value]]:
    """Two or more values of one kind, whose names differ only in their numbers."""
    stems = {value: _NUMBER.sub("0", value.name) for value in values}
    # Exporters make names distinct by counting from the second: `state`, `state_1`, `state_2`.
    counted = {_COUNTER.sub("", stem, count=1): stem for stem in stems.values() if _COUNTER.search(stem)}

    def stem_and_rank(value: Value) -> Hashable:
        element, sizes = _form(value)
        return counted.get(stems[value], stems[value]), element, sizes and len(sizes)

    found = []
    for alike in _grouped(values, stem_and_rank):
        by_shape = _grouped(alike, _form)
        # The stages of one model have caches of several sizes, but each size recurs.
        if all(len(same) > 1 for same in by_shape) and not _is_anonymous(alike[0].name):
            found.append(alike)
        else:
            found += [same for same in by_shape if len(same) > 1]
    return found


def _grouped(values: Iterable[Value], key: Callable[[Value], Hashable]) -> list[list[Value]]:
    groups: dict[Hashable, list[Value]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return list(groups.values())


def _form(value: Value) -> tuple[ValueType | None, tuple[int | None, ...] | None]:
    """Its type and its fixed sizes. Names of sizes are left out, since exporters make one up for each output."""
    stated = value.stated_type
    if stated is None or stated.shape is None:
        return stated, None
    return stated._replace(shape=None), tuple(
        size if isinstance(size, int) else None for size in stated.shape
    )


def _numbers(value: Value) -> tuple[str, ...]:
    return tuple(_NUMBER.findall(value.name))


def _is_anonymous(name: str) -> bool:
    return not any(map(str.isalpha, name))


def _title(all_series: list[list[Value]], members: list[Value], names: _Names) -> str:
    """The start that all members and no others share; or else the pattern of each series; or else a range."""
    patterns = list(map(_pattern, all_series))
    start = os.path.commonprefix([pattern.partition("*")[0] for pattern in patterns])  # noqa: RUF071
    if len(patterns) > 1:
        ends_a_word = not start[-1:].isalnum() or all(each.startswith(f"{start}*") for each in patterns)
        if start and ends_a_word and names.count_starting_with(start) == len(members):
            return f"{start}*"
        more = ", …" if len(patterns) > _MOST_NAMED_SERIES else ""
        return ", ".join(patterns[:_MOST_NAMED_SERIES]) + more
    stem = _NUMBER.sub("0", members[-1].name)
    if names.stems[stem] > len(members) or _is_anonymous(stem):
        return f"{members[0].name} … {members[-1].name}"
    return patterns[0]


def _pattern(series: list[Value]) -> str:
    """The name of the members, with `*` for each number that varies."""
    numbers = list(map(_numbers, series))
    if len(set(map(len, numbers))) > 1:  # The first has no number.
        return os.path.commonprefix([value.name for value in series]) + "*"  # noqa: RUF071
    fills = iter(column[0] if len(set(column)) == 1 else "*" for column in zip(*numbers, strict=True))
    return _NUMBER.sub(lambda _: next(fills), series[0].name)

"""How the types that an operator allows differ between two versions."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx_explorer.model.schemas import Schema, allowed_types
from onnx_explorer.operators.schema_facts import counterparts, short_type
from onnx_explorer.wording import all_of, listing

_MOST_TYPES = 16


class _Slot(NamedTuple):
    """An input or output that both versions have."""

    name: str
    old_type: str  # such as T
    new_type: str
    before: frozenset[str]
    after: frozenset[str]


def type_differences(old: Schema, new: Schema) -> Iterator[str]:
    """Each input and output is compared with its counterpart, since a constraint's name means nothing."""
    slots = [
        _Slot(
            now.name,
            was.type_str,
            now.type_str,
            frozenset(allowed_types(old, was)),
            frozenset(allowed_types(new, now)),
        )
        for was, now in (*counterparts(old.inputs, new.inputs), *counterparts(old.outputs, new.outputs))
    ]
    gained = [(slot.name, slot.after - slot.before) for slot in slots]
    lost = [(slot.name, slot.before - slot.after) for slot in slots]
    yield from _sentences(gained, "Also takes", "can also be")
    yield from _sentences(lost, "No longer takes", "can no longer be")
    yield from _tie_differences(slots)


def _sentences(changes: Sequence[tuple[str, frozenset[str]]], of_all: str, of_some: str) -> Iterator[str]:
    names_by_types: dict[frozenset[str], list[str]] = {}
    for name, types in changes:
        names_by_types.setdefault(types, []).append(name)
    for types, names in names_by_types.items():
        if not types:
            continue
        shortest_first = sorted(map(short_type, types), key=lambda each: ("(" in each, len(each), each))
        words = listing(shortest_first, _MOST_TYPES)
        if len(names) == len(changes):
            yield f"{of_all} {words}."
        else:
            yield f"{all_of(names)} {of_some} {words}."


def _tie_differences(slots: Sequence[_Slot]) -> Iterator[str]:
    """Those that share a constraint must have the same type."""
    told = set()
    for first, second in itertools.combinations(slots, 2):
        were_tied = first.old_type == second.old_type and len(first.before) > 1
        are_tied = first.new_type == second.new_type and len(first.after) > 1
        constraints = frozenset((slot.old_type, slot.new_type) for slot in (first, second))
        if constraints in told:
            continue
        told.add(constraints)
        if were_tied and first.new_type != second.new_type:
            yield f"{second.name} need not have the type of {first.name}."
        elif are_tied and first.old_type != second.old_type:
            yield f"{second.name} must have the type of {first.name}."

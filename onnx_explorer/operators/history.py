"""What each version of an operator changed."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from onnx_explorer.model.schemas import Schema, documentation, find_schema
from onnx_explorer.operators.schema_facts import attributes_of, parameters_of, short_type
from onnx_explorer.wording import listing


def history_of(name: str, domain: str) -> dict[int, tuple[str, ...]]:
    """Each version, the oldest first, with sentences on what it changed."""
    versions = _versions(name, domain)
    history: dict[int, tuple[str, ...]] = {versions[0].since_version: ("New.",)}
    for old, new in itertools.pairwise(versions):
        history[new.since_version] = tuple(_differences(old, new)) or ("Only its wording changed.",)
    return history


def _versions(name: str, domain: str) -> list[Schema]:
    """The oldest first."""
    versions: list[Schema] = []
    schema = find_schema(name, domain, None)
    while schema:
        versions.insert(0, schema)
        schema = find_schema(name, domain, schema.since_version - 1)
    return versions


def _differences(old: Schema, new: Schema) -> Iterator[str]:
    if new.deprecated:
        yield "Withdrawn."
        return
    dropped_attributes = old.attributes.keys() - new.attributes.keys()
    moved = dropped_attributes & {each.name for each in new.inputs}
    for name in sorted(moved):
        yield f"{name} is an input, not an attribute."
    yield from _attribute_differences(old, new, moved)
    yield from _parameter_differences("input", old.inputs, new.inputs, moved)
    yield from _parameter_differences("output", old.outputs, new.outputs, moved)
    yield from _type_differences(old, new)
    if documentation(old).split() != documentation(new).split():
        yield "Its description changed."


def _added_and_dropped(
    noun: str, old: Collection[str], new: Collection[str], moved: set[str]
) -> Iterator[str]:
    for verb, names in (("Adds", set(new) - set(old) - moved), ("Drops", set(old) - set(new) - moved)):
        if len(names) == 1:
            yield f"{verb} the {noun} {listing(names)}."
        elif names:
            yield f"{verb} the {noun}s {listing(sorted(names))}."


def _attribute_differences(old: Schema, new: Schema, moved: set[str]) -> Iterator[str]:
    before, after = attributes_of(old), attributes_of(new)
    yield from _added_and_dropped("attribute", before, after, moved)
    for name, now in after.items():
        was = before.get(name, now)
        if was.default == now.default and was.required == now.required:
            continue
        if now.required:
            yield f"{name} is required."
        else:
            yield f"The default of {name} is {now.default!r}, not {was.default!r}."


def _parameter_differences(
    noun: str, old: Sequence[Schema.FormalParameter], new: Sequence[Schema.FormalParameter], moved: set[str]
) -> Iterator[str]:
    before = {each.name: each.option for each in parameters_of(old)}
    after = {each.name: each.option for each in parameters_of(new)}
    yield from _added_and_dropped(noun, before, after, moved)
    for name, option in after.items():
        if before.get(name, option) != option:
            yield f"The {noun} {name} is {option.replace('single', 'required')}."


def _type_differences(old: Schema, new: Schema) -> Iterator[str]:
    before, after = _allowed_types(old), _allowed_types(new)
    for verb, types in (("Also takes", after - before), ("No longer takes", before - after)):
        if types:
            shortest_first = sorted(map(short_type, types), key=lambda name: (len(name), name))
            yield f"{verb} {listing(shortest_first, 6)}."


def _allowed_types(schema: Schema) -> set[str]:
    return {each for constraint in schema.type_constraints for each in constraint.allowed_type_strs}

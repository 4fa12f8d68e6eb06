"""What each version of an operator changed."""

import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from onnx_explorer.model.schemas import Schema, documentation, find_schema
from onnx_explorer.operators.attribute_choices import choices_of
from onnx_explorer.operators.function_bodies import has_body
from onnx_explorer.operators.schema_facts import (
    Attribute,
    attributes_of,
    counterparts,
    is_withdrawn,
    parameters_of,
)
from onnx_explorer.operators.type_history import type_differences
from onnx_explorer.wording import all_of, listing

_ALLOWS_NEGATIVES = re.compile(r"(?<!non-)negative|\[-r", re.IGNORECASE)
_ITSELF = "the operator"


class Rewording(NamedTuple):
    """The description of `subject` in two versions, as words without their markup."""

    subject: str
    before: tuple[str, ...]
    after: tuple[str, ...]


class Revision(NamedTuple):
    """How a version differs from the one before."""

    previous: int | None
    sentences: tuple[str, ...]
    rewordings: tuple[Rewording, ...] = ()


@functools.cache
def history_of(name: str, domain: str) -> Mapping[int, Revision]:
    """By version, the oldest first."""
    versions = _versions(name, domain)
    history = {versions[0].since_version: Revision(None, ("New.",))}
    for old, new in itertools.pairwise(versions):
        history[new.since_version] = _revision(old, new)
    return history


def _versions(name: str, domain: str) -> list[Schema]:
    """The oldest first."""
    versions: list[Schema] = []
    schema = find_schema(name, domain, None)
    while schema:
        versions.insert(0, schema)
        schema = find_schema(name, domain, schema.since_version - 1)
    return versions


def _revision(old: Schema, new: Schema) -> Revision:
    if is_withdrawn(new):
        return Revision(old.since_version, ("Withdrawn.",))
    rewordings = tuple(_rewordings(old, new))
    sentences = (*_differences(old, new), *_rewording_sentences(rewordings))
    return Revision(old.since_version, sentences or ("Its schema shows no change.",), rewordings)


def _differences(old: Schema, new: Schema) -> Iterator[str]:
    if is_withdrawn(old):
        yield "Brought back."
    dropped_attributes = old.attributes.keys() - new.attributes.keys()
    moved = dropped_attributes & {each.name for each in new.inputs}
    for name in sorted(moved):
        yield f"{name} is an input, not an attribute."
    yield from _attribute_differences(old, new, moved)
    yield from _parameter_differences("input", old.inputs, new.inputs, moved)
    yield from _parameter_differences("output", old.outputs, new.outputs, moved)
    yield from type_differences(old, new)
    if has_body(new) and not has_body(old):
        yield "Gains a function body."


def _added_and_dropped(
    noun: str, old: Collection[str], new: Collection[str], moved: set[str]
) -> Iterator[str]:
    for verb, names in (("Adds", set(new) - set(old) - moved), ("Drops", set(old) - set(new) - moved)):
        if len(names) == 1:
            yield f"{verb} the {noun} {listing(names)}."
        elif names:
            yield f"{verb} the {noun}s {all_of(sorted(names))}."


def _attribute_differences(old: Schema, new: Schema, moved: set[str]) -> Iterator[str]:
    before, after = attributes_of(old), attributes_of(new)
    yield from _added_and_dropped("attribute", before, after, moved)
    for name, now in after.items():
        if name in before:
            yield from _declaration_differences(name, before[name], now)
            yield from _value_differences(name, old, new)


def _declaration_differences(name: str, was: Attribute, now: Attribute) -> Iterator[str]:
    if was.kind != now.kind:
        yield f"{name} is {now.kind}, not {was.kind}."
    if was.required != now.required:
        yield f"{name} is {'required' if now.required else 'optional'}."
    if was.default == now.default or now.required:
        return
    if now.default is None:
        yield f"{name} no longer declares the default {was.default!r}."
    elif was.default is None:
        yield f"{name} declares the default {now.default!r}."
    else:
        yield f"The default of {name} is {now.default!r}, not {was.default!r}."


def _value_differences(name: str, old: Schema, new: Schema) -> Iterator[str]:
    """The values that an attribute may have are written only in its description."""
    before, after = choices_of(name, old), choices_of(name, new)
    if before and after:
        for verb, one, other in (("can also be", after, before), ("can no longer be", before, after)):
            words = [repr(word) for word in one if word not in other]
            if words:
                yield f"{name} {verb} {' or '.join(words)}."
    if name in ("axis", "axes") and _takes_negatives(name, new) and not _takes_negatives(name, old):
        yield f"{name} can be negative, to count from the back."


def _takes_negatives(name: str, schema: Schema) -> bool:
    return bool(_ALLOWS_NEGATIVES.search(schema.attributes[name].description))


def _parameter_differences(
    noun: str, old: Sequence[Schema.FormalParameter], new: Sequence[Schema.FormalParameter], moved: set[str]
) -> Iterator[str]:
    before = {each.name: each.option for each in parameters_of(old)}
    after = {each.name: each.option for each in parameters_of(new)}
    places = {each.name: position for position, each in enumerate(old)}
    for was, now in counterparts(old, new):
        if was.name != now.name:
            yield f"The {noun} {was.name} is now called {now.name}."
            before[now.name] = before.pop(was.name)
    yield from _added_and_dropped(noun, before, after, moved)
    for position, (name, option) in enumerate(after.items()):
        if before.get(name, option) != option:
            yield f"The {noun} {name} is {option.replace('single', 'required')}."
        if places.get(name, position) != position:
            yield f"{name} is {noun} {position}, not {places[name]}."


def _rewordings(old: Schema, new: Schema) -> Iterator[Rewording]:
    texts = [(_ITSELF, documentation(old), documentation(new))]
    parameters = [*counterparts(old.inputs, new.inputs), *counterparts(old.outputs, new.outputs)]
    texts += [(now.name, was.description, now.description) for was, now in parameters]
    shared = sorted(old.attributes.keys() & new.attributes.keys())
    texts += [(name, old.attributes[name].description, new.attributes[name].description) for name in shared]
    constraints = {each.type_param_str: each.description for each in old.type_constraints}
    texts += [
        (f"type {each.type_param_str}", constraints[each.type_param_str], each.description)
        for each in new.type_constraints
        if each.type_param_str in constraints
    ]
    for subject, before, after in texts:
        rewording = Rewording(subject, _words(before), _words(after))
        if "".join(rewording.before) != "".join(rewording.after):
            yield rewording


def _words(description: str) -> tuple[str, ...]:
    return tuple(re.sub(r"<br/?>", " ", description).replace("`", "").split())


def _rewording_sentences(rewordings: Sequence[Rewording]) -> Iterator[str]:
    subjects = [each.subject for each in rewordings]
    if _ITSELF in subjects:
        subjects.remove(_ITSELF)
        yield "Its description changed."
    if len(subjects) == 1:
        yield f"The description of {subjects[0]} changed."
    elif subjects:
        yield f"The descriptions of {all_of(subjects)} changed."

"""`override=`: from what the user gives to what the stepper takes, and what is then said about it."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np

from onnx_explorer.debug.trace.causes import runtimes_words
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import Passes
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.runtime.stepping.overrides import Given, Override
from onnx_explorer.runtime.stepping.records import Place, Replacements
from onnx_explorer.tensors.arrays import is_literal
from onnx_explorer.wording import listing, plural


def checked_overrides(model: Model, override: object) -> dict[str, Override]:
    """By the id of the value."""
    if override is None:
        return {}
    if not isinstance(override, Mapping):
        raise Error(f"override= is a dict of value ids to arrays, not {type(override).__name__}.")
    checked: dict[str, Override] = {}
    for key, given in override.items():
        value = _value_meant(model, key)
        if value.id in checked:
            raise Error(f"override= names {value.id!r} twice, once by its node. Leave one out.")
        levels = 0 if value.is_constant else _levels_of_passes(value.graph)
        checked[value.id] = dict(_by_place(value, given, (), levels))
        if not checked[value.id]:
            raise Error(f"The override for {value.id!r} holds no value. Give an array, or leave it out.")
    return checked


def _value_meant(model: Model, key: object) -> Value:
    """A node stands for its only result. An id that a value and a node share means the value."""
    if not isinstance(key, str | Node | Value):
        raise Error(f"The keys of override= are the ids of values, not {key!r}.")
    name = id_of(key)
    if not isinstance(key, Node) and (name in model.values_by_id or name not in model.nodes_by_id):
        return model.value(name)
    made = model.node(name).makes
    if len(made) != 1:
        ids = listing(repr(value.id) for value in made) or "none"
        raise Error(f"Node {name!r} makes {plural(len(made), 'value')}. Override one of them: {ids}.")
    return made[0]


def _levels_of_passes(graph: Graph) -> int:
    """How deep the lists are that a trace has for this graph's values."""
    levels = 0
    seen: set[Graph] = set()
    while graph.hosts and graph not in seen:
        seen.add(graph)
        host = graph.hosts[0]
        if not isinstance(graph, Function):
            levels += host.op_type != "If"
        elif len(graph.calls) > 1:
            return levels + 1
        graph = host.graph
    return levels


def _by_place(value: Value, given: object, place: Place, levels: int) -> Iterator[tuple[Place, Given]]:
    if given is None:
        return
    if len(place) < levels and _is_list_by_pass(given):
        assert isinstance(given, list)
        given = dict(enumerate(given))
    if not isinstance(given, Mapping) and not isinstance(given, Passes):
        yield place, _read(value, given)
        return
    if len(place) == levels or isinstance(given, Passes):
        raise Error(
            f"The override for {value.id!r} is by pass, where the value has no passes. Give one array."
        )
    for number, inner in given.items():
        if not isinstance(number, int | np.integer) or number < 0:
            raise Error(f"The override for {value.id!r} names the pass {number!r}. Count passes from 0.")
        yield from _by_place(value, inner, (*place, int(number)), levels)


def _is_list_by_pass(given: object) -> bool:
    """Lists of plain numbers are one tensor."""
    if not isinstance(given, list):
        return False
    return any(each is None or isinstance(each, np.ndarray) or _is_list_by_pass(each) for each in given)


def _read(value: Value, given: object) -> Given:
    try:
        if isinstance(given, str) and value.dtype == object:  # For other values it is a path.
            return Given(np.array(given, object), is_literal=True)
        if isinstance(given, np.generic):  # such as array.mean()
            given = given.item()
        if isinstance(given, list) and given and all(isinstance(each, np.ndarray) for each in given):
            return Given([to_numpy(each) for each in given])
        # A copy, so that a comparison which runs the trace again still has what was given.
        return Given(copy.deepcopy(to_numpy(given)), is_literal(given))
    except Error as error:
        raise Error(f"The override for {value.id!r} cannot be read. {error}") from None


def override_findings(recorded: Recorded, overrides: Mapping[str, Override]) -> Iterator[Finding]:
    for name, override in overrides.items():
        value = recorded.model.value(name)
        tally = recorded.overridden.get(value)
        node = value.producer.id if value.producer else None
        if tally is None:
            message = f"The override for {name!r} was not used: this run did not make the value"
            message += "." if () in override else " in the passes that were given."
            yield Finding("warning", "override-unused", message, _why_unused(recorded, value), node, name)
            continue
        yield Finding("info", "overridden", _what_changed(value, tally), _HINT, node, name)
        if tally.other_shapes:
            made, given = map(list, tally.other_shapes)
            message = f"The override for {name!r} has the shape {given}, where the model has {made}."
            hint = "If that is not meant, give that shape: a later node may fail on it, or broadcast it."
            yield Finding("warning", "override-shape", message, hint, node, name)
        if unused := sorted(override.keys() - tally.entries):
            passes = listing(".".join(map(str, place)) for place in unused)
            message = f"The override for {name!r} was not used in passes that did not make it: {passes}."
            yield Finding("warning", "override-unused", message, "Passes count from 0.", node, name)


_HINT = "What follows from it is not what the model computes."


def _why_unused(recorded: Recorded, value: Value) -> str:
    if value in recorded.places:
        return "Passes count from 0."
    if not recorded.is_wanted(value):
        return "Nothing in values= needs it, or the run did not reach it."
    return "It is in a branch, loop or function that was not traced, or the run failed before it."


def _what_changed(value: Value, tally: Replacements) -> str:
    words = f"{value.id!r} is overridden"
    if tally.places != {()}:
        words += f" in {len(tally.places):,} {'pass' if len(tally.places) == 1 else 'passes'}"
    if tally.failure:
        return f"{words}. The run went on past a failure to make it: {runtimes_words(tally.failure)}."
    if tally.other_shapes or not tally.compared:
        return f"{words}."
    if not tally.changed:
        return f"{words}, with just what the model has there."
    return f"{words}, which changes {tally.changed:,} of {plural(tally.compared, 'element')}."

"""Which output of a model continues which of its inputs in the next step: a cache, or a recurrent state."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import next_values, reachable
from onnx_explorer.runtime.input_needs import PASSING_ON
from onnx_explorer.shapes.meetings import CACHE_PORTS
from onnx_explorer.tensors.dtypes import category

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OF_TIME = {
    "past",
    "present",
    "prev",
    "previous",
    "old",
    "new",
    "next",
    "init",
    "initial",
    "final",
    "updated",
}
_OF_SIDE = {"in", "input", "out", "output", "n"}
_CACHE_PREFIX = re.compile(r"(past|present)_key_values?(?![a-z])")
_RECURRENT = re.compile(r"([hc])_?[0n]")
_STATE_NAME = re.compile(r"state(?!s)|cache|past|mem|hidden$|^[hc]x?(?![a-z])", re.IGNORECASE)
_MOVING = (*PASSING_ON, "Concat", "Gather", "Split", "ScatterND", "TensorScatter")
_STATE_PORTS = CACHE_PORTS | {("", "LSTM"): {5: 1, 6: 2}, ("", "GRU"): {5: 1}, ("", "RNN"): {5: 1}}


@once_per_model
def state_pairs(model: Model) -> dict[str, str]:
    """Input to output, where the names say so, or else the structure."""
    outputs = {value.name: value for value in model.outputs}
    inputs = {value.name: value for value in model.inputs}
    pairs = {
        name: output
        for name, output in paired_by_name(inputs, outputs).items()
        if _can_continue(inputs[name], outputs[output])
    }
    reached = {
        name: [each for each in _continuations(value) if each in outputs and each not in pairs.values()]
        for name, value in inputs.items()
        if name not in pairs
    }
    claims = defaultdict(list)
    for name, ends in reached.items():
        fitting = [each for each in ends if _can_continue(inputs[name], outputs[each])]
        if len(fitting) == 1:
            claims[fitting[0]].append(name)
    for output, names in claims.items():
        # Concat(past, x): if both are inputs, the names must tell which is the state.
        states = [name for name in names if len(names) == 1 or is_named_as_state(name)]
        if len(states) == 1:
            pairs[states[0]] = output
    return pairs


def is_named_as_state(name: str) -> bool:
    return bool(_STATE_NAME.search(name))


def paired_by_name(inputs: Iterable[str], outputs: Iterable[str]) -> dict[str, str]:
    """Such as past_key_values.0.key and present.0.key, h0 and hn, or state and new_state."""
    inputs_by_stem, outputs_by_stem = _by_stem(inputs), _by_stem(outputs)
    return {
        names[0]: outputs_by_stem[stem][0]
        for stem, names in inputs_by_stem.items()
        if len(names) == 1 and len(outputs_by_stem.get(stem, ())) == 1
    }


def _by_stem(names: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """Of x and past_x, only the one that speaks of time counts."""
    found, timed = defaultdict(list), defaultdict(list)
    for name in names:
        recurrent = _RECURRENT.fullmatch(name)
        plain = recurrent[1] if recurrent else _CACHE_PREFIX.sub(r"\1", name)
        words = [word.lower() for word in _WORDS.findall(plain)]
        stem = tuple(word for word in words if word not in _OF_TIME and word not in _OF_SIDE)
        if _OF_TIME.intersection(words):
            timed[stem].append(name)
        elif not all(word.isdigit() for word in stem):  # input_0 and output_0 are no pair.
            found[stem].append(name)
    return found | timed


def _can_continue(state: Value, output: Value) -> bool:
    if None not in (state.dtype, output.dtype) and state.dtype != output.dtype:
        return False
    if state.shape is None or output.shape is None:
        return True
    return len(state.shape) == len(output.shape) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(state.shape, output.shape, strict=True)
    )


def _continuations(state: Value) -> list[str]:
    """The values that hold its elements with new ones, or that an operator with state makes of it."""

    def moved(value: Value) -> list[Value]:
        return [
            made
            for node in value.consumers
            if node.op_type in _MOVING and (node.op_type == "Concat" or node.input_at(0) is value)
            for made in node.makes
        ]

    def updated(value: Value) -> list[Value]:
        found = []
        for node in value.consumers:
            if node.op_type in ("Concat", "ScatterND", "TensorScatter"):
                found += [made for made in node.makes if made in moved(value)]
            for taken, given in _STATE_PORTS.get((node.domain, node.op_type), {}).items():
                if node.input_at(taken) is value:
                    found += filter(None, node.outputs[given : given + 1])
        return found

    updates = [each for value in reachable([state], moved) for each in updated(value)]
    return [value.name for value in reachable(updates, moved) if value.graph.is_main]


def paired_by_shape(model: Model, names: Collection[str]) -> dict[str, str]:
    """For float inputs among `names`: the nearest output that is computed from it, and has its type and shape."""
    candidates = [
        (distance, state.name, output)
        for state in model.inputs
        if state.name in names
        for output, distance in alike_outputs(model, state).items()
    ]
    pairs: dict[str, str] = {}
    while candidates:
        distance, name, output = min(candidates)
        rivals = [each[2] for each in candidates if each[:2] == (distance, name) and each[2] != output]
        if rivals:
            raise Error(
                f"Either of the outputs {output!r} and {rivals[0]!r} could continue input {name!r}. "
                f"Give it yourself, as in {{{name!r}: previous[{output!r}]}}."
            )
        pairs[name] = output
        candidates = [each for each in candidates if each[1] != name and each[2] != output]
    return pairs


def alike_outputs(model: Model, state: Value) -> dict[str, int]:
    """The unpaired outputs that could continue a float input, and how many nodes away each is."""
    if state.dtype is None or category(state.dtype) != "float":
        return {}
    taken, dimensions = set(state_pairs(model).values()), set(dimension_names(input_shapes(model)))
    ends = [each for each in model.outputs if each.name not in taken and _is_alike(state, each, dimensions)]
    distances = _distances(state) if ends else {}
    return {each.name: distances[each] for each in ends if each in distances}


def _is_alike(state: Value, output: Value, dimensions: set[str]) -> bool:
    """An output's size that is named as no input's may be anything."""
    if not _can_continue(state, output) or state.dtype != output.dtype:
        return False
    axes = zip(state.shape or (), output.shape or (), strict=False)
    return all(a == b or not (isinstance(b, int) or b in dimensions) for a, b in axes)


def _distances(start: Value) -> dict[Value, int]:
    found, pending = {start: 0}, deque([start])
    while pending:
        value = pending.popleft()
        for each in next_values(value):
            if each not in found:
                found[each] = found[value] + 1
                pending.append(each)
    return found

"""Sizes for generated feeds: small ones that agree with each other, and that the model can run on."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes, with_sizes
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import upstream
from onnx_explorer.runtime.size_trials import Trial, tried
from onnx_explorer.runtime.state_pairs import state_pairs
from onnx_explorer.shapes.formulas import Formula
from onnx_explorer.shapes.held_sizes import held_sizes
from onnx_explorer.shapes.ties import Solution, Tie, graph_ties, likely_ties, solved

LENGTH, _SIDE, _CHANNELS = 8, 64, 3
# After a usual size, those to try. They are common ones, and have the factors that frames and patches need.
_LARGER = {
    LENGTH: (64, 512, 3200, 16_000, 48_000, 480_000),
    _SIDE: (224, 256, 384, 512, 640, 1024),
}
_MOST_ELEMENTS = 100_000_000  # A larger size that makes a value this big is no longer a quick trial.


class Chosen(NamedTuple):
    sizes: dict[str, int]  # of every dimension, the known ones too
    reasons: tuple[str, ...]  # a sentence for each that is not simply the usual one


class Cache(NamedTuple):
    """How a model's state grows."""

    steps: Mapping[str, Formula]  # each dimension that counts the past, and what one run adds to it
    ties: tuple[Tie, ...]  # those of the graph, and one for a mask that the graph only slices or indexes

    def past(self, sizes: Mapping[str, int]) -> int:
        return next((sizes[name] for name in self.steps if name in sizes), 0)

    def step(self, sizes: Mapping[str, int]) -> int:
        return next((each.at(sizes) or 0 for each in self.steps.values()), 0)

    @property
    def totals(self) -> set[str]:
        """The dimensions that count both the past and the new."""
        return {
            str(one)
            for tie in self.ties
            for one, other in ((tie.left, tie.right), (tie.right, tie.left))
            if one.is_dimension and not other.is_dimension and self.steps.keys() & other.dimensions
        }


@once_per_model
def cache_of(model: Model) -> Cache:
    shapes, states = input_shapes(model), state_pairs(model)
    ties = graph_ties(model) if states else likely_ties(model)
    of_states = set(dimension_names({name: shape for name, shape in shapes.items() if name in states}))
    others = {name: shape for name, shape in shapes.items() if name not in states}
    steps = {name: step for name, step in ties.lengthened.items() if name in of_states}
    of_data = dimension_names({name: shape for name, shape in others.items() if "mask" not in name.lower()})
    steps = {name: step for name, step in steps.items() if name not in of_data}
    return Cache(steps, (*_mask_ties(others, steps, ties.equal, {*of_data, *of_states}), *ties.equal))


def _mask_ties(
    shapes: InputShapes, steps: Mapping[str, Formula], ties: tuple[Tie, ...], in_use: set[str]
) -> list[Tie]:
    """A mask with a length of its own, of which no node says anything, covers the past and the new."""
    if not steps:
        return []
    past, step = next(iter(steps.items()))
    total = Formula(f"s1000000 + {step.size}", (("s1000000", past), *step.names))
    proven = {name for tie in ties if tie.node for name in tie.dimensions}
    return [
        Tie(Formula.of_dimension(shape[-1]), total)
        for name, shape in shapes.items()
        if "mask" in name.lower() and not re.search("encoder|cross", name.lower())
        if shape and isinstance(shape[-1], str) and shape[-1] not in in_use | proven
    ]


def chosen_sizes(model: Model, shapes: InputShapes, known: Mapping[str, int], is_fresh: bool) -> Chosen:
    """For the dimensions that are open in `shapes`. If it `is_fresh`, a cache is empty unless a tie says otherwise."""
    if not held_sizes(model) and not dimension_names(shapes):
        return Chosen(dict(known), ())
    cache = cache_of(model)
    usual = _usual_sizes(model, shapes, cache, known, is_fresh)
    first = solved(cache.ties, known, usual)
    free = [
        name for name in usual if first.sizes[name] and name not in known and name not in first.decided_by
    ]
    trial = tried(model, with_sizes(shapes, first.sizes)) if free else Trial()
    if trial.failing is None:
        return Chosen(first.sizes, _reasons(first, usual))
    ties = tuple(dict.fromkeys((*cache.ties, *graph_ties(model).equal)))
    attempt = solved(ties, known, usual)
    larger, steps, last = dict(usual), dict.fromkeys(free, 0), None
    while True:
        now = tried(model, with_sizes(shapes, attempt.sizes))
        if now.most_elements > max(_MOST_ELEMENTS, trial.most_elements) or now[:2] == last:
            break
        if now.failing is None:
            grown = [name for name in free if steps[name]]
            note = f"Node {trial.failing!r} cannot take {_listed(grown, first.sizes)}, so larger sizes were tried."
            return Chosen(attempt.sizes, (*_reasons(attempt, usual), *([note] if grown else [])))
        last = now[:2]
        for name in _reaching(model, now.failing, shapes, free):
            ladder = _LARGER.get(usual[name], ())
            if steps[name] < len(ladder):
                larger[name] = ladder[steps[name]]
                steps[name] += 1
        attempt = solved(ties, known, larger)
    # No size helps. At the usual ones, the run's own failure is the easiest to read.
    return Chosen(first.sizes, _reasons(first, usual))


def _listed(names: list[str], sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {sizes[name]}" for name in names)


def _reaching(model: Model, node_id: str, shapes: InputShapes, free: list[str]) -> list[str]:
    """The free dimensions of the inputs that a node depends on, with the words of those that are formulas."""
    node = model.node(node_id)
    if not node.graph.is_main:
        return free
    names = {value.name for value in upstream(node.needs).values}
    reaching = dimension_names({name: shape for name, shape in shapes.items() if name in names})
    words = {word for name in reaching for word in re.findall(r"\w+", name)}
    return [name for name in free if name in reaching or name in words]


def _reasons(solution: Solution, usual: Mapping[str, int]) -> tuple[str, ...]:
    """For sizes that a node has moved from their `usual` ones. A plain a = b is not worth a sentence."""
    reasons = []
    for name, tie in solution.decided_by.items():
        is_plain = tie.left.is_dimension and tie.right.is_dimension
        if solution.sizes[name] != usual.get(name) and tie.node and name.isidentifier() and not is_plain:
            reasons.append(f"Node {tie.node!r} needs {tie}.")
    return tuple(reasons[:3])


def _usual_sizes(
    model: Model, shapes: InputShapes, cache: Cache, known: Mapping[str, int], is_fresh: bool
) -> dict[str, int]:
    """In the order in which they are chosen."""
    usual: dict[str, int] = {}
    for shape in dict.fromkeys(shapes.values()):
        for axis, size in enumerate(shape):
            if isinstance(size, str):
                usual.setdefault(size, _usual_size(size, axis, len(shape)))
    formulas = [side for tie in cache.ties for side in (tie.left, tie.right)]
    formulas += [formula for elements in held_sizes(model).values() for formula in elements]
    for word in (word for formula in formulas for word in formula.dimensions):
        if word not in known:
            usual.setdefault(word, _usual_size(word, 1, 2))
    for name in cache.steps:
        if name in usual:
            del usual[name]  # It is chosen last, so that a total that is given decides it.
            usual[name] = 0 if is_fresh or _takes_no_past(model, shapes) else LENGTH
    return usual


def _takes_no_past(model: Model, shapes: InputShapes) -> bool:
    """GroupQueryAttention takes several new tokens after a past only in a batch of one."""
    batches = [shapes[name][0] for name in state_pairs(model) if shapes.get(name)]
    is_batched = any(isinstance(size, int) and size > 1 for size in batches)
    return is_batched and any(node.op_type == "GroupQueryAttention" for node in model.nodes)


def _usual_size(name: str, axis: int, rank: int) -> int:
    words = name.lower()
    if "batch" in words or (axis == 0 and rank > 1 and not re.search("seq|len|time", words)):
        return 1
    if "channel" in words:
        return _CHANNELS
    if re.search("height|width", words) or (rank == 4 and not re.search("seq|len|past", words)):
        return _SIDE
    return LENGTH

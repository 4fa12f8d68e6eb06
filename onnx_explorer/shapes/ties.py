"""Dimensions of the inputs that depend on each other, such as total = past + seq, and sizes that respect that."""

import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.formulas import Formula, parsed_formula
from onnx_explorer.shapes.held_sizes import held_sizes
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.shapes.meetings import Meetings, meetings
from onnx_explorer.steps import finish

_LARGEST_SIZE = 1 << 24


class Tie(NamedTuple):
    """Two sizes that are equal. `node` is where they meet, if a node is the evidence."""

    left: Formula
    right: Formula
    node: str | None = None

    @property
    def dimensions(self) -> set[str]:
        return {*self.left.dimensions, *self.right.dimensions}

    def __str__(self) -> str:
        if self.left.is_dimension:
            return f"{self.left} = {self.right}"
        return f"{self.right} = {self.left}"


class Ties(NamedTuple):
    equal: tuple[Tie, ...]  # the most trusted first
    lengthened: Mapping[str, Formula]  # dimensions that something is appended to, and how much that is


class Solution(NamedTuple):
    sizes: dict[str, int]
    decided_by: dict[str, Tie]  # for the dimensions that a tie has decided


def spans_inputs(shapes: InputShapes) -> bool:
    """Whether no one input has all of the dimensions. Otherwise ties are too rare to infer on suspicion."""
    dimensions = set(dimension_names(shapes))
    return bool(dimensions) and not any(dimensions <= set(shape) for shape in shapes.values())


def likely_ties(model: Model) -> Ties:
    return graph_ties(model) if spans_inputs(input_shapes(model)) else Ties(_name_ties(model), {})


@once_per_model
def graph_ties(model: Model) -> Ties:
    """From where sizes meet in nodes, from what the outputs are declared to be, and from the names."""
    shapes = input_shapes(model)
    dimensions = dimension_names(shapes)
    if not dimensions:
        return Ties(_name_ties(model), {})
    try:
        inference = finish(inferring(model, shapes, visit=meetings))
    except Error:
        return Ties(_name_ties(model), {})  # The caller's own work reports what is wrong with the model.
    assert isinstance(inference.visited, Meetings)
    met = [
        Tie(Formula.of_size(left, dimensions), Formula.of_size(right, dimensions), node)
        for (left, right), node in inference.visited.equal.items()
        if _can_decide(left, right)
    ]
    lengthened = {
        str(Formula.of_size(symbol, dimensions)): Formula.of_size(step, dimensions)
        for symbol, step in inference.visited.lengthened.items()
    }
    found = [*met, *_output_ties(model, Types(model, inference), dimensions)]
    # A branch for the first step says total = seq, and the other says total = past + seq, which covers both.
    found.sort(key=lambda tie: -len(tie.dimensions))
    return Ties((*found, *_name_ties(model)), lengthened)


def _can_decide(left: sizes.Size, right: sizes.Size) -> bool:
    """Not a fixed number of patches: many pictures give that, and most of them are absurd."""
    written = f"{left} {right}"
    symbols = set(sizes.SYMBOL.findall(written))
    is_fixed = isinstance(left, int) or isinstance(right, int)
    return bool(symbols) and not (is_fixed and len(symbols) > 1 and "/" in written)


def _output_ties(model: Model, types: Types, dimensions: list[str]) -> list[Tie]:
    """An output that is declared as `total`, and inferred as `past + seq`."""
    found = []
    for value in model.outputs:
        for declared, inferred in zip(value.shape or (), types.known(value).shape or (), strict=False):
            if isinstance(declared, str) and declared in dimensions and isinstance(inferred, str):
                formula = parsed_formula(inferred, dimensions)
                is_sum = formula and "+" in str(formula.size) and set(formula.dimensions) <= set(dimensions)
                if formula and is_sum and declared not in formula.dimensions:
                    found.append(Tie(Formula.of_dimension(declared), formula))
    return list(dict.fromkeys(found))


@once_per_model
def _name_ties(model: Model) -> tuple[Tie, ...]:
    """Dimensions that are named by their formula. `batch-size` is none, as its words occur nowhere else."""
    formulas = {name: parsed_formula(name) for name in dimension_names(input_shapes(model))}
    held = [formula for elements in held_sizes(model).values() for formula in elements]
    uses = Counter(word for each in (*formulas.values(), *held) if each for word in each.dimensions)
    return tuple(
        Tie(Formula.of_dimension(name), formula)
        for name, formula in formulas.items()
        if formula and not formula.is_dimension and any(uses[word] > 1 for word in formula.dimensions)
    )


def fixed_sizes(model: Model, shapes: InputShapes) -> dict[str, int]:
    """The numbers that `shapes` has in place of the model's own dimensions."""
    return {
        name: size
        for input_name, declared in input_shapes(model).items()
        for name, size in zip(declared, shapes.get(input_name, ()), strict=False)
        if isinstance(name, str) and isinstance(size, int)
    }


def solved(ties: Sequence[Tie], known: Mapping[str, int], usual: Mapping[str, int]) -> Solution:
    """Sizes for the dimensions in `usual`. Each gets its usual one, in that order, unless a tie decides it first."""
    solution = Solution(dict(known), {})
    derived = {name for tie in ties for name in _derived(tie)}
    open_ties = _propagate(ties, solution)
    for name in sorted(usual, key=lambda name: name in derived):
        if name in solution.sizes:
            continue
        # With total = 4 given, seq cannot be its usual 8.
        fitting = (
            size
            for size in (usual[name], 1)
            if all(_has_room(tie, {**solution.sizes, name: size}) for tie in open_ties)
        )
        solution.sizes[name] = next(fitting, usual[name])
        open_ties = _propagate(open_ties, solution)
    return solution


def _derived(tie: Tie) -> Iterator[str]:
    for one, other in ((tie.left, tie.right), (tie.right, tie.left)):
        if one.is_dimension and other.names and not other.is_dimension:
            yield from one.dimensions


def _has_room(tie: Tie, chosen: Mapping[str, int]) -> bool:
    missing = tie.dimensions - chosen.keys()
    if len(missing) != 1:
        return True
    (name,) = missing
    return _is_on_both_sides(tie, name) or _size_for(tie, name, chosen) is not None


def _is_on_both_sides(tie: Tie, name: str) -> bool:
    return name in tie.left.dimensions and name in tie.right.dimensions


def _propagate(ties: Sequence[Tie], solution: Solution) -> list[Tie]:
    """Decide each dimension that is the last open one of a tie. Returns the ties that are still open."""
    while True:
        count, still_open = len(solution.sizes), []
        for tie in ties:
            missing = tie.dimensions - solution.sizes.keys()
            if len(missing) > 1:
                still_open.append(tie)
            elif missing and not _is_on_both_sides(tie, name := missing.pop()):
                size = _size_for(tie, name, solution.sizes)
                if size is not None:
                    solution.sizes[name], solution.decided_by[name] = size, tie
        if len(solution.sizes) == count:
            return still_open
        ties = still_open


def _size_for(tie: Tie, name: str, chosen: Mapping[str, int]) -> int | None:
    """The least size that makes the tie hold. Only a term of a sum, such as the past, may be 0."""
    side, other = (tie.left, tie.right) if name in tie.left.dimensions else (tie.right, tie.left)
    wanted = other.at(chosen)
    if wanted is None or wanted < 0 or (wanted == 0 and not other.is_dimension):
        return None
    if side.is_dimension:
        return wanted

    def reached(size: int) -> int:
        return side.at({**chosen, name: size}) or 0

    size = bisect.bisect_left(range(_LARGEST_SIZE), wanted, key=reached)
    return size if reached(size) == wanted else None

"""Dimensions that an input declares as free, and that the graph takes at only one size.

Formulas say which sizes can work. Inference at plain sizes must then bear that out.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import dimension_names, input_shapes, with_sizes
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import upstream
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.shapes.meetings import meetings
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.steps import finish

_MOST_DIMENSIONS = 6  # Each costs up to four inferences.
_LARGEST_SIZE = 1 << 31
# Sums and products, less a number at most. Such a formula grows with its symbol, and so meets a size once.
_GROWING = re.compile(r"[s\d*+ ]+( - \d+)?")
_WITH_WEIGHTS = (
    "Conv",
    "ConvInteger",
    "Gemm",
    "MatMul",
    "MatMulInteger",
    "MatMulNBits",
    "GRU",
    "LSTM",
    "RNN",
)


class Suspect(NamedTuple):
    """A formula of one dimension that meets a fixed size in a node."""

    symbol: str
    formula: str
    fixed: int
    node: str

    def solutions(self) -> set[int]:
        """The sizes at which it is the fixed size, or 1, which may broadcast."""

        def at(size: int) -> int:
            return sizes.evaluate(self.formula, {self.symbol: size})

        nearest = (bisect.bisect_left(range(_LARGEST_SIZE), each, lo=1, key=at) for each in (self.fixed, 1))
        return {size for size in nearest if at(size) in (self.fixed, 1)}


def suspects(top: Frame) -> list[Suspect]:
    """In the worker: the first for each dimension."""
    found: dict[str, Suspect] = {}
    for pair, node in meetings(_always_run(top)).equal.items():
        for formula, fixed in (pair, pair[::-1]):
            if isinstance(formula, str) and isinstance(fixed, int) and _GROWING.fullmatch(formula):
                symbols = set(sizes.SYMBOL.findall(formula))
                if len(symbols) == 1:
                    (symbol,) = symbols
                    found.setdefault(symbol, Suspect(symbol, formula, fixed, node))
    return list(found.values())


def _always_run(frame: Frame) -> Frame:
    """Without its bodies, since a branch may be taken at one size alone, and a loop may make no pass."""
    calls = {node: list(map(_always_run, inner)) for node, inner in frame.inner.items() if node.callee}
    return replace(frame, inner=calls)


def pinned_dimensions(model: Model, found: list[Suspect]) -> Iterator[Finding]:
    names = sizes.Names()
    dimensions = {names.symbol(name): name for name in dimension_names(input_shapes(model))}
    for suspect in found[:_MOST_DIMENSIONS]:
        node, name = model.node(suspect.node), dimensions[suspect.symbol]
        if node not in upstream(node.graph.outputs).nodes:
            continue
        possible = suspect.solutions()
        other = max(possible, default=1) + 1
        if node.id not in _failing(model, name, other):
            continue
        working = [size for size in sorted(possible, reverse=True) if not _failing(model, name, size)]
        if working:
            formula = str(names.public(suspect.formula))
            yield from _finding(model, name, working, node, (formula, suspect.fixed))


def _failing(model: Model, dimension: str, size: int) -> set[str | None]:
    """The nodes that cannot take their inputs' shapes at this size."""
    inference = finish(inferring(model, with_sizes(input_shapes(model), {dimension: size})))
    return {each.node for each in inference.findings if each.code == "shape-conflict"}


def _finding(
    model: Model, name: str, working: list[int], node: Node, met: tuple[str, int]
) -> Iterator[Finding]:
    """A count of channels or features is a note, if it has a name: everyone expects the weights to fix it."""
    shapes = input_shapes(model)
    holder = next(value for value in model.inputs if name in shapes.get(value.name, ()))
    axis = shapes[holder.name].index(name)
    is_named = name in (holder.shape or ())
    is_width = node.op_type in _WITH_WEIGHTS and axis > 0
    if is_width and not is_named:
        return
    subject = f"The dimension {name!r}" if is_named else f"Axis {axis}"
    message = (
        f"{subject} of input {holder.name!r} is declared as free, but no size other than "
        f"{' or '.join(map(str, working))} can work: in this {node.op_type}, {met[0]} meets the fixed size {met[1]}."
    )
    declared = f"ox.edit.set_input_shapes(model, {{{name!r}: {working[0]}}})"
    if is_width:
        hint = "The weights are for that size."
        finding = Finding("info", "pinned-dimension", message, hint, node.id, holder.id)
        yield finding.offering("To declare it", declared)
        return
    free = {each: list(shape) for each, shape in shapes.items() if name in shape}
    hint = "The export may have kept its example's size in a constant, here or before."
    finding = Finding("warning", "pinned-dimension", message, hint, node.id, holder.id)
    yield finding.offering("To try to free it", f"ox.edit.set_input_shapes({declared}, {free!r})")

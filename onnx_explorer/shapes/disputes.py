"""Leave open the sizes on which onnx's inference and ONNX Runtime disagree.

Neither number is safe. Stored in the model, the runtime's fails onnx's checker. And the runtime's optimiser
folds a Shape node to onnx's number, while its kernel gives the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes import runtime_sizes, sizes
from onnx_explorer.shapes.known import Inputs, Known
from onnx_explorer.shapes.library_rules import ask_onnx, symbols_in, with_numbers
from onnx_explorer.shapes.use import ConflictError, Use

# A stride or a scale makes the two disagree with a short period, so a run of sizes finds it.
_TRIED_SIZES = (*range(16, 101), *range(1, 16), 224, 1000, 1200, 10_000)


class Dispute(NamedTuple):
    """A shape of a node's first input, and the two shapes that its output is given for it."""

    data: Shape
    by_onnx: Shape
    by_runtime: Shape


class _Trial(NamedTuple):
    """A node with each symbol at a value, and the shape that ONNX Runtime gives it."""

    values: dict[str, int]
    inputs: Inputs
    shape: Shape


def undisputed(use: Use, inputs: Inputs, claims: list[Known]) -> tuple[list[Known], Dispute | None]:
    """A standard node's outputs without the sizes that a run contradicts, and an example if onnx is the cause."""
    if use.node.op_type not in runtime_sizes.RULES or claims[0].shape is None:
        return claims, None
    shape: Shape | None = claims[0].shape
    dispute = None
    for trial in _trials(use, inputs):
        if shape is None:
            break
        if use.slides_a_window and _leaves_an_axis_empty(shape, trial):
            continue
        kept = _borne_out(shape, trial)
        if kept != shape:
            dispute = dispute or _dispute_at(use, trial)
        shape = kept
    return [each._replace(shape=shape) for each in claims], dispute


def _leaves_an_axis_empty(claim: Shape, trial: _Trial) -> bool:
    try:
        with_numbers(Known(shape=claim), trial.values)
    except ArithmeticError:
        return True
    return False


def _trials(use: Use, inputs: Inputs) -> Iterator[_Trial]:
    rule = runtime_sizes.RULES[use.node.op_type]
    settings = use.settings()
    for values in _assignments(symbols_in(inputs)):
        try:
            plain = [known and with_numbers(known, values) for known in inputs] if values else inputs
            with np.errstate(all="raise"):
                shape = rule(settings, plain)
        except ArithmeticError:
            continue  # The node cannot run at these sizes.
        except (LookupError, TypeError, ValueError):
            return  # Its arguments are unknown, or do not fit together.
        if shape is None:
            return
        if not any(isinstance(size, int) and size < 0 for size in shape):
            yield _Trial(values, plain, shape)


def _assignments(symbols: list[str]) -> Iterator[dict[str, int]]:
    if not symbols:
        yield {}
        return
    for size in _TRIED_SIZES:
        yield dict.fromkeys(symbols, size)
    for position in range(len(symbols)):  # and each in turn much the largest
        yield {**dict.fromkeys(symbols, 20), symbols[position]: 500}


def _borne_out(claim: Shape, trial: _Trial) -> Shape | None:
    if len(claim) != len(trial.shape):
        return None
    kept = list(claim)
    for axis, (claimed, real) in enumerate(zip(claim, trial.shape, strict=True)):
        if claimed is None:
            continue
        try:
            number = sizes.evaluate(claimed, trial.values)
        except ArithmeticError:
            continue
        if number != real:
            kept[axis] = None
    return tuple(kept)


def _dispute_at(use: Use, trial: _Trial) -> Dispute | None:
    """None if onnx gives the runtime's shape here, so that only a formula was wrong."""
    try:
        by_onnx = ask_onnx(use, trial.inputs)[0]
    except ConflictError:
        return None
    data = trial.inputs[0]
    if data is None or not by_onnx.is_static or None in trial.shape or by_onnx.shape == trial.shape:
        return None
    return Dispute(data.static_shape, by_onnx.static_shape, trial.shape)

"""Shapes through If, Loop and Scan. Both libraries take a loop's first pass to hold for every pass."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from onnx import TensorProto

from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, either, without_shapes
from onnx_explorer.shapes.use import ConflictError, Fault, Use
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import plural


class Flow(NamedTuple):
    """A node's outputs, and how many times it runs its body."""

    outputs: list[Known]
    repeats: Dim


# Walks a body from what is known of its inputs, and gives what is known of its outputs.
# With None, the body never runs, so what would go wrong in it is no fault.
Enter: TypeAlias = Callable[[Graph, Inputs | None], list[Known]]
Rule: TypeAlias = Callable[[Node, Use, Inputs, Enter], Flow]


def rule_for(use: Use) -> Rule | None:
    is_old_scan = use.node.op_type == "Scan" and use.opsets.get("", 9) < 9  # It had a batch axis.
    if use.node.domain or is_old_scan:
        return None
    return {"If": _if, "Loop": _loop, "Scan": _scan}.get(use.node.op_type)


def _expect(what: str, noun: str, found: int, needed: int) -> None:
    if found != needed:
        raise ConflictError(f"Its {what} has {plural(found, noun)}, and needs {needed}", Fault.BODY)


def _expect_same_element(a: Known, b: Known, what: str) -> None:
    if a.element and b.element and a.element != b.element:
        reason = f"{what} is both {element_name(a.element)} and {element_name(b.element)}"
        raise ConflictError(reason, Fault.ELEMENT)


def _if(node: Node, _: Use, inputs: Inputs, enter: Enter) -> Flow:
    condition = inputs[0] or Known()
    taken = _branch_taken(condition)
    results = {}
    for body in node.bodies:
        may_run = taken in (None, body.role)
        results[body.role] = enter(body, () if may_run else None)
    if len(results) != 2:
        return Flow([], None)
    for role, outputs in results.items():
        _expect(role, "output", len(outputs), len(node.outputs))
    _expect_same_element(condition, Known(TensorProto.BOOL), "The condition, which must be bool,")
    pairs = list(zip(results["then_branch"], results["else_branch"], strict=True))
    for position, (a, b) in enumerate(pairs):
        _expect_same_element(a, b, f"Across the two branches, output {position}")
    if taken:
        return Flow(results[taken], 1)
    return Flow([either(a, b) for a, b in pairs], 1)


def _branch_taken(condition: Known) -> str | None:
    """None if it may be either."""
    if not (condition.is_concrete and condition.contents):
        return None
    return "then_branch" if condition.contents[0] else "else_branch"


def _settled(
    carried: list[Known], one_pass: Callable[[list[Known]], list[Known]], first_carried: int = 0
) -> tuple[list[Known], list[Known]]:
    """What holds for the carried values in every pass, and the body's outputs from those.

    Whatever a pass changes is forgotten, until a pass changes nothing. Each round forgets more, so this ends.
    `first_carried` is where the carried values start among the body's outputs.
    """
    while True:
        results = one_pass(carried)
        pairs = list(zip(carried, results[first_carried:], strict=False))
        widened = []
        for position, (before, after) in enumerate(pairs):
            _expect_same_element(before, after, f"From one pass to the next, carried value {position}")
            widened.append(either(before, after) if before.is_typed else before)
        if widened == carried:
            return [before if before.is_typed else Known(after.element) for before, after in pairs], results
        carried = widened


def _stacked(each: Known, length: Dim, axis: int = 0) -> Known:
    """The values of `length` passes, along a new axis."""
    if each.shape is None:
        return Known(each.element)
    at = axis % (len(each.shape) + 1)
    return Known(each.element, (*each.shape[:at], length, *each.shape[at:]))


def _loop(node: Node, _: Use, inputs: Inputs, enter: Enter) -> Flow:
    (body,) = node.bodies
    limit, condition, *initial = inputs
    _expect("body", "input", len(body.inputs), 2 + len(initial))
    _expect("body", "output", len(body.outputs), 1 + max(len(initial), len(node.outputs)))
    counter = Known(TensorProto.INT64, (1,) if body.inputs[0].shape == (1,) else ())
    going = _condition_in_body(condition)

    def one_pass(carried: list[Known]) -> list[Known]:
        return enter(body, [counter, going, *carried])

    carried, (goes_on, *results) = _settled([each or Known() for each in initial], one_pass, first_carried=1)
    passes = None
    if _is_true(goes_on) and (condition is None or _is_true(condition)):
        passes = _trip_count(limit)
    for position, known in enumerate(carried):
        if known.is_optional:  # It comes out as what the body put in it.
            carried[position] = without_shapes(results[position])
    scanned = [_stacked(each, passes) for each in results[len(carried) :]]
    return Flow([*carried, *scanned], passes)


def _condition_in_body(condition: Known | None) -> Known:
    """A Loop's body runs only while its condition is true."""
    flag = condition or Known(TensorProto.BOOL, ())
    if flag.is_small and flag.static_shape in ((), (1,)):
        return flag._replace(contents=(True,))
    return flag._replace(contents=None)


def _is_true(known: Known) -> bool:
    return known.contents == (True,)


def _trip_count(limit: Known | None) -> Dim:
    if limit is None or not limit.contents or isinstance(limit.contents[0], float):
        return None
    return sizes.maximum(limit.contents[0], 0)


def _scan(node: Node, use: Use, inputs: Inputs, enter: Enter) -> Flow:
    (body,) = node.bodies
    settings = use.settings()
    state_count = len(inputs) - settings["num_scan_inputs"]
    if not 0 <= state_count < len(inputs):
        raise ConflictError(f"num_scan_inputs must be from 1 to {len(inputs)}")
    _expect("body", "input", len(body.inputs), len(inputs))
    _expect("body", "output", len(body.outputs), max(state_count, len(node.outputs)))
    given = [each or Known() for each in inputs]
    slices, length = _slices_of(given[state_count:], _or_zeros(settings.get("scan_input_axes", ())))

    def one_pass(carried: list[Known]) -> list[Known]:
        return enter(body, [*carried, *slices])

    carried, results = _settled(given[:state_count], one_pass)
    axes = _or_zeros(settings.get("scan_output_axes", ()))
    scanned = [_stacked(each, length, axis) for each, axis in zip(results[state_count:], axes, strict=False)]
    return Flow([*carried, *scanned], length)


def _or_zeros(axes: Iterable[int]) -> Iterator[int]:
    """A Scan's axes, and axis 0 for each that it does not list."""
    return itertools.chain(axes, itertools.repeat(0))


def _slices_of(scanned: list[Known], axes: Iterable[int]) -> tuple[list[Known], Dim]:
    """What one pass gets of each scanned input, and how many passes there are."""
    slices = []
    lengths = []
    for known, axis in zip(scanned, axes, strict=False):
        if known.shape is None:
            slices.append(Known(known.element))
            continue
        shape = list(known.shape)
        if not -len(shape) <= axis < len(shape):
            raise ConflictError(f"An input of rank {len(shape)} has no axis {axis} to scan")
        lengths.append(shape.pop(axis))
        slices.append(Known(known.element, tuple(shape)))
    if len({length for length in lengths if isinstance(length, int)}) > 1:
        raise ConflictError("Its scanned inputs have different lengths")
    return slices, next(iter(lengths), None)

"""If, Loop and Scan, driven from Python so that each pass of a body can be seen."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.runtime.failures import RunError
from onnx_explorer.runtime.stepping.held import Held
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import plural

# Runs a body on its inputs. The number is the pass, or None where there is only one.
Enter: TypeAlias = Callable[[Graph, Sequence[Held], int | None], list[Held]]
Inputs: TypeAlias = Sequence[Held | None]
Settings: TypeAlias = Mapping[str, Any]
Rule: TypeAlias = Callable[[Node, Settings, Inputs, Enter], list[Held]]

_FIRST_SCAN_WITHOUT_BATCHES = 9


def rule_for(node: Node) -> Rule | None:
    if node.domain or not node.bodies:
        return None
    if node.op_type == "Scan" and node.opset is not None and node.opset < _FIRST_SCAN_WITHOUT_BATCHES:
        return None
    return {"If": _if, "Loop": _loop, "Scan": _scan}.get(node.op_type)


def _number(held: Held | None, what: str) -> Any:
    count = 0 if held is None else np.size(held.data)
    if held is None or count != 1:
        raise RunError(f"Its {what} must have one element, and has {count}")
    return np.asarray(held.data).item()


def _if(node: Node, _: Settings, inputs: Inputs, enter: Enter) -> list[Held]:
    condition = inputs[0] if inputs else None
    role = "then_branch" if _number(condition, "condition") else "else_branch"
    body = node.body_in(role)
    if body is None:
        raise RunError(f"It has no {role}")
    return enter(body, (), None)


def _stacked(output: Value, parts: list[Any], axis: int = 0) -> Held:
    """What a body gave for one of its outputs in each pass, as one tensor."""
    if not parts:
        shape = [size if isinstance(size, int) else 0 for size in output.shape or ()]
        return Held(np.empty([0, *shape], output.dtype or np.float32))
    shapes = list(dict.fromkeys(np.shape(part) for part in parts))
    if len(shapes) > 1:
        raise RunError(
            f"{output.name!r} is stacked over the passes, "
            f"so its shape must stay the same, and it went from {list(shapes[0])} to {list(shapes[1])}"
        )
    return Held(np.stack(parts, axis))


def _expect(body: Graph, inputs: int, least_outputs: int) -> None:
    if len(body.inputs) != inputs or len(body.outputs) < least_outputs:
        raise RunError(
            f"Its body must have {plural(inputs, 'input')} and at least {plural(least_outputs, 'output')}"
        )


def _scalar_for(body_input: Value, number: int | bool, dtype: type) -> Held:
    """Some exporters declare a Loop's counter and condition as vectors of one element."""
    return Held(np.full((1,) if body_input.shape == (1,) else (), number, dtype))


def _loop(node: Node, _: Settings, inputs: Inputs, enter: Enter) -> list[Held]:
    body = node.bodies[0]
    limit, condition = [*inputs, None, None][:2]
    carried = [each or Held(None) for each in inputs[2:]]
    count = len(carried)
    _expect(body, 2 + count, 1 + count)
    passes = itertools.count() if limit is None else range(int(_number(limit, "trip count")))
    is_going = condition is None or _number(condition, "condition")
    collected: list[list[Any]] = [[] for _ in body.outputs[1 + count :]]
    for number in passes:
        if not is_going:
            break
        counters = _scalar_for(body.inputs[0], number, np.int64), _scalar_for(body.inputs[1], True, bool)
        flag, *results = enter(body, [*counters, *carried], number)
        # The standard ignores this when the node has no condition; ONNX Runtime does not.
        is_going = _number(flag, "body's condition")
        carried = results[:count]
        for parts, result in zip(collected, results[count:], strict=True):
            parts.append(result.data)
    return [*carried, *map(_stacked, body.outputs[1 + count :], collected)]


def _for_each(settings: Settings, name: str) -> Iterator[int]:
    """A Scan's list of axes or directions, which is 0 where it is left out."""
    return itertools.chain(settings.get(name, ()), itertools.repeat(0))


def _scanned_first(held: Held, axis: int, is_backward: int) -> Array:
    """With the scanned axis first, in the order of the passes."""
    try:
        sequence: Array = np.moveaxis(held.data, axis, 0)
    except ValueError as error:
        raise RunError(f"An input cannot be scanned: {error}") from None
    return sequence[::-1] if is_backward else sequence


def _scan(node: Node, settings: Settings, inputs: Inputs, enter: Enter) -> list[Held]:
    body = node.bodies[0]
    given = [each or Held(None) for each in inputs]
    count = len(given) - settings.get("num_scan_inputs", 1)
    _expect(body, len(given), count)
    axes, directions = _for_each(settings, "scan_input_axes"), _for_each(settings, "scan_input_directions")
    sequences = list(map(_scanned_first, given[count:], axes, directions))
    lengths = {len(sequence) for sequence in sequences}
    if len(lengths) != 1:
        raise RunError(f"Its scanned inputs must be equally long, and have the lengths {sorted(lengths)}")

    carried = given[:count]
    collected: list[list[Any]] = [[] for _ in body.outputs[count:]]
    for number in range(lengths.pop()):
        items = [Held(np.array(sequence[number])) for sequence in sequences]
        results = enter(body, [*carried, *items], number)
        carried = results[:count]
        for parts, result in zip(collected, results[count:], strict=True):
            parts.append(result.data)

    for parts, is_backward in zip(collected, _for_each(settings, "scan_output_directions"), strict=False):
        if is_backward:
            parts.reverse()
    return [
        *carried,
        *map(_stacked, body.outputs[count:], collected, _for_each(settings, "scan_output_axes")),
    ]

"""If, Loop and Scan, driven from Python so that each pass of a body can be seen. This runs in the worker."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.runtime.failures import RunError
from onnx_explorer.runtime.segments import Held
from onnx_explorer.wording import plural

# Runs a body on its inputs. The number is the pass, or None where there is only one.
Enter: TypeAlias = Callable[[Graph, Sequence[Held], int | None], list[Held]]
Inputs: TypeAlias = Sequence[Held | None]


def rule_for(node: Node) -> Callable[[Node, Mapping[str, Any], Inputs, Enter], list[Held]] | None:
    if node.domain or not node.bodies or (node.op_type == "Scan" and node.graph.opsets.get("", 9) < 9):
        return None
    return {"If": _if, "Loop": _loop, "Scan": _scan}.get(node.op_type)


def _number(held: Held | None, what: str) -> Any:
    if held is None or np.size(held.data) != 1:
        raise RunError(
            f"Its {what} must have one element, and has {0 if held is None else np.size(held.data)}"
        )
    return np.asarray(held.data).item()


def _if(node: Node, _: Mapping[str, Any], inputs: Inputs, enter: Enter) -> list[Held]:
    role = "then_branch" if _number(inputs[0] if inputs else None, "condition") else "else_branch"
    for body in (each for each in node.bodies if each.role == role):
        return enter(body, (), None)
    raise RunError(f"It has no {role}")


def _stacked(body: Graph, position: int, parts: list[Any], axis: int = 0) -> Held:
    if not parts:
        declared = body.outputs[position]
        shape = [size if isinstance(size, int) else 0 for size in declared.shape or ()]
        return Held(np.empty([0, *shape], declared.dtype or np.float32))
    if len(shapes := dict.fromkeys(np.shape(part) for part in parts)) > 1:
        first, other = map(list, itertools.islice(shapes, 2))
        raise RunError(
            f"{body.outputs[position].name!r} is stacked over the passes, "
            f"so its shape must stay the same, and it went from {first} to {other}"
        )
    return Held(np.stack(parts, axis))


def _expect(body: Graph, inputs: int, least_outputs: int) -> None:
    if len(body.inputs) != inputs or len(body.outputs) < least_outputs:
        raise RunError(
            f"Its body must have {plural(inputs, 'input')} and at least {plural(least_outputs, 'output')}"
        )


def _loop(node: Node, _: Mapping[str, Any], inputs: Inputs, enter: Enter) -> list[Held]:
    body, (limit, condition), carried = (
        node.bodies[0],
        [*inputs, None, None][:2],
        [each or Held(None) for each in inputs[2:]],
    )
    count = len(carried)
    _expect(body, 2 + count, 1 + count)
    most = None if limit is None else _number(limit, "trip count")
    going = condition is None or _number(condition, "condition")
    collected: list[list[Any]] = [[] for _ in body.outputs[1 + count :]]
    shapes = [(1,) if value.shape == (1,) else () for value in body.inputs[:2]]
    for number in itertools.count():
        if not going or (most is not None and number >= most):
            break
        counters = Held(np.full(shapes[0], number, np.int64)), Held(np.full(shapes[1], True))
        flag, *results = enter(body, [*counters, *carried], number)
        # The standard ignores this when the node has no condition; ONNX Runtime does not.
        going, carried = _number(flag, "body's condition"), results[:count]
        for parts, result in zip(collected, results[count:], strict=True):
            parts.append(result.data)
    return [*carried, *(_stacked(body, 1 + count + at, parts) for at, parts in enumerate(collected))]


def _scan(node: Node, settings: Mapping[str, Any], inputs: Inputs, enter: Enter) -> list[Held]:
    body, given = node.bodies[0], [each or Held(None) for each in inputs]
    count = len(given) - settings.get("num_scan_inputs", 1)
    _expect(body, len(given), count)

    def each(name: str) -> Any:
        return itertools.chain(settings.get(name, ()), itertools.repeat(0))

    ways = zip(given[count:], each("scan_input_axes"), each("scan_input_directions"), strict=False)
    try:
        sequences = [
            np.moveaxis(held.data, axis, 0)[:: -1 if backward else 1] for held, axis, backward in ways
        ]
    except ValueError as error:
        raise RunError(f"An input cannot be scanned: {error}") from None
    if len(lengths := {len(sequence) for sequence in sequences}) != 1:
        raise RunError(f"Its scanned inputs must be equally long, and have the lengths {sorted(lengths)}")
    carried = given[:count]
    collected: list[list[Any]] = [[] for _ in body.outputs[count:]]
    for number in range(lengths.pop()):
        results = enter(
            body, [*carried, *(Held(np.array(sequence[number])) for sequence in sequences)], number
        )
        carried = results[:count]
        for parts, result in zip(collected, results[count:], strict=True):
            parts.append(result.data)
    outputs = enumerate(
        zip(collected, each("scan_output_axes"), each("scan_output_directions"), strict=False)
    )
    return [
        *carried,
        *(
            _stacked(body, count + at, parts[:: -1 if backward else 1], axis)
            for at, (parts, axis, backward) in outputs
        ),
    ]

"""Shapes through If, Loop and Scan. Both engines take a loop's first pass to hold for every pass."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from onnx import NodeProto, TensorProto, helper

from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Known, either, without_shapes
from onnx_explorer.shapes.library_rules import ConflictError, Inputs, Use
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import plural

# Walks a body from what is known of its inputs, and gives what is known of its outputs.
# With None, the body never runs, so what would go wrong in it is no fault.
Enter: TypeAlias = Callable[[Graph, Inputs | None], list[Known]]
# A node's outputs, and how many times it runs its body.
Flow: TypeAlias = tuple[list[Known], Dim]


def rule_for(use: Use) -> Callable[[Node, NodeProto, Inputs, Enter], Flow] | None:
    if use.node.domain or (use.node.op_type == "Scan" and use.opsets.get("", 9) < 9):
        return None
    return {"If": _if, "Loop": _loop, "Scan": _scan}.get(use.node.op_type)


def _expect(what: str, noun: str, found: int, needed: int) -> None:
    if found != needed:
        raise ConflictError(f"Its {what} has {plural(found, noun)}, and needs {needed}")


def _same_element(a: Known, b: Known, what: str) -> None:
    if a.element and b.element and a.element != b.element:
        raise ConflictError(f"{what} is both {element_name(a.element)} and {element_name(b.element)}")


def _if(node: Node, _: NodeProto, inputs: Inputs, enter: Enter) -> Flow:
    condition = inputs[0] or Known()
    taken = (
        ("then_branch" if condition.contents[0] else "else_branch")
        if condition.is_concrete and condition.contents
        else None
    )
    results = {body.role: enter(body, () if taken in (None, body.role) else None) for body in node.bodies}
    if len(results) != 2:
        return [], None
    for role, outputs in results.items():
        _expect(role, "output", len(outputs), len(node.outputs))
    _same_element(condition, Known(TensorProto.BOOL), "The condition, which must be bool,")
    pairs = list(zip(results["then_branch"], results["else_branch"], strict=True))
    for position, (a, b) in enumerate(pairs):
        _same_element(a, b, f"Across the two branches, output {position}")
    if taken:
        return results[taken], 1
    return [either(a, b) for a, b in pairs], 1


def _settled(carried: list[Known], one_pass: Callable[[list[Known]], Sequence[Known]]) -> list[Known]:
    """Forget whatever a pass changes, until a pass changes nothing. Each round forgets more, so this ends."""
    while True:
        after = one_pass(carried)
        for position, (a, b) in enumerate(zip(carried, after, strict=False)):
            _same_element(a, b, f"From one pass to the next, carried value {position}")
        widened = [either(a, b) if a.is_typed else a for a, b in zip(carried, after, strict=False)]
        if widened == carried:
            return [a if a.is_typed else Known(b.element) for a, b in zip(carried, after, strict=False)]
        carried = widened


def _stacked(each: Known, length: Dim, axis: int = 0) -> Known:
    if each.shape is None:
        return Known(each.element)
    at = axis % (len(each.shape) + 1)
    return Known(each.element, (*each.shape[:at], length, *each.shape[at:]))


def _loop(node: Node, _: NodeProto, inputs: Inputs, enter: Enter) -> Flow:
    (body,), (limit, condition, *rest) = node.bodies, inputs
    count = len(rest)
    _expect("body", "input", len(body.inputs), 2 + count)
    _expect("body", "output", len(body.outputs), 1 + max(count, len(node.outputs)))
    results: list[Known] = []
    flag = condition or Known(TensorProto.BOOL, ())
    # The body runs only while its condition is true.
    going = flag._replace(contents=(True,) if flag.is_small and flag.static_shape in ((), (1,)) else None)
    counter = Known(TensorProto.INT64, (1,) if body.inputs[0].shape == (1,) else ())

    def one_pass(carried: list[Known]) -> list[Known]:
        results[:] = enter(body, [counter, going, *carried])
        return results[1:]

    carried = _settled([each or Known() for each in rest], one_pass)
    runs_out = results[0].contents == (True,) and (condition is None or condition.contents == (True,))
    most = limit.contents[0] if limit and limit.contents and runs_out else None
    passes = None if isinstance(most, float) else sizes.maximum(most, 0)
    # An optional that is carried comes out as what the body put in it.
    final = [
        without_shapes(b) if a.type_proto().HasField("optional_type") else a
        for a, b in zip(carried, results[1:], strict=False)
    ]
    return [*final, *(_stacked(each, passes) for each in results[1 + count :])], passes


def _scan(node: Node, proto: NodeProto, inputs: Inputs, enter: Enter) -> Flow:
    (body,), settings = (
        node.bodies,
        {each.name: helper.get_attribute_value(each) for each in proto.attribute},
    )
    count = len(inputs) - settings["num_scan_inputs"]
    if not 0 <= count < len(inputs):
        raise ConflictError(f"num_scan_inputs must be from 1 to {len(inputs)}")
    _expect("body", "input", len(body.inputs), len(inputs))
    _expect("body", "output", len(body.outputs), max(count, len(node.outputs)))
    given, slices, lengths = [each or Known() for each in inputs], [], []
    for known, axis in zip(
        given[count:], [*settings.get("scan_input_axes", ()), *[0] * len(given)], strict=False
    ):
        shape = None if known.shape is None else list(known.shape)
        if shape is not None:
            if not -len(shape) <= axis < len(shape):
                raise ConflictError(f"An input of rank {len(shape)} has no axis {axis} to scan")
            lengths.append(shape.pop(axis))
        slices.append(Known(known.element, None if shape is None else tuple(shape)))
    if len({length for length in lengths if isinstance(length, int)}) > 1:
        raise ConflictError("Its scanned inputs have different lengths")
    results: list[Known] = []

    def one_pass(carried: list[Known]) -> list[Known]:
        results[:] = enter(body, [*carried, *slices])
        return results

    carried, length = _settled(given[:count], one_pass), next(iter(lengths), None)
    axes = [*settings.get("scan_output_axes", ()), *[0] * len(results)]
    return [
        *carried,
        *(_stacked(each, length, axis) for each, axis in zip(results[count:], axes, strict=False)),
    ], length

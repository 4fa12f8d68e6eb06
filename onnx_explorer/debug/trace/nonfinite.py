"""Where NaN and infinity are born, and which values float16 could not hold."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in, where
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.runtime.records import Place
from onnx_explorer.steps import Steps, finish
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.exact import exact
from onnx_explorer.tensors.statistics import extremes
from onnx_explorer.tensors.tensor import ArrayTensor, SparseTensor, blocks, whole

FLOAT16_LIMIT = 65520  # From here on, rounding to float16 gives infinity.
_EXPLANATIONS = {
    "Div": "It divides by zero, or by very little. Add a small epsilon to the divisor.",
    "Reciprocal": "It divides by zero, or by very little. Add a small epsilon first.",
    "Log": "The logarithm of zero is -inf, and of a negative number NaN. Clip its input from below.",
    "Sqrt": "A negative number has no square root. Clip its input at zero.",
    "Exp": "It overflows. Subtract the maximum first, as Softmax does.",
    "Pow": "It overflows, or takes a fractional power of a negative number.",
    "Cast": "The number is too large for the type that it is cast to.",
    "Softmax": "A row that is all -inf has no softmax. Mask with a large finite number.",
}


class Range(NamedTuple):
    """`largest` is the largest finite magnitude."""

    nans: int = 0
    infinities: int = 0
    largest: float = 0.0
    size: int = 0


Ranges: TypeAlias = dict[Value, dict[Place, Range]]


def _range(stored: object) -> Range:
    nans = infinities = size = 0
    largest = 0.0
    for tensor in (each for each in tensors_in(stored) if category(each.dtype) in ("float", "complex")):
        size += tensor.size
        tensor = ArrayTensor(tensor.entries[1]) if isinstance(tensor, SparseTensor) else tensor  # noqa: PLW2901
        for block in (np.abs(as_real(tensor.read(window))) for window in blocks(whole(tensor.shape))):
            if not np.isfinite(top := block.max()):
                nans, infinities = nans + int(np.isnan(block).sum()), infinities + int(np.isinf(block).sum())
                top = block.max(initial=0, where=np.isfinite(block))
            largest = max(largest, float(top))
    return Range(nans, infinities, largest, size)


def scanned(recorded: Recorded) -> Steps[Ranges]:
    """In the order of the run, with each weight just before the first value that it went into."""
    order: dict[Value, None] = {}
    for value in (*recorded.places, *(each for each in recorded.model.outputs if each.constant)):
        order |= dict.fromkeys(v for v in (value.producer.needs if value.producer else ()) if v.is_constant)
        order[value] = None
    ranges: Ranges = {}
    for done, value in enumerate(order):
        ranges[value] = {
            place: _range(each)
            for place, each in (recorded.places.get(value) or {(): value.tensor()}).items()
        }
        yield done / len(order)
    return ranges


def worst(places: dict[Place, Range]) -> Range:
    return Range(*map(max, zip(*places.values(), strict=True)))


def _seen_from(ranges: Ranges, value: Value, place: Place) -> Range:
    places = ranges.get(value, {})
    return next(
        (places[place[:length]] for length in range(len(place), -1, -1) if place[:length] in places), Range()
    )


class _Birth(NamedTuple):
    value: Value
    place: Place
    is_nan: bool


def _births(recorded: Recorded, ranges: Ranges) -> Iterator[_Birth]:
    for value, places in ranges.items():
        node = value.producer
        handed_on = (
            (node.callee or node.bodies)
            if node
            else value.origin == "input" and value.graph is not recorded.model.graph
        )
        if handed_on and not (node and not any(each.graph in (*node.bodies, node.callee) for each in ranges)):
            continue
        for place, found in (
            (place, found) for place, found in places.items() if found.nans or found.infinities
        ):
            given = [_seen_from(ranges, each, place) for each in node.needs] if node else []
            had_nans, had_infinities = (
                any(each.nans for each in given),
                any(each.infinities for each in given),
            )
            if not had_nans and (found.nans or not had_infinities):
                yield _Birth(value, place, bool(found.nans))
                break


def _after(value: Value) -> list[Value]:
    """The values that it can flow into, across the edges of bodies and functions too."""
    found: list[Value | None] = []
    for node in value.consumers:
        inner = [each for graph in (*node.bodies, node.callee) if graph for each in graph.inputs]
        found += [*node.outputs, *inner]
    graph = value.graph
    if value in graph.outputs:
        hosts = graph.calls if isinstance(graph, Function) else [graph.owner] if graph.owner else []
        found += [*(each for host in hosts for each in host.outputs), *(graph.inputs if graph.owner else ())]
    return [each for each in found if each]


def births(recorded: Recorded, ranges: Ranges) -> list[Finding]:
    born = list(_births(recorded, ranges))
    summary = {
        value: found for value, places in ranges.items() if (found := worst(places)).nans or found.infinities
    }
    before: dict[Value, list[Value]] = {}
    for value in summary:
        for later in (each for each in _after(value) if each in summary):
            before.setdefault(later, []).append(value)

    def leading_to(ends: list[Value], kind: str) -> set[Value]:
        reached, pending = set(), [each for each in ends if each in summary and getattr(summary[each], kind)]
        while pending:
            if (value := pending.pop()) not in reached:
                reached.add(value)
                pending += [each for each in before.get(value, ()) if getattr(summary[each], kind)]
        return reached

    # An infinity does harm if it reaches an output, or turns into a NaN that does. A mask's ends in its Softmax.
    outputs = list(recorded.model.outputs)
    harmful_nans = leading_to(outputs, "nans")
    turning = [
        each
        for birth in born
        if birth.is_nan and birth.value in harmful_nans
        for each in before.get(birth.value, ())
    ]
    harmful_infinities = leading_to([*outputs, *turning], "infinities")
    judged = [
        (birth, birth.value in harmful_infinities or (birth.is_nan and birth.value in harmful_nans))
        for birth in born
    ]
    judged.sort(key=lambda pair: (not pair[1], pair[0].place))
    return [_finding(recorded, ranges, *pair) for pair in judged]


def _finding(recorded: Recorded, ranges: Ranges, birth: _Birth, is_harmful: bool) -> Finding:
    value, node, found = birth.value, birth.value.producer, ranges[birth.value][birth.place]
    kind, count = ("NaN", found.nans) if birth.is_nan else ("infinity", found.infinities)
    tensor = recorded.tensor(value, birth.place)
    place = (
        finish(extremes(tensor)).places.get("nan" if birth.is_nan else "infinity")
        if tensor and not isinstance(tensor, SparseTensor)
        else None
    )
    index = tuple(map(int, np.unravel_index(place, tensor.shape))) if tensor and place is not None else ()
    if tensor and place is not None and not birth.is_nan:
        kind = exact(tensor.read(tuple(range(i, i + 1) for i in index)).flat[0])
    amount = f" in {count:,} of {found.size:,} elements" if found.size > 1 else ""
    is_half = tensor is not None and tensor.dtype == np.float16
    if value.is_constant:
        message = f"The constant {value.id!r} holds {kind}{amount}."
        hint = (
            "float16 ends at 65504, so a larger number became infinite when the model was converted. Clip it first."
            if is_half and not birth.is_nan
            else "Replace it with ox.edit.replace_weight."
        )
    elif node is None:
        message, hint = f"The feed for {value.id!r} holds {kind}{amount}.", "Clean the data before it is fed."
    else:
        is_sure = all(each in ranges or each.is_constant for each in node.needs)
        example = _example(recorded, node, birth.place, index, tensor.shape if tensor else ())
        message = (
            f"{node.op_type} {'makes' if is_sure else 'is the first traced node with'} "
            f"{kind}{amount}{where(birth.place)}{example}."
        )
        hint = _EXPLANATIONS.get(
            node.op_type,
            "Its result is too large for its type." if not birth.is_nan else "0 × inf and inf − inf are NaN.",
        )
        hint += " float16 ends at 65504. On the CPU, ONNX Runtime may carry on in float32 and hide this." * (
            is_half and not birth.is_nan
        )
    if is_harmful:
        return Finding(
            "error",
            "nonfinite",
            f"{message} This reaches an output.",
            hint,
            node.id if node else None,
            value.id,
        )
    is_mask = kind == "-inf" and not is_half
    fate = (
        "It reaches no output, and may be meant, as in a mask."
        if is_mask
        else "It reached no output in this run."
    )
    return Finding(
        "info" if is_mask else "warning",
        "nonfinite",
        f"{message} {fate}",
        "" if is_mask else hint,
        node.id if node else None,
        value.id,
    )


def _example(
    recorded: Recorded, node: Node, place: Place, index: tuple[int, ...], shape: tuple[int, ...]
) -> str:
    """The operands of the first bad element, for a node that works element by element."""
    schema, operands = node.schema, []
    if (
        not schema
        or not any(
            word in (schema.doc or "") for word in ("element-wise", "elementwise", "casts the elements")
        )
        or not node.inputs
    ):
        return ""
    for tensor in (recorded.tensor(value, place) for value in node.inputs):
        if tensor is None or len(tensor.shape) > len(shape):
            return ""
        at = (
            min(i, size - 1)
            for i, size in zip(index[len(index) - len(tensor.shape) :], tensor.shape, strict=True)
        )
        operands.append(exact(tensor.read(tuple(range(i, i + 1) for i in at)).flat[0]))
    return f", first{f' at {list(index)}' if index else ''} from {node.op_type}({', '.join(operands)})"


def overflows(ranges: Ranges) -> list[Finding]:
    findings = []
    for value, places in ranges.items():
        place, found = max(places.items(), key=lambda pair: pair[1].largest)
        if found.largest >= FLOAT16_LIMIT:
            hint = (
                "Clip it before converting."
                if value.is_constant
                else "Keep this node in float32, or scale its input."
            )
            message = f"{value.id!r} reaches a magnitude of {found.largest:.6g}{where(place)}, and float16 ends at 65504."
            findings.append(
                Finding(
                    "warning",
                    "float16-overflow",
                    message,
                    hint,
                    value.producer.id if value.producer else None,
                    value.id,
                )
            )
    return findings

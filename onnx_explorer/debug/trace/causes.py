"""Why a node failed, in plain words."""

import itertools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, helper

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.size_origins import Origin, Origins
from onnx_explorer.debug.trace.stored_values import as_tensor, where
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.schemas import parameter_name
from onnx_explorer.runtime.stepper import Failure
from onnx_explorer.shapes.explain import plain_reason
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.wording import listing

_PREAMBLE = re.compile(r".*(Status Message:|Op \(\w+\)) ?")


class _Cause(NamedTuple):
    """`sizes` are those that clash, each with where it came from."""

    reason: str
    sizes: list[tuple[int, Origin]]
    code: str = "shape-fault"


def explained(recorded: Recorded, failure: Failure, crash: str) -> Finding:
    if failure.node is None and crash:
        return Finding(
            "error",
            "runtime-crash",
            f"The runtime crashed ({crash}), but on no node when they ran one by one.",
            "It may have run out of memory. Try smaller inputs, or values=.",
        )
    if failure.node is None:
        return Finding("error", "run-failed", f"{failure.reason}.", "ox.check lists the model's faults.")
    node, origins = recorded.model.node(failure.node), Origins(recorded, failure.place)
    schema = node.schema

    def one(position: int, value: Value) -> str:
        stored = failure.inputs[position] if position < len(failure.inputs) else None
        tensor = as_tensor(stored) or recorded.tensor(value, failure.place)
        numbers = origins.numbers(value) if tensor and tensor.dtype == np.int64 and tensor.size <= 8 else None
        label = parameter_name(schema.inputs if schema else [], position) or value.name
        return f"{label}: {described(tensor or stored)}" + (f" = {numbers}" if numbers else "")

    call = (
        f"{node.op_type}({listing(one(at, value) for at, value in enumerate(node.inputs) if value)})"
        if failure.proto
        else node.op_type
    )
    if crash:
        message = f"The runtime crashed ({crash}) on {call}{where(failure.place)}."
        return Finding(
            "error",
            "runtime-crash",
            message,
            "ox.check may say what is wrong with it; trace.reproduce(folder) writes a bug report.",
            node.id,
        )
    cause = _cause(recorded, node, failure, origins) if failure.proto else None
    if cause is None:
        reason = plain_reason(
            _PREAMBLE.sub("", failure.reason)
            .replace("'node 0'", repr(node.id))
            .replace("(node 0)", f"({node.id})")
        )
        return Finding(
            "error",
            "run-failed",
            f"{call} failed{where(failure.place)}. {reason}.",
            "ox.check may say more, and trace.reproduce(folder) writes this node as a model.",
            node.id,
        )
    sources = "".join(f" The {size} comes from {origin.words}." for size, origin in cause.sizes)
    blamed = min(
        (origin for _, origin in cause.sizes),
        key=lambda each: ("constant", "input", "node", "weight").index(each.kind),
        default=None,
    )
    return Finding(
        "error",
        cause.code,
        f"{call} failed{where(failure.place)}. {cause.reason}.{sources}",
        _hint(cause, blamed),
        node.id,
        blamed.value.id if blamed else None,
    )


def _hint(cause: _Cause, blamed: Origin | None) -> str:
    if cause.code == "index-fault":
        return "Check the indices that are fed, such as token ids from another vocabulary."
    if blamed and blamed.kind == "constant":
        return (
            "A size was probably fixed at export. Export with that axis dynamic, "
            "or change the constant with ox.edit.replace_weight."
        )
    return (
        "Feed the size that the model needs."
        if blamed and blamed.kind == "input"
        else "Correct the size where it arises."
    )


def _cause(recorded: Recorded, node: Node, failure: Failure, origins: Origins) -> _Cause | None:
    inputs = [value for value in node.inputs if value]
    if not inputs or not all(recorded.tensor(value, failure.place) for value in inputs):
        return None
    settings = {
        each.name: helper.get_attribute_value(each) for each in NodeProto.FromString(failure.proto).attribute
    }
    schema = node.schema
    rule = _RULES.get(node.op_type) or (
        _broadcast if schema and "broadcasting" in (schema.doc or "") else None
    )
    try:
        if node.op_type == "Gather":
            return _index(recorded, failure, inputs, settings, origins)
        return rule(inputs, settings, origins) if rule else None
    except (IndexError, ZeroDivisionError, TypeError):
        return None  # The node is malformed in some other way, which the runtime's own words describe.


def _clash(reason: str, origins: Origins, *axes: tuple[Value, int]) -> _Cause | None:
    sizes = [origins.shape(value)[axis] for value, axis in axes]
    if sizes[0] == sizes[1]:
        return None
    found = [origins.of_axis(value, axis % len(origins.shape(value))) for value, axis in axes]
    return _Cause(reason.format(*sizes), list(zip(sizes, found, strict=True)))


def _broadcast(inputs: list[Value], _: dict[str, int], origins: Origins, skipped: int = 0) -> _Cause | None:
    for a, b in itertools.combinations(inputs, 2):
        for axis in range(-1 - skipped, -1 - min(len(origins.shape(a)), len(origins.shape(b))), -1):
            reason = f"The sizes {{}} and {{}} meet on axis {axis}, where they must be equal or 1"
            if 1 not in (origins.shape(a)[axis], origins.shape(b)[axis]) and (
                found := _clash(reason, origins, (a, axis), (b, axis))
            ):
                return found
    return None


def _product(inputs: list[Value], settings: dict[str, int], origins: Origins) -> _Cause | None:
    a, b = inputs[:2]
    axes = (
        (a, -2 if settings.get("transA") else -1),
        (b, -1 if settings.get("transB") or len(origins.shape(b)) == 1 else -2),
    )
    return _clash(
        "Rows of {} elements cannot be multiplied with columns of {}", origins, *axes
    ) or _broadcast([a, b], settings, origins, 2)


def _concat(inputs: list[Value], settings: dict[str, int], origins: Origins) -> _Cause | None:
    rank = len(origins.shape(inputs[0]))
    others = (
        (value, axis)
        for value in inputs[1:]
        for axis in range(rank)
        if axis != settings.get("axis", 0) % rank
    )
    clashes = (
        _clash(
            f"Only the joined axis may differ, and axis {axis} is both {{}} and {{}}",
            origins,
            (inputs[0], axis),
            (value, axis),
        )
        for value, axis in others
    )
    return next(filter(None, clashes), None)


def _conv(inputs: list[Value], settings: dict[str, int], origins: Origins) -> _Cause | None:
    reason = "The input has {} channels, and the kernels are made for {}"
    return _clash(reason, origins, (inputs[0], 1), (inputs[1], 1)) if settings.get("group", 1) == 1 else None


def _expand(inputs: list[Value], _: dict[str, int], origins: Origins) -> _Cause | None:
    shape, target = origins.shape(inputs[0]), origins.numbers(inputs[1])
    for axis in range(-1, -1 - min(len(shape), len(target)), -1):
        if shape[axis] != target[axis] and 1 not in (shape[axis], target[axis]):
            found = [
                (target[axis], origins.of_element(inputs[1], axis % len(target))),
                (shape[axis], origins.of_axis(inputs[0], axis % len(shape))),
            ]
            return _Cause(f"Only a size of 1 can be expanded, not {shape[axis]} to {target[axis]}", found)
    return None


def _reshape(inputs: list[Value], settings: dict[str, int], origins: Origins) -> _Cause | None:
    shape, written = origins.shape(inputs[0]), origins.numbers(inputs[1])
    target = [
        shape[at] if size == 0 and not settings.get("allowzero") else size for at, size in enumerate(written)
    ]
    count, fixed = math.prod(shape), math.prod(size for size in target if size != -1)
    if count % fixed == 0 if -1 in target else count == fixed:
        return None
    needs = f"a multiple of {fixed:,}" if -1 in target else f"{fixed:,}"
    reason = f"{list(shape)} has {count:,} elements, and the shape {written} needs {needs}"
    fed = [
        (size, origin)
        for axis, size in enumerate(shape)
        if (origin := origins.of_axis(inputs[0], axis)).kind != "weight"
    ]
    varying = [size for size, origin in fed if origin.kind == "input"]
    products = {
        math.prod(some)
        for n in range(len(varying[:8]))
        for some in itertools.combinations(varying[:8], n + 1)
    }

    def suspicion(at: int) -> tuple[bool, ...]:
        """The likeliest is the size that would be right if it were one of those that were fed."""
        right, rest = divmod(count, fixed // target[at])
        is_written = origins.of_element(inputs[1], at).kind == "constant"
        return is_written, not rest and right in products, target[at] not in shape, not rest

    candidates = [at for at, size in enumerate(written) if size > 0]
    if not candidates:
        return _Cause(reason, [])
    at = max(candidates, key=suspicion)
    right = count / (fixed // target[at])
    real = [(size, origin) for size, origin in fed if size == right] or [
        (size, origin) for size, origin in fed if size not in target
    ]
    return _Cause(reason, [(target[at], origins.of_element(inputs[1], at)), *real[:1]])


def _index(
    recorded: Recorded, failure: Failure, inputs: list[Value], settings: dict[str, int], origins: Origins
) -> _Cause | None:
    axis = settings.get("axis", 0) % len(origins.shape(inputs[0]))
    size, tensor = origins.shape(inputs[0])[axis], recorded.tensor(inputs[1], failure.place)
    indices = tensor.numpy() if tensor else np.zeros(0)
    outside = indices[(indices < -size) | (indices >= size)]
    if not outside.size:
        return None
    reason = f"Index {outside.flat[0]} of {inputs[1].id!r} is outside axis {axis}, whose size is {size}"
    return _Cause(reason, [(size, origins.of_axis(inputs[0], axis))], "index-fault")


_RULES: dict[str, Callable[[list[Value], dict[str, int], Origins], _Cause | None]] = {
    "Concat": _concat,
    "Conv": _conv,
    "Expand": _expand,
    "Reshape": _reshape,
} | dict.fromkeys(("MatMul", "MatMulInteger", "FusedMatMul", "Gemm"), _product)

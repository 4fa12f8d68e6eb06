"""Why a run failed, in plain words."""

import re

import numpy as np

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.size_clashes import Clash, clash_in
from onnx_explorer.debug.trace.size_origins import SizeOrigin
from onnx_explorer.debug.trace.stored_values import as_tensor, where
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.model.schemas import parameter_name
from onnx_explorer.runtime.stepping.records import Failure
from onnx_explorer.runtime.stepping.segments import node_name
from onnx_explorer.shapes.explain import plain_reason
from onnx_explorer.shapes.runtime_limits import Gap
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.wording import listing

_PREAMBLE = re.compile(r".*(Status Message:|Op \(\w+\)) ?")
_LIKELIEST_AT_FAULT_FIRST = ("constant", "input", "node", "weight")
_LONGEST_SHOWN = 8


def explained(recorded: Recorded, failure: Failure, crash: str) -> Finding:
    """`crash` is what killed the worker, if anything did."""
    if failure.node is None:
        message = f"The runtime crashed ({crash}), but on no node when they ran one by one."
        hint = "ox.check may say more. If memory ran out, try smaller inputs, or values=."
        return Finding("error", "runtime-crash", message, hint)
    node = recorded.model.node(failure.node)
    call = _call_text(recorded, node, failure)
    if crash:
        message = f"The runtime crashed ({crash}) on {call}{where(failure.place)}."
        hint = "ox.check may say what is wrong with it; trace.reproduce(folder) writes a bug report."
        return Finding("error", "runtime-crash", message, hint, node.id)
    failed = f"{call} failed{where(failure.place)}."
    clash = clash_in(recorded, node, failure) if failure.proto else None
    if clash:
        return _clash_finding(clash, failed, node)
    hint = "ox.check may say more, and trace.reproduce(folder) writes this node as a model."
    return Finding("error", "run-failed", f"{failed} {_runtimes_reason(failure, node)}.", hint, node.id)


def clashing_sizes(recorded: Recorded, failure: Failure) -> tuple[Gap, ...]:
    """The two that made the node fail, if they are known."""
    if failure.node is None or not failure.proto:
        return ()
    clash = clash_in(recorded, recorded.model.node(failure.node), failure)
    if clash is None:
        return ()
    sizes = [size for size, _ in clash.sizes]
    if clash.indices:
        sizes.append(clash.rows_needed)
    return (Gap(*sizes),) if len(sizes) == 2 else ()


def _call_text(recorded: Recorded, node: Node, failure: Failure) -> str:
    """Such as `Reshape(data: float32[2, 3], shape: int64[1] = [5])`."""
    if not failure.proto:
        return node.op_type
    formals = node.schema.inputs if node.schema else []
    arguments = []
    for position, (value, stored) in enumerate(zip(node.inputs, failure.inputs, strict=True)):
        if value is None:
            continue
        tensor = as_tensor(stored) or recorded.tensor(value, failure.place)
        words = f"{parameter_name(formals, position) or value.name}: {described(tensor or stored)}"
        if tensor and tensor.dtype == np.int64 and 0 < tensor.size <= _LONGEST_SHOWN:
            words += f" = {tensor.numpy().reshape(-1).tolist()}"
        arguments.append(words)
    return f"{node.op_type}({listing(arguments)})"


def runtimes_words(reason: str) -> str:
    """Without the runtime's preamble."""
    return plain_reason(_PREAMBLE.sub("", reason))


def _runtimes_reason(failure: Failure, node: Node) -> str:
    """The node ran alone, under a name of ours."""
    words, alias = _PREAMBLE.sub("", failure.reason), node_name(0)
    return plain_reason(words.replace(repr(alias), repr(node.id)).replace(f"({alias})", f"({node.id})"))


def _clash_finding(clash: Clash, failed: str, node: Node) -> Finding:
    sources = "".join(f" The {size} comes from {origin.words}." for size, origin in clash.sizes)
    origins = [origin for _, origin in clash.sizes]
    blamed = min(origins, key=lambda each: _LIKELIEST_AT_FAULT_FIRST.index(each.kind), default=None)
    if clash.indices:
        code, hint = "index-fault", _index_hint(clash.indices)
    else:
        code, hint = "shape-fault", _size_hint(blamed, origins)
    message = f"{failed} {clash.reason}.{sources}"
    return Finding("error", code, message, hint, node.id, blamed.value.id if blamed else None)


def _index_hint(indices: SizeOrigin) -> str:
    if indices.kind == "input":
        return f"Check the indices that are fed as {indices.value.id!r}."
    if indices.kind == "constant":
        return f"The indices are in {indices.words}. Change it with ox.edit.replace_weight, or enlarge what it indexes."
    return f"The indices come from {indices.words}."


def _are_axes_of_one_input(origins: list[SizeOrigin]) -> bool:
    if len(origins) != 2:
        return False
    first, second = origins
    return first.kind == "input" and first.value is second.value and first != second


def _size_hint(blamed: SizeOrigin | None, origins: list[SizeOrigin]) -> str:
    """A size that the feeds cannot change is no fault of theirs, nor of an export that fixed an axis."""
    can_be_fed = any(each.is_free for each in origins)
    if blamed and blamed.kind == "constant":
        if not can_be_fed:
            return "If that constant is the wrong one, change it with ox.edit.replace_weight."
        return (
            "A size was probably fixed at export. Export with that axis dynamic, "
            "or change the constant with ox.edit.replace_weight."
        )
    if can_be_fed and _are_axes_of_one_input(origins):
        return (
            "The model ties these axes of one input together. If they should be free to differ, "
            "look for an axis that was dropped or moved on the way, as by keepdims=0 or a Transpose."
        )
    if any(each.is_free and each.kind == "input" for each in origins):
        return "Feed the size that the model needs."
    return "Correct the size where it arises."
